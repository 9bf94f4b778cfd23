/* An interpreted frame hangs from the frame pointer, and holds its method and its place in that. */
#include "language/hotspot/step.h"

/* On arm64 a frame may overlap its interpreted caller's, whose stack pointer does not matter. */
static bool step_by_record(struct step *step, uint64_t sender_sp)
{
	struct caller caller =
		caller_at(step, need(step, step->fp, RETURN_AT),
			  MAX(sender_sp, step->fp + RECORD_SIZE), peek(step, step->fp, 0));

	return sender_sp && may_return_to(step, caller.ip) && enter(step, caller);
}

static struct finding *note_frame(struct step *step, enum finding_kind kind)
{
	struct finding *found = note(step, kind);

	found->method = need(step, step->fp, METHOD_AT);
	found->saved_bcp = peek(step, step->fp, step->cpu->bcp_at);
	return found;
}

static bool step_from_whole_frame(struct step *step)
{
	if (step->fp + (uint64_t)step->cpu->bcp_at - step->sp >= LARGEST_FRAME)
		return false;
	note_frame(step, step->jvm->is_unpacking ? FOUND_UNFILLED : FOUND_INTERPRETED)->live_bcp =
		reg(step, step->cpu->bcp);
	return step_by_record(step, peek(step, step->fp, SENDER_SP_AT));
}

bool step_interpreted(struct step *step, bool is_unpacking)
{
	const struct stretch *stretch =
		landmarks_stretch(&step->jvm->landmarks, step->vm, step->frame->frame.ip);

	if (!stretch)
		return step_from_whole_frame(step);
	if (stretch->kind == STRETCH_DEOPT) {
		step->jvm->is_unpacking = is_unpacking;
		return step_from_whole_frame(step);
	}
	if (stretch->kind == STRETCH_INTRINSIC || stretch->kind == STRETCH_EXIT)
		note(step, FOUND_EDGE);
	else
		note(step, FOUND_INTERPRETED)->method = reg(step, step->cpu->method);
	switch (stretch->kind) {
	case STRETCH_LINKED:
		return step_by_record(step, sender_sp_register(step));
	case STRETCH_FILLING:
		return step_by_record(step, peek(step, step->fp, SENDER_SP_AT));
	case STRETCH_EXIT:
		return guess_from_exit(step, stretch);
	default:
		return guess_from_entry(step) || guess_near_top(step);
	}
}

bool fp_is_interpreted(const struct step *step)
{
	uint64_t fp = step->fp, bcp = peek(step, fp, step->cpu->bcp_at);

	if (fp <= step->sp || peek(step, fp, SENDER_SP_AT) - fp + LARGEST_FRAME > 2 * LARGEST_FRAME)
		return false;
	const struct java_method *method =
		java_method_find(&step->jvm->methods, step->vm, peek(step, fp, METHOD_AT));

	return method &&
	       (!method->bytecode_size || bcp - method->bytecodes < method->bytecode_size);
}

/*
 * The last resort. If compiled code has left the frame pointer alone, it is that of the nearest
 * interpreted frame: a true ancestor, beyond a gap.
 */
bool skip_to_ancestor(struct step *step)
{
	if (!fp_is_interpreted(step) || !step_by_record(step, peek(step, step->fp, SENDER_SP_AT)))
		return false;
	note_frame(step, FOUND_ANCESTOR);
	return true;
}
