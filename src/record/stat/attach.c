/*
 * Mostly no thread starts, and one plain pass does it. Otherwise each thread's counters are opened
 * between two idle events that report context switches. A child inherits all that its parent has at
 * one instant, so by the time it has run, it has reported through both, through neither, or only
 * through the first. In that last case the parent is done again, as closing an event takes its
 * copies away too.
 */
#include "record/stat/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "record/host/host.h"
#include "record/host/task_times.h"
#include "record/stat/task_log.h"

#define LONGEST_RETRYING_NS (3 * NS_PER_SEC)
#define LONGEST_CLONE_NS NS_PER_MS            /* of CPU time */
#define LONGEST_SETTLING_NS (100 * NS_PER_MS) /* for a thread that gets none */

enum {
	CLEAN_PASSES = 3, /* in a row: a listing may skip threads while others end */
	MOST_ATTEMPTS = 5,
	RING_BYTES = 1 << 20,
	NAP_US = 100,
};

typedef VEC(struct counter) counter_list;

/* What was opened on one thread. Both lists are empty once that is closed. */
struct station {
	uint32_t tid;
	counter_list counters;
	number_list witnesses;
};

enum heritage { INHERITED_NONE, INHERITED_SOME, INHERITED_ALL };

/* A thread has reported through the copy of a station's witness. */
struct sighting {
	uint32_t station;
	enum heritage heritage;
	uint32_t earlier; /* the thread's sighting before this one, plus one; or 0 */
};

struct attach {
	const struct event_list *events;
	const struct target *target;
	const counter_list *pattern; /* the events and CPUs that each thread needs */
	struct task_log log;
	VEC(struct station) stations;
	struct map tried;          /* the threads that have a station, or ended too soon for one */
	struct map witnesses;      /* by id: the station, and whether it is after the counters */
	struct map last_sightings; /* by thread, plus one */
	VEC(struct sighting) sightings;
	uint64_t deadline;
};

static uint64_t cpu_time(uint32_t tid)
{
	struct schedstat stat = {0};

	task_schedstat(tid, &stat);
	return stat.cpu_ns;
}

/* A thread in any other state has run, and is not in the middle of starting another. */
static bool is_busy(uint32_t tid)
{
	char state = task_state(tid);

	return state == 'R' || state == 'D';
}

/* A thread may have been starting another as it got its counters. Waits until that one shows. */
static void let_settle(const number_list *tids)
{
	uint64_t deadline = clock_now_ns() + LONGEST_SETTLING_NS;
	struct map goals = {0};

	vec_each(tid, tids)
		if (is_busy(*tid))
			map_slot(&goals, *tid)->number = cpu_time(*tid) + LONGEST_CLONE_NS;
	for (struct map_entry *goal = NULL; (goal = map_next(&goals, goal));)
		while (clock_now_ns() < deadline && is_busy((uint32_t)goal->key) &&
		       cpu_time((uint32_t)goal->key) < goal->value.number)
			usleep(NAP_US);
	map_free(&goals);
}

/* A process's first thread stays listed after its end. */
static bool is_ended_leader(uint32_t tid)
{
	return task_state(tid) == 'Z' && task_status_number(tid, "Tgid") == tid;
}

static bool has_every_thread(const struct counter_set *set, const struct target *target)
{
	struct map counted = {0};
	SCOPED_VEC number_list tids = {0};
	bool has_all = true;

	vec_each(counter, &set->counters)
		if (map_slot(&counted, (uint32_t)counter->tid)->number++ == 0)
			vec_push(&tids, (uint32_t)counter->tid);
	let_settle(&tids);
	for (int pass = 0; has_all && pass < CLEAN_PASSES; pass++) {
		tids.count = 0;
		target_threads(target, &tids);
		vec_each(tid, &tids)
			has_all = has_all && (map_find(&counted, *tid) || is_ended_leader(*tid));
	}
	map_free(&counted);
	return has_all;
}

/* The counters of the thread that got the most, and so did not end halfway. */
static void take_pattern(const struct counter_set *set, counter_list *pattern)
{
	const struct counter *counters = set->counters.items;

	for (size_t first = 0, end = 0; first < set->counters.count; first = end) {
		while (end < set->counters.count && counters[end].tid == counters[first].tid)
			end++;
		if (end - first <= pattern->count)
			continue;
		pattern->count = 0;
		for (size_t i = first; i < end; i++)
			vec_push(pattern, counters[i]);
	}
}

static void close_station(struct station *station)
{
	vec_each(fd, &station->witnesses)
		close((int)*fd);
	vec_free(&station->witnesses);
	vec_each(counter, &station->counters)
		close(counter->fd);
	vec_free(&station->counters);
}

