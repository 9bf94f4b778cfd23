#include "sequence/held_event.h"

#include "base/alloc.h"

static void keep_bytes(struct arena *arena, struct bytes *bytes)
{
	bytes->data = arena_copy(arena, bytes->data, bytes->size);
}

static void keep_words(struct arena *arena, struct words *words)
{
	words->data = arena_copy(arena, words->data, words->count * sizeof(uint64_t));
}

static void keep_string(struct arena *arena, const char **string)
{
	if (*string)
		*string = arena_strdup(arena, *string);
}

static void keep_sample(struct arena *arena, struct sample *sample)
{
	if (sample->has & SAMPLE_CALLCHAIN)
		keep_words(arena, &sample->callchain);
	if (sample->has & SAMPLE_RAW)
		keep_bytes(arena, &sample->raw);
	if (sample->has & SAMPLE_USER_REGS)
		keep_words(arena, &sample->user_regs.values);
	if (sample->has & SAMPLE_INTR_REGS)
		keep_words(arena, &sample->intr_regs.values);
	if (sample->has & SAMPLE_USER_STACK)
		keep_bytes(arena, &sample->user_stack);
	if (sample->has & SAMPLE_BRANCHES)
		sample->branches = arena_copy(arena, sample->branches,
					      sample->branch_count * sizeof(struct branch));
	if (sample->has & SAMPLE_COUNTERS)
		sample->counters = arena_copy(arena, sample->counters,
					      sample->counter_count * sizeof(struct counter_delta));
}

struct held_event *held_event_new(const struct event *event)
{
	struct held_event *held = NEW(struct held_event);
	struct arena *arena = &held->storage;
	struct event *copy = &held->event;

	*copy = *event;
	keep_bytes(arena, &copy->record);
	switch (copy->type) {
	case EVENT_SAMPLE:
		keep_sample(arena, &copy->sample);
		break;
	case EVENT_GAP:
		keep_string(arena, &copy->gap.detail);
		break;
	case EVENT_MMAP:
		keep_string(arena, &copy->mmap.path);
		break;
	case EVENT_COMM:
		keep_string(arena, &copy->comm.name);
		break;
	case EVENT_CGROUP:
		keep_string(arena, &copy->cgroup.path);
		break;
	case EVENT_NAMESPACES:
		keep_words(arena, &copy->namespaces.ids);
		break;
	case EVENT_CODE_SYMBOL:
		keep_string(arena, &copy->code_symbol.name);
		break;
	case EVENT_IMAGE_SYMBOL:
		keep_string(arena, &copy->image_symbol.path);
		keep_string(arena, &copy->image_symbol.name);
		break;
	case EVENT_DEFERRED_CHAIN:
		keep_words(arena, &copy->deferred_chain.chain);
		break;
	default:
		break;
	}
	return held;
}

void held_event_free(struct held_event *held)
{
	if (held)
		arena_free(&held->storage);
	free(held);
}
