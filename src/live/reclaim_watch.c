#include "live/reclaim_watch.h"

#include "base/clock.h"

struct watch {
	struct live *live;
	struct reclaim_view *view;
	struct sink *out;
};

static bool take_event(void *context, const struct resolved_event *resolved, struct error *err)
{
	struct watch *watch = context;

	(void)err;
	pairing_end_wait(reclaim_view_pairing(watch->view));
	reclaim_view_add(watch->view, resolved);
	return true;
}

static void show(void *context, bool is_idle)
{
	struct watch *watch = context;
	struct pairing *pairing = reclaim_view_pairing(watch->view);

	pairing_end_wait(pairing);
	sink_flush(watch->out);
	watch->live->is_done = watch->out->write_error;
	if (is_idle)
		pairing_begin_wait(pairing);
}

static void carry(void *context, struct compaction *compaction)
{
	struct watch *watch = context;

	pairing_end_wait(reclaim_view_pairing(watch->view));
	reclaim_view_carry(watch->view, compaction);
}

bool reclaim_watch(struct live *live, struct span_view *options, uint64_t compact_bytes,
		   struct error *err)
{
	if (!capture_start(live->capture, err))
		return false;
	struct watch watch = {live, reclaim_view_new(live->session, options), options->out};
	const struct live_consumer consumer = {
		.take = take_event,
		.tick_ns = 100 * NS_PER_MS,
		.poll = show,
		.carry = carry,
		.compact_bytes = compact_bytes,
		.context = &watch,
	};
	bool ok = live_run(live, &consumer, err);

	reclaim_view_finish(watch.view, !ok);
	return ok;
}
