/*
 * Goes from a frame of generated code to its caller. An interpreted frame hangs from the frame
 * pointer. A compiled one has a fixed size, and uses that register for anything.
 */
#include "language/hotspot/jvm.h"
#include "language/hotspot/scopes.h"
#include "language/hotspot/shape.h"

enum {
	/* In an interpreted frame, from the frame pointer. */
	RETURN_AT = 8,
	SENDER_SP_AT = -8,
	LAST_SP_AT = -16,
	METHOD_AT = -24,

	RECORD_SIZE = 16,
	MOST_PUSHED = 32,
	MOST_ARGUMENT_BYTES = 4096,
	LARGEST_FRAME = 1 << 20,
	SMALL_COPY = 512, /* so little is copied only to help the kernel's walk */
};

struct step {
	struct jvm *jvm;
	struct hotspot_vm *vm;
	const struct hotspot_cpu *cpu;
	struct foreign_frame *frame;
	uint64_t sp, fp; /* the latter is 0 if unknown */
	bool is_exact;   /* the frame was interrupted, and may be at any instruction */
	bool is_beyond_copy;
};

struct caller {
	uint64_t ip, sp, fp;
};

/* 0 if it is not known. */
static uint64_t reg(const struct step *step, uint8_t slot)
{
	uint64_t value;

	return slot < SLOT_COUNT && foreign_register(step->frame, slot, &value) ? value : 0;
}

/* 0 outside the copy. */
static uint64_t peek(const struct step *step, uint64_t address)
{
	uint64_t value;

	return foreign_word(step->frame, address, &value) ? value : 0;
}

/* For a word that the frame is sure to have. */
static uint64_t need(struct step *step, uint64_t address)
{
	uint64_t value = 0;

	if (!foreign_word(step->frame, address, &value))
		step->is_beyond_copy |= address - step->sp < LARGEST_FRAME;
	return value;
}

static struct finding *note(struct step *step, enum finding_kind kind)
{
	vec_push(&step->jvm->findings,
		 (struct finding){step->frame->index, step->frame->frame.ip, .kind = kind});
	return vec_last(&step->jvm->findings);
}

static struct code_blob *blob_at(const struct step *step, uint64_t address)
{
	return code_cache_find(&step->jvm->code, step->vm, address);
}

static bool is_deopt_handler(const struct code_blob *blob, uint64_t ip)
{
	return ip == blob->nmethod.deopt_handlers[0] || ip == blob->nmethod.deopt_handlers[1];
}

/* Of code that is not known any more it says yes: the next step ends the stack there. */
static bool may_return_to(const struct step *step, uint64_t ip)
{
	if (!code_cache_heap(&step->jvm->code, ip))
		return false;
	const struct code_blob *blob = blob_at(step, ip);
	struct insn call;

	return !blob || !blob_is_nmethod(blob) || blob_scope_at(blob, ip) ||
	       is_deopt_handler(blob, ip) || code_call_before(&blob->code, ip, &call);
}

static bool enter(struct step *step, struct caller caller)
{
	step->frame->caller.ip = caller.ip;
	step->frame->caller.sp = caller.sp;
	step->frame->caller.fp = caller.fp;
	step->frame->caller.lacks_fp = !caller.fp;
	return true;
}

/* Only a stub may have been called from outside the code cache. */
static bool step_by_shape(struct step *step, struct frame_shape shape, bool may_leave_cache)
{
	uint64_t base = reg(step, shape.base), sp = base + (uint64_t)shape.size;

	if (!base || sp < step->sp + !step->is_exact || step->is_beyond_copy)
		return false;
	struct caller caller = {shape.return_at ? need(step, sp + (uint64_t)shape.return_at)
						: reg(step, step->frame->arch->ra),
				sp,
				shape.fp_at ? peek(step, sp + (uint64_t)shape.fp_at) : step->fp};
	bool leaves_cache = caller.ip && !code_cache_heap(&step->jvm->code, caller.ip);

	return (leaves_cache ? may_leave_cache : may_return_to(step, caller.ip)) &&
	       enter(step, caller);
}

static bool step_by_size(struct step *step, const struct code_blob *blob)
{
	const struct arch *arch = step->frame->arch;

	return blob->frame_size >= RECORD_SIZE &&
	       step_by_shape(step, whole_frame(arch->sp, blob->frame_size), false);
}

