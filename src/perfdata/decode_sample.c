#include "perfdata/state.h"

static void add_counter(struct reader *reader, const struct event *event, uint64_t id,
			const struct layout *owner, uint64_t value)
{
	if (!owner)
		return;
	/* An inherited event counts each thread apart. */
	uint64_t key = hash_pair(id ? id : owner->desc->index,
				 owner->attr.fields.inherit ? (uint32_t)event->tid : 0);
	uint64_t *previous = &map_slot(&reader->counter_values, key)->number;
	struct counter_delta counter = {owner->desc,
					value >= *previous ? value - *previous : value};

	*previous = value;
	vec_push(&reader->counters, counter);
}

static void read_counters(struct reader *reader, const struct layout *layout, struct cursor cursor,
			  struct event *event)
{
	uint64_t format = layout->attr.fields.read_format;
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t first = cursor_u64(&cursor); /* a group's size, or the only value */

	cursor_array(&cursor, count_bits(format & READ_FORMAT_TIMES), 8);
	reader->counters.count = 0;
	for (uint64_t i = 0; i < (is_group ? first : 1); i++) {
		uint64_t value = is_group ? cursor_u64(&cursor) : first;
		uint64_t id = format & PERF_FORMAT_ID ? cursor_u64(&cursor) : 0;
		const struct layout *owner = map_get(&reader->events.by_id, id);
		size_t member = layout->desc->index + i;

		if (!owner && member < reader->events.layouts.count)
			owner = reader->events.layouts.items[member];
		if (format & PERF_FORMAT_LOST)
			cursor_skip(&cursor, 8);
		add_counter(reader, event, id, owner, value);
	}
	event->sample.counters = reader->counters.items;
	event->sample.counter_count = (uint32_t)reader->counters.count;
}

/* A C bit-field: a big-endian machine counts from the top. */
static uint64_t bit_field(uint64_t word, unsigned first, unsigned width, bool big_endian)
{
	return word >> (big_endian ? 64 - first - width : first) & ((UINT64_C(1) << width) - 1);
}

static void read_branches(struct reader *reader, const struct layout *layout, struct cursor cursor,
			  struct sample *sample)
{
	size_t count = (size_t)cursor_u64(&cursor);
	bool big_endian = cursor.big_endian;

