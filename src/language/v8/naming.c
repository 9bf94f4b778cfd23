#include "language/v8/reader.h"

enum { MOST_SITES = 1 << 16 };

static void add_nameless(struct language_sample *sample, const struct v8_frame *frame,
			 enum language_role role, const char *name)
{
	language_sample_add(sample, frame->index,
			    &(struct language_function){role, name, .file = ""}, 0, 0);
}

static void add_gone(const struct v8_reader *self, struct language_sample *sample,
		     const struct v8_frame *frame)
{
	language_sample_add_gap(sample, frame->index,
				self->cache.library.heap.memory->is_gone
					? "the process ended before sonde had read them"
					: "V8 had moved or freed a function before it was read");
}

static void add_unsettled(struct language_sample *sample, const struct v8_frame *frame)
{
	language_sample_add_gap(sample, frame->index,
				"V8 was building a frame, or taking one down");
}

static void add_functions(const struct v8_reader *self, struct language_sample *sample,
			  const struct v8_frame *frame, const struct v8_positions *positions,
			  struct v8_place place)
{
	bool is_vague = positions->hides_inlinings && !place.line && !place.inlining;

	while (place.inlining) {
		const struct v8_inlining *inlining = &positions->inlinings[place.inlining - 1];

		if (inlining->function)
			language_sample_add(sample, frame->index, &inlining->function->names,
					    place.line, LANGUAGE_FRAME_INLINED);
		else
			add_gone(self, sample, frame);
		place = inlining->call;
	}
	language_sample_add(sample, frame->index, &positions->function->names, place.line,
			    is_vague ? LANGUAGE_FRAME_VAGUE : 0);
}

/* NULL unless it has called a builtin. */
static const struct v8_frame *builtin_callee(const struct v8_frames *frames,
					     const struct v8_frame *frame)
{
	const struct v8_frame *callee = frame > frames->list.items ? frame - 1 : NULL;

	return callee && callee->index + 1 == frame->index && !callee->is_generated ? callee : NULL;
}

/* The call of the deoptimizer in one exit returns to the next, as does a call that was diverted. */
static bool may_be_in_exit(const struct v8_frames *frames, const struct v8_frame *frame,
			   const struct v8_unit *unit)
{
	const struct v8_frame *callee = builtin_callee(frames, frame);

	return unit->kind == V8_UNIT_OPTIMIZED &&
	       frame->frame.ip - unit->start > unit->positions.first_exit && callee && !callee->fp;
}

static void add_compiled(struct v8_reader *self, struct language_sample *sample,
			 const struct v8_frame *frame, const struct v8_unit *unit)
{
	const struct v8_positions *positions = &unit->positions;
	struct v8_place place = {0};

	if (!may_be_in_exit(&self->frames, frame, unit))
		place = v8_positions_find(positions,
					  (int64_t)(chain_frame_pc(frame->frame) - unit->start));
	else if (positions->inlining_count)
		add_unsettled(sample, frame);
	add_functions(self, sample, frame, positions, place);
	if (!(frame->frame.flags & FRAME_RETURN) &&
	    v8_cache_is_belied(&self->cache, unit, frame->clues.closure))
		add_unsettled(sample, frame);
}

/* Code that was entered in a loop keeps the interpreter's slots, but they tell only its function.
 */
static void add_lost_code(struct v8_reader *self, struct language_sample *sample,
			  const struct v8_frame *frame)
{
	const struct v8_unit *unit = v8_cache_bytecode(&self->cache, frame->bytecode, frame->clues);

	add_gone(self, sample, frame);
	if (unit)
		add_functions(self, sample, frame, &unit->positions, (struct v8_place){0});
}

/* False for a copy of a builtin. */
static bool name_by_code(struct v8_reader *self, struct language_sample *sample,
			 const struct v8_frame *frame)
{
	const struct v8_unit *unit = v8_cache_code(&self->cache, frame->frame, frame->clues);

	if (unit ? unit->kind == V8_UNIT_STUB
		 : v8_code_is_absent(&self->cache.search, frame->frame.ip, self->cache.now))
		return false;
	if (unit && unit->kind == V8_UNIT_REGEXP)
		add_nameless(sample, frame, LANGUAGE_STUB, "[regexp]");
	else if (unit && (!unit->bytecode || !frame->bytecode || frame->bytecode == unit->bytecode))
		add_compiled(self, sample, frame, unit);
	else if (v8_frame_is_javascript(frame))
		add_lost_code(self, sample, frame);
	return true;
}

