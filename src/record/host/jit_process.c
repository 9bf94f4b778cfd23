#include "record/host/jit_process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "jit/files.h"
#include "jit/jitdump.h"
#include "jit/perf_map.h"
#include "record/host/host.h"
#include "record/host/task_times.h"

enum { MOST_DUMPS = 16 }; /* that are open for one process */

static const user_list no_others;

struct followed_file {
	int fd;
	uint64_t looked;  /* when it was last seen to hold no more, or not to be there */
	uint64_t changed; /* the date of the latest function without one of its own */
};

struct followed_dump {
	struct followed_file file;
	uint64_t inode;
	struct jitdump dump;
};

struct jit_process {
	const struct jit_clock *clock;
	jit_finding_fn *report;
	void *context;

	int32_t pid; /* 0 before the first look */
	uint64_t from;
	int proc_fd, tmp_fd;
	struct process_facts facts;

	struct followed_file map_file;
	struct perf_map map;
	VEC(struct followed_dump) dumps; /* each JIT in it has its own */
};

void jit_request_free(struct jit_request *request)
{
	vec_each(dump, &request->dumps)
		free(dump->path);
	vec_free(&request->dumps);
}

static void close_dump(struct followed_dump *dump)
{
	close_fd(&dump->file.fd);
	jitdump_free(&dump->dump);
}

struct jit_clock jit_clock_start(clockid_t id)
{
	return (struct jit_clock){id, clock_read_ns(id), host_cycles()};
}

struct jit_process *jit_process_new(const struct jit_clock *clock, jit_finding_fn *report,
				    void *context)
{
	struct jit_process *process = NEW(struct jit_process);

	*process = (struct jit_process){clock, report, .context = context};
	process->proc_fd = process->tmp_fd = process->map_file.fd = -1;
	return process;
}

void jit_process_free(struct jit_process *process)
{
	if (!process)
		return;
	close_fd(&process->proc_fd);
	close_fd(&process->tmp_fd);
	close_fd(&process->map_file.fd);
	perf_map_free(&process->map);
	vec_each(dump, &process->dumps)
		close_dump(dump);
	vec_free(&process->dumps);
	free(process);
}

static void meet(struct jit_process *process, int32_t pid)
{
	SCOPED_FREE char *path = xasprintf("/proc/%d", pid);

	process->pid = pid;
	process->proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	process->tmp_fd = jit_open_tmp(pid);
	process->facts = (struct process_facts){
		.own_pid = (uint32_t)pid, .started = clock_read_ns(CLOCK_BOOTTIME) - NS_PER_SEC};
	process_facts_read(pid, &process->facts);
}

/* A map that is written anew may be another file. */
static void open_map(struct jit_process *process, bool is_alive, uint64_t now)
{
	SCOPED_FREE char *name = xasprintf("perf-%" PRIu32 ".map", process->facts.own_pid);
	struct followed_file *file = &process->map_file;
	struct stat status;

	if (fstatat(process->tmp_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (file->fd < 0 || status.st_ino != process->map.inode)) {
		/* It may have become another user. */
		if (is_alive)
			process_facts_read(process->pid, &process->facts);
		int fd =
			jit_open_perf_map(process->tmp_fd, &process->facts, UINT64_MAX, &no_others);

		if (fd >= 0) {
			close_fd(&file->fd);
			file->fd = fd;
		}
	}
	if (file->fd < 0)
		file->looked = now;
}

static int open_dump_below(int folder, const char *root, const struct mapped_dump *mapped)
{
	SCOPED_FD fd = openat(folder, root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return jit_open_dump(fd, mapped->path, mapped->inode, &no_others);
}

/* The first way needs privileges, and also finds a file that has lost its name. */
static int open_dump(const struct jit_process *process, const struct mapped_dump *mapped)
{
	SCOPED_FREE char *mapping = xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapped->start,
					      mapped->start + mapped->size);
	int fd = file_open_regular_at(process->proc_fd, mapping, 0);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapped->inode)
		return fd;
	close_fd(&fd);
	fd = open_dump_below(process->proc_fd, "root", mapped);
	return fd >= 0 ? fd : open_dump_below(AT_FDCWD, "/", mapped);
}

/* One that is mapped again may have been written anew, so it is read from its start. */
static void follow_dump(struct jit_process *process, const struct mapped_dump *mapped)
{
	struct followed_dump *place = NULL;

	vec_each(dump, &process->dumps)
		if (dump->inode == mapped->inode)
			place = dump;
	if (!place && process->dumps.count < MOST_DUMPS)
		vec_push(&process->dumps, (struct followed_dump){.file.fd = -1});
	if (!place)
		place = vec_last(&process->dumps);
	close_dump(place);
	*place = (struct followed_dump){{open_dump(process, mapped), .looked = process->from},
					.inode = mapped->inode};
}

