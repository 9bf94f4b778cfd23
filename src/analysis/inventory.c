#include "analysis/inventory.h"

#include <linux/perf_event.h>

static void add_build_id(struct inventory *inventory, struct recorded_build_id entry)
{
	SCOPED_BUF key = {0};

	buf_put(&key, entry.id.bytes, sizeof(entry.id.bytes));
	buf_puts(&key, entry.path);
	if (entry.id.size &&
	    intern_add(&inventory->image_keys, key.data, key.size) == inventory->build_ids.count)
		vec_push(&inventory->build_ids, entry);
}

static void add_sample(struct inventory *inventory, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	inventory->samples++;
	if (event->sample.has & SAMPLE_BPF_CHAIN)
		inventory->unwound_in_kernel++;
	else if (event->sample.recorded_end && event->sample.recorded_end < STACK_END_COUNT)
		inventory->unwound_by_recorder++;
	if (event->sample.has & SAMPLE_LANGUAGE_FRAMES)
		language_census_add(&inventory->languages, resolved->stream->machine,
				    event->sample.language);
	weight_add(vec_slot(&inventory->by_event, event->desc->index),
		   (struct weight){1, resolved->period});
	if (event->time == TIME_UNKNOWN)
		return;
	inventory->first_time =
		inventory->first_time ? MIN(inventory->first_time, event->time) : event->time;
	inventory->last_time = MAX(inventory->last_time, event->time);
}

static void add_aux(struct aux_counts *aux, uint64_t flags)
{
	aux->records++;
	aux->truncated += !!(flags & PERF_AUX_FLAG_TRUNCATED);
	aux->partial += !!(flags & PERF_AUX_FLAG_PARTIAL);
	aux->collision += !!(flags & PERF_AUX_FLAG_COLLISION);
	aux->overwrite += !!(flags & PERF_AUX_FLAG_OVERWRITE);
}

void inventory_add(struct inventory *inventory, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct image *mapped = resolved->mapped;

	if (event->type == EVENT_SAMPLE)
		add_sample(inventory, resolved);
	else if (event->type == EVENT_GAP)
		gap_total_add(&inventory->gaps[event->gap.cause], &event->gap);
	else if (event->type == EVENT_ACCOUNT && event->tid != ID_UNKNOWN)
		inventory->cpu_ns += event->account.cpu_ns;
	else if (event->type == EVENT_AUX)
		add_aux(&inventory->aux, event->aux.flags);
	else if (event->type == EVENT_MMAP && mapped)
		add_build_id(inventory,
			     (struct recorded_build_id){mapped->key.path, mapped->key.build_id});
}

void inventory_finish(struct inventory *inventory, const struct recording *recording)
{
	vec_each(entry, &recording->build_ids)
		add_build_id(inventory, *entry);
	if (recording->events.count)
		(void)vec_slot(&inventory->by_event, recording->events.count - 1);
}

void inventory_free(struct inventory *inventory)
{
	vec_free(&inventory->by_event);
	language_census_free(&inventory->languages);
	intern_free(&inventory->image_keys);
	vec_free(&inventory->build_ids);
}
