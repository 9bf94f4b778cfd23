#include "record/file/jit_follower.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "object/jit_map.h"
#include "record/host/host.h"
#include "record/host/target.h"
#include "record/thread.h"

#define LOOK_EVERY_NS (5 * NS_PER_MS)

enum {
	BUCKET_SHIFT = 10,
	LARGEST_FUNCTION = 16 << 20,
	LOOKS_FOR_NEW_FILES = 4, /* files that are not there yet are tried at every fourth look */
};

struct followed_file {
	int fd;
	struct buf text;
	size_t parsed;
};

struct name_link {
	struct jit_name *name;
	struct name_link *older;
};

struct jit_process {
	uint32_t pid;
	uint64_t since;
	struct jit_process *namesake; /* an earlier process with this pid */

	/* Under the follower's lock. */
	struct map buckets; /* from address >> BUCKET_SHIFT to the newest name_link */
	char *dump_path;
	bool ended;

	/* For the follower's thread. */
	bool is_open;
	int proc_fd, tmp_fd;
	uid_t owner;
	uint64_t started; /* on CLOCK_BOOTTIME */
	char map_name[32];
	struct followed_file map, dump;
	uint64_t last_look;
};

struct jit_follower {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	clockid_t clock;
	struct map by_pid;
	VEC(struct jit_process *) all, running;
	struct arena arena;
};

static uint64_t convert_time(uint64_t time, clockid_t from, clockid_t to)
{
	uint64_t ago = host_clock_ns(from), now = host_clock_ns(to);

	ago -= MIN(time, ago);
	return now - MIN(ago, now);
}

struct reading {
	struct jit_follower *follower;
	struct jit_process *process;
	uint64_t time; /* for names without one of their own */
};

static void add_name(void *context, const struct jit_symbol *symbol)
{
	const struct reading *reading = context;
	struct jit_follower *follower = reading->follower;
	struct jit_name name = {symbol->start, MIN(symbol->size, LARGEST_FUNCTION), reading->time,
				NULL, false};
	uint64_t first = name.start >> BUCKET_SHIFT,
		 last = (name.start + name.size) >> BUCKET_SHIFT;
	struct jit_name *stored;

	/* A jitdump may count CPU cycles instead, and then its times are of no use. */
	if (symbol->time && symbol->time <= clock_now_ns())
		name.time = convert_time(symbol->time, CLOCK_MONOTONIC, follower->clock);
	pthread_mutex_lock(&follower->lock);
	name.text = arena_copy(&follower->arena, symbol->name.data, symbol->name.size);
	stored = arena_copy(&follower->arena, &name, sizeof(name));
	for (uint64_t bucket = first; bucket <= last; bucket++) {
		union map_value *newest = map_slot(&reading->process->buckets, bucket);
		struct name_link link = {stored, newest->pointer};

		newest->pointer = arena_copy(&follower->arena, &link, sizeof(link));
	}
	pthread_mutex_unlock(&follower->lock);
}

/* Whether the file has grown, or was written anew. */
static bool read_more(struct followed_file *file, struct stat *status)
{
	size_t more;
	ssize_t got;

	if (file->fd < 0 || fstat(file->fd, status) != 0)
		return false;
	if ((size_t)status->st_size < file->text.size)
		file->text.size = file->parsed = 0;
	more = MIN((size_t)status->st_size - file->text.size, (size_t)16 << 20);
	got = more ? pread(file->fd, buf_reserve(&file->text, more), more, (off_t)file->text.size)
		   : 0;
	file->text.size += (size_t)MAX(got, 0);
	return got > 0;
}

static uint64_t start_time(int proc_fd)
{
	SCOPED_FD fd = openat(proc_fd, "stat", O_RDONLY | O_CLOEXEC);
	char line[1024] = "";
	const char *field = read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : NULL;

	for (int number = 2; field && number < 22; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK))
		     : 0;
}

