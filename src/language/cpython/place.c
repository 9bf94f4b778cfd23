#include "language/cpython/place.h"

struct sighting {
	struct cpython_head head;
	const uint8_t *frames;
	size_t count;
	size_t calls; /* of the eval loop */
};

struct placing {
	struct cpython_placer *placer;
	struct cpython_process *process;
	struct language_sample *sample;
	struct sighting seen;
	bool is_chain_whole;
};

void cpython_placer_free(struct cpython_placer *self)
{
	cpython_functions_free(&self->functions);
	vec_free(&self->loops);
}

static struct cpython_frame frame_at(const struct sighting *seen, size_t index)
{
	struct cpython_frame frame;

	memcpy(&frame, seen->frames + index * sizeof(frame), sizeof(frame));
	return frame;
}

static struct sighting parse_sighting(struct words words)
{
	struct sighting seen = {
		.frames = words.data + sizeof(seen.head),
		.count = (words.count - 1) * sizeof(uint64_t) / sizeof(struct cpython_frame),
	};

	memcpy(&seen.head, words.data, sizeof(seen.head));
	for (size_t i = 0; i < seen.count; i++)
		seen.calls += frame_at(&seen, i).code & CPYTHON_IS_ENTRY || i + 1 == seen.count;
	return seen;
}

static uint64_t linked_pc(const struct placing *placing, size_t place)
{
	return chain_frame_pc(placing->sample->chain->items[place]) - placing->process->host->bias;
}

/* A missing frame may have been a loop, so those beyond it count only if all are there. */
static void find_loops(struct placing *placing)
{
	struct cpython_placer *self = placing->placer;
	const chain_frames *chain = placing->sample->chain;
	size_t before_missing = SIZE_MAX;

	self->loops.count = 0;
	for (size_t i = 0; i < chain->count; i++) {
		if (chain->items[i].flags & FRAME_MISSING)
			before_missing = MIN(before_missing, self->loops.count);
		else if (cpython_is_in_loop(self->loop, linked_pc(placing, i)))
			vec_push(&self->loops, i);
	}
	placing->is_chain_whole = placing->sample->end == STACK_END_ROOT;
	if (before_missing != SIZE_MAX && self->loops.count < placing->seen.calls) {
		self->loops.count = before_missing;
		placing->is_chain_whole = false;
	}
}

/* Whether the chain has this many more loops than the sighting has calls. */
static bool has_spare_loops(const struct placing *placing, size_t spare)
{
	const struct sighting *seen = &placing->seen;

	return seen->head.outcome == CPYTHON_WHOLE &&
	       placing->placer->loops.count == seen->calls + spare;
}

/* A loop's C frame has one size, but for arguments. A depth beyond that is of an outer loop. */
static bool is_idle_by_depth(const struct placing *placing)
{
	enum { MOST_PUSHED = 64 };
	struct cpython_placer *self = placing->placer;
	uint32_t depth = placing->seen.head.depth;

	if (!self->working_depth || depth < self->working_depth)
		self->working_depth = depth;
	return depth - self->working_depth > MOST_PUSHED;
}

static bool is_linking(const struct placing *placing)
{
	return placing->sample->chain->count &&
	       code_range_holds(placing->process->build->linking, linked_pc(placing, 0));
}

/* Whether the innermost loop has yet to link its frame, or has unlinked it to return. */
static bool is_innermost_idle(const struct placing *placing)
{
	const struct cpython_placer *self = placing->placer;
	size_t place = self->loops.items[0];
	uint64_t pc = linked_pc(placing, place);

	if (place)
		return has_spare_loops(placing, 1) &&
		       (!placing->seen.count || cpython_is_in_prologue(self->loop, pc));
	if (is_linking(placing))
		return true;
	/* 3.10 unlinks its cframe before its frame. */
	bool is_deep = placing->process->layout->minor >= 11 && placing->seen.head.depth &&
		       is_idle_by_depth(placing);

	if (placing->is_chain_whole && has_spare_loops(placing, 0))
		return false;
	if (is_deep || cpython_is_idle_at(self->loop, pc))
		return true;
	/* The spare one may as well be the outermost, as in a greenlet. */
	return has_spare_loops(placing, 1) && (!self->loop->idle.count || !placing->seen.count);
}

