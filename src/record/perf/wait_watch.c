#include "record/perf/wait_watch.h"

#include "base/clock.h"
#include "base/proc.h"
#include "perfdata/encode.h"
#include "record/host/host.h"
#include "record/host/task_times.h"
#include "record/perf/sleeper.h"

#define CALM_NS (250 * NS_PER_MS)
#define COUNT_EVERY_NS (100 * NS_PER_MS)

static void drop_repeats(number_list *tids)
{
	size_t kept = 0;

	number_list_sort(tids);
	vec_each(tid, tids)
		if (!kept || *tid != tids->items[kept - 1])
			tids->items[kept++] = *tid;
	tids->count = kept;
}

/* Those that are recorded from the start. */
static void list_threads(const struct drain *drain, number_list *tids)
{
	const struct target *target = drain->target;
	number_list pids = {0};

	if (target_is_cpu_wide(target))
		target_processes(target, &pids);
	vec_each(pid, &pids)
		process_threads(*pid, tids);
	vec_each(counter, &drain->counters->counters)
		if (counter->tid > 0)
			vec_push(tids, (uint32_t)counter->tid);
	/* A thread that has no counters would seem to sleep for good. */
	if (drain->events->specs.items[0].attr.inherit) {
		target_threads(target, tids);
		for (struct map_entry *entry = NULL; (entry = map_next(&drain->births, entry));)
			if ((int64_t)entry->value.number > 0)
				vec_push(tids, (uint32_t)entry->key);
	}
	drop_repeats(tids);
	vec_free(&pids);
}

/* As if it had just left an unknown CPU, and with its user stack if that can be read. */
static void describe_wait(struct drain *drain, uint32_t tid, struct buf *records)
{
	int64_t pid = task_status_number(tid, "Tgid");
	char state = task_state(tid);

	if (pid < 0 || !task_state_is_alive(state))
		return;
	struct side_band writer = sleeper_writer(drain, (uint32_t)pid, tid, records);

	if (state != 'R')
		sleeper_put_sample(drain, &writer);
	side_band_switch_out(&writer, state == 'R');
}

static void list_known_threads(const struct drain *drain, number_list *tids)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&drain->wakeups.threads, entry));)
		if ((int32_t)entry->key > 0)
			vec_push(tids, (uint32_t)entry->key);
}

/* They would go unseen until they return, or for good. */
static void describe_waits(struct drain *drain, const number_list *tids)
{
	SCOPED_BUF records = {0};

	vec_each(tid, tids) {
		records.size = 0;
		describe_wait(drain, *tid, &records);
		drain_append(drain, buf_bytes(&records));
		drain_pass(drain, LOSSES_IF_DUE);
	}
}

void wait_watch_start(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	SCOPED_VEC number_list tids = {0};

	if (!drain->events->is_off_cpu)
		return;
	drain_pass(drain, LOSSES_IF_DUE);
	drain->counts_births = false;
	watch->last_count = drain_now(drain);
	list_threads(drain, &tids);
	vec_each(tid, &tids)
		map_slot(&drain->wakeups.threads, *tid);
	describe_waits(drain, &tids);
}

static void keep_absent(const struct drain *drain, number_list *tids)
{
	SCOPED_VEC number_list present = {0};
	struct map is_present = {0};
	size_t kept = 0;

	if (tids->count)
		list_threads(drain, &present);
	vec_each(tid, &present)
		map_slot(&is_present, *tid);
	vec_each(tid, tids)
		if (!map_find(&is_present, *tid))
			tids->items[kept++] = *tid;
	tids->count = kept;
	map_free(&is_present);
}

/* No record says so, and such a thread would seem to go on as it was. */
static void tell_of_leavers(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	uint64_t started = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now = drain_now(drain);
	SCOPED_VEC number_list tids = {0};
	SCOPED_BUF notes = {0};

	list_known_threads(drain, &tids);
	/* Twice, as one listing may skip a thread. */
	keep_absent(drain, &tids);
	keep_absent(drain, &tids);
	vec_each(tid, &tids) {
		map_remove(&drain->wakeups.threads, *tid);
		encode_account((struct encoder){&notes, host_is_big_endian()},
			       &(struct event){.time = drain_now(drain),
					       .cpu = ID_UNKNOWN,
					       .pid = ID_UNKNOWN,
					       .tid = (int32_t)*tid,
					       .account = {watch->last_count, .has_left = true}});
	}
	drain_append(drain, buf_bytes(&notes));
	watch->last_count = now;
	watch->next_count = MAX(clock_now_ns() + COUNT_EVERY_NS, host_rest_until(started));
}

void wait_watch_look(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	uint64_t now = clock_now_ns();
	number_list tids = {0};

	if (!drain->events->is_off_cpu)
		return;
	if (drain->target->cgroup && watch->last_count && now >= watch->next_count)
		tell_of_leavers(watch);
	if (drain->lost + drain->dropped != watch->lost) {
		watch->lost = drain->lost + drain->dropped;
		watch->calm_at = now + CALM_NS;
	} else if (watch->calm_at && now >= watch->calm_at) {
		watch->calm_at = 0;
		list_known_threads(drain, &tids);
		/* An exit may have been lost, and its number must not pass to a stranger. */
		vec_each(tid, &tids)
			if (!task_exists(*tid))
				map_remove(&drain->wakeups.threads, *tid);
		describe_waits(drain, &tids);
		vec_free(&tids);
	}
}
