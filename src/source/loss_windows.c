#include "source/loss_windows.h"

/* sonde stamps a report of its own before the drain that ends the loss, which takes no longer. */
#define LONGEST_DRAIN_NS (100 * NS_PER_MS)

/* It asks this often for the samples that the kernel could not take. */
#define LOSS_READING_NS (NS_PER_SEC + LONGEST_DRAIN_NS)

struct cpu_account {
	uint64_t last_sample;
	struct loss_window open; /* a loss that the CPU's next sample ends, unless `until` is 0 */
};

bool event_loses_samples(const struct event *event)
{
	return event->type == EVENT_GAP &&
	       (event->gap.cause == GAP_LOST_RECORDS || event->gap.cause == GAP_LOST_SAMPLES ||
		event->gap.cause == GAP_THROTTLED || event->gap.cause == GAP_DAMAGED ||
		event->gap.cause == GAP_UNRECORDED_CPU);
}

/*
 * Damaged bytes took an unknown stretch of one CPU's events, stamped with the time before it. That
 * is not so for one bad record, nor in sonde's files, which are in time order.
 */
static bool takes_a_stretch(const struct event *gap, const struct recording *recording)
{
	return gap->gap.cause == GAP_DAMAGED && !recording->by_sonde &&
	       (gap->gap.has_offset || gap->time == TIME_UNKNOWN);
}

uint64_t loss_last_moment(const struct event *gap, const struct recording *recording)
{
	if (takes_a_stretch(gap, recording))
		return TIME_UNKNOWN;
	bool goes_on = gap->gap.cause == GAP_THROTTLED ||
		       (gap->gap.cause == GAP_LOST_RECORDS && recording->by_sonde);

	return gap->time + (goes_on ? MIN(LONGEST_DRAIN_NS, ~gap->time) : 0);
}

void loss_windows_add(struct loss_windows *losses, struct loss_window window)
{
	/* Damage after damage gives the same start again and again. */
	if (losses->passed < losses->windows.count &&
	    losses->windows.items[losses->passed].after == window.after) {
		struct loss_window *first = &losses->windows.items[losses->passed];

		first->until = MAX(first->until, window.until);
		return;
	}
	vec_push(&losses->windows, window);
	struct loss_window *place = vec_last(&losses->windows);

	for (; place > losses->windows.items + losses->passed && place[-1].after > window.after;
	     place--)
		*place = place[-1];
	*place = window;
}

void loss_windows_add_all(struct loss_windows *losses, const struct loss_windows *more)
{
	vec_each(window, &more->windows)
		loss_windows_add(losses, *window);
}

bool loss_windows_meet(struct loss_windows *losses, uint64_t start, uint64_t end)
{
	const struct loss_window *windows = losses->windows.items;

	for (; losses->passed < losses->windows.count && windows[losses->passed].after < end;
	     losses->passed++)
		losses->blind_until = MAX(losses->blind_until, windows[losses->passed].until);
	if (losses->passed == losses->windows.count)
		losses->passed = losses->windows.count = 0;
	return start < losses->blind_until;
}

void loss_windows_free(struct loss_windows *losses)
{
	vec_free(&losses->windows);
}

static void close_window(struct loss_tracker *tracker, struct cpu_account *cpu, uint64_t time)
{
	if (cpu->open.until)
		loss_windows_add(&tracker->losses,
				 (struct loss_window){cpu->open.after, MIN(time, cpu->open.until)});
	cpu->open.until = 0;
}

static struct cpu_account *account_of(struct loss_tracker *tracker, int32_t cpu)
{
	union map_value *number = map_slot(&tracker->cpu_numbers, (uint32_t)cpu);

	if (!number->number) {
		vec_push(&tracker->cpus, (struct cpu_account){0});
		number->number = tracker->cpus.count;
	}
	return &tracker->cpus.items[number->number - 1];
}

static void find_quietest(struct loss_tracker *tracker)
{
	const struct cpu_account *cpus = tracker->cpus.items;

	for (size_t i = 0; i < tracker->cpus.count; i++)
		if (cpus[i].last_sample < cpus[tracker->quietest].last_sample)
			tracker->quietest = i;
	tracker->heard_until = cpus[tracker->quietest].last_sample;
}

