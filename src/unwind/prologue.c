#include "unwind/prologue.h"

#include "base/map.h"

enum {
	MAX_STEPS = 8192,
	MAX_STORES = 24,
	NEARBY_STEPS = 8,
	SEARCH_BYTES = 4096,
	SEARCH_TRIES = 4,
	STACK_ALIGNMENT = 16,
};

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CONSTANT,
	VALUE_SUM,    /* what `base` held when the run began, plus the offset */
	VALUE_LOADED, /* the word that was at such a sum */
};

struct value {
	uint8_t kind, base;
	int32_t offset;
};

struct store {
	struct value address, value;
};

struct path {
	uint64_t address;
	struct value regs[SLOT_COUNT];
	struct value sp_at_call; /* at the latest one */
	struct store stores[MAX_STORES];
	size_t store_count;
};

typedef VEC(struct path) paths;

/* Visits each instruction between `start` and `end` that control can reach, once. */
struct exploration {
	const struct machine_code *code;
	uint64_t start, end;
	struct map seen;
	paths branches;
	paths after_calls; /* tried last, since a call may never return */
	struct path path;  /* the state before `insn` */
	struct insn insn;
	bool has_insn;
};

static bool value_equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static struct value value_initial(unsigned slot)
{
	return (struct value){VALUE_SUM, (uint8_t)slot, 0};
}

static struct value value_plus(struct value value, int64_t addend)
{
	int32_t sum;

	if (!addend)
		return value;
	if ((value.kind != VALUE_CONSTANT && value.kind != VALUE_SUM) ||
	    __builtin_add_overflow(value.offset, addend, &sum))
		return (struct value){0};
	return (struct value){value.kind, value.base, sum};
}

static void path_init(struct path *path, uint64_t address)
{
	*path = (struct path){.address = address};
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		path->regs[slot] = value_initial(slot);
}

static struct store *path_find_store(struct path *path, struct value address)
{
	for (size_t i = 0; i < path->store_count; i++)
		if (value_equal(path->stores[i].address, address))
			return &path->stores[i];
	return NULL;
}

static struct value path_load(struct path *path, struct value address)
{
	const struct store *store = path_find_store(path, address);

	if (store)
		return store->value;
	if (address.kind != VALUE_SUM)
		return (struct value){0};
	return (struct value){VALUE_LOADED, address.base, address.offset};
}

static void path_store(struct path *path, const struct arch *arch, struct value address,
		       struct value value)
{
	struct store *store = path_find_store(path, address);

	if (address.kind != VALUE_SUM || (address.base != arch->sp && address.base != arch->fp))
		return;
	if (!store && path->store_count < MAX_STORES)
		store = &path->stores[path->store_count++];
	if (store)
		*store = (struct store){address, value};
}

static void path_apply(struct path *path, const struct arch *arch, const struct insn_op *op)
{
	struct value *reg = &path->regs[op->reg];
	struct value base =
		op->base == NO_SLOT ? (struct value){VALUE_CONSTANT, 0, 0} : path->regs[op->base];

	if (op->kind == OP_SET)
		*reg = value_plus(base, op->value);
	else if (op->kind == OP_LOAD)
		*reg = path_load(path, value_plus(base, op->value));
	else if (op->kind == OP_STORE)
		path_store(path, arch, value_plus(base, op->value), *reg);
	else if (op->kind != OP_CLOBBER && path->regs[op->value].kind == VALUE_CONSTANT)
		*reg = value_plus(base, path->regs[op->value].offset *
						(op->kind == OP_ADD ? INT64_C(1) : INT64_C(-1)));
	else
		*reg = (struct value){0};
}

static void path_pass_call(struct path *path, const struct arch *arch)
{
	path->sp_at_call = path->regs[arch->sp];
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (!(arch->kept_by_call & SLOT_BIT(slot)))
			path->regs[slot] = (struct value){0};
}

