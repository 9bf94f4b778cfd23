/* Finds the caller of code that keeps its return address in no one place. */
#include "language/hotspot/scopes.h"
#include "language/hotspot/step.h"

enum { MOST_PUSHED = 32 };

bool may_return_to(const struct step *step, uint64_t ip)
{
	if (!code_cache_heap(&step->jvm->code, ip))
		return false;
	const struct code_blob *blob = blob_at(step, ip);
	struct insn call;

	return !blob || !blob_is_nmethod(blob) || blob_scope_at(blob, ip) ||
	       blob_is_deopt_handler(blob, ip) || code_call_before(&blob->code, ip, &call);
}

/* How far above the caller's stack pointer an interpreted frame had its own at its latest call. */
static uint64_t distance_to_last_sp(const struct step *step, struct caller caller)
{
	uint64_t value = peek(step, caller.fp, LAST_SP_AT);

	return (step->vm->build->release >= 25 ? caller.fp + value * sizeof(value) : value) -
	       caller.sp;
}

static bool is_borne_out(const struct step *step, struct caller caller)
{
	if (caller.sp - step->sp > LARGEST_FRAME || !may_return_to(step, caller.ip))
		return false;
	const struct code_blob *blob = blob_at(step, caller.ip);
	/* An adapter may have aligned the stack. On arm64 operands have a pointer of their own. */
	uint64_t slack = step->frame->arch->has_link ? MOST_ARGUMENT_BYTES : 8;

	if (!blob)
		return false;
	if (blob->kind == BLOB_INTERPRETER)
		return distance_to_last_sp(step, caller) <= slack;
	if (caller.ip == step->vm->call_stub_return)
		return caller.fp - caller.sp < MOST_ARGUMENT_BYTES;
	if (blob_is_nmethod(blob))
		return may_return_to(
			step,
			caller_at(step, peek(step, caller.sp + blob->frame_size, -8), 0, 0).ip);
	return blob->kind == BLOB_THAW || starts_with(blob->name, "upcall");
}

static bool try(struct step *step, struct caller caller)
{
	return is_borne_out(step, caller) && enter(step, caller);
}

static bool guess(struct step *step, uint64_t ip, uint64_t sp)
{
	return try(step, caller_at(step, ip, sp, step->fp));
}

/* With the return address just below that stack pointer. */
static bool guess_pushed(struct step *step, uint64_t sp)
{
	return guess(step, peek(step, sp, -8), sp);
}

/* With `padding` between it and the return address. Not one that an interpreted frame left. */
static bool guess_by_record(struct step *step, uint64_t padding)
{
	uint64_t fp = step->fp, sp = fp + RECORD_SIZE + padding;

	return fp - step->sp < MOST_ARGUMENT_BYTES && !fp_is_interpreted(step) &&
	       try(step, caller_at(step, peek(step, sp, -8), sp, peek(step, fp, 0)));
}

/* On the way into a method, the return address and the stack pointer are moved about. */
bool guess_from_entry(struct step *step)
{
	uint64_t sp = step->sp, top = peek(step, sp, 0), sender = sender_sp_register(step);
	uint64_t held = reg(step, step->cpu->held_return);

	if (step->frame->arch->has_link)
		return guess(step, held, sender) || guess(step, held, sp) ||
		       guess_by_record(step, 0);
	return guess_pushed(step, sender) || guess(step, top, sender) ||
	       guess_pushed(step, sp + 8) || guess(step, held, sender) ||
	       guess_pushed(step, sender + 8) || guess(step, held, sp);
}

bool guess_from_exit(struct step *step, const struct stretch *exit)
{
	uint64_t sp = step->sp, top = peek(step, sp, 0);
	uint64_t sender = MAX(reg(step, exit->sender_sp), sp);
	bool is_popped = exit->return_address != NO_SLOT;

	if (guess(step, is_popped ? reg(step, exit->return_address) : top, sender))
		return true;
	/* An exception pushes the return address again, and so does the way into compiled code. */
	if (step->frame->arch->has_link)
		return is_popped
			       ? guess_pushed(step, sp + RECORD_SIZE)
			       : try(step, caller_at(step, peek(step, sp, RETURN_AT), sender, top));
	return guess_pushed(step, sp + 8) || guess(step, top, sp + 16) ||
	       guess(step, peek(step, sp, 8), sp + 24);
}

/* For code without a frame, which may have pushed a few words. */
bool guess_near_top(struct step *step)
{
	if (step->frame->arch->has_link)
		return guess(step, reg(step, step->cpu->held_return), step->sp);
	for (uint64_t sp = step->sp + 8; sp <= step->sp + MOST_PUSHED; sp += 8)
		if (guess_pushed(step, sp))
			return true;
	return false;
}

/* For a stub that leaves by a jump, or that saves and restores every register. */
bool guess_in_stub(struct step *step, const struct code_blob *blob)
{
	return guess_by_record(step, 0) || guess_by_record(step, 8) || guess_near_top(step) ||
	       guess_pushed(step, step->sp + blob->frame_size);
}

static bool is_running_continuation(struct step *step, struct caller caller)
{
	struct java_methods *methods = &step->jvm->methods;
	struct code_blob *blob = blob_at(step, caller.ip);
	const struct java_method *method = NULL;
	struct scope_chain scopes;

	if (blob && blob->kind == BLOB_INTERPRETER) {
		if (distance_to_last_sp(step, caller) < MOST_ARGUMENT_BYTES)
			method = java_method_find(methods, step->vm,
						  peek(step, caller.fp, METHOD_AT));
	} else if (blob && blob_scope_at(blob, caller.ip) && is_borne_out(step, caller)) {
		scopes_at(methods, step->vm, blob, (struct chain_frame){caller.ip, FRAME_RETURN},
			  &scopes);
		method = scopes.items[0].method;
	}
	return method && streq(method->function.name, "jdk.internal.vm.Continuation.run");
}

/*
 * A virtual thread's frames come back from the heap a few at a time, and the oldest of them returns
 * to a stub that fetches more. Only the JVM's thread says where the carrier's frames go on, and it
 * has moved on since. But they begin with the one method that runs continuations.
 */
bool guess_carrier(struct step *step)
{
	note(step, FOUND_FROZEN);
	for (uint64_t sp = ALIGN_UP(step->sp, RECORD_SIZE) + RECORD_SIZE;
	     sp - step->sp < LARGEST_FRAME && !step->is_beyond_copy; sp += RECORD_SIZE) {
		struct caller caller =
			caller_at(step, need(step, sp, -8), sp, peek(step, sp, -RECORD_SIZE));

		if (code_cache_heap(&step->jvm->code, caller.ip) &&
		    is_running_continuation(step, caller))
			return enter(step, caller);
	}
	return false;
}
