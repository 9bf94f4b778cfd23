#include "record/perf/capture.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/ending.h"
#include "base/file.h"
#include "base/mapping_guard.h"
#include "perfdata/reader.h"
#include "record/events/refusal.h"
#include "record/host/host.h"
#include "record/host/host_watch.h"
#include "record/host/synthesize.h"
#include "record/host/thread.h"
#include "record/perf/accountant.h"
#include "record/perf/description.h"
#include "record/perf/drain.h"
#include "record/perf/late_cpus.h"
#include "record/perf/wait_watch.h"

#define LONGEST_SLEEP_NS (50 * NS_PER_MS)

enum { DEFAULT_BACKLOG_BYTES = 256 << 20 };

enum {
	POLL_SIGNALS,
	POLL_STOP,
};

struct capture {
	const struct capture_options *options;
	struct event_list *events;
	struct workload workload;
	struct ring_set rings;
	struct counter_set counters;
	struct aux_capture *aux;
	struct backlog backlog;
	struct drain drain;
	struct accountant *accountant;
	struct host_watch watch;
	struct wait_watch waits;
	struct late_cpus late_cpus;
	number_list cpus;

	int signal_fd, stop_fd;
	pthread_t thread;
	bool is_draining, wants_snapshot;
	uint64_t start_time; /* when samples begin; on clock_now_ns() */
	bool is_sampling;    /* or still in the delay */
	uint64_t next_mark;
	uint64_t end_time; /* on the events' clock */
};

static bool command_is_target(const struct capture *capture)
{
	const struct target *target = &capture->options->target;

	return !target_is_attached(target) && !target_is_cpu_wide(target);
}

