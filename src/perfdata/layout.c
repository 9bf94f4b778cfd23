#include "perfdata/layout.h"

#define FIXED_FIELDS                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |  \
	 PERF_SAMPLE_PERIOD)

/* Gives a field of eight bytes the next place, if it is present. */
static uint8_t place(uint8_t *next, uint64_t present)
{
	if (!present)
		return 0;
	*next += 8;
	return (uint8_t)(*next - 8);
}

static void place_sample_fields(struct layout *layout, uint64_t type)
{
	uint8_t next = RECORD_HEADER_SIZE;
	uint8_t identifier_at = place(&next, type & PERF_SAMPLE_IDENTIFIER);

	layout->ip_at = place(&next, type & PERF_SAMPLE_IP);
	layout->tid_at = place(&next, type & PERF_SAMPLE_TID);
	layout->time_at = place(&next, type & PERF_SAMPLE_TIME);
	layout->addr_at = place(&next, type & PERF_SAMPLE_ADDR);
	layout->id_at = place(&next, type & PERF_SAMPLE_ID);
	place(&next, type & PERF_SAMPLE_STREAM_ID);
	layout->cpu_at = place(&next, type & PERF_SAMPLE_CPU);
	layout->period_at = place(&next, type & PERF_SAMPLE_PERIOD);
	layout->fixed_size = next;
	if (identifier_at)
		layout->id_at = identifier_at;
}

static void place_trailer_fields(struct layout *layout, uint64_t type)
{
	uint8_t next = 8;
	uint8_t identifier = place(&next, type & PERF_SAMPLE_IDENTIFIER);

	layout->trailer_cpu = place(&next, type & PERF_SAMPLE_CPU);
	place(&next, type & PERF_SAMPLE_STREAM_ID);
	layout->trailer_id = place(&next, type & PERF_SAMPLE_ID);
	layout->trailer_time = place(&next, type & PERF_SAMPLE_TIME);
	layout->trailer_tid = place(&next, type & PERF_SAMPLE_TID);
	layout->trailer_size = (uint8_t)(next - 8);
	if (identifier)
		layout->trailer_id = identifier;
}

void layout_compile(struct layout *layout, const union attr *attr)
{
	uint64_t type = attr->fields.sample_type;

	*layout = (struct layout){
		.attr = *attr,
		.sample_type = type,
		.is_stateless = type & PERF_SAMPLE_TID &&
				!(type & (PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK)),
		.is_plain = !(type &
			      ~(uint64_t)(FIXED_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)),
	};
	place_sample_fields(layout, type);
	if (attr->fields.sample_id_all)
		place_trailer_fields(layout, type);
}

static void skip_counters(struct cursor *cursor, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;

	cursor_array(cursor, count_bits(format & READ_FORMAT_TIMES), 8);
	cursor_array(cursor, count,
		     8 + 8 * count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

static void skip_branches(struct cursor *cursor, uint64_t branch_type)
{
	uint64_t count = cursor_u64(cursor);

	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_skip(cursor, 8);
	cursor_array(cursor, count, branch_type & BRANCH_HAS_COUNTERS ? 32 : 24);
}

static void skip_regs(struct cursor *cursor, uint64_t mask)
{
	if (cursor_u64(cursor) != PERF_SAMPLE_REGS_ABI_NONE)
		cursor_array(cursor, count_bits(mask), 8);
}

static bool skip_stack(struct cursor *cursor)
{
	uint64_t size = cursor_u64(cursor);

	cursor_skip(cursor, size);
	return !size || cursor_u64(cursor) <= size;
}

static void skip_words(struct cursor *cursor, uint64_t present)
{
	for (; present; present &= present - 1)
		cursor_skip(cursor, 8);
}

bool layout_locate(const struct layout *layout, struct bytes sample, bool big_endian,
		   struct sample_parts *parts)
{
	const struct perf_event_attr *attr = &layout->attr.fields;
	uint64_t type = layout->sample_type;
	struct cursor cursor = cursor_over(sample, big_endian);

	cursor_skip(&cursor, layout->fixed_size);
	parts->counters = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_READ)
		skip_counters(&cursor, attr->read_format);
	parts->chain = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_CALLCHAIN)
		cursor_array(&cursor, cursor_u64(&cursor), 8);
	parts->raw = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_RAW)
		cursor_skip(&cursor, cursor_u32(&cursor));
	parts->branches = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&cursor, attr->branch_sample_type);
	parts->user_regs = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_REGS_USER)
		skip_regs(&cursor, attr->sample_regs_user);
	parts->user_stack = (uint32_t)(cursor.at - sample.data);
	parts->is_stack_sound = !(type & PERF_SAMPLE_STACK_USER) || skip_stack(&cursor);
	parts->weight = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_WEIGHT_TYPE)
		cursor_skip(&cursor, 8);
	skip_words(&cursor, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	parts->intr_regs = (uint32_t)(cursor.at - sample.data);
	if (type & PERF_SAMPLE_REGS_INTR)
		skip_regs(&cursor, attr->sample_regs_intr);
	parts->phys_addr = (uint32_t)(cursor.at - sample.data);
	skip_words(&cursor, type & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
				    PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE));
	if (type & PERF_SAMPLE_AUX)
		cursor_skip(&cursor, cursor_u64(&cursor));
	parts->end = (uint32_t)(cursor.at - sample.data);
	return !cursor.failed;
}

bool annex_read(struct cursor rest, struct annex *annex)
{
	uint64_t head = cursor_u64(&rest);

	*annex = (struct annex){head >> 16 & 0xf, head >> 20 & 0xfff,
				cursor_words(&rest, (uint16_t)head)};
	return head >> 32 == ANNEX_MAGIC && !rest.failed && !cursor_left(&rest);
}
