#include "record/perf/runtime_watch.h"

#include <sys/eventfd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/proc.h"
#include "record/host/file_catcher.h"
#include "record/host/host.h"
#include "record/host/side_band.h"
#include "record/host/thread.h"
#include "record/perf/raw_record.h"

enum { MOST_OTHER_FILES = 1 << 16 };

struct change {
	enum { CHANGE_FORK, CHANGE_EXIT, CHANGE_EXEC, CHANGE_MAPPING } kind;
	uint64_t time;
	uint32_t pid, parent_pid, tid;
	struct mmap_event mmap; /* it owns its path */
};

typedef VEC(struct change) change_list;

struct watched_process {
	struct watched_runtime runtime;
	uint64_t since; /* rings are drained one by one, so an earlier change may yet come */
};

struct runtime_watch {
	pthread_t thread;
	int news_fd;
	change_list noted;      /* in the draining thread's pass */
	struct map runtimes;    /* a runtime_file by file_key(); the watching thread's */
	uint64_t latest_serial; /* likewise */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_work, is_idle;
	change_list queue;
	struct map other_files; /* by file_key(): those that are no such run time */
	struct map processes;   /* a watched_process by pid */
	bool is_busy, is_stopping;
};

static uint64_t file_key(const struct mmap_event *mmap)
{
	return hash_pair(hash_pair(hash_bytes(mmap->path, strlen(mmap->path)),
				   hash_bytes(mmap->build_id.bytes, mmap->build_id.size)),
			 hash_pair(mmap->inode, mmap->inode_generation));
}

static void free_changes(change_list *changes)
{
	vec_each(change, changes)
		free((char *)change->mmap.path);
	vec_free(changes);
}

static void note_other_file(struct runtime_watch *watch, uint64_t key)
{
	HOLD(&watch->lock);
	if (watch->other_files.count >= MOST_OTHER_FILES)
		map_free(&watch->other_files);
	map_slot(&watch->other_files, key);
}

static bool is_other_file(struct runtime_watch *watch, uint64_t key)
{
	HOLD(&watch->lock);
	return map_find(&watch->other_files, key);
}

static const struct runtime_file *runtime_of(struct runtime_watch *watch,
					     const struct change *mapping)
{
	uint64_t key = file_key(&mapping->mmap);
	struct runtime_file *runtime = map_get(&watch->runtimes, key);

	if (runtime || is_other_file(watch, key))
		return runtime;
	SCOPED_FD fd = mapped_file_open(mapping->pid, &mapping->mmap);
	struct elf_file *file = fd < 0 ? NULL : elf_file_from_fd(fd, NULL);
	const struct language_provider *provider = file ? language_provider_of(file) : NULL;

	if (provider && provider->sight)
		map_slot(&watch->runtimes, key)->pointer = runtime =
			runtime_file_load(provider, file, mapping->mmap.path);
	else if (fd >= 0)
		note_other_file(watch, key);
	elf_file_close(file);
	return runtime;
}

/* Without a file, the process holds none from then on. */
static void set_runtime(struct runtime_watch *watch, const struct change *change,
			struct watched_runtime runtime)
{
	HOLD(&watch->lock);
	struct watched_process *process = map_get(&watch->processes, change->pid);
	bool had_any = watch->processes.count;

	if (process && process->since > change->time)
		return;
	free(process);
	if (runtime.file) {
		runtime.serial = ++watch->latest_serial;
		map_slot(&watch->processes, change->pid)->pointer = process =
			NEW(struct watched_process);
		*process = (struct watched_process){runtime, change->time};
	} else if (process) {
		map_remove(&watch->processes, change->pid);
	}
	if (had_any != (watch->processes.count > 0))
		eventfd_write(watch->news_fd, 1);
}

static bool goes_on_after(struct runtime_watch *watch, const struct change *exit)
{
	struct watched_runtime unused;

	return runtime_watch_find(watch, exit->pid, &unused) &&
	       process_living_thread(exit->pid, exit->tid);
}

static void apply(struct runtime_watch *watch, const struct change *change)
{
	struct watched_runtime runtime = {0};

	if (change->kind == CHANGE_EXIT && goes_on_after(watch, change))
		return;
	if (change->kind == CHANGE_FORK)
		runtime_watch_find(watch, change->parent_pid, &runtime);
	if (change->kind == CHANGE_MAPPING &&
	    (!(runtime.file = runtime_of(watch, change)) || !runtime.file->loaded ||
	     !runtime_file_bias(runtime.file, &change->mmap, &runtime.bias)))
		return;
	set_runtime(watch, change, runtime);
}

