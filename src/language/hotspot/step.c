/* A compiled frame has a fixed size, and its code uses the frame pointer for anything. */
#include "language/hotspot/step.h"

#include "language/hotspot/shape.h"

enum { SMALL_COPY = 512 }; /* so little is copied only to help the kernel's walk */

/* Only a stub may have been called from outside the code cache. */
static bool step_by_shape(struct step *step, struct frame_shape shape, bool may_leave_cache)
{
	uint64_t base = reg(step, shape.base), sp = base + (uint64_t)shape.size;

	if (!base || sp < step->sp + !step->is_exact || step->is_beyond_copy)
		return false;
	struct caller caller = caller_at(step,
					 shape.return_at ? need(step, sp, shape.return_at)
							 : reg(step, step->frame->arch->ra),
					 sp, shape.fp_at ? peek(step, sp, shape.fp_at) : step->fp);
	bool leaves_cache = caller.ip && !code_cache_heap(&step->jvm->code, caller.ip);

	return (leaves_cache ? may_leave_cache : may_return_to(step, caller.ip)) &&
	       enter(step, caller);
}

static bool step_by_size(struct step *step, const struct code_blob *blob)
{
	return blob->frame_size >= RECORD_SIZE &&
	       step_by_shape(step, whole_frame(step->frame->arch->sp, blob->frame_size), false);
}

static bool step_without_frame(struct step *step)
{
	return step->is_exact && step_by_shape(step, no_frame(step->frame->arch), false);
}

static bool step_compiled(struct step *step, const struct code_blob *blob)
{
	uint64_t ip = step->frame->frame.ip;

	if (!blob->frame_size)
		return step_without_frame(step);
	if (blob_is_deopt_handler(blob, ip)) {
		note(step, FOUND_DEOPTIMIZED)->original_ip =
			peek(step, step->sp, blob->nmethod.orig_pc_offset);
		return step_by_size(step, blob);
	}
	if (!step->is_exact && (blob->kind == BLOB_NATIVE || blob_scope_at(blob, ip)))
		return step_by_size(step, blob);
	struct frame_shape shape = shape_in_nmethod(blob, ip);

	if (!step_by_shape(step, shape, false))
		return step_by_size(step, blob);
	/* A method calls the interpreter through a stub at its own end. */
	if (ip >= blob->nmethod.stubs && !shape.fp_at)
		note(step, FOUND_EDGE);
	return true;
}

/* While frames are unpacked, the stub's own is below them, and is not of its usual size. */
static bool is_unpacking(const struct step *step, const struct code_blob *blob)
{
	uint64_t ip = caller_at(step, peek(step, step->fp, RETURN_AT), 0, 0).ip;

	return blob->kind == BLOB_DEOPTIMIZER && !step->is_exact &&
	       step->fp - step->sp <= blob->frame_size &&
	       landmarks_stretch(&step->jvm->landmarks, step->vm, ip);
}

static bool step_in_stub(struct step *step, struct code_blob *blob)
{
	const struct chain_frame frame = step->frame->frame;
	const struct arch *arch = step->frame->arch;

	if (frame.ip == step->vm->call_stub_return || is_unpacking(step, blob))
		return step_by_shape(step, whole_frame(arch->fp, RECORD_SIZE), true);
	/* On arm64 a call of the JVM may push two words beyond the frame. */
	if (!step->is_exact && !arch->has_link && step_by_size(step, blob))
		return true;
	if (blob->kind != BLOB_DEOPTIMIZER &&
	    step_by_shape(step, shape_in_stub(step->vm, blob, frame), !blob->frame_size))
		return true;
	return (!step->is_exact && step_by_size(step, blob)) || guess_in_stub(step, blob);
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
		return guess_from_entry(step);
	case BLOB_DISPATCH:
		return step_without_frame(step);
	case BLOB_THAW:
		return guess_carrier(step);
	default:
		return step_in_stub(step, blob);
	}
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
	/* The kernel's walk may go on from here. */
	if (jvm->vm.keeps_frames ||
	    (frame->stack.size <= SMALL_COPY && frame->end == STACK_END_COPY_EXHAUSTED))
		return FOREIGN_PASSES;
	if (step.is_beyond_copy)
		return FOREIGN_ENDS;
	if (step.sp && skip_to_ancestor(&step))
		return FOREIGN_STEPPED;
	frame->end = STACK_END_JVM_CODE;
	return FOREIGN_ENDS;
}
