#include "tracedat/reader.h"

#include "tracedat/ring.h"
#include "tracedat/types.h"

enum {
	COMMON_FLAGS_OFFSET = 2,
	COMMON_PID_OFFSET = 4,
	CONTEXT_FLAGS = 0x08 | 0x10 | 0x40, /* in a hard interrupt, a soft one or an NMI */
	COMM_SIZE = 16,
	RELEASE_STEP = 1 << 20,
};

struct reader {
	struct source source;
	struct input input;
	struct tracedat_header header;
	struct event_types types;
	struct cpu_ring *rings;
	VEC(struct cpu_ring *) heap; /* those with entries left, the earliest first */
	bool started, has_ended;
	uint64_t latest; /* of the references so far */
	uint64_t sample_count, loss_count;
	struct map named_pids;
	VEC(uint64_t) chain;
};

static struct reader *reader_of(struct source *source)
{
	return CONTAINER_OF(source, struct reader, source);
}

static bool ring_precedes(const struct cpu_ring *a, const struct cpu_ring *b)
{
	uint64_t first = a->entries.items[a->next].time, second = b->entries.items[b->next].time;

	return first != second ? first < second : a < b;
}

static void heap_sink(struct reader *reader, size_t at)
{
	struct cpu_ring **heap = reader->heap.items;

	for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
		struct cpu_ring *sinking = heap[at];

		if (child + 1 < reader->heap.count && ring_precedes(heap[child + 1], heap[child]))
			child++;
		if (!ring_precedes(heap[child], sinking))
			break;
		heap[at] = heap[child];
		heap[child] = sinking;
	}
}

/* Restores the heap after its first ring has moved on. */
static void heap_settle(struct reader *reader)
{
	const struct cpu_ring *first = reader->heap.items[0];

	if (first->next == first->entries.count)
		reader->heap.items[0] = reader->heap.items[--reader->heap.count];
	heap_sink(reader, 0);
}

/* False if it stopped at a new type, which must wait until no one reads the recording's events. */
static bool find_types(struct reader *reader, struct cpu_ring *ring, bool may_add)
{
	uint32_t index = ring->extent.instance;
	const struct trace_instance *instance = &reader->header.instances.items[index];

	vec_each(entry, &ring->entries) {
		entry->followers = (uint8_t)MIN(vec_last(&ring->entries) - entry, RING_LOOKAHEAD);
		entry->has_ticks = instance->has_ticks;
		if (entry->kind != ENTRY_EVENT)
			continue;
		uint16_t id = load_u16(entry->data, reader->header.big_endian);

		if (!may_add && event_types_would_add(&reader->types, index, id))
			return false;
		entry->type = event_types_get(&reader->types, index, instance, id);
	}
	return true;
}

static void refill(struct reader *reader, struct cpu_ring *ring)
{
	const uint8_t *from = ring->unread.at;

	if (from - ring->kept >= RELEASE_STEP) {
		input_release(&reader->input, (size_t)(ring->kept - reader->header.file.data),
			      (size_t)(from - ring->kept), reader->source.paging);
		ring->kept = from;
	}
	cpu_ring_refill(ring);
	reader->source.bytes_read += (uint64_t)(ring->unread.at - from);
}

static void refer(struct reader *reader, record_refs *refs, const struct entry *entry)
{
	/* A ring's order holds even where its times go back. */
	reader->latest = MAX(reader->latest, MIN(entry->time, TIME_UNKNOWN - 1));
	vec_push(refs, (struct record_ref){reader->latest, .record = entry});
}

static void refer_to_copy(struct reader *reader, record_refs *refs, struct entry entry)
{
	refer(reader, refs, arena_copy(&reader->source.recording.arena, &entry, sizeof(entry)));
}

static void name_task(struct reader *reader, record_refs *refs, uint32_t pid, struct bytes name)
{
	if (pid > INT32_MAX || map_slot(&reader->named_pids, pid)->number++)
		return;

	const uint8_t *copy = arena_copy(&reader->source.recording.arena, name.data, name.size);

	refer_to_copy(reader, refs, (struct entry){.kind = ENTRY_COMM, .data = copy, .size = pid});
}