static bool step_without_frame(struct step *step)
{
	return step->is_exact && step_by_shape(step, no_frame(step->frame->arch), false);
}

/* The stack pointer that an interpreted frame had when it made its latest call. */
static uint64_t last_sp(const struct step *step, uint64_t fp)
{
	uint64_t value = peek(step, fp + (uint64_t)LAST_SP_AT);

	return step->vm->build->release >= 25 ? fp + value * sizeof(value) : value;
}

/* For a guess: whether the frame that it leads to bears it out. */
static bool is_borne_out(const struct step *step, struct caller caller)
{
	if (caller.sp - step->sp > LARGEST_FRAME || !may_return_to(step, caller.ip))
		return false;
	const struct code_blob *blob = blob_at(step, caller.ip);

	if (!blob)
		return false;
	/* An adapter may have aligned the stack. */
	if (blob->kind == BLOB_INTERPRETER)
		return last_sp(step, caller.fp) - caller.sp <= 8;
	if (caller.ip == step->vm->call_stub_return)
		return caller.fp - caller.sp < MOST_ARGUMENT_BYTES;
	if (blob_is_nmethod(blob))
		return may_return_to(step, peek(step, caller.sp + blob->frame_size - 8));
	return blob->kind == BLOB_THAW || starts_with(blob->name, "upcall");
}

static bool guess(struct step *step, uint64_t ip, uint64_t sp)
{
	struct caller caller = {ip, sp, step->fp};

	return is_borne_out(step, caller) && enter(step, caller);
}

/* On the way into a method, the return address and the stack pointer are moved about. */
static bool step_from_entry(struct step *step)
{
	const struct hotspot_cpu *cpu = step->cpu;
	uint64_t sp = step->sp, top = peek(step, sp), held = reg(step, cpu->held_return);
	uint64_t sender =
		reg(step, step->vm->build->release == 17 ? cpu->sender_sp_in_17 : cpu->sender_sp);

	return guess(step, peek(step, sender - 8), sender) || guess(step, top, sender) ||
	       guess(step, top, sp + 8) || guess(step, held, sender) ||
	       guess(step, peek(step, sender), sender + 8) || guess(step, held, sp);
}

/* For code without a frame, which may have pushed a few words. */
static bool guess_near_top(struct step *step)
{
	for (uint64_t sp = step->sp + 8; sp <= step->sp + MOST_PUSHED; sp += 8)
		if (guess(step, peek(step, sp - 8), sp))
			return true;
	return false;
}

static bool step_from_exit(struct step *step, const struct stretch *exit)
{
	uint64_t sp = step->sp, top = peek(step, sp);
	uint64_t ip = exit->return_address == NO_SLOT ? top : reg(step, exit->return_address);

	/* The way into compiled code pushes the return address again, and an exception one more. */
	return guess(step, ip, reg(step, exit->sender_sp)) || guess(step, top, sp + 8) ||
	       guess(step, top, sp + 16) || guess(step, peek(step, sp + 8), sp + 24);
}

static bool step_by_record(struct step *step, uint64_t sender_sp)
{
	struct caller caller = {need(step, step->fp + RETURN_AT), sender_sp, peek(step, step->fp)};

	return sender_sp > step->fp && may_return_to(step, caller.ip) && enter(step, caller);
}

static bool step_from_new_frame(struct step *step)
{
	const struct hotspot_cpu *cpu = step->cpu;
	uint64_t saved = step->fp + (uint64_t)SENDER_SP_AT;

	note(step, FOUND_INTERPRETED)->method = reg(step, cpu->method);
	return step_by_record(step,
			      saved < step->sp ? reg(step, cpu->sender_sp) : peek(step, saved));
}

static struct finding *note_interpreted(struct step *step, enum finding_kind kind)
{
	struct finding *found = note(step, kind);

	found->method = need(step, step->fp + (uint64_t)METHOD_AT);
	found->saved_bcp = peek(step, step->fp + (uint64_t)step->cpu->bcp_at);
	return found;
}

