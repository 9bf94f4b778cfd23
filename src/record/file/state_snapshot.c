#include "record/file/state_snapshot.h"

#include <sys/mman.h>

#include "base/map.h"
#include "record/perf/raw_record.h"

enum { COMM_SIZE = 64 }; /* /proc shows longer names for kernel threads */

/* The key of a mapped file. Its path follows. */
struct mapped_file {
	uint64_t device, inode, inode_generation;
	struct build_id build_id;
	bool executable, shared;
};

struct snapshot_process {
	uint32_t threads;
	range_map mappings; /* each owner is a struct mapped_file */
};

struct snapshot_thread {
	uint32_t pid, tid, cpu;
	char comm[COMM_SIZE];
	bool is_waiting, is_preempted;

	/* The sample that it left the CPU with, if any, and that sample's stack. */
	struct buf switch_out;
	uint32_t stack;
	VEC(uint64_t) ips;
};

struct state_snapshot {
	const struct session *session;
	bool follows_waits;
	struct map threads, processes;
	struct intern files;
	struct buf kernel_mappings;
	struct map lasting_records; /* a struct buf for each cgroup and piece of generated code */
};

struct state_snapshot *state_snapshot_new(const struct session *session, bool follows_waits)
{
	struct state_snapshot *snapshot = NEW(struct state_snapshot);

	snapshot->session = session;
	snapshot->follows_waits = follows_waits;
	return snapshot;
}

static void thread_free(struct snapshot_thread *thread)
{
	buf_free(&thread->switch_out);
	vec_free(&thread->ips);
	free(thread);
}

static void process_free(struct snapshot_process *process)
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

void state_snapshot_free(struct state_snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&snapshot->threads, entry));)
		thread_free(entry->value.pointer);
	for (struct map_entry *entry = NULL; (entry = map_next(&snapshot->processes, entry));)
		process_free(entry->value.pointer);
	for (struct map_entry *entry = NULL; (entry = map_next(&snapshot->lasting_records, entry));)
		record_free(entry->value.pointer);
	map_free(&snapshot->threads);
	map_free(&snapshot->processes);
	map_free(&snapshot->lasting_records);
	intern_free(&snapshot->files);
	buf_free(&snapshot->kernel_mappings);
	free(snapshot);
}

static struct snapshot_process *find_process(struct state_snapshot *snapshot, int32_t pid)
{
	union map_value *slot = map_slot(&snapshot->processes, (uint32_t)pid);

	if (!slot->pointer)
		slot->pointer = NEW(struct snapshot_process);
	return slot->pointer;
}

static void remove_thread(struct state_snapshot *snapshot, int32_t tid)
{
	struct snapshot_thread *thread = map_get(&snapshot->threads, (uint32_t)tid);
	struct snapshot_process *process =
		thread ? map_get(&snapshot->processes, thread->pid) : NULL;

	if (!thread)
		return;
	if (--process->threads == 0) {
		map_remove(&snapshot->processes, thread->pid);
		process_free(process);
	}
	map_remove(&snapshot->threads, (uint32_t)tid);
	thread_free(thread);
}

static void name_thread(struct state_snapshot *snapshot, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	struct snapshot_thread *thread = map_get(&snapshot->threads, (uint32_t)event->tid);

	if (!thread) {
		map_slot(&snapshot->threads, (uint32_t)event->tid)->pointer = thread =
			NEW(struct snapshot_thread);
		thread->pid = (uint32_t)event->pid;
		thread->tid = (uint32_t)event->tid;
		find_process(snapshot, event->pid)->threads++;
	}
	if (resolved->thread->named)
		strncpy(thread->comm, session_comm(snapshot->session, resolved->comm),
			COMM_SIZE - 1);
}

static void take_fork(struct state_snapshot *snapshot, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct snapshot_process *parent;
	struct snapshot_process *child;

	if (!event->task.synthesized)
		remove_thread(snapshot, event->tid);
	name_thread(snapshot, resolved);
	parent = map_get(&snapshot->processes, (uint32_t)event->task.parent_pid);
	child = find_process(snapshot, event->pid);
	if (!parent || parent == child)
		return;
	range_map_free(&child->mappings);
	child->mappings = range_map_copy(&parent->mappings);
}

static void take_mapping(struct state_snapshot *snapshot, const struct event *event,
			 struct bytes record)
{
	struct mmap_event mmap;
	struct mapped_file file;
	SCOPED_BUF key = {0};
	uint32_t pid;