static void name_saved_tasks(struct reader *reader, record_refs *refs)
{
	struct cursor lines = cursor_over(reader->header.cmdlines, false);

	name_task(reader, refs, 0, bytes_of_string("<idle>"));
	for (struct bytes line; cursor_line(&lines, &line);) {
		SCOPED_FREE char *text = xstrndup((const char *)line.data, line.size);
		char *end;
		unsigned long pid = strtoul(text, &end, 10);

		if (*end == ' ' && !streq(end + 1, "<...>"))
			name_task(reader, refs, (uint32_t)pid, bytes_of_string(end + 1));
	}
}

static struct cursor field_at(const struct reader *reader, const struct entry *entry,
			      uint32_t offset)
{
	return cursor_from(bytes_of(entry->data, entry->size), offset ? offset : UINT64_MAX,
			   reader->header.big_endian);
}

static void name_switching_tasks(struct reader *reader, record_refs *refs,
				 const struct entry *entry)
{
	for (size_t i = 0; i < COUNT_OF(entry->type->tasks); i++) {
		struct cursor pid = field_at(reader, entry, entry->type->tasks[i].pid_offset);
		struct cursor comm = field_at(reader, entry, entry->type->tasks[i].comm_offset);
		struct bytes name = cursor_padded_string(&comm, COMM_SIZE);

		if (name.size)
			name_task(reader, refs, cursor_u32(&pid), name);
	}
}

static void start(struct reader *reader, record_refs *refs)
{
	size_t count = reader->header.rings.count;

	name_saved_tasks(reader, refs);
	for (struct cpu_ring *ring = reader->rings; ring < reader->rings + count; ring++) {
		refill(reader, ring);
		find_types(reader, ring, true);
		if (ring->entries.count)
			vec_push(&reader->heap, ring);
	}
	for (size_t i = reader->heap.count; i--;)
		heap_sink(reader, i);
	reader->started = true;
}

/* These have no time of their own. */
static void finish(struct reader *reader, record_refs *refs)
{
	const struct entry damage = {TIME_UNKNOWN, .kind = ENTRY_DAMAGE, .cpu = ID_UNKNOWN};

	vec_each(dropped, &reader->header.dropped)
		refer_to_copy(reader, refs,
			      (struct entry){TIME_UNKNOWN, .kind = ENTRY_MISSED,
					     .cpu = dropped->cpu, .missed = dropped->count});
	if (reader->header.damage)
		refer_to_copy(reader, refs, damage);
}

/* By the names that perf.data has for the same. */
static void list_record_counts(struct reader *reader)
{
	struct recording *recording = &reader->source.recording;
	uint64_t losses = reader->loss_count + reader->header.dropped.count;

	if (losses)
		vec_push(&recording->record_counts, (struct record_count){"LOST", losses});
	vec_push(&recording->record_counts, (struct record_count){"SAMPLE", reader->sample_count});
}

/* A batch ends when a ring runs low, because a refill moves what the references point to. */
static enum source_status reader_read(struct source *source, record_refs *refs, uint64_t *settled,
				      struct error *err)
{
	struct reader *reader = reader_of(source);

	(void)err;
	if (!reader->started) {
		start(reader, refs);
	} else if (reader->heap.count) {
		if (!source->will_change)
			refill(reader, reader->heap.items[0]);
		source->will_change =
			!find_types(reader, reader->heap.items[0], source->will_change);
		if (source->will_change) {
			*settled = reader->latest;
			return SOURCE_MORE;
		}
		heap_settle(reader);
	}
	while (reader->heap.count) {
		struct cpu_ring *ring = reader->heap.items[0];
		const struct entry *entry = &ring->entries.items[ring->next++];

		if (UNLIKELY(entry->type && entry->type->role == ROLE_TASK_SWITCH))
			name_switching_tasks(reader, refs, entry);
		reader->sample_count += entry->type && entry->type->desc;
		reader->loss_count += entry->kind == ENTRY_MISSED;
		refer(reader, refs, entry);
		if (cpu_ring_needs_refill(ring)) {
			*settled = reader->latest;
			return SOURCE_MORE;
		}
		heap_settle(reader);
	}
	finish(reader, refs);
	list_record_counts(reader);
	reader->has_ended = true;
	return SOURCE_END;
}

static bool is_stack(const struct entry *entry)
{
	return entry->type &&
	       (entry->type->role == ROLE_KERNEL_STACK || entry->type->role == ROLE_USER_STACK);
}

