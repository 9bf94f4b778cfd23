#include "record/bpf/table_maker.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "record/bpf/cpython_files.h"
#include "record/bpf/read_ahead.h"
#include "record/bpf/runtime.h"
#include "record/bpf/skeleton.h"
#include "record/bpf/tables.h"
#include "record/host/host.h"
#include "record/host/thread.h"

struct table_maker {
	struct tables tables;
	struct mapped_files files;
	struct cpython_files pythons;
	struct ring_buffer *requests;
	struct read_ahead ahead;
	flat_ranges ranges;
	pthread_t thread;
	bool has_thread;
	int runtimes_fd, stop_fd;
	int mappings[2]; /* a pipe of those that may be CPython, each a struct chunk_request */
	_Atomic bool is_stopping;
};

/* `binary` is NULL for a file that gives no rules. Each rule gets the `flags`. */
static void compile(struct table_maker *self, struct chunk_key key, struct binary *binary,
		    uint16_t flags)
{
	uint64_t offset = key.place >> 2;
	enum chunk_kind kind = key.place & 3;
	flat_ranges *ranges = &self->ranges;

	ranges->count = 0;
	if (binary && kind == CHUNK_OF_RANGES) {
		flat_ranges_compile(binary, offset, offset + (1 << CHUNK_BITS), ranges);
	} else if (binary) {
		struct flat_rule rule = flat_rule_compile(binary, offset, kind == CHUNK_OF_RETURN);

		runtime_mark_rule(binary, &rule);
		vec_push(ranges, (struct flat_range){.rule = rule});
	}
	if (!binary || !image_is_intact(binary->image)) {
		ranges->count = 0;
		vec_push(ranges, (struct flat_range){.rule.kind = FLAT_NONE});
	}
	vec_each(range, ranges)
		range->rule.flags |= flags;
	tables_add(&self->tables, key, ranges);
}

static void describe_process(const struct table_maker *self, const struct chunk_request *request)
{
	uint32_t facts;

	if (bpf_map_lookup_elem(self->runtimes_fd, &request->key.file, &facts) == 0)
		return;
	facts = runtime_facts(request->tid);
	/* A thread that has ended tells nothing of the others. */
	if (facts & FACTS_KEEPING || task_state_is_alive(task_state(request->tid)))
		bpf_map_update_elem(self->runtimes_fd, &request->key.file, &facts, BPF_ANY);
}

/* Whether it was missing, and is there now. */
static bool make_chunk(struct table_maker *self, const struct chunk_request *request)
{
	struct binary *binary;

	if (tables_have(&self->tables, request->key) || !tables_make_room(&self->tables) ||
	    !mapped_files_find(&self->files, request, &binary))
		return false;
	compile(self, request->key, binary,
		binary && cpython_files_learn(&self->pythons, request, binary) ? FLAT_IN_CPYTHON
									       : 0);
	return true;
}

static void try_mappings(struct table_maker *self)
{
	struct chunk_request mapping;

	while (read(self->mappings[0], &mapping, sizeof(mapping)) == sizeof(mapping))
		cpython_files_try(&self->pythons, &self->files, mapping);
}

void table_maker_note_mapping(struct table_maker *self, uint32_t pid, const struct mmap_event *mmap)
{
	struct chunk_request mapping = {.start = mmap->start, mmap->start + mmap->size, .tid = pid};

	if (!self || !mmap->executable || !is_named_like_cpython(mmap->path))
		return;
	/* One that finds the pipe full is left to the walks. */
	while (write(self->mappings[1], &mapping, sizeof(mapping)) < 0 && errno == EINTR)
		continue;
}

static int answer(void *context, void *data, size_t size)
{
	struct table_maker *self = context;
	const struct chunk_request *request = data;

	assert(size == sizeof(*request));
	if (self->is_stopping)
		return -1;
	if (request->key.place == CHUNK_OF_PROCESS)
		describe_process(self, request);
	else if (make_chunk(self, request) && (request->key.place & 3) == CHUNK_OF_RANGES)
		read_ahead_note(&self->ahead, request);
	return 0;
}

static void grant_a_wish(struct table_maker *self)
{
	if (!tables_have_spare_room(&self->tables))
		self->ahead.wishes.count = 0;
	while (self->ahead.wishes.count)
		if (make_chunk(self, &self->ahead.wishes.items[--self->ahead.wishes.count]))
			break;
}

static void *answer_until_stopped(void *context)
{
	struct table_maker *self = context;
	struct pollfd fds[] = {{ring_buffer__epoll_fd(self->requests), POLLIN, 0},
			       {self->mappings[0], POLLIN, 0},
			       {self->stop_fd, POLLIN, 0}};

	host_make_thread_prompt();
	while (!self->is_stopping) {
		if (!self->ahead.wishes.count)
			poll(fds, COUNT_OF(fds), -1);
		try_mappings(self);
		ring_buffer__consume(self->requests);
		grant_a_wish(self);
	}
	return NULL;
}

static bool start_thread(struct table_maker *self, const struct target *target, struct error *err)
{
	vec_each(pid, &target->pids)
		cpython_files_meet(&self->pythons, &self->files, *pid);
	vec_each(tid, &target->tids)
		cpython_files_meet(&self->pythons, &self->files, *tid);
	return thread_start(&self->thread, answer_until_stopped, self, err);
}

struct table_maker *table_maker_start(struct sonde_bpf *bpf, const struct target *target,
				      struct error *err)
{
	struct table_maker *self = NEW(struct table_maker);

	self->pythons.bpf = bpf;
	self->ahead.copy_bytes = bpf->rodata->settings.copy_bytes;
	self->runtimes_fd = bpf_map__fd(bpf->maps.runtimes);
	self->mappings[0] = self->mappings[1] = -1;
	self->stop_fd = eventfd(0, EFD_CLOEXEC);
	self->requests = ring_buffer__new(bpf_map__fd(bpf->maps.requests), answer, self, NULL);
	if (self->stop_fd < 0 || !self->requests ||
	    pipe2(self->mappings, O_CLOEXEC | O_NONBLOCK) != 0)
		error_errno(err, "cannot wait for the programs' requests");
	else if (tables_open(&self->tables, bpf, err) && mapped_files_init(&self->files, bpf, err))
		self->has_thread = start_thread(self, target, err);
	if (self->has_thread)
		return self;
	table_maker_stop(self);
	return NULL;
}

void table_maker_stop(struct table_maker *self)
{
	if (!self)
		return;
	if (self->has_thread) {
		self->is_stopping = true;
		eventfd_write(self->stop_fd, 1);
		pthread_join(self->thread, NULL);
	}
	ring_buffer__free(self->requests);
	close_fd(&self->stop_fd);
	close_fd(&self->mappings[0]);
	close_fd(&self->mappings[1]);
	read_ahead_free(&self->ahead);
	cpython_files_free(&self->pythons);
	mapped_files_free(&self->files);
	tables_close(&self->tables);
	vec_free(&self->ranges);
	free(self);
}
