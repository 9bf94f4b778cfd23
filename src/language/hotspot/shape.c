#include "language/hotspot/shape.h"

enum { MOST_STEPS = 256, BYTES_BEHIND = 8192, BYTES_AHEAD = 16384, RECORD_SIZE = 16 };

#define NOT_STORED INT64_MIN

static const struct frame_shape unknown = {.base = NO_SLOT};

/* What the instructions from an address on have done to the frame. */
struct run {
	const struct arch *arch;
	uint8_t base; /* the stack pointer is now what this register was, plus `moved` */
	int64_t moved;
	int64_t fp_stored_at; /* from the base */
	bool has_loaded_fp, has_changed_fp;
	bool has_set_link; /* to an address of its own, which makes a jump a call */
};

static bool apply(struct run *run, const struct insn_op *op)
{
	const struct arch *arch = run->arch;

	if (op->kind == OP_STORE) {
		if (op->reg == arch->fp && op->base == arch->sp && !run->has_changed_fp &&
		    run->fp_stored_at == NOT_STORED)
			run->fp_stored_at = run->moved + op->value;
	} else if (op->reg == arch->fp) {
		run->has_changed_fp = true;
		run->has_loaded_fp |= op->kind == OP_LOAD && op->base == arch->sp;
	} else if (arch->has_link && op->reg == arch->ra) {
		run->has_set_link = op->kind != OP_LOAD;
	} else if (op->reg == arch->sp) {
		if (op->kind != OP_SET ||
		    (op->base != arch->sp && (op->base != arch->fp || run->has_changed_fp)))
			return false;
		run->moved = op->value + (op->base == arch->sp ? run->moved : 0);
		run->base = op->base == arch->sp ? run->base : arch->fp;
	}
	return true;
}

/* The run has come to a place where the frame is whole, or else to one where it is gone. */
static struct frame_shape look_back(const struct run *run, const struct code_blob *blob,
				    bool is_whole)
{
	const struct frame_shape none = no_frame(run->arch);
	int64_t size = run->moved + (is_whole ? (int64_t)blob->frame_size : none.size);
	struct frame_shape shape = whole_frame(run->base, size);

	if (run->fp_stored_at == size - RECORD_SIZE || (!is_whole && !run->has_loaded_fp)) {
		shape.return_at = none.return_at;
		shape.fp_at = 0;
	}
	return size >= none.size && size <= INT32_MAX ? shape : unknown;
}

/*
 * Most of an nmethod runs with a whole frame. The rest is its prologues, its epilogues, and short
 * stretches that push something. Each soon leads to a place where the frame's size is known.
 */
struct frame_shape shape_in_nmethod(const struct code_blob *blob, uint64_t address)
{
	const struct arch *arch = blob->code.arch;
	struct run run = {arch, arch->sp, .fp_stored_at = NOT_STORED};
	struct insn insn;

	for (int i = 0; i < MOST_STEPS && address != blob->frame_complete; i++) {
		if (!code_decode(&blob->code, address, &insn))
			return unknown;
		for (size_t op = 0; op < insn.op_count; op++)
			if (!apply(&run, &insn.ops[op]))
				return unknown;
		address += insn.flow == FLOW_JUMP ? (uint64_t)insn.target : insn.length;
		if (insn.flow == FLOW_RETURN ||
		    (insn.flow == FLOW_JUMP && (address < blob->start || address >= blob->end)))
			return look_back(&run, blob, run.has_set_link && insn.flow == FLOW_JUMP);
		if (insn.flow == FLOW_JUMP_INDIRECT || insn.flow == FLOW_TRAP ||
		    (insn_is_call(&insn) && blob_scope_at(blob, address)))
			break;
	}
	return look_back(&run, blob, true);
}

static bool take_slot(const struct cfi_rule *rule, int32_t *at)
{
	*at = cfi_is_near(rule) ? (int32_t)rule->offset : 0;
	return *at || rule->how == CFI_SAME;
}

static struct frame_shape shape_of_row(const struct cfi_row *row, const struct arch *arch)
{
	struct frame_shape shape = {row->cfa.base, .size = (int32_t)row->cfa.offset};

	return take_slot(&row->regs[arch->ra], &shape.return_at) &&
			       take_slot(&row->regs[arch->fp], &shape.fp_at) &&
			       (shape.return_at || arch->has_link)
		       ? shape
		       : unknown;
}

/* A blob of stubs may be large and may still grow, so its code is read as it is needed. */
static struct frame_shape analyse_stub(struct hotspot_vm *vm, const struct code_blob *blob,
				       struct chain_frame frame)
{
	uint64_t start = MAX(blob->code.address, frame.ip - BYTES_BEHIND);
	uint64_t end = MIN(blob->code_end, frame.ip + BYTES_AHEAD);
	SCOPED_FREE uint8_t *copy = hotspot_copy(vm, start, end - start);
	struct machine_code code = {blob->code.arch, .bytes = {copy, end - start},
				    .address = start};
	struct cfi_row row;

	return copy && prologue_from_return(&code, frame, &row) ? shape_of_row(&row, code.arch)
								: unknown;
}

struct frame_shape shape_in_stub(struct hotspot_vm *vm, struct code_blob *blob,
				 struct chain_frame frame)
{
	union map_value *slot =
		map_slot(&blob->shapes, frame.ip << 1 | (frame.flags & FRAME_RETURN));

	if (!slot->pointer) {
		struct frame_shape *shape = slot->pointer = NEW(struct frame_shape);

		*shape = analyse_stub(vm, blob, frame);
	}
	return *(struct frame_shape *)slot->pointer;
}
