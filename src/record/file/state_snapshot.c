#include "record/file/state_snapshot.h"

#include <sys/mman.h>

#include "base/map.h"

enum {
	COMM_SIZE = 64,      /* /proc shows longer names for kernel threads */
	SAMPLE_TIME_AT = 32, /* after the header, the id, the address and the task */
};

/* The key of a mapped file. Its path follows. */
struct mapped_file {
	uint64_t device, inode, inode_generation;
	struct build_id build_id;
	bool executable, shared;
};

struct scene_process {
	uint32_t threads;
	range_map mappings; /* each owner is a struct mapped_file */
};

struct scene_thread {
	uint32_t pid, tid, cpu;
	char comm[COMM_SIZE];
	bool is_waiting, is_preempted;

	/* The sample that it left the CPU with, if any, and that sample's stack. */
	struct buf departure;
	uint32_t stack;
	VEC(uint64_t) ips;
};

struct scene {
	const struct session *session;
	bool follows_waits;
	struct map threads, processes;
	struct intern files;
	struct buf kernel_mappings;
	struct map lasting_records; /* a struct buf for each cgroup and piece of generated code */
};

struct scene *scene_new(const struct session *session, bool follows_waits)
{
	struct scene *scene = NEW(struct scene);

	scene->session = session;
	scene->follows_waits = follows_waits;
	return scene;
}

static void thread_free(struct scene_thread *thread)
{
	buf_free(&thread->departure);
	vec_free(&thread->ips);
	free(thread);
}

static void process_free(struct scene_process *process)
{
	range_map_free(&process->mappings);
	free(process);
}

static void record_free(struct buf *record)
{
	if (record)
		buf_free(record);
	free(record);
}

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&scene->threads, entry));)
		thread_free(entry->value.pointer);
	for (struct map_entry *entry = NULL; (entry = map_next(&scene->processes, entry));)
		process_free(entry->value.pointer);
	for (struct map_entry *entry = NULL; (entry = map_next(&scene->lasting_records, entry));)
		record_free(entry->value.pointer);
	map_free(&scene->threads);
	map_free(&scene->processes);
	map_free(&scene->lasting_records);
	intern_free(&scene->files);
	buf_free(&scene->kernel_mappings);
	free(scene);
}

static struct scene_process *find_process(struct scene *scene, int32_t pid)
{
	union map_value *slot = map_slot(&scene->processes, (uint32_t)pid);

	if (!slot->pointer)
		slot->pointer = NEW(struct scene_process);
	return slot->pointer;
}

static void remove_thread(struct scene *scene, int32_t tid)
{
	struct scene_thread *thread = map_get(&scene->threads, (uint32_t)tid);
	struct scene_process *process = thread ? map_get(&scene->processes, thread->pid) : NULL;

	if (!thread)
		return;
	if (--process->threads == 0) {
		map_remove(&scene->processes, thread->pid);
		process_free(process);
	}
	map_remove(&scene->threads, (uint32_t)tid);
	thread_free(thread);
}

static void name_thread(struct scene *scene, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	struct scene_thread *thread = map_get(&scene->threads, (uint32_t)event->tid);

	if (!thread) {
		map_slot(&scene->threads, (uint32_t)event->tid)->pointer = thread =
			NEW(struct scene_thread);
		thread->pid = (uint32_t)event->pid;
		thread->tid = (uint32_t)event->tid;
		find_process(scene, event->pid)->threads++;
	}
	if (resolved->thread->named)
		strncpy(thread->comm, session_comm(scene->session, resolved->comm), COMM_SIZE - 1);
}

static void take_fork(struct scene *scene, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct scene_process *parent;
	struct scene_process *child;

	if (!event->task.synthesized)
		remove_thread(scene, event->tid);
	name_thread(scene, resolved);
	parent = map_get(&scene->processes, (uint32_t)event->task.parent_pid);
	child = find_process(scene, event->pid);
	if (!parent || parent == child)
		return;
	range_map_free(&child->mappings);
	child->mappings = range_map_copy(&parent->mappings);
}

static void take_mapping(struct scene *scene, const struct event *event, struct bytes record)
{
	struct mmap_event mmap;
	struct mapped_file file;
	SCOPED_BUF key = {0};
	uint32_t pid;

	/* The stored record may have gained a build id. */
	if (!side_band_parse_mmap(record, &pid, &mmap)) {
		buf_put_bytes(&scene->kernel_mappings, record);
		return;
	}
	memset(&file, 0, sizeof(file));
	file.device = mmap.device;
	file.inode = mmap.inode;
	file.inode_generation = mmap.inode_generation;
	file.build_id = mmap.build_id;
	file.executable = mmap.executable;
	file.shared = mmap.shared;
	buf_put(&key, &file, sizeof(file));
	buf_puts(&key, mmap.path);
	uint32_t id = intern_add(&scene->files, key.data, key.size);

	range_map_set(&find_process(scene, event->pid)->mappings,
		      (struct range){mmap.start, mmap.start + mmap.size,
				     mmap.start - mmap.file_offset,
				     (void *)intern_key(&scene->files, id).data});
}

/* A cgroup's id is a small number and code has a kernel address, so their keys never meet. */
static void keep_record(struct scene *scene, uint64_t key, struct bytes record)
{
	record_free(map_get(&scene->lasting_records, key));
	map_remove(&scene->lasting_records, key);
	if (record.size)
		buf_put_bytes(map_slot(&scene->lasting_records, key)->pointer = NEW(struct buf),
			      record);
}

static void forget_wait(struct scene_thread *thread)
{
	thread->is_waiting = false;
	thread->departure.size = 0;
}

