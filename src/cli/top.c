#include "cli/top.h"

#include <malloc.h>
#include <unistd.h>

#include "analysis/decay.h"
#include "analysis/quality.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/command_end.h"

#define KEY_INTERVAL_NS (20 * NS_PER_MS)
#define FIRST_SCREEN_NS (500 * NS_PER_MS)

struct top {
	const struct top_options *options;
	struct capture *capture;
	struct session *session;
	struct decay_profile profile;
	struct tui *tui; /* NULL for text */
	struct sink out;
	struct error err;

	uint64_t refreshes, last_refresh_ns, samples; /* the samples since then */
	size_t size_after_compaction;
};

static bool prepare_keys(struct top *top, struct sort_keys *keys)
{
	return sort_keys_parse(keys, top->options->sort, &top->err) &&
	       decay_check_keys(keys, &top->err) &&
	       (!top->options->browses || tui_add_keys(keys, &top->err));
}

/* What is in use may be as large as it likes; only what was added since then counts. */
static void renew_if_large(struct top *top)
{
	if (compaction_size(top->session) < top->size_after_compaction + top->options->renew_bytes)
		return;
	if (top->tui)
		tui_forget_images(top->tui);
	struct compaction *compaction = compaction_begin(top->session);

	decay_carry(&top->profile, compaction);
	compaction_end(compaction);
	capture_forget_files(top->capture);
	malloc_trim(0);
	top->size_after_compaction = compaction_size(top->session);
}

static void print_text(struct top *top, const char *status)
{
	buf_printf(&top->out.buf, "# sonde top: %s\n", status);
	report_print(&top->profile.shown, &top->options->text, &top->out);
	sink_flush(&top->out);
}

static bool is_paused(const struct top *top)
{
	return top->tui && tui_is_paused(top->tui);
}

static void refresh(struct top *top, uint64_t now)
{
	double seconds = (double)(now - top->last_refresh_ns) / NS_PER_SEC;
	SCOPED_FREE char *status = xasprintf("%.0f samples/s", (double)top->samples / seconds);

	decay_advance(&top->profile, is_paused(top) ? 1 : top->options->keep);
	renew_if_large(top);
	if (top->tui)
		tui_show(top->tui, &top->profile.shown, status);
	else
		print_text(top, status);
	top->refreshes++;
	top->last_refresh_ns = now;
	top->samples = 0;
}

static void take_event(struct top *top, struct resolved_event *resolved)
{
	capture_observe(top->capture, resolved);
	if (resolved->event->type != EVENT_SAMPLE)
		return;
	top->samples += weight_of_sample(resolved).samples;
	if (!is_paused(top))
		profile_add(&top->profile.fresh, resolved);
}

static bool wants_more(const struct top *top)
{
	return !top->out.write_error &&
	       (!top->options->iterations || top->refreshes < top->options->iterations);
}

static bool follow(struct top *top)
{
	uint64_t delay = top->options->delay_ns, next_keys = 0;
	uint64_t next_refresh =
		top->last_refresh_ns + (top->tui ? MIN(delay, FIRST_SCREEN_NS) : delay);

	while (wants_more(top)) {
		struct resolved_event resolved;
		enum step step = session_next(top->session, &resolved, &top->err);
		uint64_t now = clock_now_ns();

		if (step == STEP_END && !top->tui && (top->samples || !top->refreshes))
			refresh(top, now);
		if (step == STEP_END || step == STEP_FAILED)
			return step == STEP_END;
		if (step == STEP_EVENT)
			take_event(top, &resolved);
		if (now >= next_refresh) {
			refresh(top, now);
			/* From its end, or a slow refresh would leave no time for samples. */
			next_refresh = clock_now_ns() + delay;
		}
		if (top->tui && now >= next_keys) {
			if (!tui_interact(top->tui, false))
				break;
			next_keys = clock_now_ns() + KEY_INTERVAL_NS;
		}
	}
	return true;
}

static bool start(struct top *top)
{
	struct source *source = capture_source(top->capture, &top->err);

	if (!source)
		return false;
	session_add_source(top->session, source);
	if (top->options->browses && !(top->tui = tui_open(&top->options->browser, &top->err)))
		return false;
	if (top->tui)
		tui_show(top->tui, &top->profile.shown, "starting");
	top->last_refresh_ns = clock_now_ns();
	return capture_start(top->capture, &top->err);
}

static bool open_capture(struct top *top, struct record_flags *flags)
{
	struct session_options options = top->options->session;
	const struct sort_keys *keys = &top->profile.shown.keys;

	if (!prepare_keys(top, &top->profile.fresh.keys) ||
	    !prepare_keys(top, &top->profile.shown.keys))
		return false;
	options.symbol_detail |= keys->needs_lines ? SYMBOL_LINES : 0;
	if (sort_keys_has(keys, "cpu"))
		flags->capture.sampling.fields |= PERF_SAMPLE_CPU;
	top->session = session_new(&options);
	top->profile.fresh.keys.session = top->profile.shown.keys.session = top->session;
	top->capture = capture_open(&flags->capture, &flags->events, &top->err);
	return top->capture;
}

static void say_last_words(struct top *top, const struct target *target)
{
	SCOPED_STRING_LIST notes = {0};

	quality_describe(top->session, &notes);
	vec_each(note, &notes)
		cli_say("warning: %s", *note);
	if (target_is_attached(target) && !target_is_alive(target))
		cli_say("what was measured has ended");
}

int top_run(const struct top_options *options, struct record_flags *flags)
{
	struct top top = {.options = options, .out = sink_for_fd(STDOUT_FILENO)};
	struct capture_outcome outcome = {0};

	top.out.has_colour = options->browser.has_colour;
	bool ok = open_capture(&top, flags) && start(&top) && follow(&top);

	if (top.tui)
		tui_close(top.tui);
	ok = sink_close(&top.out, &top.err) && ok;
	if (ok)
		say_last_words(&top, &flags->capture.target);
	decay_free(&top.profile);
	session_free(top.session);
	if (top.capture)
		capture_close(top.capture, &outcome);
	command_end_say(&outcome.command, false);
	return ok ? EXIT_DONE : cli_fail(&top.err);
}
