#include "output/report/wall_clock_text.h"

#include "base/format.h"
#include "pipeline/off_cpu.h"

#define LEAST_SHOWN_NS (NS_PER_MS / 20)

static void put_time(struct buf *out, uint64_t ns)
{
	if (ns < 10 * NS_PER_SEC)
		buf_printf(out, "%.1f ms", (double)ns / NS_PER_MS);
	else
		buf_printf(out, "%.1f s", (double)ns / NS_PER_SEC);
}

static void put_part(struct buf *out, const char *lead, uint64_t ns, const char *what,
		     uint64_t whole)
{
	buf_puts(out, lead);
	put_time(out, ns);
	buf_printf(out, " %s (%.1f%%)", what, percent_of(ns, whole));
}

/* Moves out of the sleep what is not known to be one, and returns what is of unknown kind. */
static uint64_t split_sleep(const struct session *session, uint64_t *asleep, uint64_t *runnable)
{
	uint64_t unknown = 0;

	vec_each(stream, &session->streams) {
		if (!(*stream)->off_cpu)
			continue;
		struct wait_split split = off_cpu_quality((*stream)->off_cpu)->split;
		uint64_t doubtful = MIN(*asleep, split.unknown_ns - split.asleep_ns);

		*asleep -= doubtful;
		*runnable += MIN(doubtful, split.runnable_ns);
		unknown += doubtful - MIN(doubtful, split.runnable_ns);
	}
	return unknown;
}

void wall_clock_put_summary(const struct profile *profile, uint32_t kind, struct buf *out)
{
	const struct session *session = profile->keys.session;
	uint64_t whole = 0, asleep = 0, runnable = 0;

	if (kind >= session->kinds.count || !session->kinds.items[kind].desc->is_wall_clock)
		return;
	for (uint32_t i = 0; i < profile_row_count(profile); i++) {
		struct profile_row row = profile_row(profile, i);
		struct stack stack = places_stack(session->places, row.stack);

		if (row.kind != kind)
			continue;
		whole += row.weight.period;
		if (stack.count && stack.places[0] == off_cpu_label(session->places, WAIT_ASLEEP))
			asleep += row.weight.period;
		if (stack.count && stack.places[0] == off_cpu_label(session->places, WAIT_RUNNABLE))
			runnable += row.weight.period;
	}
	uint64_t running = whole - asleep - runnable,
		 unknown = split_sleep(session, &asleep, &runnable);

	buf_puts(out, "\n# Threads spent ");
	put_time(out, whole);
	put_part(out, ": ", running, "on the CPU", whole);
	put_part(out, ", ", asleep, "asleep", whole);
	put_part(out, ", ", runnable, "runnable", whole);
	if (unknown >= LEAST_SHOWN_NS)
		put_part(out, ", ", unknown, "in waits of unknown kind", whole);
	if (runnable && whole > runnable && unknown <= whole / 1000) {
		double on_cpu = percent_of(running, whole - runnable);

		buf_printf(out,
			   "\n# Apart from the runnable time: %.1f%% on the CPU, %.1f%% asleep",
			   on_cpu, 100 - on_cpu);
	}
}