/* These two fail with errno set. */
static bool open_witnesses(struct attach *attach, struct station *station, bool is_after)
{
	struct perf_event_attr attr = task_log_attr();
	uint64_t id;

	attr.inherit = attr.context_switch = 1;
	vec_each(cpu, &attach->log.cpus) {
		int fd = counter_open(&attr, (pid_t)station->tid, (int)*cpu, -1, 0);

		if (fd < 0)
			return false;
		vec_push(&station->witnesses, (uint32_t)fd);
		if (!task_log_connect(&attach->log, fd, *cpu) ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
			return false;
		map_slot(&attach->witnesses, id)->number =
			map_key_pair((uint32_t)(station - attach->stations.items), is_after);
	}
	return true;
}

static bool copy_pattern(const struct attach *attach, struct station *station)
{
	const struct event_spec *specs = attach->events->specs.items;
	struct counter leader = {.fd = -1};

	vec_each(model, attach->pattern) {
		const struct event_spec *spec = &specs[model->event];
		struct counter counter = {
			.event = model->event, .cpu = model->cpu, .tid = (int32_t)station->tid};

		if (leader.cpu != counter.cpu || specs[leader.event].leader != spec->leader)
			leader.fd = -1;
		counter.fd = counter_open(&spec->attr, counter.tid, counter.cpu, leader.fd, 0);
		if (counter.fd < 0 && spec->in_weak_group)
			counter.fd = counter_open(&spec->attr, counter.tid, counter.cpu, -1, 0);
		if (counter.fd < 0)
			return false;
		vec_push(&station->counters, counter);
		if (spec->filter && ioctl(counter.fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) != 0)
			return false;
		if (leader.fd < 0)
			leader = counter;
	}
	return true;
}

/* Without one, /proc would seem to say that the threads have ended. */
static bool has_spare_descriptor(void)
{
	SCOPED_FD fd = open("/proc", O_RDONLY | O_CLOEXEC);

	return fd >= 0;
}

/*
 * A thread may trade its events for a new child's copies when the two switch. If that falls between
 * two members of a group, the kernel refuses the second, as it does once the first has ended.
 */
static bool may_be_split_group(int system_error)
{
	return system_error == EINVAL || system_error == ENODEV;
}

/* A thread that has ended is no failure, nor one that can be tried again. */
static bool open_station(struct attach *attach, uint32_t tid)
{
	struct station *station;

	vec_push(&attach->stations, (struct station){.tid = tid});
	station = vec_last(&attach->stations);
	map_slot(&attach->tried, tid);
	if (open_witnesses(attach, station, false) && copy_pattern(attach, station) &&
	    open_witnesses(attach, station, true))
		return has_spare_descriptor();
	bool can_go_on = may_be_split_group(errno);
	if (can_go_on)
		map_remove(&attach->tried, tid);
	else
		can_go_on = errno == ESRCH || (errno == EACCES && !task_state(tid));
	close_station(station);
	return can_go_on;
}

static void take_switch(void *context, struct task_record record)
{
	struct attach *attach = context;
	const union map_value *witness = map_find(&attach->witnesses, record.id);

	if (!witness || map_find(&attach->tried, record.tid))
		return;
	union map_value *last = map_slot(&attach->last_sightings, record.tid);
	struct sighting sighting = {(uint32_t)(witness->number >> 32),
				    witness->number & 1 ? INHERITED_ALL : INHERITED_SOME,
				    (uint32_t)last->number};

	for (uint32_t at = sighting.earlier; at; at = attach->sightings.items[at - 1].earlier) {
		struct sighting *known = &attach->sightings.items[at - 1];

		if (known->station == sighting.station) {
			known->heritage = MAX(known->heritage, sighting.heritage);
			return;
		}
	}
	vec_push(&attach->sightings, sighting);
	last->number = attach->sightings.count;
}

/* The most that the thread is known to have of a station that is still open. */
static struct sighting best_sighting(struct attach *attach, uint32_t tid)
{
	struct sighting best = {.heritage = INHERITED_NONE};

	task_log_drain(&attach->log, take_switch, attach);
	for (uint64_t at = map_slot(&attach->last_sightings, tid)->number; at;
	     at = attach->sightings.items[at - 1].earlier) {
		struct sighting sighting = attach->sightings.items[at - 1];

		if (sighting.heritage > best.heritage &&
		    attach->stations.items[sighting.station].counters.count)
			best = sighting;
	}
	return best;
}

/* False if that cannot be told. */
static bool find_heritage(struct attach *attach, uint32_t tid, struct sighting *found)
{
	for (bool has_run = false;;) {
		*found = best_sighting(attach, tid);
		if (found->heritage == INHERITED_ALL || has_run)
			return found->heritage == INHERITED_ALL || !attach->log.has_lost;
		if (clock_now_ns() > attach->deadline)
			return false;
		has_run = cpu_time(tid) || !is_busy(tid);
		if (!has_run)
			usleep(NAP_US);
	}
}

/* Adds to `changed` the threads that were not counted as they should be. */
static bool cover_thread(struct attach *attach, uint32_t tid, bool is_first_pass,
			 number_list *changed)
{
	struct sighting found = {.heritage = INHERITED_NONE};

	if (map_find(&attach->tried, tid))
		return true;
	if (is_first_pass)
		task_log_drain(&attach->log, take_switch, attach);
	else if (!find_heritage(attach, tid, &found))
		return false;
	if (found.heritage == INHERITED_ALL)
		return true;
	if (found.heritage == INHERITED_SOME && task_state(tid)) {
		tid = attach->stations.items[found.station].tid;
		close_station(&attach->stations.items[found.station]);
	}
	vec_push(changed, tid);
	return open_station(attach, tid);
}

/* Where threads come and go fast, the kernel gives an id out again within a second. */
static void forget_ended(struct map *by_thread)
{
	SCOPED_VEC number_list ended = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(by_thread, entry));)
		if (!task_exists((uint32_t)entry->key))
			vec_push(&ended, (uint32_t)entry->key);
	vec_each(tid, &ended)
		map_remove(by_thread, *tid);
}