static void note_sample(struct loss_tracker *tracker, const struct event *event)
{
	tracker->latest = event->time;
	if (event->cpu == ID_UNKNOWN) {
		map_slot(&tracker->threads, (uint32_t)event->tid)->number = event->time;
		return;
	}
	struct cpu_account *cpu = account_of(tracker, event->cpu);

	close_window(tracker, cpu, event->time);
	cpu->last_sample = event->time;
	if (cpu == tracker->cpus.items + tracker->quietest)
		find_quietest(tracker);
}

static void open_window(struct loss_tracker *tracker, struct cpu_account *cpu,
			struct loss_window window)
{
	close_window(tracker, cpu, window.after);
	cpu->open = window;
}

static void note_damage_of_any_cpu(struct loss_tracker *tracker, const struct recording *recording)
{
	vec_each(cpu, &tracker->cpus)
		open_window(tracker, cpu, (struct loss_window){cpu->last_sample, TIME_UNKNOWN});
	/* It may have taken all that a CPU had so far. */
	if (tracker->cpus.count < strtoul(recording_fact(recording, "cpus"), NULL, 10))
		loss_windows_add(&tracker->losses, (struct loss_window){0, tracker->latest});
}

static void note_loss(struct loss_tracker *tracker, const struct event *gap,
		      const struct recording *recording)
{
	struct cpu_account *cpu = account_of(tracker, gap->cpu);
	uint64_t after = cpu->last_sample, last_moment = loss_last_moment(gap, recording);

	if (gap->gap.cause == GAP_LOST_SAMPLES && recording->by_sonde)
		after = MIN(after, gap->time - MIN(gap->time, LOSS_READING_NS));
	/* A CPU that came online had nothing to say while it was off. */
	if (gap->gap.cause == GAP_UNRECORDED_CPU)
		after = MAX(after, gap->time - MIN(gap->time, LOSS_READING_NS));
	if (gap->gap.cause != GAP_THROTTLED)
		loss_windows_add(&tracker->losses, (struct loss_window){after, gap->time});
	if (last_moment != gap->time)
		open_window(tracker, cpu, (struct loss_window){gap->time, last_moment});
	find_quietest(tracker);
}

void loss_tracker_observe(struct loss_tracker *tracker, const struct event *event,
			  const struct recording *recording)
{
	if (event->type == EVENT_SAMPLE && event->time != TIME_UNKNOWN)
		note_sample(tracker, event);
	/* Other damage lies between two events, and pairing knows which spans are open there. */
	if (!event_loses_samples(event) ||
	    (event->gap.cause == GAP_DAMAGED && !takes_a_stretch(event, recording)))
		return;
	if (event->cpu != ID_UNKNOWN)
		note_loss(tracker, event, recording);
	else if (event->gap.cause == GAP_DAMAGED)
		note_damage_of_any_cpu(tracker, recording);
	else /* such as a closing total: any CPU may have fallen silent because of it */
		loss_windows_add(&tracker->losses,
				 (struct loss_window){tracker->heard_until, event->time});
}

void loss_tracker_close(struct loss_tracker *tracker)
{
	vec_each(cpu, &tracker->cpus)
		close_window(tracker, cpu, TIME_UNKNOWN);
}

uint64_t loss_tracker_last_sample(struct loss_tracker *tracker, const struct event *event)
{
	if (event->cpu == ID_UNKNOWN)
		return map_slot(&tracker->threads, (uint32_t)event->tid)->number;
	const union map_value *number = map_find(&tracker->cpu_numbers, (uint32_t)event->cpu);

	return number ? tracker->cpus.items[number->number - 1].last_sample : 0;
}

void loss_tracker_free(struct loss_tracker *tracker)
{
	loss_windows_free(&tracker->losses);
	vec_free(&tracker->cpus);
	map_free(&tracker->cpu_numbers);
	map_free(&tracker->threads);
}