	/* The stored record may have gained a build id. */
	if (!side_band_parse_mmap(record, &pid, &mmap)) {
		buf_put_bytes(&snapshot->kernel_mappings, record);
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
	uint32_t id = intern_add(&snapshot->files, key.data, key.size);

	range_map_set(&find_process(snapshot, event->pid)->mappings,
		      (struct range){mmap.start, mmap.start + mmap.size,
				     mmap.start - mmap.file_offset,
				     (void *)intern_key(&snapshot->files, id).data});
}

/* A cgroup's id is a small number and code has a kernel address, so their keys never meet. */
static void keep_record(struct state_snapshot *snapshot, uint64_t key, struct bytes record)
{
	record_free(map_get(&snapshot->lasting_records, key));
	map_remove(&snapshot->lasting_records, key);
	if (record.size)
		buf_put_bytes(map_slot(&snapshot->lasting_records, key)->pointer = NEW(struct buf),
			      record);
}

static void forget_wait(struct snapshot_thread *thread)
{
	thread->is_waiting = false;
	thread->switch_out.size = 0;
}

static void take_sample(struct state_snapshot *snapshot, struct snapshot_thread *thread,
			const struct resolved_event *resolved, struct bytes record)
{
	const struct event_desc *desc = resolved->event->desc;
	struct stack stack = locations_stack(session_locations(snapshot->session), resolved->stack);

	if (desc->class == EVENT_CLASS_CLOCK)
		forget_wait(thread);
	if (desc->type != PERF_TYPE_SOFTWARE || desc->config != PERF_COUNT_SW_CONTEXT_SWITCHES)
		return;
	forget_wait(thread);
	buf_put_bytes(&thread->switch_out, record);
	thread->stack = resolved->stack;
	thread->ips.count = 0;
	for (uint32_t i = 0; i < stack.count; i++)
		vec_push(&thread->ips, resolved->ips[i]);
}

static void follow_waits(struct state_snapshot *snapshot, const struct resolved_event *resolved,
			 struct bytes record)
{
	const struct event *event = resolved->event;
	struct snapshot_thread *thread = map_get(&snapshot->threads, (uint32_t)event->tid);

	if (event->type == EVENT_GAP &&
	    (event->gap.cause == GAP_LOST_RECORDS || event->gap.cause == GAP_UNRECORDED_CPU)) {
		for (struct map_entry *entry = NULL; (entry = map_next(&snapshot->threads, entry));)
			forget_wait(entry->value.pointer);
	} else if (thread && thread->is_waiting && event->cpu == ID_UNKNOWN) {
		/* The recorder has found it waiting, which the kernel had told better. */
	} else if (thread && event->type == EVENT_SAMPLE) {
		take_sample(snapshot, thread, resolved, record);
	} else if (thread && event->type == EVENT_SWITCH && event->context_switch.out) {
		thread->is_waiting = true;
		thread->is_preempted = event->context_switch.preempted;
		thread->cpu = (uint32_t)event->cpu;
	} else if (thread && event->type == EVENT_SWITCH) {
		forget_wait(thread);
	}
}

void state_snapshot_observe(struct state_snapshot *snapshot, const struct resolved_event *resolved,
			    struct bytes record)
{
	const struct event *event = resolved->event;

	switch (event->type) {
	case EVENT_COMM:
		name_thread(snapshot, resolved);
		if (event->comm.is_exec)
			range_map_free(&find_process(snapshot, event->pid)->mappings);
		break;
	case EVENT_FORK:
		take_fork(snapshot, resolved);
		break;
	case EVENT_EXIT:
		remove_thread(snapshot, event->tid);
		break;
	case EVENT_MMAP:
		take_mapping(snapshot, event, record);
		break;
	case EVENT_CGROUP:
		keep_record(snapshot, event->cgroup.id, record);
		break;
	case EVENT_CODE_SYMBOL:
		keep_record(snapshot, event->code_symbol.start,
			    event->code_symbol.removed ? (struct bytes){0} : record);
		break;
	default:
		if (snapshot->follows_waits)
			follow_waits(snapshot, resolved, record);
	}
}

void state_snapshot_carry(struct state_snapshot *snapshot, struct compaction *compaction)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&snapshot->threads, entry));) {
		struct snapshot_thread *thread = entry->value.pointer;

		if (thread->switch_out.size)
			thread->stack = compaction_carry_stack(compaction, thread->stack);
	}
}

static void write_thread(struct side_band writer, const struct snapshot_thread *thread)
{
	writer.pid = thread->pid;
	writer.tid = thread->tid;
	if (thread->tid != thread->pid)
		side_band_fork(&writer, thread->pid, thread->pid);
	if (thread->comm[0])
		side_band_comm(&writer, thread->comm);
}

static void write_process(struct side_band writer, uint32_t pid,
			  const struct snapshot_process *process)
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

static void write_wait(struct side_band writer, const struct snapshot_thread *thread,
		       struct symbol_writer *names)
{
	size_t start = writer.out->size;

	writer.pid = thread->pid;
	writer.tid = thread->tid;
	writer.cpu = thread->cpu;
	if (thread->switch_out.size) {
		buf_put_bytes(writer.out, buf_bytes(&thread->switch_out));
		memcpy(writer.out->data + start + offsetof(struct sample_head, time), &writer.time,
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

void state_snapshot_write(const struct state_snapshot *snapshot, struct side_band writer,
			  uint64_t now, struct symbol_writer *names)
{
	struct map_entry *entry = NULL;

	buf_put_bytes(writer.out, buf_bytes(&snapshot->kernel_mappings));
	while ((entry = map_next(&snapshot->threads, entry)))
		write_thread(writer, entry->value.pointer);
	while ((entry = map_next(&snapshot->processes, entry)))
		write_process(writer, (uint32_t)entry->key, entry->value.pointer);
	while ((entry = map_next(&snapshot->lasting_records, entry)))
		buf_put_bytes(writer.out, buf_bytes(entry->value.pointer));
	writer.time = now;
	while ((entry = map_next(&snapshot->threads, entry)))
		write_wait(writer, entry->value.pointer, names);
}
