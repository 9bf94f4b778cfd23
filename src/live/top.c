#include "live/top.h"

#include <stdio.h>
#include <unistd.h>

#include "analysis/decay.h"
#include "analysis/quality.h"
#include "base/clock.h"

#define FIRST_SCREEN_NS (500 * NS_PER_MS)

struct top {
	const struct top_options *options;
	struct live live;
	struct decay_profile profile;
	struct tui *tui; /* NULL for text */
	struct sink out;
	char status[32];
	uint64_t refreshes, last_refresh_ns, samples; /* the samples since then */
};

static bool is_paused(const struct top *top)
{
	return top->tui && tui_is_paused(top->tui);
}

static void show(struct top *top)
{
	if (top->tui) {
		tui_show(top->tui, &top->profile.shown, top->status);
		return;
	}
	buf_printf(&top->out.buf, "# sonde top: %s\n", top->status);
	report_print(&top->profile.shown, &top->options->text, &top->out);
	sink_flush(&top->out);
}

static bool refresh(void *context, struct error *err)
{
	struct top *top = context;
	uint64_t now = clock_now_ns();
	double seconds = (double)(now - top->last_refresh_ns) / NS_PER_SEC;

	(void)err;
	snprintf(top->status, sizeof(top->status), "%.0f samples/s",
		 (double)top->samples / seconds);
	decay_advance(&top->profile, is_paused(top) ? 1 : top->options->keep);
	show(top);
	top->last_refresh_ns = now;
	top->samples = 0;
	top->live.is_done = ++top->refreshes == top->options->iterations || top->out.write_error;
	return true;
}

static bool take_event(void *context, const struct resolved_event *resolved, struct error *err)
{
	struct top *top = context;

	(void)err;
	if (resolved->event->type != EVENT_SAMPLE)
		return true;
	top->samples += weight_of_sample(resolved).samples;
	if (!is_paused(top))
		profile_add(&top->profile.fresh, resolved);
	return true;
}

static void take_keys(void *context, bool is_idle)
{
	struct top *top = context;

	(void)is_idle;
	top->live.is_done = !tui_interact(top->tui, false);
}

static void carry(void *context, struct compaction *compaction)
{
	struct top *top = context;

	decay_carry(&top->profile, compaction);
	if (top->tui) {
		tui_forget_images(top->tui);
		show(top);
	}
}

static bool follow(struct top *top, struct error *err)
{
	const struct top_options *options = top->options;
	const struct live_consumer consumer = {
		.take = take_event,
		.tick = refresh,
		.first_tick_ns =
			MIN(options->delay_ns, options->browses ? FIRST_SCREEN_NS : UINT64_MAX),
		.tick_ns = options->delay_ns,
		.poll = options->browses ? take_keys : NULL,
		.carry = carry,
		.compact_bytes = options->compact_bytes,
		.context = top,
	};

	top->profile.fresh.keys.session = top->profile.shown.keys.session = top->live.session;
	if (options->browses && !(top->tui = tui_open(&options->browser, err)))
		return false;
	if (top->tui)
		show(top);
	top->last_refresh_ns = clock_now_ns();
	if (!capture_start(top->live.capture, err) || !live_run(&top->live, &consumer, err))
		return false;
	return top->tui || (top->refreshes && !top->samples) || refresh(top, err);
}

static bool prepare_keys(const struct top_options *options, struct sort_keys *keys,
			 struct error *err)
{
	return sort_keys_parse(keys, options->sort, err) && decay_check_keys(keys, err) &&
	       (!options->browses || tui_add_keys(keys, err));
}

bool top_run(const struct top_options *options, struct capture_options *capture,
	     struct event_list *events, struct capture_outcome *outcome, string_list *notes,
	     struct error *err)
{
	struct top top = {options, .out = sink_for_fd(STDOUT_FILENO), .status = "starting"};
	struct session_options session = options->session;
	const struct sort_keys *keys = &top.profile.shown.keys;
	bool ok = prepare_keys(options, &top.profile.fresh.keys, err) &&
		  prepare_keys(options, &top.profile.shown.keys, err);

	top.out.has_colour = options->browser.has_colour;
	session.symbol_detail |= keys->needs_lines ? SYMBOL_LINES : 0;
	if (ok && sort_keys_has(keys, "cpu"))
		capture->sampling.fields |= PERF_SAMPLE_CPU;
	ok = ok && live_open(&top.live, capture, events, session, err) && follow(&top, err);
	if (top.tui)
		tui_close(top.tui);
	ok = sink_close(&top.out, err) && ok;
	if (ok)
		quality_describe(top.live.session, notes);
	decay_free(&top.profile);
	live_close(&top.live, outcome);
	return ok;
}
