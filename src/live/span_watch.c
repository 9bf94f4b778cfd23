#include "live/span_watch.h"

#include "base/clock.h"

struct watch {
	struct live *live;
	const struct span_watcher *watcher;
};

static void apply_note(struct event *event)
{
	struct sample *sample = &event->sample;
	struct span_note note;

	sample->raw.size -= sizeof(note);
	memcpy(&note, sample->raw.data + sample->raw.size, sizeof(note));
	sample->has |= note.has;
	sample->weight = note.weight;
	event->time -= note.delayed;
}

static bool take_event(void *context, const struct resolved_event *resolved, struct error *err)
{
	const struct watch *watch = context;
	const struct span_watcher *watcher = watch->watcher;

	pairing_end_wait(watcher->pairing);
	if (resolved->event->type != EVENT_SAMPLE || !watch->live->capture->drain.spans)
		return watcher->take(watcher->context, resolved, err);
	struct resolved_event noted = *resolved;
	struct event event = *resolved->event;

	apply_note(&event);
	noted.event = &event;
	return watcher->take(watcher->context, &noted, err);
}

static void show(void *context, bool is_idle)
{
	const struct watch *watch = context;
	const struct span_watcher *watcher = watch->watcher;

	pairing_end_wait(watcher->pairing);
	sink_flush(watcher->out);
	watch->live->is_done = watcher->out->write_error;
	if (is_idle)
		pairing_begin_wait(watcher->pairing);
}

static bool tidy(void *context, struct error *err)
{
	const struct span_watcher *watcher = ((struct watch *)context)->watcher;

	(void)err;
	if (watcher->tidy)
		watcher->tidy(watcher->context);
	return true;
}

static void carry(void *context, struct compaction *compaction)
{
	const struct span_watcher *watcher = ((struct watch *)context)->watcher;

	pairing_end_wait(watcher->pairing);
	watcher->carry(watcher->context, compaction);
}

bool span_watch(struct live *live, const struct span_watcher *watcher, struct error *err)
{
	struct watch watch = {live, watcher};
	const struct live_consumer consumer = {
		.take = take_event,
		.tick = tidy,
		.tick_ns = 100 * NS_PER_MS,
		.poll = show,
		.carry = watcher->carry ? carry : NULL,
		.compact_bytes = watcher->compact_bytes,
		.context = &watch,
	};

	return live_run(live, &consumer, err);
}