/* The process writes to its own /tmp, under the pid that it sees. */
static void open_process(struct jit_process *process)
{
	SCOPED_FREE char *path = xasprintf("/proc/%u", process->pid);
	int64_t own_pid = task_status_number(process->pid, "NSpid");
	struct stat status = {.st_uid = getuid()};

	process->is_open = true;
	process->proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	process->tmp_fd = openat(process->proc_fd, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (process->tmp_fd < 0)
		process->tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	fstat(process->proc_fd, &status);
	process->owner = status.st_uid;
	process->started = start_time(process->proc_fd);
	if (!process->started)
		process->started = host_clock_ns(CLOCK_BOOTTIME) - NS_PER_SEC;
	snprintf(process->map_name, sizeof(process->map_name), "perf-%u.map",
		 own_pid > 0 ? (uint32_t)own_pid : process->pid);
}

/* Takes neither a file of another user nor one that an earlier process with this pid left. */
static void open_map(struct jit_process *process)
{
	const uint64_t clock_grain = 20 * NS_PER_MS;
	struct stat status;

	if (fstatat(process->tmp_fd, process->map_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(status.st_mode) && (status.st_uid == process->owner || status.st_uid == 0) &&
	    convert_time(timespec_ns(status.st_mtim), CLOCK_REALTIME, CLOCK_BOOTTIME) +
			    clock_grain >=
		    process->started)
		process->map.fd = openat(process->tmp_fd, process->map_name,
					 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void open_dump(struct jit_follower *follower, struct jit_process *process)
{
	SCOPED_FREE char *path = NULL;

	pthread_mutex_lock(&follower->lock);
	if (process->dump_path)
		path = xasprintf("/proc/%u/root%s", process->pid, process->dump_path);
	pthread_mutex_unlock(&follower->lock);
	if (path && (process->dump.fd = file_open_regular(path)) < 0)
		process->dump.fd = file_open_regular(strstr(path, "/root") + strlen("/root"));
}

static void close_process(struct jit_process *process)
{
	close_fd(&process->proc_fd);
	close_fd(&process->tmp_fd);
	close_fd(&process->map.fd);
	close_fd(&process->dump.fd);
	buf_free(&process->map.text);
	buf_free(&process->dump.text);
}

/* Returns whether the process was still there, if `thorough`. */
static bool look_at(struct jit_follower *follower, struct jit_process *process, bool thorough)
{
	struct reading reading = {follower, process, process->last_look};
	struct followed_file *map = &process->map, *dump = &process->dump;
	struct stat status;
	bool alive = true;

	if (thorough || !process->is_open) {
		if (!process->is_open)
			open_process(process);
		alive = faccessat(process->proc_fd, "stat", F_OK, 0) == 0;
		if (map->fd < 0)
			open_map(process);
		if (dump->fd < 0)
			open_dump(follower, process);
	}
	process->last_look = host_clock_ns(follower->clock);
	while (read_more(dump, &status))
		dump->parsed =
			jit_parse_dump(buf_bytes(&dump->text), dump->parsed, add_name, &reading);
	while (read_more(map, &status)) {
		uint64_t changed =
			convert_time(timespec_ns(status.st_mtim), CLOCK_REALTIME, follower->clock);

		reading.time = MAX(reading.time, changed);
		map->parsed =
			jit_parse_perf_map(buf_bytes(&map->text), map->parsed, add_name, &reading);
	}
	return alive;
}

/* Called with the lock held; drops it while it reads. */
static void look_at_all(struct jit_follower *follower, bool thorough)
{
	for (size_t i = 0; i < follower->running.count;) {
		struct jit_process *process = follower->running.items[i];
		bool alive;

		pthread_mutex_unlock(&follower->lock);
		alive = look_at(follower, process, thorough);
		if (!alive)
			close_process(process);
		pthread_mutex_lock(&follower->lock);
		process->ended = !alive;
		if (alive)
			i++;
		else
			follower->running.items[i] =
				follower->running.items[--follower->running.count];
	}
}

static void *follow(void *context)
{
	struct jit_follower *follower = context;

	host_make_thread_prompt();
	pthread_mutex_lock(&follower->lock);
	for (unsigned looks = 0; !follower->stopping; looks++) {
		look_at_all(follower, looks % LOOKS_FOR_NEW_FILES == 0);
		if (!follower->stopping)
			condition_wait_ns(&follower->changed, &follower->lock,
					  follower->running.count ? LOOK_EVERY_NS : NS_PER_SEC);
	}
	look_at_all(follower, true);
	pthread_mutex_unlock(&follower->lock);
	return NULL;
}

struct jit_follower *jit_follower_new(clockid_t clock, struct error *err)
{
	struct jit_follower *follower = NEW(struct jit_follower);

	pthread_mutex_init(&follower->lock, NULL);
	pthread_cond_init(&follower->changed, NULL);
	follower->clock = clock;
	if (thread_start(&follower->thread, follow, follower, err))
		return follower;
	free(follower);
	return NULL;
}

void jit_follower_finish(struct jit_follower *follower)
{
	if (follower->stopping)
		return;
	pthread_mutex_lock(&follower->lock);
	follower->stopping = true;
	pthread_cond_signal(&follower->changed);
	pthread_mutex_unlock(&follower->lock);
	pthread_join(follower->thread, NULL);
}

void jit_follower_free(struct jit_follower *follower)
{
	if (!follower)
		return;
	jit_follower_finish(follower);
	vec_each(process, &follower->all) {
		close_process(*process);
		map_free(&(*process)->buckets);
	}
	vec_free(&follower->all);
	vec_free(&follower->running);
	map_free(&follower->by_pid);
	arena_free(&follower->arena);
	free(follower);
}

bool jit_may_fill(const char *path)
{
	return path[0] != '/'
		       ? !starts_with(path, "[v") && !starts_with(path, "[uprobes")
		       : starts_with(path, "//anon") || starts_with(path, "/memfd:") ||
				 starts_with(path, "/dev/") || starts_with(path, "/anon_huge") ||
				 starts_with(path, "/SYSV");
}

static struct jit_process *start_following(struct jit_follower *follower, uint32_t pid)
{
	struct jit_process *process = ARENA_NEW(&follower->arena, struct jit_process);
	union map_value *slot = map_slot(&follower->by_pid, pid);

	process->pid = pid;
	process->since = host_clock_ns(follower->clock);
	process->namesake = slot->pointer;
	process->proc_fd = process->tmp_fd = process->map.fd = process->dump.fd = -1;
	vec_push(&follower->all, process);
	vec_push(&follower->running, process);
	pthread_cond_signal(&follower->changed);
	return slot->pointer = process;
}

void jit_follower_note_mapping(struct jit_follower *follower, uint32_t pid,
			       const struct mmap_event *mmap)
{
	/* A JIT maps its dump so that recorders see it. */
	bool is_dump =
		starts_with(path_basename(mmap->path), "jit-") && ends_with(mmap->path, ".dump");
	struct jit_process *process;

	if (!mmap->executable || !(is_dump || jit_may_fill(mmap->path)))
		return;
	pthread_mutex_lock(&follower->lock);
	process = map_get(&follower->by_pid, pid);
	if (!process ||
	    (process->ended && host_clock_ns(follower->clock) > process->last_look + NS_PER_SEC))
		process = start_following(follower, pid);
	if (is_dump)
		process->dump_path = arena_strdup(&follower->arena, mmap->path);
	pthread_mutex_unlock(&follower->lock);
}

static struct jit_name *find_name(const struct jit_process *process, uint64_t address,
				  uint64_t time)
{
	struct jit_name *oldest = NULL;

	for (const struct name_link *link = map_get(&process->buckets, address >> BUCKET_SHIFT);
	     link; link = link->older) {
		if (address - link->name->start >= link->name->size)
			continue;
		oldest = link->name;
		if (oldest->time <= time)
			break;
	}
	return oldest;
}

struct jit_name *jit_follower_find(struct jit_follower *follower, uint32_t pid, uint64_t address,
				   uint64_t time)
{
	struct jit_process *process;
	struct jit_name *name;

	pthread_mutex_lock(&follower->lock);
	process = map_get(&follower->by_pid, pid);
	/* A child has its parent's code without mapping any. */
	if (!process)
		process = start_following(follower, pid);
	while (process->namesake && time < process->since)
		process = process->namesake;
	name = find_name(process, address, time);
	pthread_mutex_unlock(&follower->lock);
	return name;
}
