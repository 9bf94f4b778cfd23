#include "record/stat/stat.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/file.h"
#include "record/stat/attach.h"
#include "record/stat/events.h"
#include "record/stat/setuid_detector.h"

struct run {
	const struct stat_options *options;
	struct event_list *events;
	struct stat_outcome *outcome;
	struct counts *counts;
	struct workload workload;
	struct counter_set counters;
	struct setuid_detector *detector; /* NULL where whole CPUs are counted, or nothing is */
	bool is_shut_out, has_all_threads;
	sigset_t signals;
	bool is_counting;
	uint64_t start_ns;

	size_t next_reading;
	struct counts baseline; /* readings at the start, of counters that ran before it */
	struct counts previous; /* readings and time at the end of the last interval */
};

static bool starts_at_exec(const struct stat_options *options)
{
	return target_is_command(options->target) && !options->delay_ns;
}

static bool inherits(const struct stat_options *options)
{
	return !options->no_inherit && target_has_offspring(options->target);
}

/* A task that starts just as its parent's counter is enabled may get a copy that stays off. */
static bool runs_before_the_start(const struct stat_options *options)
{
	return inherits(options) && !starts_at_exec(options);
}

static void configure(const struct stat_options *options, struct event_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;

	spec->may_be_missing = true;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->sample_period = attr->freq = 0;
	attr->disabled = !runs_before_the_start(options);
	attr->enable_on_exec = starts_at_exec(options);
	attr->inherit = inherits(options);
	if (!spec->chooses_modes && (options->all_user || options->all_kernel)) {
		spec->chooses_modes = true;
		attr->exclude_kernel = attr->exclude_hv = options->all_user;
		attr->exclude_user = options->all_kernel;
	}
}

static const char *name_thread(struct run *run, int32_t tid)
{
	const struct counts *counts = run->counts;

	if (counts->readings.count && vec_last(&counts->readings)->tid == tid)
		return vec_last(&counts->readings)->thread;

	SCOPED_FREE char *path = xasprintf("/proc/%d/comm", tid);
	SCOPED_FREE char *comm = file_read_line(path);

	return arena_printf(&run->counts->arena, "%s-%d", comm ? comm : "?", tid);
}

/* What the machine lacks is a result. Being allowed nothing is a failure. */
static bool check_permitted(const struct run *run, struct error *err)
{
	for (size_t i = 0; !run->counters.counters.count && i < run->counts->events.count; i++) {
		if (run->counts->events.items[i].state == COUNT_NOT_COUNTED) {
			*err = run->counters.failures.items[i];
			return false;
		}
	}
	return true;
}

static bool open_on_target(struct run *run, struct error *err)
{
	const struct stat_options *options = run->options;
	const struct target *target = options->target;
	pid_t command = target_is_command(options->target) ? run->workload.pid : 0;

	if (!target_is_cpu_wide(target))
		run->detector = setuid_detector_new(target, command, inherits(options));
	if (target_is_attached(target) && inherits(options))
		return stat_attach(&run->counters, run->events, target, &run->has_all_threads, err);
	return counter_set_open(&run->counters, run->events, target,
				&(struct counter_options){.command = command}, err);
}

static bool open_counters(struct run *run, struct error *err)
{
	const struct target *target = run->options->target;

	if (!run->events->specs.count)
		return true;
	vec_each(spec, &run->events->specs)
		configure(run->options, spec);
	if (!open_on_target(run, err))
		return false;
	stat_events_describe(run->events, &run->counters, target, run->counts);
	vec_each(counter, &run->counters.counters) {
		struct count_reading reading = {counter->event, counter->cpu, counter->tid,
						.thread = NULL};

		if (target_is_attached(target))
			reading.thread = name_thread(run, counter->tid);
		vec_push(&run->counts->readings, reading);
		vec_push(&run->baseline.readings, reading);
		vec_push(&run->previous.readings, reading);
	}
	return check_permitted(run, err);
}

