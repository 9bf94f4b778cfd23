#include "output/report/wall_clock_text.h"

#include "base/format.h"
#include "pipeline/off_cpu.h"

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

void wall_clock_put_summary(const struct profile *profile, uint32_t kind, struct buf *out)
{
	const struct session *session = profile->keys.session;
	uint64_t whole = 0, waits[WAIT_KIND_COUNT] = {0};

	if (kind >= session->kinds.count || !session->kinds.items[kind].desc->is_wall_clock)
		return;
	for (uint32_t i = 0; i < profile_row_count(profile); i++) {
		struct profile_row row = profile_row(profile, i);
		struct stack stack = places_stack(session->places, row.stack);

		if (row.kind != kind)
			continue;
		whole += row.weight.period;
		for (enum wait_kind wait = 0; stack.count && wait < WAIT_KIND_COUNT; wait++)
			if (stack.places[0] == off_cpu_label(session->places, wait))
				waits[wait] += row.weight.period;
	}
	uint64_t running = whole - waits[WAIT_ASLEEP] - waits[WAIT_RUNNABLE];

	buf_puts(out, "\n# Threads spent ");
	put_time(out, whole);
	put_part(out, ": ", running, "on the CPU", whole);
	put_part(out, ", ", waits[WAIT_ASLEEP], "asleep", whole);
	put_part(out, ", ", waits[WAIT_RUNNABLE], "runnable", whole);
	if (waits[WAIT_RUNNABLE] && whole > waits[WAIT_RUNNABLE]) {
		double on_cpu = percent_of(running, whole - waits[WAIT_RUNNABLE]);

		buf_printf(out,
			   "\n# Apart from the runnable time: %.1f%% on the CPU, %.1f%% asleep",
			   on_cpu, 100 - on_cpu);
	}
}