/* The interpreter stores its offset in the frame only before it calls. */
static struct v8_place find_interpreted(const struct v8_frames *frames,
					const struct v8_frame *frame, const struct v8_unit *unit)
{
	uint64_t base = unit->start - unit->bytecode;
	bool is_in_handler = !frame->index || (frame->index == 1 && builtin_callee(frames, frame));
	bool is_running = is_in_handler && frames->bytecode_register == frame->bytecode &&
			  frames->offset_register - base < unit->size;
	uint64_t offset = is_running ? frames->offset_register : frame->bytecode_offset;

	if (!offset)
		return (struct v8_place){0};
	return v8_positions_find(&unit->positions, (int64_t)(offset - base));
}

static void note_site(struct v8_reader *self, const struct v8_frame *frame, enum v8_site site)
{
	if (frame->frame.flags & FRAME_RETURN && !frame->is_generated &&
	    self->sites.count < MOST_SITES)
		map_slot(&self->sites, frame->frame.ip)->number = site;
}

static bool name_by_bytecode(struct v8_reader *self, struct language_sample *sample,
			     const struct v8_frame *frame)
{
	const struct v8_unit *unit = v8_cache_bytecode(&self->cache, frame->bytecode, frame->clues);

	if (!unit)
		return false;
	if (frame->bytecode_offset)
		note_site(self, frame, V8_SITE_INTERPRETER);
	add_functions(self, sample, frame, &unit->positions,
		      find_interpreted(&self->frames, frame, unit));
	return true;
}

/*
 * A builtin that is a function has a frame like any other, and its symbol says it all. Its slots
 * may look like the interpreter's, whose young JSFunction may in turn have given way to a
 * builtin's.
 */
static bool is_native(struct v8_reader *self, const struct v8_frame *frame)
{
	struct v8_heap *heap = &self->cache.library.heap;
	struct v8_object array;

	if (v8_site_at(self, frame->frame.ip) == V8_SITE_INTERPRETER ||
	    !v8_closure_is_native(heap, frame->clues.closure))
		return false;
	if (frame->bytecode_offset)
		return v8_read(heap, frame->bytecode, &array) != V8_BYTECODE_ARRAY;
	note_site(self, frame, V8_SITE_NATIVE);
	return true;
}

static void name_frame(struct v8_reader *self, struct language_sample *sample,
		       const struct v8_frame *frame)
{
	if (v8_frame_is_wasm(frame, self->cache.library.heap.layout)) {
		add_nameless(sample, frame, LANGUAGE_FUNCTION, "[wasm]");
		return;
	}
	if ((frame->is_generated && name_by_code(self, sample, frame)) ||
	    !v8_frame_is_javascript(frame) || v8_site_at(self, frame->frame.ip) == V8_SITE_NATIVE)
		return;
	if (name_by_bytecode(self, sample, frame) || is_native(self, frame))
		return;
	if (frame->is_generated || frame->bytecode_offset || frame->index > 1)
		add_gone(self, sample, frame);
	else
		add_unsettled(sample, frame);
}

static bool is_in_chain(const struct v8_frame *frame, const chain_frames *chain)
{
	return frame->index < chain->count && chain->items[frame->index].ip == frame->frame.ip;
}

void v8_name_frames(struct v8_reader *self, struct language_sample *sample)
{
	const struct v8_frames *frames = &self->frames;

	vec_each(frame, &frames->list) {
		if (frame->is_generated)
			v8_cache_expect_code(&self->cache, chain_frame_pc(frame->frame),
					     frame->clues.closure);
		else
			v8_cache_expect_bytecode(&self->cache, frame->bytecode,
						 frame->clues.closure);
	}
	vec_each(frame, &frames->list)
		if (is_in_chain(frame, sample->chain))
			name_frame(self, sample, frame);
	/* The chain goes on by return addresses alone, which do not name what is interpreted. */
	if (frames->list.count && vec_last(&frames->list)->index + 1 == frames->seen &&
	    frames->seen < sample->chain->count)
		language_sample_add_gap(sample, frames->seen,
					"they lay beyond the copy of the stack");
}
