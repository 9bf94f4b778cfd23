/*
 * The frame pointer is always that of a whole frame, but near the leaf that may be a caller's. On
 * x86_64 most of V8's code is plain to the unwinder's analysis, and this is the rest. On arm64 that
 * would take a switch for a return, so every leaf is judged here.
 */
#include "language/v8/link.h"
#include "language/v8/reader.h"

enum {
	WORD = sizeof(uint64_t),
	LOADS_BEFORE_PROLOGUE = 15,    /* in bytes: of the frame's size, and of the bytecode */
	LARGEST_FIXED_PART = 6 * WORD, /* of an unoptimized frame */
	MOST_SHIFTED_WORDS = 64,
	MOST_NESTED_STUBS = 4,
	ENTRY_MARKER = 2 * 1, /* twice the type. C++ calls through this frame or the next */
	CONSTRUCT_ENTRY_MARKER = 2 * 2,
	LARGEST_TYPE_MARKER = 2 * 40,
	LARGEST_POPPED_FRAME = 64 << 10,
};

static enum foreign_step return_from(struct foreign_frame *from, uint64_t slot, uint64_t fp)
{
	from->caller.sp = slot + WORD;
	from->caller.fp = fp;
	return foreign_word(from, slot, &from->caller.ip) ? FOREIGN_STEPPED : FOREIGN_PASSES;
}

static enum foreign_step return_from_frame(struct foreign_frame *from, uint64_t fp)
{
	uint64_t saved;

	return foreign_word(from, fp, &saved) ? return_from(from, fp + WORD, saved)
					      : FOREIGN_PASSES;
}

/* Baseline code calls a builtin, which builds its frame for it. */
static bool awaits_its_frame(struct v8_reader *reader, const struct v8_frame *frame, uint64_t sp)
{
	uint64_t pc = chain_frame_pc(frame->frame);
	struct v8_clues clues = {.callee = frame->clues.callee}; /* the slots may be its caller's */
	const struct v8_unit *unit = v8_cache_code(&reader->cache, frame->frame, clues);

	if (!unit || unit->kind != V8_UNIT_BASELINE ||
	    pc - unit->start >= unit->positions.prologue_size)
		return false;
	if (!(frame->frame.flags & FRAME_RETURN))
		return pc - unit->start <= LOADS_BEFORE_PROLOGUE;
	return frame->bytecode != unit->bytecode || frame->fp - sp > LARGEST_FIXED_PART;
}

static bool returns_into(struct v8_reader *reader, uint64_t ip, const struct v8_frame *frame)
{
	enum v8_site site = v8_site_at(reader, ip);

	if (site == V8_SITE_INTERPRETER)
		return frame->bytecode && frame->bytecode_offset;
	if (site == V8_SITE_NATIVE)
		return v8_closure_is_native(&reader->cache.library.heap, frame->clues.closure);
	return v8_cache_code_has_frame(&reader->cache, ip - 1, frame->clues.closure,
				       frame->bytecode);
}

/*
 * The builtins that call for others shift the arguments, and the return address with them. Old ones
 * lie about too, so it must lead into the function whose frame this is. If it is in a register
 * just now, the builtin takes that frame for its own.
 */
static enum foreign_step step_from_builtin(struct v8_reader *reader, const struct v8_frame *frame,
					   struct foreign_frame *from, uint64_t sp)
{
	uint64_t end = MIN(frame->fp, sp + MOST_SHIFTED_WORDS * WORD), word;

	for (uint64_t slot = sp; slot < end && foreign_word(from, slot, &word); slot += WORD)
		if (returns_into(reader, word, frame))
			return return_from(from, slot, frame->fp);
	return return_from_frame(from, frame->fp);
}

static bool is_inner_type(uint64_t marker)
{
	return marker > CONSTRUCT_ENTRY_MARKER && marker <= LARGEST_TYPE_MARKER && marker % 2 == 0;
}

/* Whether the callers of the frame at `fp` are stubs, up to JavaScript or to V8's entry. */
static bool is_called_by_v8(const struct foreign_frame *from, uint64_t fp)
{
	uint64_t marker, closure;

	for (int stubs = 0; stubs < MOST_NESTED_STUBS && foreign_word(from, fp, &fp) &&
			    foreign_word(from, fp - WORD, &marker);
	     stubs++) {
		if (v8_is_pointer(marker))
			return foreign_word(from, fp - 2 * WORD, &closure) &&
			       v8_is_pointer(closure);
		if (!is_inner_type(marker))
			return stubs &&
			       (marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER);
	}
	return false;
}

/* The deoptimizer pops a frame, and then makes new ones with return addresses that no call left. */
static enum foreign_step step_from_caller(const struct v8_frame *frame, struct foreign_frame *from,
					  uint64_t sp)
{
	if (from->lacks_rule && sp - frame->fp - 1 < LARGEST_POPPED_FRAME) {
		from->end = STACK_END_NO_UNWIND_INFO;
		return FOREIGN_ENDS;
	}
	return v8_frame_is_javascript(frame) ||
			       (is_inner_type(frame->marker) && is_called_by_v8(from, frame->fp))
		       ? return_from_frame(from, frame->fp)
		       : FOREIGN_PASSES;
}

static bool is_link_live(struct v8_reader *reader, const struct v8_frame *frame, uint64_t link)
{
	enum v8_link verdict = v8_link_at(reader->cache.library.heap.memory, frame->frame.ip);

	if (verdict == V8_LINK_SAVED || verdict == V8_LINK_LIVE)
		return verdict == V8_LINK_LIVE;
	if (!frame->is_generated && !v8_frame_is_javascript(frame))
		return verdict == V8_LINK_PASSED;
	return returns_into(reader, link, frame) &&
	       !(frame->is_generated && returns_into(reader, frame->frame.ip + 1, frame));
}

/* V8's file has other code without CFI too, which is left to the unwinder. */
static enum foreign_step step_from_arm64_leaf(struct v8_reader *reader,
					      const struct v8_frame *frame,
					      struct foreign_frame *from, uint64_t sp)
{
	bool is_v8s = frame->is_generated || v8_is_pointer(frame->marker) ||
		      is_inner_type(frame->marker) ||
		      (!frame->marker && is_called_by_v8(from, frame->fp));
	uint64_t link;

	if (!is_v8s || !foreign_register(from, from->arch->ra, &link))
		return FOREIGN_PASSES;
	if (!is_link_live(reader, frame, link))
		return return_from_frame(from, frame->fp);
	from->caller.ip = link;
	from->caller.sp = sp;
	from->caller.fp = frame->fp;
	return FOREIGN_STEPPED;
}

enum foreign_step v8_step(struct v8_reader *reader, const struct v8_frame *frame,
			  struct foreign_frame *from)
{
	uint64_t sp;

	if (!frame->fp || !foreign_register(from, from->arch->sp, &sp))
		return FOREIGN_PASSES;
	if (from->arch == &arch_arm64)
		return frame->frame.flags & FRAME_RETURN
			       ? step_from_caller(frame, from, sp)
			       : step_from_arm64_leaf(reader, frame, from, sp);
	if (frame->index <= 1 && frame->is_generated &&
	    !v8_frame_is_wasm(frame, reader->cache.library.heap.layout) &&
	    awaits_its_frame(reader, frame, sp))
		return return_from(from, sp, frame->fp);
	if (frame->frame.flags & FRAME_RETURN)
		return step_from_caller(frame, from, sp);
	if (!frame->is_generated && from->lacks_rule && v8_frame_is_javascript(frame))
		return step_from_builtin(reader, frame, from, sp);
	return FOREIGN_PASSES;
}