static bool step_interpreted(struct step *step, bool is_unpacking)
{
	const struct stretch *stretch =
		landmarks_stretch(&step->jvm->landmarks, step->vm, step->frame->frame.ip);
	const struct hotspot_cpu *cpu = step->cpu;
	uint64_t fp = step->fp;

	switch (stretch ? stretch->kind : STRETCH_DEOPT) {
	case STRETCH_ENTRY:
		note(step, FOUND_INTERPRETED)->method = reg(step, cpu->method);
		return step_from_entry(step);
	case STRETCH_BUILDING:
		return step_from_new_frame(step);
	case STRETCH_INTRINSIC:
		note(step, FOUND_EDGE);
		return step_from_entry(step) || guess_near_top(step);
	case STRETCH_EXIT:
		note(step, FOUND_EDGE);
		return step_from_exit(step, stretch);
	case STRETCH_DEOPT:
		step->jvm->is_unpacking = is_unpacking && stretch;
	}
	if (fp + (uint64_t)cpu->bcp_at - step->sp >= LARGEST_FRAME)
		return false;
	struct finding *found = note_interpreted(step, step->jvm->is_unpacking ? FOUND_UNFILLED
									       : FOUND_INTERPRETED);

	found->live_bcp = reg(step, cpu->bcp);
	return step_by_record(step, peek(step, fp + (uint64_t)SENDER_SP_AT));
}

static bool step_compiled(struct step *step, const struct code_blob *blob)
{
	uint64_t ip = step->frame->frame.ip;

	if (!blob->frame_size)
		return step_without_frame(step);
	if (blob->kind == BLOB_COMPILED && is_deopt_handler(blob, ip)) {
		note(step, FOUND_DEOPTIMIZED)->original_ip =
			peek(step, step->sp + blob->nmethod.orig_pc_offset);
		return step_by_size(step, blob);
	}
	if (!step->is_exact && (blob->kind == BLOB_NATIVE || blob_scope_at(blob, ip)))
		return step_by_size(step, blob);
	return step_by_shape(step, shape_in_nmethod(blob, ip), false) || step_by_size(step, blob);
}

static bool is_running_continuation(struct step *step, struct caller caller)
{
	struct code_blob *blob = blob_at(step, caller.ip);
	const struct java_method *method = NULL;
	struct scope_chain scopes;

	if (blob && blob->kind == BLOB_INTERPRETER) {
		if (last_sp(step, caller.fp) - caller.sp < MOST_ARGUMENT_BYTES)
			method = java_method_find(&step->jvm->methods, step->vm,
						  peek(step, caller.fp + (uint64_t)METHOD_AT));
	} else if (blob && blob_scope_at(blob, caller.ip) && is_borne_out(step, caller)) {
		scopes_at(&step->jvm->methods, step->vm, blob,
			  (struct chain_frame){caller.ip, FRAME_RETURN}, &scopes);
		method = scopes.items[0].method;
	}
	return method && streq(method->function.name, "jdk.internal.vm.Continuation.run");
}

/*
 * A virtual thread's frames come back from the heap a few at a time, and the oldest of those
 * returns to a stub that fetches more. Only the JVM's thread says where the carrier's frames go on,
 * and it has moved on since. But they begin with the one method that runs continuations.
 */
static bool step_to_carrier(struct step *step)
{
	note(step, FOUND_FROZEN);
	for (uint64_t sp = ALIGN_UP(step->sp, RECORD_SIZE) + RECORD_SIZE;
	     sp - step->sp < LARGEST_FRAME && !step->is_beyond_copy; sp += RECORD_SIZE) {
		struct caller caller = {need(step, sp - 8), sp, peek(step, sp - RECORD_SIZE)};

		if (code_cache_heap(&step->jvm->code, caller.ip) &&
		    is_running_continuation(step, caller))
			return enter(step, caller);
	}
	return false;
}

/* With `padding` between it and the return address. Not one that an interpreted frame left. */
static bool guess_by_record(struct step *step, uint64_t padding)
{
	uint64_t fp = step->fp, sp = fp + RECORD_SIZE + padding;
	struct caller caller = {peek(step, sp - 8), sp, peek(step, fp)};

	return fp - step->sp < MOST_ARGUMENT_BYTES &&
	       peek(step, fp + (uint64_t)SENDER_SP_AT) - fp > LARGEST_FRAME &&
	       is_borne_out(step, caller) && enter(step, caller);
}

