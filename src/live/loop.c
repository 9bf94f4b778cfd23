#include "live/loop.h"

#include <assert.h>
#include <malloc.h>

#include "base/clock.h"
#include "jit/files.h"
#include "language/tracker.h"
#include "machine/mapping.h"

#define END_OF_TIME (TIME_UNKNOWN - 1)
#define POLL_EVERY_NS (20 * NS_PER_MS)
#define TICK_SLACK_NS (100 * NS_PER_MS)

enum { EVENTS_BETWEEN_LOOKS_AT_THE_CLOCK = 16 };

bool live_open(struct live *live, const struct capture_options *capture, struct event_list *events,
	       struct session_options session, struct error *err)
{
	struct source *source;

	*live = (struct live){.capture = capture_open(capture, events, err)};
	if (!live->capture || !(source = capture_source(live->capture, err)))
		return false;
	const struct perf_event_attr *attr = &events->specs.items[0].attr;

	session.is_live = true;
	session.languages = live->languages = language_tracker_new(
		live->capture->drain.sightings, attr->use_clockid ? attr->clockid : CLOCK_OF_PERF);
	live->session = session_new(&session);
	session_add_source(live->session, source);
	return true;
}

void live_close(struct live *live, struct capture_outcome *outcome)
{
	session_free(live->session);
	language_tracker_free(live->languages);
	capture_close(live->capture, outcome);
}

/* At its first sample, by when a daemon has mostly become its own user. */
static void learn_owner(struct session *session, const struct resolved_event *sample)
{
	const struct process *process = sample->thread->process;

	if (process->sought_facts || range_map_is_empty(&process->space->images))
		return;
	struct event facts = {.type = EVENT_PROCESS_FACTS,
			      .time = TIME_UNKNOWN,
			      .pid = sample->event->pid,
			      .tid = sample->event->tid};

	facts.process_facts.is_known = process_facts_read(process->pid, &facts.process_facts);
	session_inject(session, &facts);
	woven_note_runner(session_locations(session), session_stack(session, sample->stack),
			  process->space);
}

static void announce(void *session, int32_t pid, const struct jit_function *function)
{
	const struct jit_function_event found = {pid, *function};

	session_inject(session, &(struct event){.type = EVENT_JIT_FUNCTION,
						.time = TIME_UNKNOWN,
						.jit_function = &found});
}

static bool may_bring_generated_code(const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	/* A child has its parent's code without mapping any. */
	if (event->type == EVENT_FORK)
		return event->pid != event->task.parent_pid && resolved->thread->process->jit_pid;
	return resolved->mapped && mapping_may_be_generated(resolved->mapped);
}

static void learn_languages(struct live *live, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	struct elf_file *file = resolved->mapped && event->mode == MODE_USER
					? image_file_at_hand(resolved->mapped)
					: NULL;

	if (file)
		language_tracker_add_mapping(live->languages, event->pid, &event->mmap, file);
	else
		language_tracker_observe(live->languages, event, resolved->thread);
	live->capture->drain.is_hurried = language_tracker_is_hurried(live->languages);
}

/* What no record tells, and only the running machine can. */
static void learn_from_host(struct live *live, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	struct jit_follower *jit = live->capture->drain.jit;
	int fd;

	if (resolved->mapped &&
	    (fd = file_catcher_take(live->capture->drain.catcher, &event->mmap)) >= 0)
		image_adopt_file(resolved->mapped, fd);
	if (event->type == EVENT_SAMPLE)
		learn_owner(live->session, resolved);
	else
		learn_languages(live, resolved);
	jit_follower_observe(jit, event, may_bring_generated_code(resolved));
	jit_follower_report(jit, announce, live->session);
}

/* What is in use may be as large as it likes; only what was added since then counts. */
static void compact_if_large(struct live *live, const struct live_consumer *consumer)
{
	if (!consumer->carry ||
	    compaction_size(live->session) < live->size_after_compaction + consumer->compact_bytes)
		return;
	struct compaction *compaction = compaction_begin(live->session);

	consumer->carry(consumer->context, compaction);
	compaction_end(compaction);
	file_catcher_forget(live->capture->drain.catcher);
	malloc_trim(0);
	live->size_after_compaction = compaction_size(live->session);
}

static void learn_last_names(struct live *live)
{
	jit_follower_stop(live->capture->drain.jit);
	jit_follower_report(live->capture->drain.jit, announce, live->session);
	session_inject(live->session, &(struct event){.type = EVENT_OTHER, .time = END_OF_TIME});
}

bool live_run(struct live *live, const struct live_consumer *consumer, struct error *err)
{
	uint64_t next_tick = clock_now_ns() + consumer->first_tick_ns, next_poll = 0;

	assert(consumer->take && consumer->tick_ns);
	for (unsigned count = 0; !live->is_done; count++) {
		struct resolved_event resolved;
		enum step step = session_next(live->session, &resolved, err);

		if (step == STEP_END)
			learn_last_names(live);
		if (step == STEP_END || step == STEP_FAILED)
			return step == STEP_END;
		if (step == STEP_EVENT) {
			learn_from_host(live, &resolved);
			if (!consumer->take(consumer->context, &resolved, err))
				return false;
			if (count % EVENTS_BETWEEN_LOOKS_AT_THE_CLOCK)
				continue;
		}
		uint64_t now = clock_now_ns();

		/* If it can, a tick waits for the events that came together with this one. */
		if (now >= next_tick + (step == STEP_IDLE ? 0 : TICK_SLACK_NS)) {
			if (consumer->tick && !consumer->tick(consumer->context, err))
				return false;
			if (live->is_done)
				break;
			compact_if_large(live, consumer);
			next_tick = clock_now_ns() + consumer->tick_ns;
		}
		if (consumer->poll && (step == STEP_IDLE || now >= next_poll)) {
			consumer->poll(consumer->context, step == STEP_IDLE);
			next_poll = clock_now_ns() + POLL_EVERY_NS;
		}
	}
	return true;
}
