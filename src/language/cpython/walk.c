#include "language/cpython/walk.h"

#include "language/cpython/code.h"

enum { MOST_FRAMES = 2000, MOST_THREADS = 4096 };

static void forget_threads(struct cpython_walker *self)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&self->threads, entry));) {
		struct cpython_thread *thread = entry->value.pointer;

		vec_free(&thread->blocks);
	}
	map_free_with_values(&self->threads);
}

void cpython_walker_free(struct cpython_walker *self)
{
	forget_threads(self);
	vec_free(&self->states);
	vec_free(&self->frames);
	buf_free(&self->description);
}

static struct cpython_thread *thread_of(struct cpython_walker *self, int32_t tid)
{
	/* Nobody tells of those that end. */
	if (self->threads.count > MOST_THREADS)
		forget_threads(self);
	union map_value *slot = map_slot(&self->threads, (uint32_t)tid);

	return slot->pointer ? slot->pointer : (slot->pointer = NEW(struct cpython_thread));
}

static enum cpython_frame_role role_of(struct cpython_process *process, uint64_t frame)
{
	return cpython_frame_role(process->layout,
				  view_u8(&process->view, frame + process->layout->frame_entry));
}

static int32_t instruction_of(struct cpython_process *process, uint64_t frame, uint64_t code)
{
	const struct cpython_layout *layout = process->layout;
	uint64_t start = code + layout->code_size;

	if (layout->minor < 11)
		return (int32_t)view_u32(&process->view, frame + layout->frame_instruction);
	uint64_t copy = layout->frame_tlbc_index
				? view_u32(&process->view, frame + layout->frame_tlbc_index)
				: 0;

	if (copy)
		start = cpython_field(process, cpython_field(process, code, layout->code_tlbc),
				      (1 + copy) * sizeof(uint64_t));
	return (int32_t)(cpython_field(process, frame, layout->frame_instruction) - start);
}

static bool make_known(struct cpython_walker *self, struct cpython_process *process, uint64_t frame,
		       struct cpython_frame seen)
{
	uint16_t globals = process->layout->frame_globals;
	uint64_t key = cpython_code_key(process->host->memory.pid, seen.code, seen.fingerprint);

	if (sightings_have_object(process->host->sightings, key))
		return true;
	if (!cpython_describe(process, seen.code,
			      globals ? cpython_field(process, frame, globals) : 0,
			      &self->description))
		return false;
	sightings_put_object(process->host->sightings, key, buf_bytes(&self->description));
	return true;
}

static bool add_frame(struct cpython_walker *self, struct cpython_process *process, uint64_t frame)
{
	enum cpython_frame_role role = role_of(process, frame);
	struct cpython_frame seen = {0};

	if (role != CPYTHON_SHIM) {
		seen.code = cpython_field(process, frame, process->layout->frame_code) &
			    ~(uint64_t)CPYTHON_TAG_BITS;
		seen.fingerprint = cpython_fingerprint(process, seen.code);
		seen.instruction = instruction_of(process, frame, seen.code);
		if (!seen.code || !make_known(self, process, frame, seen))
			return false;
	}
	if (role != CPYTHON_INNER)
		seen.code |= CPYTHON_IS_ENTRY;
	vec_push(&self->frames, seen);
	return true;
}

static enum cpython_outcome add_frames(struct cpython_walker *self, struct cpython_process *process,
				       uint64_t frame)
{
	for (; frame; frame = cpython_field(process, frame, process->layout->frame_previous)) {
		if (self->frames.count == MOST_FRAMES)
			return CPYTHON_DEEPER;
		if (!add_frame(self, process, frame))
			return CPYTHON_UNREADABLE;
	}
	return CPYTHON_WHOLE;
}

/* What the state's innermost eval loop keeps on the C stack. 0 in 3.9, where that is nothing. */
static uint64_t anchor_of(struct cpython_process *process, uint64_t state)
{
	const struct cpython_layout *layout = process->layout;

	if (layout->minor < 13)
		return layout->thread_cframe ? cpython_field(process, state, layout->thread_cframe)
					     : 0;
	uint64_t frame = cpython_field(process, state, layout->thread_frame);

	for (size_t i = 0; frame && i < MOST_FRAMES; i++) {
		if (role_of(process, frame) == CPYTHON_SHIM)
			return frame;
		frame = cpython_field(process, frame, layout->frame_previous);
	}
	return 0;
}

/* Takes out the state that was entered last. */
static uint64_t take_innermost(struct cpython_process *process, cpython_addresses *states)
{
	size_t best = 0;

	for (size_t i = 1; i < states->count; i++)
		if (anchor_of(process, states->items[i]) < anchor_of(process, states->items[best]))
			best = i;
	uint64_t state = states->items[best];

	memmove(&states->items[best], &states->items[best + 1],
		(--states->count - best) * sizeof(state));
	return state;
}

/* Only BPF sees which waits are for the GIL, but not a holder that fell asleep before it came. */
static uint16_t mark_holder(struct cpython_process *process, uint64_t state)
{
	const struct cpython_layout *layout = process->layout;
	uint64_t gil =
		layout->runtime_gil
			? cpython_address(process, process->build->runtime) + layout->runtime_gil
			: cpython_field(process,
					cpython_field(process, state, layout->thread_interpreter),
					layout->interpreter_gil);
	uint64_t at = gil + cpython_gil_offset(layout);
	bool holds = view_word(&process->view, at) == state &&
		     view_u32(&process->view, at + offsetof(struct cpython_gil, locked)) == 1;

	return holds ? cpython_gil_mark(GIL_HELD, gil) : GIL_NONE;
}

static struct cpython_head walk_states(struct cpython_walker *self, struct cpython_process *process,
				       struct stopped_thread stopped)
{
	struct cpython_head head = {.outcome =
					    self->states.count ? CPYTHON_WHOLE : CPYTHON_NO_THREAD};

	self->frames.count = 0;
	while (self->states.count && head.outcome == CPYTHON_WHOLE) {
		uint64_t state = take_innermost(process, &self->states);
		uint64_t depth = anchor_of(process, state) - stopped.sp;

		if (!self->frames.count && depth <= UINT32_MAX)
			head.depth = (uint32_t)depth;
		if (!self->frames.count && stopped.is_asleep)
			head.gil = mark_holder(process, state);
		head.outcome = add_frames(self, process,
					  cpython_innermost_frame(process, state, stopped.ip));
	}
	return head;
}

void cpython_walk(struct cpython_walker *self, struct cpython_process *process,
		  struct stopped_thread stopped, sighting_words *words)
{
	struct cpython_thread *thread = thread_of(self, stopped.tid);

	view_open(&process->view, &thread->blocks);
	cpython_find_states(process, stopped, thread, &self->states);
	struct cpython_head head = walk_states(self, process, stopped);
	size_t size = self->frames.count * sizeof(*self->frames.items);

	/* The tid may be a new thread's. */
	if (head.outcome == CPYTHON_UNREADABLE)
		*thread = (struct cpython_thread){.blocks = thread->blocks};
	words->count = 1 + size / sizeof(*words->items);
	vec_reserve(words, words->count);
	memcpy(words->items, &head, sizeof(head));
	if (size)
		memcpy(words->items + 1, self->frames.items, size);
}
