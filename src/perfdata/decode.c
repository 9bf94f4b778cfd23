/* The reader's second pass: makes events of records that the scan has checked. */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "perfdata/record_kind.h"
#include "perfdata/state.h"

static void set_gap(struct event *event, enum gap_cause cause, uint64_t amount)
{
	event->type = EVENT_GAP;
	event->gap = (struct gap){.cause = cause, .certain = true, .amount = amount};
}

void decode_as_damage(struct event *event)
{
	set_gap(event, GAP_DAMAGED, event->record.size);
	event->gap.detail = "a record makes no sense";
	event->record = (struct bytes){0};
}

static void read_task_ids(struct cursor *body, struct event *event)
{
	event->pid = (int32_t)cursor_u32(body);
	event->tid = (int32_t)cursor_u32(body);
}

static void read_file_identity(struct cursor *body, uint16_t misc, struct mmap_event *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u8(body);

		for (unsigned shift = 0; shift < 24; shift += 8)
			mmap->inode_generation |= (uint64_t)cursor_u8(body) << shift;
		struct bytes id = cursor_bytes(body, BUILD_ID_MAX);

		mmap->build_id = build_id_from(bytes_of(id.data, MIN(size, id.size)));
		return;
	}
	uint32_t major = cursor_u32(body), minor = cursor_u32(body);

	mmap->device = makedev(major, minor);
	mmap->inode = cursor_u64(body);
	mmap->inode_generation = cursor_u64(body);
}

static void read_mmap(struct cursor *body, uint32_t type, uint16_t misc, struct event *event)
{
	struct mmap_event *mmap = &event->mmap;

	event->type = EVENT_MMAP;
	read_task_ids(body, event);
	mmap->start = cursor_u64(body);
	mmap->size = cursor_u64(body);
	mmap->file_offset = cursor_u64(body);
	mmap->executable = !(misc & PERF_RECORD_MISC_MMAP_DATA);
	if (type == PERF_RECORD_MMAP2) {
		read_file_identity(body, misc, mmap);

		/* Such methods share one offset in a deleted file; addresses tell them apart. */
		if (cursor_u32(body) & SIMPLEPERF_PROT_JIT)
			mmap->file_offset = mmap->start;
		mmap->shared = cursor_u32(body) & MAP_SHARED;
	}
	mmap->path = cursor_string(body);
}

static void read_task(struct cursor *body, uint32_t type, uint16_t misc, struct event *event)
{
	event->type = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	event->pid = (int32_t)cursor_u32(body);
	event->task.parent_pid = (int32_t)cursor_u32(body);
	event->tid = (int32_t)cursor_u32(body);
	event->task.parent_tid = (int32_t)cursor_u32(body);
	event->task.synthesized = misc & PERF_RECORD_MISC_FORK_EXEC;
}

static void read_switch(struct cursor *body, uint32_t type, uint16_t misc, struct event *event)
{
	bool names_other = type == PERF_RECORD_SWITCH_CPU_WIDE;

	event->type = EVENT_SWITCH;
	event->context_switch.out = misc & PERF_RECORD_MISC_SWITCH_OUT;
	event->context_switch.preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	event->context_switch.other_pid = names_other ? (int32_t)cursor_u32(body) : ID_UNKNOWN;
	event->context_switch.other_tid = names_other ? (int32_t)cursor_u32(body) : ID_UNKNOWN;
}

static void read_ksymbol(struct cursor *body, struct event *event)
{
	event->type = EVENT_CODE_SYMBOL;
	event->code_symbol.in_kernel = true;
	event->code_symbol.start = cursor_u64(body);
	event->code_symbol.size = cursor_u32(body);
	cursor_u16(body); /* BPF or a trampoline */
	event->code_symbol.removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	event->code_symbol.name = cursor_string(body);
}

static void read_lost(struct reader *reader, struct cursor *body, struct event *event)
{
	const struct layout *layout = map_get(&reader->events.by_id, cursor_u64(body));

	if (layout)
		event->desc = layout->desc;
	set_gap(event, GAP_LOST_RECORDS, cursor_u64(body));
	reader->unclaimed_losses += event->gap.amount;
}

/* A closing total counts again what LOST records have told, and adds what came too late for one. */
static void read_lost_samples(struct reader *reader, struct cursor *body, uint16_t misc,
			      bool is_total, struct event *event)
{
	uint64_t lost = cursor_u64(body);

	if (misc & MISC_LOST_TO_FILTER)
		return;
	if (is_total) {
		uint64_t told = MIN(lost, reader->unclaimed_losses);

		reader->unclaimed_losses -= told;
		lost -= told;
		event->cpu = event->pid = event->tid = ID_UNKNOWN;
	}
	if (lost)
		set_gap(event, GAP_LOST_SAMPLES, lost);
	else if (misc & MISC_LOST_CPU)
		set_gap(event, GAP_UNRECORDED_CPU, 0);
}