/* Once all threads of one listing are counted, so is every thread that they start. */
static bool cover_threads(struct attach *attach)
{
	SCOPED_VEC number_list tids = {0};
	SCOPED_VEC number_list changed = {0};
	SCOPED_VEC number_list unsettled = {0};
	unsigned clean = 0;
	bool ok = true;

	for (bool is_first_pass = true; ok && clean < CLEAN_PASSES; is_first_pass = false) {
		tids.count = changed.count = 0;
		task_log_drain(&attach->log, take_switch, attach);
		forget_ended(&attach->tried);
		forget_ended(&attach->last_sightings);
		target_threads(attach->target, &tids);
		/* The youngest go first: they are the likeliest to start another and end. */
		for (size_t i = tids.count; ok && i-- > 0;)
			ok = cover_thread(attach, tids.items[i], is_first_pass, &changed);
		if (is_first_pass)
			attach->deadline = clock_now_ns() + LONGEST_RETRYING_NS;
		vec_each(tid, &changed)
			vec_push(&unsettled, *tid);
		clean = unsettled.count ? 0 : clean + 1;
		if (!changed.count) {
			let_settle(&unsettled);
			unsettled.count = 0;
		}
		ok = ok && (!changed.count || clock_now_ns() < attach->deadline);
	}
	return ok;
}

/* On success, the counters go to `set`. */
static bool attempt(struct attach *attach, struct counter_set *set)
{
	bool ok = task_log_open(&attach->log, RING_BYTES) && cover_threads(attach);

	vec_each(station, &attach->stations) {
		for (size_t i = 0; ok && i < station->counters.count; i++)
			vec_push(&set->counters, station->counters.items[i]);
		if (ok)
			station->counters.count = 0;
		close_station(station);
	}
	task_log_close(&attach->log);
	vec_free(&attach->stations);
	vec_free(&attach->sightings);
	map_free(&attach->tried);
	map_free(&attach->witnesses);
	map_free(&attach->last_sightings);
	return ok && set->counters.count;
}

static bool attach_with_witnesses(struct counter_set *set, const struct event_list *events,
				  const struct target *target)
{
	struct counter_set plain = *set;
	SCOPED_VEC counter_list pattern = {0};
	bool ok = false, has_lost = true;

	take_pattern(&plain, &pattern);
	*set = (struct counter_set){.kernel_excluded = plain.kernel_excluded};
	vec_each(failure, &plain.failures)
		vec_push(&set->failures, *failure);
	counter_set_close(&plain);
	for (int i = 0; !ok && has_lost && i < MOST_ATTEMPTS; i++) {
		struct attach attach = {.events = events, .target = target, .pattern = &pattern};

		ok = attempt(&attach, set);
		has_lost = attach.log.has_lost;
	}
	return ok;
}

static bool open_plainly(struct counter_set *set, struct event_list *events,
			 const struct target *target, struct error *err)
{
	for (int attempts = 1;; attempts++) {
		bool ok = counter_set_open(set, events, target, &(struct counter_options){0}, err);
		bool is_doubtful = false;

		for (size_t i = 0; i < events->specs.count; i++)
			is_doubtful |= events->specs.items[i].leader != i &&
				       may_be_split_group(
					       (ok ? &set->failures.items[i] : err)->system_error);
		if (!is_doubtful || attempts == MOST_ATTEMPTS)
			return ok;
		counter_set_close(set);
	}
}

bool stat_attach(struct counter_set *set, struct event_list *events, const struct target *target,
		 bool *is_whole, struct error *err)
{
	if (!open_plainly(set, events, target, err))
		return false;
	*is_whole = !set->counters.count || has_every_thread(set, target) ||
		    attach_with_witnesses(set, events, target);
	if (*is_whole)
		return true;
	counter_set_close(set);
	return open_plainly(set, events, target, err);
}