/* The frame that gives way to those of the call with this number, from the innermost. */
static size_t carrier_of(const struct placing *placing, size_t call)
{
	const struct cpython_placer *self = placing->placer;

	if (call >= self->loops.count)
		return placing->is_chain_whole ? *vec_last(&self->loops)
					       : placing->sample->chain->count;
	size_t place = self->loops.items[call];

	return place && cpython_is_in_handler(self->loop, linked_pc(placing, place - 1)) ? place - 1
											 : place;
}

static void add_frame(const struct placing *placing, struct cpython_frame frame, size_t carrier)
{
	uint64_t code = frame.code & ~(uint64_t)CPYTHON_IS_ENTRY;

	if (!code)
		return;
	const struct cpython_function *function = cpython_function_of(
		&placing->placer->functions, placing->process, code, frame.fingerprint);

	if (!function)
		language_sample_add_gap(placing->sample, carrier,
					"a code object was freed before it could be read");
	else if (!function->is_hidden)
		language_sample_add(placing->sample, carrier, &function->names,
				    cpython_line_of(&function->lines, frame.instruction), 0);
}

/* With -X perf each call of the loop goes through code that is named after its function. */
static void cover_trampoline(const struct placing *placing, size_t call)
{
	/* A stub without a file would yield to that name. */
	static const struct language_function stub = {LANGUAGE_STUB, "[perf trampoline]",
						      .file = "Python/asm_trampoline.S"};
	const struct cpython_placer *self = placing->placer;
	size_t caller = self->loops.items[call] + 1;

	if (caller < placing->sample->chain->count &&
	    language_sample_is_anonymous(placing->sample, caller))
		language_sample_add(placing->sample, caller, &stub, 0, 0);
}

/* Why something is amiss after the last frame, or NULL. `call` is the first that has no frames. */
static const char *flaw_of(const struct placing *placing, size_t call)
{
	size_t loops = placing->placer->loops.count;

	switch (placing->seen.head.outcome) {
	case CPYTHON_DEEPER:
		return "the stack was deeper than sonde reads";
	case CPYTHON_UNREADABLE:
		return "a frame could not be read";
	case CPYTHON_NO_THREAD:
		return call < loops ? "the thread's state was not found" : NULL;
	default:
		if (call < loops)
			return "the thread's state does not lead to them, as in a greenlet";
		if (call > loops && placing->is_chain_whole)
			return "some had no eval loop, so native frames may be out of place";
		return NULL;
	}
}

static void add_frames(const struct placing *placing)
{
	const struct sighting *seen = &placing->seen;
	size_t loops = placing->placer->loops.count;
	size_t first = loops && is_innermost_idle(placing), call = first;

	for (size_t i = 0; i < seen->count; i++) {
		struct cpython_frame frame = frame_at(seen, i);

		add_frame(placing, frame, carrier_of(placing, call));
		call += frame.code & CPYTHON_IS_ENTRY;
	}
	for (size_t i = first; i < MIN(call, loops) && placing->process->layout->minor >= 12; i++)
		cover_trampoline(placing, i);
	const char *flaw = flaw_of(placing, first + seen->calls);

	if (flaw)
		language_sample_add_gap(placing->sample, carrier_of(placing, call), flaw);
}

static const char *why_unsighted(struct target_memory *memory)
{
	target_word(memory, 0); /* the right to read is checked before the address */
	return memory->is_refused ? "sonde may not read the process's memory"
				  : "they were not read at the moment of the sample";
}

void cpython_place(struct cpython_placer *self, struct cpython_process *process,
		   struct language_sample *sample)
{
	struct placing placing = {self, process, .sample = sample};

	if (sample->sighting.count)
		placing.seen = parse_sighting(sample->sighting);
	sample->gil = placing.seen.head.gil;
	find_loops(&placing);
	if (!self->loops.count && (placing.is_chain_whole || !placing.seen.count))
		return;
	if (!sample->sighting.count)
		language_sample_add_gap(sample, self->loops.items[0],
					why_unsighted(&process->host->memory));
	/* The pointer to the previous cframe may not have been written either. */
	else if (is_linking(&placing) && !(placing.is_chain_whole && has_spare_loops(&placing, 1)))
		language_sample_add_gap(sample, 0, "the eval loop was just linking them");
	else
		add_frames(&placing);
}