static void take_sample(struct scene *scene, struct scene_thread *thread,
			const struct resolved_event *resolved, struct bytes record)
{
	const struct event_desc *desc = resolved->event->desc;
	struct stack stack = locations_stack(session_locations(scene->session), resolved->stack);

	if (desc->class == EVENT_CLASS_CLOCK)
		forget_wait(thread);
	if (desc->type != PERF_TYPE_SOFTWARE || desc->config != PERF_COUNT_SW_CONTEXT_SWITCHES)
		return;
	forget_wait(thread);
	buf_put_bytes(&thread->departure, record);
	thread->stack = resolved->stack;
	thread->ips.count = 0;
	for (uint32_t i = 0; i < stack.count; i++)
		vec_push(&thread->ips, resolved->ips[i]);
}

static void follow_waits(struct scene *scene, const struct resolved_event *resolved,
			 struct bytes record)
{
	const struct event *event = resolved->event;
	struct scene_thread *thread = map_get(&scene->threads, (uint32_t)event->tid);

	if (event->type == EVENT_GAP &&
	    (event->gap.cause == GAP_LOST_RECORDS || event->gap.cause == GAP_UNRECORDED_CPU)) {
		for (struct map_entry *entry = NULL; (entry = map_next(&scene->threads, entry));)
			forget_wait(entry->value.pointer);
	} else if (thread && thread->is_waiting && event->cpu == ID_UNKNOWN) {
		/* The recorder has found it waiting, which the kernel had told better. */
	} else if (thread && event->type == EVENT_SAMPLE) {
		take_sample(scene, thread, resolved, record);
	} else if (thread && event->type == EVENT_SWITCH && event->context_switch.out) {
		thread->is_waiting = true;
		thread->is_preempted = event->context_switch.preempted;
		thread->cpu = (uint32_t)event->cpu;
	} else if (thread && event->type == EVENT_SWITCH) {
		forget_wait(thread);
	}
}

void scene_observe(struct scene *scene, const struct resolved_event *resolved, struct bytes record)
{
	const struct event *event = resolved->event;

	switch (event->type) {
	case EVENT_COMM:
		name_thread(scene, resolved);
		if (event->comm.is_exec)
			range_map_free(&find_process(scene, event->pid)->mappings);
		break;
	case EVENT_FORK:
		take_fork(scene, resolved);
		break;
	case EVENT_EXIT:
		remove_thread(scene, event->tid);
		break;
	case EVENT_MMAP:
		take_mapping(scene, event, record);
		break;
	case EVENT_CGROUP:
		keep_record(scene, event->cgroup.id, record);
		break;
	case EVENT_CODE_SYMBOL:
		keep_record(scene, event->code_symbol.start,
			    event->code_symbol.removed ? (struct bytes){0} : record);
		break;
	default:
		if (scene->follows_waits)
			follow_waits(scene, resolved, record);
	}
}

void scene_carry(struct scene *scene, struct compaction *compaction)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&scene->threads, entry));) {
		struct scene_thread *thread = entry->value.pointer;

		if (thread->departure.size)
			thread->stack = compaction_carry_stack(compaction, thread->stack);
	}
}

static void write_thread(struct side_band writer, const struct scene_thread *thread)
{
	writer.pid = thread->pid;
	writer.tid = thread->tid;
	if (thread->tid != thread->pid)
		side_band_fork(&writer, thread->pid, thread->pid);
	if (thread->comm[0])
		side_band_comm(&writer, thread->comm);
}

static void write_process(struct side_band writer, uint32_t pid,
			  const struct scene_process *process)
{
	writer.pid = writer.tid = pid;
	range_map_each(range, &process->mappings) {
		const struct mapped_file *file = range->owner;
		struct mmap_event mmap = {
			.start = range->start,
			.size = range->end - range->start,
			.file_offset = range->start - range->bias,
			.path = (const char *)(file + 1),
			.build_id = file->build_id,
			.device = file->device,
			.shared = file->shared,
			.inode = file->inode,
			.inode_generation = file->inode_generation,
		};

		side_band_mmap(&writer, MODE_USER, &mmap,
			       PROT_READ | (file->executable ? PROT_EXEC : 0));
	}
}

static void write_wait(struct side_band writer, const struct scene_thread *thread,
		       struct symbol_writer *names)
{
	size_t start = writer.out->size;

	writer.pid = thread->pid;
	writer.tid = thread->tid;
	writer.cpu = thread->cpu;
	if (thread->departure.size) {
		buf_put_bytes(writer.out, buf_bytes(&thread->departure));
		memcpy(writer.out->data + start + SAMPLE_TIME_AT, &writer.time,
		       sizeof(writer.time));
		symbol_writer_add_stack(names,
					&(struct event){.time = writer.time,
							.pid = (int32_t)thread->pid,
							.tid = (int32_t)thread->tid},
					thread->stack, thread->ips.items);
	}
	if (thread->is_waiting)
		side_band_switch_out(&writer, thread->is_preempted);
}

void scene_write(const struct scene *scene, struct side_band writer, uint64_t now,
		 struct symbol_writer *names)
{
	struct map_entry *entry = NULL;

	buf_put_bytes(writer.out, buf_bytes(&scene->kernel_mappings));
	while ((entry = map_next(&scene->threads, entry)))
		write_thread(writer, entry->value.pointer);
	while ((entry = map_next(&scene->processes, entry)))
		write_process(writer, (uint32_t)entry->key, entry->value.pointer);
	while ((entry = map_next(&scene->lasting_records, entry)))
		buf_put_bytes(writer.out, buf_bytes(entry->value.pointer));
	writer.time = now;
	while ((entry = map_next(&scene->threads, entry)))
		write_wait(writer, entry->value.pointer, names);
}