/* An interrupt's events may come between an event and its stack. */
static bool same_context(const struct entry *a, const struct entry *b)
{
	return !((a->data[COMMON_FLAGS_OFFSET] ^ b->data[COMMON_FLAGS_OFFSET]) & CONTEXT_FLAGS) &&
	       memcmp(a->data + COMMON_PID_OFFSET, b->data + COMMON_PID_OFFSET, 4) == 0;
}

static void append_stack(struct reader *reader, const struct entry *stack)
{
	size_t word_size = reader->source.recording.word_size;
	struct cursor depth = field_at(reader, stack, stack->type->depth_offset);
	struct cursor callers = field_at(reader, stack, stack->type->callers_offset);
	uint32_t limit = cursor_u32(&depth);

	vec_push(&reader->chain,
		 htole64(stack->type->role == ROLE_KERNEL_STACK ? CHAIN_KERNEL : CHAIN_USER));
	for (uint32_t left = limit ? limit : UINT32_MAX; left; left--) {
		uint64_t caller = cursor_uint(&callers, word_size);

		if (!caller || sign_extend(caller, 8 * (unsigned)word_size) == -1)
			break;
		vec_push(&reader->chain, htole64(caller));
	}
}

static void join_stacks(struct reader *reader, const struct entry *entry, struct event *event)
{
	static const enum event_role order[] = {ROLE_KERNEL_STACK, ROLE_USER_STACK};
	const struct entry *stack = entry + 1, *last = entry + entry->followers;
	struct sample *sample = &event->sample;

	reader->chain.count = 0;
	for (size_t i = 0; i < COUNT_OF(order) && stack <= last; i++)
		if (is_stack(stack) && stack->type->role == order[i] && same_context(entry, stack))
			append_stack(reader, stack++);
	if (reader->chain.count < 2)
		return;
	sample->has |= SAMPLE_CALLCHAIN;
	sample->callchain = (struct words){(const uint8_t *)reader->chain.items,
					   (uint32_t)reader->chain.count, false};
	if (!(sample->has & SAMPLE_IP) && words_at(sample->callchain, 0) == CHAIN_KERNEL &&
	    words_at(sample->callchain, 1) != CHAIN_USER) {
		sample->has |= SAMPLE_IP;
		sample->ip = words_at(sample->callchain, 1);
	}
	entry->type->desc->sample_fields |= sample->has;
}

/* What ftrace calls a pid is a thread's id. Only the idle threads' process goes without saying. */
static void set_thread(struct event *event, int32_t tid)
{
	event->tid = tid;
	event->pid = tid ? ID_UNKNOWN : 0;
}

static void decode_sample(struct reader *reader, const struct entry *entry, struct event *event)
{
	struct sample *sample = &event->sample;
	int32_t tid = (int32_t)load_u32(entry->data + COMMON_PID_OFFSET, reader->header.big_endian);

	event->type = EVENT_SAMPLE;
	event->desc = entry->type->desc;
	set_thread(event, MAX(tid, ID_UNKNOWN));
	sample->ticks = entry->time;
	sample->has = SAMPLE_PERIOD | SAMPLE_RAW;
	sample->recorded_end = 0;
	sample->period = 1;
	sample->raw = bytes_of(entry->data, entry->size);
	if (entry->type->ip_offset) {
		struct cursor ip = field_at(reader, entry, entry->type->ip_offset);

		sample->ip = cursor_uint(&ip, reader->source.recording.word_size);
		sample->has |= ip.failed ? 0 : SAMPLE_IP;
	}
	if (entry->followers && is_stack(entry + 1) && !is_stack(entry))
		join_stacks(reader, entry, event);
}

static void decode_damage(struct reader *reader, const struct entry *entry, struct event *event)
{
	struct recording *recording = &reader->source.recording;
	bool is_unknown_event = entry->kind == ENTRY_EVENT;

	event->type = EVENT_GAP;
	event->gap = (struct gap){.cause = GAP_DAMAGED, .certain = true, .amount = entry->size};
	if (is_unknown_event) {
		event->gap.detail = "an event whose format the file lacks";
	} else {
		event->gap.has_offset = entry->offset != 0;
		event->gap.offset = entry->offset;
	}
	if (!recording->incomplete)
		recording->incomplete = is_unknown_event ? "it lacks the format of some events"
							 : "some of its pages are cut or damaged";
}