static void enable_if_member(void *events, const struct counter *counter)
{
	if (((struct event_list *)events)->specs.items[counter->event].leader != counter->event)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void subtract(struct count_reading *reading, const struct count_reading *earlier)
{
	reading->value -= MIN(reading->value, earlier->value);
	reading->enabled_ns -= MIN(reading->enabled_ns, earlier->enabled_ns);
	reading->running_ns -= MIN(reading->running_ns, earlier->running_ns);
}

static void read_counter(void *context, const struct counter *counter)
{
	struct run *run = context;
	size_t index = run->next_reading++;
	struct count_reading *reading = &run->counts->readings.items[index];
	uint64_t values[3];

	if (read(counter->fd, values, sizeof(values)) != sizeof(values)) {
		reading->failure = "it is pinned, and the CPU had no counter free for it";
		return;
	}
	reading->failure = NULL;
	if (run->is_shut_out && run->events->specs.items[counter->event].timer == TIMER_NONE)
		reading->failure = "the kernel takes the counters away from a program that is "
				   "set-uid or unreadable; run as the program's owner";
	reading->value = values[0];
	reading->enabled_ns = values[1];
	reading->running_ns = values[2];
	subtract(reading, &run->baseline.readings.items[index]);
}

static void read_counters(struct run *run)
{
	run->counts->elapsed_ns = clock_now_ns() - run->start_ns;
	const struct escapes *escapes = run->detector ? setuid_detector_look(run->detector) : NULL;
	run->is_shut_out = escapes && escapes->has_command;
	run->outcome->omission = stat_omission_describe(
		escapes, !run->has_all_threads, run->outcome->omission, &run->counts->arena);
	run->next_reading = 0;
	counter_set_visit(&run->counters, read_counter, run);
}

static void start_counting(struct run *run)
{
	run->is_counting = true;
	run->start_ns = clock_now_ns();
	if (runs_before_the_start(run->options)) {
		read_counters(run);
		for (size_t i = 0; i < run->counts->readings.count; i++)
			run->baseline.readings.items[i] = run->counts->readings.items[i];
	} else if (!starts_at_exec(run->options)) {
		/* Members wait for their leader, so a whole group starts in one instant. */
		counter_set_visit(&run->counters, enable_if_member, run->events);
		counter_set_enable(&run->counters, true);
	}
}

/* A timer has one value for the whole target, which goes in the first of its readings. */
static void fill_timers(const struct run *run, struct counts *counts)
{
	const uint64_t times[] = {[TIMER_DURATION] = counts->elapsed_ns,
				  [TIMER_USER] = counts->user_ns,
				  [TIMER_SYSTEM] = counts->system_ns};

	for (size_t i = 0; i < counts->events.count; i++) {
		enum event_timer timer = run->events->specs.items[i].timer;
		uint64_t left = times[timer];

		if (timer == TIMER_NONE)
			continue;
		if (timer != TIMER_DURATION && !counts->has_usage) {
			counts->events.items[i].state = COUNT_NOT_COUNTED;
			counts->events.items[i].reason =
				"it is known only for the whole run of a command";
		}
		vec_each(reading, &counts->readings) {
			if (reading->event == i) {
				reading->value = reading->enabled_ns = reading->running_ns = left;
				left = 0;
			}
		}
	}
}

/* Returns whether to go on. */
static bool report_interval(struct run *run)
{
	const struct counts *total = run->counts;
	SCOPED(counts_free) struct counts part = {.core_kinds = total->core_kinds};

	part.elapsed_ns = total->elapsed_ns - run->previous.elapsed_ns;
	run->previous.elapsed_ns = total->elapsed_ns;
	vec_each(event, &total->events)
		vec_push(&part.events, *event);
	for (size_t i = 0; i < total->readings.count; i++) {
		struct count_reading reading = total->readings.items[i];
		struct count_reading *previous = &run->previous.readings.items[i];

		subtract(&reading, previous);
		vec_push(&part.readings, reading);
		*previous = total->readings.items[i];
	}
	fill_timers(run, &part);
	return run->options->on_interval(run->options->context, &part, run->outcome->omission,
					 total->elapsed_ns);
}

static void take_signal(struct run *run, uint64_t wait_ns)
{
	struct timespec wait = {(time_t)(wait_ns / NS_PER_SEC), (long)(wait_ns % NS_PER_SEC)};
	siginfo_t signal;

	if (sigtimedwait(&run->signals, &signal, &wait) > 0)
		ending_note(signal.si_signo, signal.si_code);
}

/* False if the run ends before `ns` have passed since `since`. */
static bool wait_until(struct run *run, uint64_t since, uint64_t ns)
{
	const struct target *target = run->options->target;
	bool is_attached = target_is_attached(target), looks_often = is_attached || run->detector;

	while (!ending_is_asked() && !workload_poll(&run->workload, false) &&
	       (!is_attached || target_is_alive(target))) {
		uint64_t passed = clock_now_ns() - since;

		if (passed >= ns)
			return true;
		take_signal(run, MIN(ns - passed,
				     looks_often ? SETUID_DETECTOR_PATIENCE_NS : NS_PER_SEC));
		if (run->detector)
			setuid_detector_look(run->detector);
	}
	return false;
}

/* Returns whether some time is left that no interval has reported. */
static bool count_until_end(struct run *run)
{
	const struct stat_options *options = run->options;
	uint64_t limit = options->timeout_ns ? options->timeout_ns : UINT64_MAX;
	uint64_t step = options->interval_ns, next = step ? step : UINT64_MAX, intervals = 0;

	while (wait_until(run, run->start_ns, MIN(next, limit)) && next < limit) {
		read_counters(run);
		if (!report_interval(run) || ++intervals == options->interval_count)
			return false;
		next = (run->counts->elapsed_ns / step + 1) * step;
	}
	return true;
}

static bool measure(struct run *run, struct error *err)
{
	const struct stat_options *options = run->options;

	if (run->detector)
		setuid_detector_start(run->detector);
	if (!options->delay_ns)
		start_counting(run);
	if (options->command && !workload_start(&run->workload, err))
		return false;
	if (options->delay_ns && wait_until(run, clock_now_ns(), options->delay_ns))
		start_counting(run);
	if (!run->is_counting) {
		vec_each(event, &run->counts->events) {
			event->state = COUNT_NOT_COUNTED;
			event->reason = "the run ended before the delay did";
		}
	} else if (count_until_end(run)) {
		counter_set_enable(&run->counters, false);
		read_counters(run);
		if (options->interval_ns)
			report_interval(run);
	}
	return true;
}

bool stat_run(const struct stat_options *options, struct event_list *events,
	      struct stat_outcome *outcome, struct error *err)
{
	struct run run = {options, events, outcome, &outcome->counts, .has_all_threads = true};
	struct counts *counts = run.counts;
	struct rlimit file_limit;
	bool ok;

	*outcome = (struct stat_outcome){0};
	getrlimit(RLIMIT_NOFILE, &file_limit);
	ending_hold_with_children(&run.signals);
	ok = target_check(options->target, err) &&
	     (!options->command || workload_prepare(&run.workload, options->command, false, err)) &&
	     open_counters(&run, err) && measure(&run, err);
	outcome->command = workload_finish(&run.workload);
	outcome->interrupted = ending_is_asked();
	/* With another target, the command is only a timer. */
	counts->has_usage = run.workload.ended && starts_at_exec(options);
	counts->user_ns = timeval_ns(run.workload.usage.ru_utime);
	counts->system_ns = timeval_ns(run.workload.usage.ru_stime);
	fill_timers(&run, counts);
	counter_set_close(&run.counters);
	setuid_detector_free(run.detector);
	counts_free(&run.baseline);
	counts_free(&run.previous);
	/* Or the next run's command would inherit the raised limit. */
	setrlimit(RLIMIT_NOFILE, &file_limit);
	return ok;
}