/* For a stub that leaves by a jump, or that saves and restores every register. */
static bool guess_in_stub(struct step *step, const struct code_blob *blob)
{
	uint64_t whole = step->sp + blob->frame_size;

	return guess_by_record(step, 0) || guess_by_record(step, 8) || guess_near_top(step) ||
	       guess(step, peek(step, whole - 8), whole);
}

static bool step_in_stub(struct step *step, struct code_blob *blob)
{
	struct chain_frame frame = step->frame->frame;
	const struct frame_shape linked = whole_frame(step->frame->arch->fp, RECORD_SIZE);

	if (frame.ip == step->vm->call_stub_return)
		return step_by_shape(step, linked, true);
	/* While frames are unpacked, the stub's own is below them and has another size. */
	if (blob->kind == BLOB_DEOPTIMIZER && !step->is_exact &&
	    step->fp + RECORD_SIZE - step->sp <= blob->frame_size + RECORD_SIZE &&
	    landmarks_stretch(&step->jvm->landmarks, step->vm, peek(step, step->fp + RETURN_AT)))
		return step_by_shape(step, linked, false);
	if (!step->is_exact && step_by_size(step, blob))
		return true;
	if (blob->kind != BLOB_DEOPTIMIZER &&
	    step_by_shape(step, shape_in_stub(step->vm, blob, frame), !blob->frame_size))
		return true;
	return guess_in_stub(step, blob);
}

static bool step_in_blob(struct step *step, struct code_blob *blob)
{
	bool was_unpacking = step->jvm->is_unpacking;

	step->jvm->is_unpacking = blob->kind == BLOB_DEOPTIMIZER;
	switch (blob->kind) {
	case BLOB_COMPILED:
	case BLOB_NATIVE:
		return step_compiled(step, blob);
	case BLOB_INTERPRETER:
		return step_interpreted(step, was_unpacking);
	case BLOB_ADAPTER:
		return step_from_entry(step);
	case BLOB_DISPATCH:
		return step_without_frame(step);
	case BLOB_THAW:
		return step_to_carrier(step);
	default:
		return step_in_stub(step, blob);
	}
}

/*
 * The last resort. If compiled code has left the frame pointer alone, it is that of the nearest
 * interpreted frame: a true ancestor, beyond a gap.
 */
static bool skip_to_ancestor(struct step *step)
{
	uint64_t fp = step->fp, bcp = peek(step, fp + (uint64_t)step->cpu->bcp_at);
	uint64_t address = peek(step, fp + (uint64_t)METHOD_AT);
	const struct java_method *method =
		fp > step->sp && bcp ? java_method_find(&step->jvm->methods, step->vm, address)
				     : NULL;

	if (!method || bcp - method->bytecodes >= method->bytecode_size ||
	    !step_by_record(step, peek(step, fp + (uint64_t)SENDER_SP_AT)))
		return false;
	note_interpreted(step, FOUND_ANCESTOR);
	return true;
}

enum foreign_step jvm_step(struct jvm *jvm, struct foreign_frame *frame)
{
	struct step step = {jvm, &jvm->vm, jvm->vm.build->cpu, .frame = frame};

	if (!code_cache_heap(&jvm->code, frame->frame.ip) || frame->arch != step.cpu->arch)
		return FOREIGN_PASSES;
	struct code_blob *blob = blob_at(&step, frame->frame.ip);

	step.sp = reg(&step, frame->arch->sp);
	step.fp = reg(&step, frame->arch->fp);
	step.is_exact = !(frame->frame.flags & FRAME_RETURN);
	if (blob && step.sp && step_in_blob(&step, blob))
		return FOREIGN_STEPPED;
	if (step.sp && !step.is_beyond_copy && !jvm->vm.keeps_frames && skip_to_ancestor(&step))
		return FOREIGN_STEPPED;
	if (jvm->vm.keeps_frames ||
	    (frame->stack.size <= SMALL_COPY && frame->end == STACK_END_COPY_EXHAUSTED))
		return FOREIGN_PASSES;
	if (!step.is_beyond_copy)
		frame->end = STACK_END_JVM_CODE;
	return FOREIGN_ENDS;
}