static void reader_decode(struct source *source, struct record_ref ref, struct event *event)
{
	struct reader *reader = reader_of(source);
	const struct entry *entry = ref.record;

	event->mode = MODE_KERNEL;
	event->time = entry->has_ticks ? TIME_UNKNOWN : entry->time;
	event->cpu = entry->cpu;
	event->pid = event->tid = ID_UNKNOWN;
	event->desc = NULL;
	event->record = (struct bytes){0};
	if (LIKELY(entry->kind == ENTRY_EVENT && entry->type->desc)) {
		decode_sample(reader, entry, event);
	} else if (entry->kind == ENTRY_COMM) {
		event->type = EVENT_COMM;
		event->cpu = ID_UNKNOWN;
		event->time = source->recording.tick_clock ? TIME_UNKNOWN : ref.time;
		set_thread(event, (int32_t)entry->size);
		event->comm = (struct comm_event){.name = (const char *)entry->data};
	} else if (entry->kind == ENTRY_MISSED) {
		event->type = EVENT_GAP;
		event->desc = entry->followers && entry[1].type ? entry[1].type->desc : NULL;
		event->gap = (struct gap){
			.cause = GAP_LOST_RECORDS, .certain = true, .amount = entry->missed};
	} else {
		decode_damage(reader, entry, event);
	}
}

static void reader_rest(struct source *source)
{
	struct reader *reader = reader_of(source);

	input_release(&reader->input, 0, reader->input.whole.size, NULL);
	vec_each(entry, &reader->header.cached)
		pages_release(entry->mapping);
	for (size_t i = 0; reader->has_ended && i < reader->header.rings.count; i++)
		cpu_ring_free(&reader->rings[i]);
}

static void reader_close(struct source *source)
{
	struct reader *reader = reader_of(source);

	for (size_t i = 0; reader->rings && i < reader->header.rings.count; i++)
		cpu_ring_free(&reader->rings[i]);
	free(reader->rings);
	vec_free(&reader->heap);
	vec_free(&reader->chain);
	map_free(&reader->named_pids);
	map_free(&reader->types.seen);
	tracedat_header_free(&reader->header);
	recording_free(&source->recording);
	input_close(&reader->input);
	free(reader);
}

bool tracedat_recognize(struct bytes head)
{
	return bytes_start_with(head, TRACING_DATA_MAGIC);
}

static bool reader_prepare(struct reader *reader, struct error *err)
{
	struct recording *recording = &reader->source.recording;
	struct tracedat_header *header = &reader->header;

	recording->path = arena_strdup(&recording->arena, reader->input.path);
	recording->format = "trace.dat";
	recording->lacks_pids = true;
	if (!input_make_whole(&reader->input, err))
		return false;
	if (!tracedat_header_read(header, recording, reader->input.whole, err))
		return error_prefix(err, "%s", recording->path);
	recording->incomplete = reader->input.damage ? reader->input.damage : header->damage;
	reader->types.recording = recording;
	reader->rings = xcalloc(header->rings.count, sizeof(*reader->rings));
	for (size_t i = 0; i < header->rings.count; i++) {
		cpu_ring_init(&reader->rings[i], header, header->rings.items[i]);
		reader->source.bytes_total += header->rings.items[i].size;
	}
	return true;
}

static struct source *reader_reopen(const struct source *source, struct error *err)
{
	struct input input = CONTAINER_OF(source, struct reader, source)->input;

	input.is_borrowed = true;
	return tracedat_open(&input, err);
}

struct source *tracedat_open(struct input *input, struct error *err)
{
	static const struct source_ops ops = {.read = reader_read,
					      .decode = reader_decode,
					      .rest = reader_rest,
					      .reopen = reader_reopen,
					      .close = reader_close};
	struct reader *reader = NEW(struct reader);

	reader->source.ops = &ops;
	reader->source.lists_events_late = reader->source.has_stack_events = true;
	reader->input = *input;
	*input = (struct input){0};
	if (reader_prepare(reader, err))
		return &reader->source;
	reader_close(&reader->source);
	return NULL;
}

const char *tracedat_instance_of(const struct event_desc *desc)
{
	if (!desc || !desc->attributes || !starts_with(desc->attributes, INSTANCE_ATTRIBUTE))
		return NULL;
	return desc->attributes + strlen(INSTANCE_ATTRIBUTE);
}