/* One look at one file. */
struct reading {
	struct jit_process *process;
	struct followed_file *file;
	struct jit_clock now;
	const struct jitdump *dump; /* NULL for a map */
	bool is_dated;
};

/* A file's time is that of a timer tick before, which may be long ago on a busy host. */
static uint64_t when_changed(const struct reading *reading)
{
	struct stat status;

	if (fstat(reading->file->fd, &status) != 0)
		return reading->now.ns;
	uint64_t changed = clock_convert(timespec_ns(status.st_mtim) + host_tick_ns(),
					 CLOCK_REALTIME, reading->now.id);

	return MAX(changed, reading->file->looked);
}

static void take_undated(void *context, const struct jit_function *listed)
{
	struct reading *reading = context;
	struct jit_function function = *listed;

	if (!reading->is_dated) {
		uint64_t changed = when_changed(reading);

		reading->file->changed = MAX(reading->file->changed, changed);
		reading->is_dated = true;
	}
	function.since = reading->file->changed;
	function.used_from = MIN(reading->file->looked, function.since);
	reading->process->report(reading->process->context, reading->process->pid, &function);
}

/* The counter's rate is known from the recording so far. TIME_UNKNOWN on other CPUs. */
static uint64_t time_of_counter(const struct reading *reading, uint64_t cycles)
{
	const struct jit_clock *start = reading->process->clock, *now = &reading->now;

	if (now->cycles <= start->cycles || cycles > host_cycles())
		return TIME_UNKNOWN;
	double ns_per_cycle = (double)(now->ns - start->ns) / (double)(now->cycles - start->cycles);
	double time = (double)now->ns + ((double)cycles - (double)now->cycles) * ns_per_cycle;

	return time > 0 ? (uint64_t)time : TIME_UNKNOWN;
}

/* TIME_UNKNOWN unless it lies in the life of the process, as on the clock that the dump names. */
static uint64_t time_in_dump(const struct reading *reading, uint64_t time)
{
	const struct jit_process *process = reading->process;
	clockid_t clock = reading->now.id;

	if (reading->dump->counts_cycles)
		time = time_of_counter(reading, time);
	else if (time > clock_now_ns())
		return TIME_UNKNOWN;
	else if (clock != CLOCK_MONOTONIC)
		time = clock_convert(time, CLOCK_MONOTONIC, clock);
	return time >= clock_convert(process->facts.started, CLOCK_BOOTTIME, clock) && time
		       ? time
		       : TIME_UNKNOWN;
}

static void take_dumped(void *context, const struct jit_function *dumped)
{
	struct reading *reading = context;
	struct jit_function function = *dumped;

	function.since = time_in_dump(reading, dumped->since);
	if (function.since == TIME_UNKNOWN) {
		take_undated(reading, dumped);
		return;
	}
	function.is_timed = true;
	function.used_from = MIN(reading->file->looked, function.since);
	reading->process->report(reading->process->context, reading->process->pid, &function);
}

static void read_files(struct jit_process *process, struct jit_clock now, bool is_last)
{
	struct followed_file *map = &process->map_file;

	if (map->fd >= 0) {
		perf_map_follow(&process->map, map->fd, is_last, take_undated,
				&(struct reading){process, map, .now = now});
		if (!perf_map_has_more(&process->map))
			map->looked = now.ns;
	}
	vec_each(dump, &process->dumps) {
		jitdump_follow(&dump->dump, dump->file.fd, take_dumped,
			       &(struct reading){process, &dump->file, now, .dump = &dump->dump});
		dump->file.looked = now.ns;
	}
}

bool jit_process_look(struct jit_process *process, const struct jit_request *request,
		      enum jit_look look)
{
	bool is_first = !process->pid, is_alive = true;

	if (is_first)
		meet(process, (int32_t)request->pid);
	if (request->from > process->from) {
		process->from = process->map_file.looked = request->from;
		perf_map_free(&process->map);
	}
	vec_each(mapped, &request->dumps)
		follow_dump(process, mapped);
	struct jit_clock now = jit_clock_start(process->clock->id);

	if (look != JIT_LOOK_QUICK || is_first) {
		is_alive = faccessat(process->proc_fd, "stat", F_OK, 0) == 0;
		open_map(process, is_alive, now.ns);
	}
	read_files(process, now, !is_alive || look == JIT_LOOK_LAST);
	return is_alive;
}