	if (layout->attr.fields.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_skip(&cursor, 8);
	vec_reserve(&reader->branches, count);
	for (size_t i = 0; i < count; i++) {
		struct branch *branch = &reader->branches.items[i];

		branch->from = cursor_u64(&cursor);
		branch->to = cursor_u64(&cursor);
		uint64_t flags = cursor_u64(&cursor);

		branch->mispredicted = bit_field(flags, 0, 1, big_endian);
		branch->predicted = bit_field(flags, 1, 1, big_endian);
		branch->in_transaction = bit_field(flags, 2, 1, big_endian);
		branch->aborted = bit_field(flags, 3, 1, big_endian);
		branch->cycles = (uint16_t)bit_field(flags, 4, 16, big_endian);
		branch->type = (uint8_t)bit_field(flags, 20, 4, big_endian);
	}
	sample->branches = reader->branches.items;
	sample->branch_count = (uint32_t)count;
}

/* False when the task had no such registers, as a kernel thread has none for user space. */
static bool read_regs(struct cursor cursor, uint64_t mask, struct sample_regs *regs)
{
	uint64_t abi = cursor_u64(&cursor);

	*regs = (struct sample_regs){.mask = abi ? mask : 0,
				     .values = cursor_words(&cursor, cursor_left(&cursor) / 8),
				     .is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32};
	return abi != PERF_SAMPLE_REGS_ABI_NONE;
}

/* False when the dump contradicts itself. */
static bool read_user_stack(struct cursor cursor, struct sample *sample)
{
	struct bytes copy = cursor_bytes(&cursor, cursor_u64(&cursor));
	uint64_t valid = cursor_u64(&cursor);

	sample->user_stack = bytes_of(copy.data, (size_t)MIN(valid, copy.size));
	sample->user_stack_filled = valid && valid == copy.size;
	if (!copy.size)
		sample->has &= ~(uint32_t)SAMPLE_USER_STACK;
	return valid <= copy.size;
}

static void read_weight_and_source(struct cursor cursor, uint64_t type, struct sample *sample)
{
	uint64_t weight = type & PERF_SAMPLE_WEIGHT_TYPE ? cursor_u64(&cursor) : 0;
	bool is_struct = type & PERF_SAMPLE_WEIGHT_STRUCT;

	sample->weight = is_struct ? (uint32_t)weight : weight;
	sample->instruction_latency = is_struct ? (uint16_t)(weight >> 32) : 0;
	sample->pipeline_cycles = is_struct ? (uint16_t)(weight >> 48) : 0;
	sample->data_source = type & PERF_SAMPLE_DATA_SRC ? cursor_u64(&cursor) : 0;
	sample->transaction = type & PERF_SAMPLE_TRANSACTION ? cursor_u64(&cursor) : 0;
}

static void read_last_fields(struct cursor cursor, uint64_t type, struct sample *sample)
{
	sample->phys_addr = type & PERF_SAMPLE_PHYS_ADDR ? cursor_u64(&cursor) : 0;
	sample->cgroup_id = type & PERF_SAMPLE_CGROUP ? cursor_u64(&cursor) : 0;
	sample->data_page_size = type & PERF_SAMPLE_DATA_PAGE_SIZE ? cursor_u64(&cursor) : 0;
	sample->code_page_size = type & PERF_SAMPLE_CODE_PAGE_SIZE ? cursor_u64(&cursor) : 0;
}

static __attribute__((noinline)) void read_annex(struct cursor rest, struct sample *sample)
{
	struct annex annex;

	if (!annex_read(rest, &annex))
		return;
	sample->language = annex.words;
	sample->gil = annex.gil;
	if (annex.gil)
		sample->has |= SAMPLE_GIL;
	if (annex.kind == ANNEX_LANGUAGE_FRAMES)
		sample->has |= SAMPLE_LANGUAGE_FRAMES;
	else if (annex.kind == ANNEX_SIGHTING)
		sample->has |= SAMPLE_SIGHTING;
}

static struct cursor between(const struct reader *reader, struct bytes record, uint32_t start,
			     uint32_t end)
{
	return reader_cursor(reader, bytes_of(record.data + start, end - start));
}

static __attribute__((noinline)) bool
read_varying_parts(struct reader *reader, const struct layout *layout, struct event *event)
{
	const struct perf_event_attr *attr = &layout->attr.fields;
	struct sample *sample = &event->sample;
	struct bytes record = event->record;
	uint64_t type = layout->sample_type;
	struct sample_parts at;

	if (!layout_locate(layout, record, reader->events.big_endian, &at))
		return false;
	struct cursor chain = between(reader, record, at.chain, at.raw);
	struct cursor raw = between(reader, record, at.raw, at.branches);

	sample->callchain = cursor_words(&chain, cursor_u64(&chain));
	sample->raw = cursor_bytes(&raw, cursor_u32(&raw));
	if (type & PERF_SAMPLE_READ)
		read_counters(reader, layout, between(reader, record, at.counters, at.chain),
			      event);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		read_branches(reader, layout, between(reader, record, at.branches, at.user_regs),
			      sample);
	if (!read_regs(between(reader, record, at.user_regs, at.user_stack), attr->sample_regs_user,
		       &sample->user_regs))
		sample->has &= ~(uint32_t)SAMPLE_USER_REGS;
	if (type & PERF_SAMPLE_REGS_INTR &&
	    !read_regs(between(reader, record, at.intr_regs, at.phys_addr), attr->sample_regs_intr,
		       &sample->intr_regs))
		sample->has &= ~(uint32_t)SAMPLE_INTR_REGS;
	read_weight_and_source(between(reader, record, at.weight, at.intr_regs), type, sample);
	read_last_fields(between(reader, record, at.phys_addr, at.end), type, sample);
	if (at.end < record.size)
		read_annex(between(reader, record, at.end, (uint32_t)record.size), sample);
	return read_user_stack(between(reader, record, at.user_stack, at.weight), sample);
}

static inline bool read_plain_parts(const struct layout *layout, struct event *event,
				    bool big_endian)
{
	const uint8_t *record = event->record.data;
	struct cursor rest = {record + layout->fixed_size, record + event->record.size, big_endian,
			      false};
	bool has_chain = layout->sample_type & PERF_SAMPLE_CALLCHAIN;

	event->sample.callchain = cursor_words(&rest, has_chain ? cursor_u64(&rest) : 0);
	if (layout->sample_type & PERF_SAMPLE_RAW)
		event->sample.raw = cursor_bytes(&rest, cursor_u32(&rest));
	if (UNLIKELY(cursor_left(&rest)))
		read_annex(rest, &event->sample);
	return !rest.failed;
}

static uint64_t u64_or(const uint8_t *record, uint8_t at, bool big_endian, uint64_t absent)
{
	return at ? load_u64(record + at, big_endian) : absent;
}

static int32_t id_or_unknown(const uint8_t *record, uint8_t at, bool big_endian)
{
	return at ? (int32_t)load_u32(record + at, big_endian) : ID_UNKNOWN;
}

static inline __attribute__((always_inline)) void
decode_in_order(struct reader *reader, const struct layout *layout, const uint8_t *record,
		struct event *event, bool big_endian)
{
	uint16_t misc = record_misc(record, big_endian);
	struct sample *sample = &event->sample;
	const struct event_desc *desc = layout->desc;