static bool catch_signals(struct capture *capture, struct error *err)
{
	sigset_t signals;

	ending_hold();
	ending_signals(&signals);
	sigaddset(&signals, SIGCHLD);
	if (capture->options->takes_marks || capture->options->aux.takes_snapshots)
		sigaddset(&signals, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	capture->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	capture->stop_fd = eventfd(0, EFD_CLOEXEC);
	return (capture->signal_fd >= 0 && capture->stop_fd >= 0) ||
	       error_errno(err, "cannot wait for signals");
}

static bool open_rings(struct capture *capture, struct error *err)
{
	const struct event_spec *first = &capture->events->specs.items[0];
	const struct target *target = &capture->options->target;
	uint64_t asked = capture->options->sampling.ring_bytes;
	struct ring_request request = {&capture->cpus,
				       &first->attr,
				       asked,
				       .may_shrink = !asked,
				       .with_switches = vec_last(&capture->events->specs)->twin ==
							TWIN_SWITCHES,
				       .sampled_cpus = &target->cpus};

	host_raise_file_limit();
	host_present_cpus(&capture->cpus);
	if (!asked)
		request.sample_bytes = sampling_ring_bytes(
			capture->events,
			target->cpus.count ? target->cpus.count : capture->cpus.count);
	if (ring_set_open(&capture->rings, &request, err))
		return true;
	return err->system_error &&
	       refusal_explain(
		       &(struct refusal){first, &capture->events->pmus, 0, err->system_error}, err);
}

static bool connect_counter(void *context, const struct counter *counter, struct error *err)
{
	const struct capture *capture = context;
	bool is_side_band = counter->event == sampling_side_band_index(capture->events);

	if (!ring_set_connect(&capture->rings, counter, is_side_band))
		return error_errno(err, "cannot give %s its ring",
				   capture->events->specs.items[counter->event].name);
	return aux_capture_connect(capture->aux, counter, err);
}

static void tell_concessions(const struct capture *capture)
{
	const struct event_spec *side_band = vec_last(&capture->events->specs);
	notice_fn *notice = capture->options->notice;

	if (capture->counters.kernel_excluded)
		notice("the kernel is left out; that needs root or kernel.perf_event_paranoid=1");
	if (capture->options->sampling.fields & ~capture->events->specs.items[0].attr.sample_type &
	    PERF_SAMPLE_CGROUP)
		notice("this kernel cannot tell a sample's cgroup; that needs Linux 5.7 with CONFIG_CGROUP_PERF");
	vec_each(spec, &capture->events->specs)
		if (side_band->attr.inherit && !spec->attr.inherit &&
		    !event_spec_is_on_every_cpu(spec))
			notice("%s leaves out new threads and children; with :S they need Linux 6.12",
			       spec->name);
}

static bool open_counters(struct capture *capture, struct error *err)
{
	const struct capture_options *options = capture->options;
	struct counter_options how = {capture->workload.pid, connect_counter, .context = capture};
	struct event_list *events = capture->events;
	bool any_open = false;

	sampling_fit_stacks(events, capture->rings.sample_bytes);
	vec_each(spec, &events->specs)
		spec->attr.enable_on_exec =
			command_is_target(capture) && spec->attr.disabled &&
			!event_spec_is_on_every_cpu(spec) &&
			(!options->delay_ns || spec == vec_last(&events->specs));
	capture->late_cpus = (struct late_cpus){&options->target, events, .options = how};
	if (!counter_set_open(&capture->counters, events, &options->target, &how, err))
		return false;
	vec_each(counter, &capture->counters.counters)
		any_open |= counter->event != sampling_side_band_index(events);
	if (!any_open && capture->counters.failures.items[0].kind != ERROR_NONE) {
		*err = capture->counters.failures.items[0];
		return false;
	}
	tell_concessions(capture);
	return any_open || error_set(err, "none of the events can be had on these CPUs");
}

static bool prepare_drain(struct capture *capture, struct error *err)
{
	const struct capture_options *options = capture->options;
	const struct perf_event_attr *attr = &capture->events->specs.items[0].attr;
	struct drain *drain = &capture->drain;

	*drain = (struct drain){
		.events = capture->events,
		.counters = &capture->counters,
		.target = &options->target,
		.rings = &capture->rings,
		.aux = capture->aux,
		.backlog = &capture->backlog,
		.backlog_limit =
			options->backlog_bytes ? options->backlog_bytes : DEFAULT_BACKLOG_BYTES,
		.finds_newcomers = options->target.cgroup != NULL,
		.counts_births = capture->events->is_off_cpu && options->delay_ns,
	};
	drain_init(drain);
	capture->waits.drain = drain;
	capture->accountant =
		accountant_new(drain, command_is_target(capture) ? capture->workload.pid : 0);
	return (drain->catcher = file_catcher_new(err)) &&
	       (drain->jit =
			jit_follower_new(attr->use_clockid ? attr->clockid : JIT_NO_CLOCK, err));
}

struct capture *capture_open(const struct capture_options *options, struct event_list *events,
			     struct error *err)
{
	struct capture *capture = NEW(struct capture);
	struct capture_outcome ignored;

	*capture = (struct capture){options, events, .signal_fd = -1, .stop_fd = -1};
	mapping_guard_tolerate(true);
	backlog_init(&capture->backlog);
	host_watch_init(&capture->watch, &options->target);
	if (target_check(&options->target, err) &&
	    sampling_configure(events, &options->sampling, &options->target, options->notice,
			       err) &&
	    aux_capture_new(&capture->aux, &options->aux, events, &capture->rings, err) &&
	    (!options->command || workload_prepare(&capture->workload, options->command,
						   options->command_stdout_to_stderr, err)) &&
	    catch_signals(capture, err) && open_rings(capture, err) &&
	    open_counters(capture, err) && prepare_drain(capture, err))
		return capture;
	capture_close(capture, &ignored);
	return NULL;
}

struct source *capture_source(struct capture *capture, struct error *err)
{
	struct input input = {
		.path = "the kernel's rings", .read = backlog_read, .context = &capture->backlog};
	SCOPED_BUF start = {0};
	struct writer *writer = writer_new(&(struct writer_options){
		.path = input.path,
		.memory = &start,
		.pipe = true,
		.big_endian = host_is_big_endian(),
	});
	bool ok = description_start(writer, capture->events, &capture->counters, AS_SAMPLED,
				    capture->options->command_line, err);

	/* The reader takes the first round as the sign that the description is whole. */
	writer_end_round(writer);
	ok = ok && writer_flush(writer, err);
	writer_free(writer);
	buf_put_bytes(backlog_lock(&capture->backlog), buf_bytes(&start));
	backlog_unlock(&capture->backlog, false);
	return ok ? perfdata_open(&input, err) : NULL;
}

struct side_band capture_side_band(const struct capture *capture, struct buf *out)
{
	return (struct side_band){out, capture->drain.writer.id,
				  .has_cpu = capture->drain.writer.has_cpu};
}

static void describe_processes(struct capture *capture, number_list *pids)
{
	bool with_data = vec_last(&capture->events->specs)->attr.mmap_data;
	SCOPED_BUF records = {0};

	for (size_t i = 0; i < pids->count; i++) {
		records.size = 0;
		synthesize_process(capture_side_band(capture, &records), pids->items[i], with_data);
		drain_inject(&capture->drain, buf_bytes(&records));
	}
	pids->count = 0;
}

static void describe_the_past(struct capture *capture)
{
	SCOPED_BUF records = {0};
	struct side_band writer = capture_side_band(capture, &records);
	bool sees_kernel = false;
	number_list pids = {0};

	vec_each(spec, &capture->events->specs)
		sees_kernel |= !spec->attr.exclude_kernel;
	if (sees_kernel)
		host_watch_kernel(&capture->watch, writer);
	if (capture->options->sampling.fields & PERF_SAMPLE_CGROUP)
		synthesize_cgroups(writer);
	if (capture->workload.pid) {
		writer.pid = writer.tid = (uint32_t)capture->workload.pid;
		side_band_comm(&writer, "sonde-exec");
	}
	drain_inject(&capture->drain, buf_bytes(&records));
	target_processes(&capture->options->target, &pids);
	describe_processes(capture, &pids);
	vec_free(&pids);
}

static void put_mark(struct capture *capture)
{
	SCOPED_BUF record = {0};
	struct side_band writer = capture_side_band(capture, &record);

	accountant_settle(capture->accountant);
	drain_settle(&capture->drain);
	writer.time = drain_now(&capture->drain);
	side_band_mark(&writer);
	drain_append(&capture->drain, buf_bytes(&record));
	accountant_begin_file(capture->accountant);
}

static void mark_if_due(struct capture *capture, uint64_t now)
{
	uint64_t every = capture->options->mark_every_ns;

	if (!every || now < capture->next_mark)
		return;
	put_mark(capture);
	capture->next_mark += ((now - capture->next_mark) / every + 1) * every;
}

static void take_signals(struct capture *capture)
{
	struct signalfd_siginfo signal;

	while (read(capture->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGUSR2 && capture->options->aux.takes_snapshots)
			capture->wants_snapshot = true;
		else if (signal.ssi_signo == SIGUSR2)
			put_mark(capture);
		else
			ending_note((int)signal.ssi_signo, signal.ssi_code);
	}
}

static bool target_has_ended(struct capture *capture)
{
	const struct target *target = &capture->options->target;

	if (capture->workload.pid)
		return workload_has_ended(&capture->workload);
	return target_is_attached(target) && !target_is_alive(target);
}

/* Before a pass, so that the samples that wait in the rings come after what it finds. */
static void describe_changes(struct capture *capture)
{
	SCOPED_BUF records = {0};
	struct side_band writer = capture_side_band(capture, &records);
	number_list *arrivals = &capture->watch.arrivals;

	writer.time = capture->drain.latest_time;
	host_watch_look(&capture->watch, writer);
	if (records.size)
		drain_inject(&capture->drain, buf_bytes(&records));
	while (capture->is_sampling && arrivals->count)
		late_cpus_add(&capture->late_cpus, arrivals->items[--arrivals->count],
			      &capture->drain);
}

/* Sleeps until there is something to do. Returns false when it is time to stop. */
static bool wait_for_work(struct capture *capture, struct pollfd *fds, size_t count,
			  uint64_t *next_check)
{
	uint64_t duration = capture->options->duration_ns, now = clock_now_ns(),
		 until = *next_check;
	uint64_t end = duration ? capture->start_time + duration : UINT64_MAX;

	until = MIN(until, capture->is_sampling ? end : capture->start_time);
	until = MIN(until, accountant_due_time(capture->accountant));
	if (capture->options->mark_every_ns)
		until = MIN(until, capture->next_mark);
	poll(fds, count, until > now ? (int)((until - now) / NS_PER_MS) + 1 : 0);
	now = clock_now_ns();
	if (!capture->is_sampling && now >= capture->start_time) {
		counter_set_enable(&capture->counters, true);
		capture->is_sampling = true;
		wait_watch_start(&capture->waits);
		accountant_start(capture->accountant);
	}
	if (fds[POLL_STOP].revents || now >= end)
		return false;
	if (fds[POLL_SIGNALS].revents)
		take_signals(capture);
	mark_if_due(capture, now);
	if (now < *next_check && !fds[POLL_SIGNALS].revents)
		return true;
	*next_check = now + LONGEST_SLEEP_NS;
	return !ending_is_asked() && !target_has_ended(capture);
}

static void take_wanted_snapshot(struct capture *capture)
{
	if (capture->wants_snapshot && capture->is_sampling)
		aux_capture_snapshot(capture->aux, &capture->counters);
	capture->wants_snapshot = false;
}

static void *drain_until_stopped(void *context)
{
	struct capture *capture = context;
	VEC(struct pollfd) fds = {0};
	uint64_t next_check = 0;

	host_make_thread_prompt();
	vec_push(&fds, (struct pollfd){.fd = capture->signal_fd, .events = POLLIN});
	vec_push(&fds, (struct pollfd){.fd = capture->stop_fd, .events = POLLIN});
	vec_each(cpu, &capture->rings.cpus) {
		for (size_t kind = 0; kind < RING_KIND_COUNT; kind++)
			vec_push(&fds, (struct pollfd){.fd = cpu->fds[kind], .events = POLLIN});
		vec_push(&fds, (struct pollfd){.fd = cpu->switch_fd, .events = POLLIN});
	}
	if (capture->is_sampling && !command_is_target(capture)) {
		wait_watch_start(&capture->waits);
		accountant_start(capture->accountant);
	}
	do {
		describe_changes(capture);
		take_wanted_snapshot(capture);
		if (capture->accountant)
			accountant_work(capture->accountant);
		else
			drain_pass(&capture->drain);
		aux_capture_drain(capture->aux, &capture->counters);
		describe_processes(capture, &capture->drain.newcomers);
		wait_watch_look(&capture->waits);
	} while (wait_for_work(capture, fds.items, fds.count, &next_check));
	accountant_settle(capture->accountant);
	capture->end_time = drain_now(&capture->drain);
	take_wanted_snapshot(capture);
	counter_set_enable(&capture->counters, false);
	describe_changes(capture);
	late_cpus_close(&capture->late_cpus);
	drain_finish(&capture->drain);
	vec_free(&fds);
	return NULL;
}

static void enable_side_band(void *context, const struct counter *counter)
{
	if (counter->event == sampling_side_band_index(context))
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* They belong to the CPUs, so the command's exec does not start them. */
static void enable_on_every_cpu(void *context, const struct counter *counter)
{
	const struct event_list *events = context;

	if (event_spec_is_on_every_cpu(&events->specs.items[counter->event]) && !counter->twin)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

bool capture_start(struct capture *capture, struct error *err)
{
	if (ending_is_asked())
		return error_set(err, "a signal to end came before the measurement began");
	/* Changes are reported from before the past is synthesized, so that none falls between the
	 * two. */
	if (!command_is_target(capture))
		counter_set_visit(&capture->counters, enable_side_band, capture->events);
	describe_the_past(capture);
	capture->start_time = clock_now_ns() + capture->options->delay_ns;
	capture->next_mark = capture->start_time + capture->options->mark_every_ns;
	capture->is_sampling = !capture->options->delay_ns;
	if (capture->is_sampling && !command_is_target(capture))
		counter_set_enable(&capture->counters, true);
	if (capture->is_sampling && command_is_target(capture)) {
		counter_set_visit(&capture->counters, enable_on_every_cpu, capture->events);
		accountant_start(capture->accountant);
	}
	capture->is_draining = thread_start(&capture->thread, drain_until_stopped, capture, err);
	return capture->is_draining &&
	       (!capture->workload.pid || workload_start(&capture->workload, err));
}

uint64_t capture_end_time(const struct capture *capture)
{
	return capture->end_time;
}

const struct counter_set *capture_counters(const struct capture *capture)
{
	return &capture->counters;
}

struct aux_capture *capture_aux(const struct capture *capture)
{
	return capture->aux;
}

struct file_catcher *capture_catcher(const struct capture *capture)
{
	return capture->drain.catcher;
}

struct jit_follower *capture_jit(const struct capture *capture)
{
	return capture->drain.jit;
}

void capture_close(struct capture *capture, struct capture_outcome *outcome)
{
	*outcome = (struct capture_outcome){0};
	if (!capture)
		return;
	if (capture->is_draining) {
		eventfd_write(capture->stop_fd, 1);
		pthread_join(capture->thread, NULL);
	}
	*outcome = (struct capture_outcome){
		.command = workload_finish(&capture->workload),
		.lost = capture->drain.lost,
		.lost_uncounted = ring_losses_lack_a_count(&capture->drain.losses),
		.dropped = capture->drain.dropped,
		.gave_up_cpu = capture->late_cpus.missed_one,
		.ring_bytes = capture->rings.sample_bytes,
	};
	aux_capture_free(capture->aux, &outcome->aux);
	jit_follower_free(capture->drain.jit);
	file_catcher_free(capture->drain.catcher);
	accountant_free(capture->accountant);
	drain_free(&capture->drain);
	host_watch_free(&capture->watch);
	late_cpus_close(&capture->late_cpus);
	counter_set_close(&capture->counters);
	ring_set_close(&capture->rings);
	backlog_free(&capture->backlog);
	close_fd(&capture->signal_fd);
	close_fd(&capture->stop_fd);
	mapping_guard_tolerate(false);
	vec_free(&capture->cpus);
	free(capture);
}