static void path_advance(struct path *path, const struct arch *arch, const struct insn *insn)
{
	for (size_t i = 0; i < insn->op_count; i++)
		path_apply(path, arch, &insn->ops[i]);
	if (insn_is_call(insn))
		path_pass_call(path, arch);
	path->address += insn->flow == FLOW_JUMP ? (uint64_t)insn->target : insn->length;
}

static void exploration_free(struct exploration *run)
{
	map_free(&run->seen);
	vec_free(&run->branches);
	vec_free(&run->after_calls);
}

/* Passes the current instruction. Returns whether the current path goes on. */
static bool exploration_advance(struct exploration *run)
{
	const struct insn *insn = &run->insn;

	if (insn->flow == FLOW_BRANCH) {
		vec_push(&run->branches, run->path);
		vec_last(&run->branches)->address += (uint64_t)insn->target;
	}
	path_advance(&run->path, run->code->arch, insn);
	if (insn_is_call(insn))
		vec_push(&run->after_calls, run->path);
	return insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
}

static bool exploration_next(struct exploration *run)
{
	bool has_path = !run->has_insn || exploration_advance(run);

	for (; run->seen.count < MAX_STEPS; has_path = false) {
		paths *waiting = run->branches.count ? &run->branches : &run->after_calls;

		if (!has_path && !waiting->count)
			break;
		if (!has_path)
			run->path = waiting->items[--waiting->count];
		uint64_t address = run->path.address;

		if (address >= run->start && address < run->end &&
		    !map_slot(&run->seen, address)->number++ &&
		    code_decode(run->code, address, &run->insn))
			return run->has_insn = true;
	}
	return false;
}

static struct cfi_rule rule_in_register(unsigned base, int64_t offset)
{
	return (struct cfi_rule){.how = CFI_IN_REGISTER, .base = (uint8_t)base, .offset = offset};
}

static struct cfi_rule rule_at_offset(int64_t offset)
{
	return (struct cfi_rule){.how = CFI_AT_OFFSET, .offset = offset};
}

/* The bytes that a call pushes. */
static int pushed_by_call(const struct arch *arch)
{
	return arch->has_link ? 0 : arch->word_size;
}

/* Where the value that `slot` had at the function's start is now. */
static struct cfi_rule find_initial(const struct path *path, const struct arch *arch, unsigned slot)
{
	struct value initial = value_initial(slot);

	/* Before a tail call the frame is gone again, and with it the copies. */
	if (value_equal(path->regs[slot], initial) && !arch->has_back_chain &&
	    value_equal(path->regs[arch->sp], value_initial(arch->sp)))
		return (struct cfi_rule){.how = CFI_SAME};
	for (const struct store *store = path->stores; store < path->stores + path->store_count;
	     store++)
		if (value_equal(store->value, initial) && store->address.base == arch->sp)
			return rule_at_offset((int64_t)store->address.offset -
					      pushed_by_call(arch));
	if (value_equal(path->regs[slot], initial))
		return (struct cfi_rule){.how = CFI_SAME};
	for (unsigned holder = 0; holder < SLOT_COUNT; holder++)
		if (value_equal(path->regs[holder], initial))
			return rule_in_register(holder, 0);
	return (struct cfi_rule){.how = CFI_UNDEFINED};
}

/* A frame pointer points at the place where the caller's was saved. */
static bool has_frame_pointer(const struct path *path, const struct arch *arch)
{
	struct value fp = path->regs[arch->fp];
	struct cfi_rule saved = find_initial(path, arch, arch->fp);
	int64_t distance = saved.offset + pushed_by_call(arch) - fp.offset;

	return fp.kind == VALUE_SUM && fp.base == arch->sp && saved.how == CFI_AT_OFFSET &&
	       distance >= arch->record_fp && distance <= 0;
}