static int by_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

/* False when it is time to stop. */
static bool await_changes(struct runtime_watch *watch, change_list *changes)
{
	HOLD(&watch->lock);
	while (!watch->queue.count && !watch->is_stopping) {
		watch->is_busy = false;
		pthread_cond_signal(&watch->is_idle);
		pthread_cond_wait(&watch->has_work, &watch->lock);
	}
	if (watch->is_stopping)
		return false;
	*changes = watch->queue;
	watch->queue = (change_list){0};
	return true;
}

static void *watch_runtimes(void *watch)
{
	change_list changes;

	host_make_thread_prompt();
	while (await_changes(watch, &changes)) {
		vec_sort(&changes, by_time);
		vec_each(change, &changes)
			apply(watch, change);
		free_changes(&changes);
	}
	return NULL;
}

struct runtime_watch *runtime_watch_new(int news_fd, struct error *err)
{
	struct runtime_watch *watch = NEW(struct runtime_watch);

	watch->news_fd = news_fd;
	if (thread_start(&watch->thread, watch_runtimes, watch, err))
		return watch;
	free(watch);
	return NULL;
}

void runtime_watch_free(struct runtime_watch *watch)
{
	if (!watch)
		return;
	pthread_mutex_lock(&watch->lock);
	watch->is_stopping = true;
	pthread_cond_signal(&watch->has_work);
	pthread_mutex_unlock(&watch->lock);
	pthread_join(watch->thread, NULL);
	for (struct map_entry *entry = NULL; (entry = map_next(&watch->runtimes, entry));)
		runtime_file_free(entry->value.pointer);
	map_free(&watch->runtimes);
	map_free(&watch->other_files);
	map_free_with_values(&watch->processes);
	free_changes(&watch->noted);
	free_changes(&watch->queue);
	free(watch);
}

static bool parse_change(struct bytes record, struct change *change)
{
	struct task_head task = READ_AT(struct task_head, record.data);
	bool has_exec_flag = task.header.misc & PERF_RECORD_MISC_COMM_EXEC;

	if (side_band_parse_mmap(record, &change->pid, &change->mmap)) {
		change->kind = CHANGE_MAPPING;
		return mapping_is_code_from_file(&change->mmap);
	}
	change->pid = task.pid;
	change->parent_pid = task.parent_pid;
	change->tid = task.tid;
	switch (task.header.type) {
	case PERF_RECORD_FORK: /* there the flag marks a task that was there before */
		change->kind = CHANGE_FORK;
		return task.pid == task.tid && !has_exec_flag;
	case PERF_RECORD_COMM:
		change->kind = CHANGE_EXEC;
		return has_exec_flag;
	default:
		change->kind = CHANGE_EXIT;
		return task.header.type == PERF_RECORD_EXIT;
	}
}

void runtime_watch_note_record(struct runtime_watch *watch, struct bytes record, uint64_t time)
{
	struct change change = {.time = time};

	if (!watch || record.size < sizeof(struct task_head) || !parse_change(record, &change))
		return;
	if (change.kind == CHANGE_MAPPING) {
		if (is_other_file(watch, file_key(&change.mmap)))
			return;
		change.mmap.path = xstrdup(change.mmap.path);
	}
	vec_push(&watch->noted, change);
}

static bool has_mapping(const change_list *changes)
{
	vec_each(change, changes)
		if (change->kind == CHANGE_MAPPING)
			return true;
	return false;
}

void runtime_watch_end_pass(struct runtime_watch *watch)
{
	if (!watch || !watch->noted.count)
		return;
	HOLD(&watch->lock);
	/* Where no run time is about, forks and exits are not worth waking the thread. */
	if (watch->is_busy || watch->processes.count || has_mapping(&watch->noted)) {
		vec_each(change, &watch->noted)
			vec_push(&watch->queue, *change);
		watch->is_busy = true;
		pthread_cond_signal(&watch->has_work);
	}
	watch->noted.count = 0;
}

void runtime_watch_settle(struct runtime_watch *watch)
{
	runtime_watch_end_pass(watch);
	HOLD(&watch->lock);
	while (watch->is_busy)
		pthread_cond_wait(&watch->is_idle, &watch->lock);
}

bool runtime_watch_find(struct runtime_watch *watch, uint32_t pid, struct watched_runtime *found)
{
	HOLD(&watch->lock);
	const struct watched_process *process = map_get(&watch->processes, pid);

	if (process)
		*found = process->runtime;
	return process;
}

bool runtime_watch_has_any(struct runtime_watch *watch)
{
	HOLD(&watch->lock);
	return watch->processes.count;
}
