#include "sequence/held_event.h"

/* Most parts lie in the event's record, which is copied once. */
struct holder {
	struct arena *arena;
	struct bytes lasting, record;
	const uint8_t *held_record;
};

static bool lies_in(struct bytes whole, const void *part)
{
	return (uintptr_t)part - (uintptr_t)whole.data < whole.size;
}

static inline const void *hold(const struct holder *holder, const void *part, size_t size)
{
	if (LIKELY(lies_in(holder->lasting, part)))
		return part;
	if (lies_in(holder->record, part))
		return holder->held_record + ((const uint8_t *)part - holder->record.data);
	return arena_copy(holder->arena, part, size);
}

static inline void hold_words(const struct holder *holder, struct words *words)
{
	words->data = hold(holder, words->data, words->count * sizeof(uint64_t));
}

static void hold_string(const struct holder *holder, const char **string)
{
	if (*string)
		*string = arena_strdup(holder->arena, *string);
}

static inline void hold_sample(const struct holder *holder, struct sample *sample)
{
	if (sample->has & SAMPLE_CALLCHAIN && sample->callchain.count)
		hold_words(holder, &sample->callchain);
	if (sample->has & (SAMPLE_LANGUAGE_FRAMES | SAMPLE_SIGHTING))
		hold_words(holder, &sample->language);
	if (sample->has & SAMPLE_RAW)
		sample->raw.data = hold(holder, sample->raw.data, sample->raw.size);
	if (sample->has & SAMPLE_USER_REGS)
		hold_words(holder, &sample->user_regs.values);
	if (sample->has & SAMPLE_INTR_REGS)
		hold_words(holder, &sample->intr_regs.values);
	if (sample->has & SAMPLE_USER_STACK)
		sample->user_stack.data =
			hold(holder, sample->user_stack.data, sample->user_stack.size);
	if (sample->has & SAMPLE_BRANCHES)
		sample->branches = hold(holder, sample->branches,
					sample->branch_count * sizeof(struct branch));
	if (sample->has & SAMPLE_COUNTERS)
		sample->counters = hold(holder, sample->counters,
					sample->counter_count * sizeof(struct counter_delta));
	if (sample->has & SAMPLE_UNSAMPLED)
		hold_string(holder, &sample->comm);
}

static inline void hold_event(struct event *event, struct arena *arena, struct bytes lasting)
{
	struct holder holder = {arena, lasting, .record = event->record};

	if (event->record.size && !lies_in(lasting, event->record.data))
		event->record.data = arena_copy(arena, event->record.data, event->record.size);
	holder.held_record = event->record.data;
	if (LIKELY(event->type == EVENT_SAMPLE))
		hold_sample(&holder, &event->sample);
	else if (event->type == EVENT_GAP)
		hold_string(&holder, &event->gap.detail);
	else if (event->type == EVENT_MMAP)
		hold_string(&holder, &event->mmap.path);
	else if (event->type == EVENT_COMM)
		hold_string(&holder, &event->comm.name);
	else if (event->type == EVENT_CGROUP)
		hold_string(&holder, &event->cgroup.path);
	else if (event->type == EVENT_NAMESPACES)
		hold_words(&holder, &event->namespaces.ids);
	else if (event->type == EVENT_CODE_SYMBOL)
		hold_string(&holder, &event->code_symbol.name);
	else if (event->type == EVENT_DEFERRED_CHAIN)
		hold_words(&holder, &event->deferred_chain.chain);
}

struct held_event *held_event_new(const struct event *event)
{
	struct held_event *held = NEW(struct held_event);

	held->event = *event;
	hold_event(&held->event, &held->storage, (struct bytes){0});
	return held;
}

void held_event_free(struct held_event *held)
{
	if (held)
		arena_free(&held->storage);
	free(held);
}

struct switch_out *switch_out_new(const struct event *event, const struct thread *thread,
				  struct bytes lasting)
{
	struct switch_out *switch_out = xmalloc(sizeof(*switch_out));

	switch_out->users = 1;
	switch_out->held = (struct held_event){.event = *event};
	hold_event(&switch_out->held.event, &switch_out->held.storage, lasting);
	snapshot_take(&switch_out->snapshot, thread);
	return switch_out;
}

void switch_out_release(struct switch_out *switch_out)
{
	if (!switch_out || --switch_out->users)
		return;
	snapshot_free(&switch_out->snapshot);
	arena_free(&switch_out->held.storage);
	free(switch_out);
}

void event_store_hold(struct event_store *store, struct event *event, struct bytes lasting)
{
	hold_event(event, &store->arena, lasting);
	if (UNLIKELY(event->type == EVENT_SAMPLE && event->sample.has & SAMPLE_WAIT) &&
	    event->sample.switch_out) {
		event->sample.switch_out->users++;
		vec_push(&store->switch_outs, event->sample.switch_out);
	}
}

struct thread *event_store_snapshot(struct event_store *store, const struct machine *machine,
				    const struct thread *thread)
{
	const struct process *process = thread->process;
	uint64_t version = machine_version(machine);
	struct thread *known = event_store_recent(store, version, process->pid, thread->tid);

	if (LIKELY(known))
		return known;
	struct snapshot *snapshot = ARENA_NEW(&store->arena, struct snapshot);

	snapshot_take(snapshot, thread);
	vec_push(&store->snapshots, snapshot);
	store->recent[(uint32_t)thread->tid % COUNT_OF(store->recent)] =
		(struct recent_snapshot){process->pid, thread->tid, version + 1, &snapshot->thread};
	return &snapshot->thread;
}

void event_store_clear(struct event_store *store)
{
	vec_each(snapshot, &store->snapshots)
		snapshot_free(*snapshot);
	vec_each(switch_out, &store->switch_outs)
		switch_out_release(*switch_out);
	if (store->snapshots.count)
		memset(store->recent, 0, sizeof(store->recent));
	store->snapshots.count = store->switch_outs.count = 0;
	arena_clear(&store->arena);
}

void event_store_free(struct event_store *store)
{
	event_store_clear(store);
	vec_free(&store->snapshots);
	vec_free(&store->switch_outs);
	arena_free(&store->arena);
}