/* For a path that began at the function's start. */
static bool row_from_start(const struct path *path, const struct arch *arch, struct cfi_row *row)
{
	unsigned base = has_frame_pointer(path, arch) ? arch->fp : arch->sp;
	struct value value = path->regs[base];

	if (value.kind != VALUE_SUM || value.base != arch->sp)
		return false;
	*row = (struct cfi_row){
		.cfa = rule_in_register(base, pushed_by_call(arch) - (int64_t)value.offset),
		.ra = arch->ra,
	};
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (slot != arch->sp && arch->kept_by_call & SLOT_BIT(slot))
			row->regs[slot] = find_initial(path, arch, slot);
	row->regs[arch->ra] = arch->has_link ? find_initial(path, arch, arch->ra)
					     : rule_at_offset(-pushed_by_call(arch));
	return row->regs[arch->ra].how != CFI_UNDEFINED;
}

static struct cfi_rule rule_for_value(struct value value, unsigned slot, struct value cfa)
{
	if (value_equal(value, value_initial(slot)))
		return (struct cfi_rule){.how = CFI_SAME};
	if (value.kind == VALUE_SUM)
		return rule_in_register(value.base, value.offset);
	if (value.kind == VALUE_LOADED && value.base == cfa.base)
		return rule_at_offset((int64_t)value.offset - cfa.offset);
	return (struct cfi_rule){.how = CFI_UNDEFINED};
}

/*
 * For a path that has come to a return. One that ran past a call that never returns, into the next
 * function, gives itself away: its return address is lost, or the stack was misaligned at the call.
 */
static bool row_from_return(struct path *path, const struct arch *arch, struct cfi_row *row)
{
	struct value cfa = value_plus(path->regs[arch->sp], pushed_by_call(arch));
	struct value ra =
		arch->has_link ? path->regs[arch->ra] : path_load(path, path->regs[arch->sp]);
	struct value at_call = path->sp_at_call;

	if (cfa.kind != VALUE_SUM || (cfa.base == arch->sp && cfa.offset < 0))
		return false;
	if (at_call.kind == VALUE_SUM && at_call.base == cfa.base &&
	    ((int64_t)cfa.offset - at_call.offset) % STACK_ALIGNMENT)
		return false;
	*row = (struct cfi_row){.cfa = rule_in_register(cfa.base, cfa.offset), .ra = arch->ra};
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (slot != arch->sp && arch->kept_by_call & SLOT_BIT(slot))
			row->regs[slot] = rule_for_value(path->regs[slot], slot, cfa);
	row->regs[arch->ra] = rule_for_value(ra, arch->ra, cfa);
	return row->regs[arch->ra].how != CFI_UNDEFINED;
}

static bool run_to_frame(const struct machine_code *code, uint64_t start, uint64_t end,
			 struct chain_frame frame, bool may_assume_switch, struct cfi_row *row)
{
	SCOPED(exploration_free) struct exploration run = {code, .start = start, .end = end};
	bool has_row = false;

	path_init(&run.path, start);
	while (exploration_next(&run)) {
		struct path path;

		if (!(frame.flags & FRAME_RETURN) && run.path.address == frame.ip)
			return row_from_start(&run.path, code->arch, row);
		if (frame.flags & FRAME_RETURN && run.path.address + run.insn.length == frame.ip) {
			path = run.path;
			path_pass_call(&path, code->arch);
			return row_from_start(&path, code->arch, row);
		}
		/* What no path reaches is a case of a switch; tail calls have smaller frames. */
		if (may_assume_switch && run.insn.flow == FLOW_JUMP_INDIRECT) {
			struct cfi_row at_jump;

			if (row_from_start(&run.path, code->arch, &at_jump) &&
			    (!has_row || at_jump.cfa.offset > row->cfa.offset)) {
				*row = at_jump;
				has_row = true;
			}
		}
	}
	return has_row && run.seen.count < MAX_STEPS;
}

static bool run_to_return(const struct machine_code *code, uint64_t start, uint64_t end,
			  struct chain_frame frame, struct cfi_row *row)
{
	SCOPED(exploration_free) struct exploration run = {code, .start = start, .end = end};