	event->record = bytes_of(record, record_size(record, big_endian));
	event->type = EVENT_SAMPLE;
	event->mode = cpu_mode_of(misc);
	event->desc = desc;
	event->time = u64_or(record, layout->time_at, big_endian, TIME_UNKNOWN);
	event->cpu = id_or_unknown(record, layout->cpu_at, big_endian);
	event->pid = id_or_unknown(record, layout->tid_at, big_endian);
	event->tid = id_or_unknown(record + 4, layout->tid_at, big_endian);
	sample->has = desc->sample_fields;
	sample->recorded_end = reader->source.recording.by_sonde
				       ? misc >> MISC_RECORDED_END_SHIFT & MISC_RECORDED_END_MASK
				       : 0;
	sample->has |= sample->recorded_end && misc & MISC_UNWOUND_IN_KERNEL ? SAMPLE_BPF_CHAIN : 0;
	sample->ip = u64_or(record, layout->ip_at, big_endian, 0);
	sample->addr = u64_or(record, layout->addr_at, big_endian, 0);
	sample->period = u64_or(record, layout->period_at, big_endian, MAX(desc->period, 1));
	if (UNLIKELY(!(layout->is_plain ? read_plain_parts(layout, event, big_endian)
					: read_varying_parts(reader, layout, event))))
		decode_as_damage(event);
}

/* A copy for each byte order is faster than asking at every field. */
static void decode_as(struct reader *reader, const struct layout *layout, const uint8_t *record,
		      struct event *event)
{
	if (UNLIKELY(reader->events.big_endian))
		decode_in_order(reader, layout, record, event, true);
	else
		decode_in_order(reader, layout, record, event, false);
}

void decode_sample(struct reader *reader, const uint8_t *record, struct event *event)
{
	struct bytes whole = bytes_of(record, record_size(record, reader->events.big_endian));
	const struct layout *layout = event_table_for_sample(&reader->events, whole);

	if (LIKELY(layout)) {
		decode_as(reader, layout, record, event);
		return;
	}
	*event = (struct event){
		.time = TIME_UNKNOWN, .cpu = ID_UNKNOWN, .pid = ID_UNKNOWN, .tid = ID_UNKNOWN};
	decode_as_damage(event);
}

void decode_routine_sample(const struct source *source, const void *record, uint32_t index,
			   struct event *event)
{
	struct reader *reader = CONTAINER_OF(source, struct reader, source);

	decode_as(reader, reader->events.layouts.items[index], record, event);
}