static void read_body(struct reader *reader, struct record_ref ref, struct cursor *body,
		      struct event *event)
{
	uint32_t type = record_type(ref.record, body->big_endian);
	uint16_t misc = record_misc(ref.record, body->big_endian);

	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(body, type, misc, event);
		break;
	case PERF_RECORD_COMM:
		event->type = EVENT_COMM;
		read_task_ids(body, event);
		event->comm.name = cursor_string(body);
		event->comm.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		read_task(body, type, misc, event);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		read_switch(body, type, misc, event);
		break;
	case PERF_RECORD_LOST:
		read_lost(reader, body, event);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		read_lost_samples(reader, body, misc, ref.time == TIME_AT_END, event);
		break;
	case PERF_RECORD_THROTTLE:
		set_gap(event, GAP_THROTTLED, 0);
		break;
	case PERF_RECORD_AUX:
		event->type = EVENT_AUX;
		event->aux.offset = cursor_u64(body);
		event->aux.size = cursor_u64(body);
		event->aux.flags = cursor_u64(body);
		break;
	case PERF_RECORD_ITRACE_START:
		event->type = EVENT_TRACE_START;
		read_task_ids(body, event);
		break;
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		event->type = EVENT_AUX_HARDWARE_ID;
		event->aux_hardware_id = cursor_u64(body);
		break;
	case PERF_RECORD_NAMESPACES:
		event->type = EVENT_NAMESPACES;
		read_task_ids(body, event);
		event->namespaces.ids = cursor_words(body, 2 * cursor_u64(body));
		break;
	case PERF_RECORD_KSYMBOL:
		read_ksymbol(body, event);
		break;
	case PERF_RECORD_CGROUP:
		event->type = EVENT_CGROUP;
		event->cgroup.id = cursor_u64(body);
		event->cgroup.path = cursor_string(body);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		event->type = EVENT_DEFERRED_CHAIN;
		event->deferred_chain.cookie = cursor_u64(body);
		event->deferred_chain.chain = cursor_words(body, cursor_u64(body));
		break;
	case RECORD_EVENT_TYPE:
		note_decode_timed(body, event);
		break;
	default:
		break;
	}
}

static void read_trailer(const struct reader *reader, struct event *event)
{
	bool big_endian = reader->events.big_endian;
	const uint8_t *end = event->record.data + event->record.size;
	const struct layout *layout = event_table_for_trailer(
		&reader->events, event->record, record_body_size(event->record, big_endian));

	if (!layout)
		return;
	uint64_t time = layout->trailer_time ? load_u64(end - layout->trailer_time, big_endian) : 0;

	event->desc = layout->desc;
	if (layout->trailer_tid) {
		event->pid = (int32_t)load_u32(end - layout->trailer_tid, big_endian);
		event->tid = (int32_t)load_u32(end - layout->trailer_tid + 4, big_endian);
	}
	/* A record that the recorder made up has a trailer of zeroes. */
	if (layout->trailer_cpu && (time || !layout->trailer_time))
		event->cpu = (int32_t)load_u32(end - layout->trailer_cpu, big_endian);
}

static void decode_made(const struct made_event *made, struct event *event)
{
	event->type = made->type;
	if (made->type == EVENT_GAP)
		event->gap = made->gap;
	else if (made->type == EVENT_JIT_FUNCTION)
		event->jit_function = made->jit_function;
	else if (made->type == EVENT_LANGUAGE_FUNCTION)
		event->language_function = made->language_function;
	else
		event->image_symbol = made->image_symbol;
}

void decode_record(struct reader *reader, struct record_ref ref, struct event *event)
{
	bool big_endian = reader->events.big_endian;
	uint32_t type = record_type(ref.record, big_endian);
	uint64_t time = ref.time == TIME_AT_END ? TIME_UNKNOWN : ref.time;

	memset(event, 0, sizeof(*event));
	event->time = time ? time : TIME_UNKNOWN;
	event->cpu = event->pid = event->tid = ID_UNKNOWN;
	if (!type) {
		decode_made(ref.record, event);
		return;
	}
	event->record = bytes_of(ref.record, record_size(ref.record, big_endian));
	struct cursor body = record_body(event->record, big_endian);

	if (type < RECORD_FIRST_USER_TYPE) {
		event->mode = cpu_mode_of(record_misc(ref.record, big_endian));
		read_trailer(reader, event);
	}
	read_body(reader, ref, &body, event);
	if (body.failed)
		decode_as_damage(event);
}