	path_init(&run.path, frame.ip);
	if (frame.flags & FRAME_RETURN)
		path_pass_call(&run.path, code->arch);
	while (exploration_next(&run))
		if (run.insn.flow == FLOW_RETURN && row_from_return(&run.path, code->arch, row))
			return true;
	return false;
}

bool prologue_from_start(const struct machine_code *code, uint64_t start, uint64_t end,
			 struct chain_frame frame, struct cfi_row *row)
{
	unsigned sp = code->arch->sp;
	struct cfi_row ahead;

	if (run_to_frame(code, start, end, frame, false, row))
		return true;
	if (!run_to_frame(code, start, end, frame, true, row))
		return false;
	/* A case of a switch may have pushed arguments since the jump, or begun to return. */
	if (row->cfa.base == sp && run_to_return(code, start, end, frame, &ahead) &&
	    ahead.cfa.base == sp && ahead.cfa.offset != row->cfa.offset)
		*row = ahead;
	return true;
}

bool prologue_is_frameless(const struct machine_code *code, uint64_t start, uint64_t end,
			   uint64_t address, struct cfi_row *row)
{
	struct cfi_row found;

	if (!run_to_frame(code, start, end, (struct chain_frame){address, 0}, false, &found) ||
	    found.cfa.base != code->arch->sp || found.cfa.offset != pushed_by_call(code->arch))
		return false;
	*row = found;
	return true;
}

bool prologue_from_return(const struct machine_code *code, struct chain_frame frame,
			  struct cfi_row *row)
{
	return run_to_return(code, 0, UINT64_MAX, frame, row);
}

static bool grows_stack(const struct insn *insn, const struct arch *arch)
{
	for (const struct insn_op *op = insn->ops; op < insn->ops + insn->op_count; op++)
		if (op->kind == OP_SET && op->reg == arch->sp && op->base == arch->sp &&
		    op->value < 0)
			return true;
	return false;
}

bool prologue_by_search(const struct machine_code *code, struct chain_frame frame,
			struct cfi_row *row)
{
	const struct arch *arch = code->arch;
	int tries = 0;
	struct insn insn;

	/* The saving of the link register is what shows that a place is a function's start. */
	if (!arch->has_link || arch->has_back_chain)
		return false;
	for (uint64_t back = arch->code_unit; back < SEARCH_BYTES && tries < SEARCH_TRIES;
	     back += arch->code_unit) {
		if (!code_decode(code, frame.ip - back, &insn) || !grows_stack(&insn, arch))
			continue;
		if (run_to_frame(code, frame.ip - back, frame.ip + SEARCH_BYTES, frame, false,
				 row) &&
		    row->regs[arch->ra].how == CFI_AT_OFFSET)
			return true;
		tries++;
	}
	return false;
}

/* Runs a few instructions, up to the first that changes the flow, which is left in `insn`. */
static bool run_straight(const struct machine_code *code, uint64_t address, struct path *path,
			 struct insn *insn)
{
	path_init(path, address);
	for (int i = 0; i < NEARBY_STEPS && code_decode(code, path->address, insn); i++) {
		if (insn->flow != FLOW_NEXT)
			return true;
		path_advance(path, code->arch, insn);
	}
	return false;
}

bool prologue_is_undone(const struct machine_code *code, uint64_t address, struct cfi_row *row)
{
	struct path path;
	struct insn insn;
	struct cfi_row found;

	if (!run_straight(code, address, &path, &insn) || insn.flow != FLOW_RETURN ||
	    !value_equal(path.regs[code->arch->sp], value_initial(code->arch->sp)) ||
	    !row_from_return(&path, code->arch, &found))
		return false;
	*row = found;
	return true;
}

bool prologue_links_later(const struct machine_code *code, uint64_t address)
{
	struct path path;
	struct insn insn;

	run_straight(code, address, &path, &insn);
	struct value fp = path.regs[code->arch->fp];

	return fp.kind == VALUE_SUM && fp.base == code->arch->sp;
}
