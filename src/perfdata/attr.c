#include "perfdata/attr.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

enum {
	FLAGS_AT = 40,
	FLAGS_SIZE = 8,
	FLAGS_IN_PERF_6_1 = 38,
	PRECISE_IP_FLAG = 15,
	AUX_ACTION_AT = 116,
};

/* Each list of names is in the order of the values or bits, with a space between two. */
static const char sample_bits[] =
	"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
	"STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
	"DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_bits[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	"IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
static const char flag_names[] =
	"disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle "
	"mmap comm freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data "
	"sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user "
	"mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event "
	"aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap "
	"defer_callchain defer_output";
static const char hardware_events[] =
	"cycles instructions cache-references cache-misses branches branch-misses bus-cycles "
	"stalled-cycles-frontend stalled-cycles-backend ref-cycles";
static const char software_events[] =
	"cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults "
	"major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches";

enum field_style {
	DECIMAL,
	HEX,
	BITS,  /* a number whose bits have names */
	FLAGS, /* C bit-fields */
};

static const struct field {
	const char *name;
	uint8_t size;
	enum field_style style;
	const char *bit_names;
} fields[] = {
	{"type", 4, DECIMAL, NULL},
	{"size", 4, DECIMAL, NULL},
	{"config", 8, HEX, NULL},
	{"{ sample_period, sample_freq }", 8, DECIMAL, NULL},
	{"sample_type", 8, BITS, sample_bits},
	{"read_format", 8, BITS, read_bits},
	{NULL, FLAGS_SIZE, FLAGS, flag_names},
	{"{ wakeup_events, wakeup_watermark }", 4, DECIMAL, NULL},
	{"bp_type", 4, DECIMAL, NULL},
	{"{ bp_addr, config1 }", 8, HEX, NULL},
	{"{ bp_len, config2 }", 8, HEX, NULL},
	{"branch_sample_type", 8, BITS, branch_bits},
	{"sample_regs_user", 8, HEX, NULL},
	{"sample_stack_user", 4, DECIMAL, NULL},
	{"clockid", 4, DECIMAL, NULL},
	{"sample_regs_intr", 8, HEX, NULL},
	{"aux_watermark", 4, DECIMAL, NULL},
	{"sample_max_stack", 2, DECIMAL, NULL},
	{"reserved", 2, HEX, NULL},
	{"aux_sample_size", 4, DECIMAL, NULL},
	{NULL, 4, FLAGS, "aux_start_paused aux_pause aux_resume"},
	{"sig_data", 8, HEX, NULL},
	{"config3", 8, HEX, NULL},
	{"config4", 8, HEX, NULL},
};

static uint8_t reverse_bits(uint8_t byte)
{
	unsigned reversed = 0;

	for (unsigned bit = 0; bit < 8; bit++)
		reversed |= (byte >> bit & 1U) << (7 - bit);
	return (uint8_t)reversed;
}

/* Compilers for big-endian machines fill each byte of a bit-field from the top. */
static void swap_fields(union attr *attr)
{
	const union attr before = *attr;
	size_t at = 0;

	for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
		for (size_t i = 0; i < field->size; i++)
			attr->bytes[at + i] = field->style == FLAGS
						      ? reverse_bits(before.bytes[at + i])
						      : before.bytes[at + field->size - 1 - i];
		at += field->size;
	}
}

static union attr in_order(union attr attr, bool big_endian)
{
	if (big_endian != host_is_big_endian())
		swap_fields(&attr);
	return attr;
}

union attr attr_read(struct bytes recorded, bool big_endian)
{
	union attr attr = {.bytes = {0}};

	memcpy(attr.bytes, recorded.data, MIN(recorded.size, sizeof(attr.bytes)));
	return in_order(attr, big_endian);
}

void attr_write(struct buf *out, const union attr *attr, uint32_t size, bool big_endian)
{
	union attr sized = *attr;

	sized.fields.size = size;
	sized = in_order(sized, big_endian);
	buf_put(out, sized.bytes, size);
}

void attr_downgrade(union attr *attr)
{
	attr->fields.branch_sample_type &= BRANCH_HAS_COUNTERS - 1;
	union attr little = in_order(*attr, false);

	little.bytes[FLAGS_AT + FLAGS_IN_PERF_6_1 / 8] &= (1 << FLAGS_IN_PERF_6_1 % 8) - 1;
	for (size_t i = FLAGS_IN_PERF_6_1 / 8 + 1; i < FLAGS_SIZE; i++)
		little.bytes[FLAGS_AT + i] = 0;
	memset(little.bytes + AUX_ACTION_AT, 0, sizeof(uint32_t));
	*attr = attr_read(bytes_of(little.bytes, ATTR_SIZE_PERF_6_1), false);
}

/* Appends one name of a list, or `other` and the index when the list is too short. */
static void put_listed(struct buf *out, const char *names, uint64_t index, const char *other)
{
	for (uint64_t i = 0; i < index && names; i++) {
		names = strchr(names, ' ');
		names = names ? names + 1 : NULL;
	}
	if (names)
		buf_put(out, names, strcspn(names, " "));
	else
		buf_printf(out, "%s%" PRIu64, other, index);
}

static void put_cache_event(struct buf *out, uint64_t config)
{
	bool misses = (config >> 16 & 0xff) == PERF_COUNT_HW_CACHE_RESULT_MISS;

	put_listed(out, "L1-dcache L1-icache LLC dTLB iTLB branch node", config & 0xff, "cache");
	buf_putc(out, '-');
	put_listed(out,
		   misses ? "load-misses store-misses prefetch-misses" : "loads stores prefetches",
		   config >> 8 & 0xff, "op");
}

static void put_modifiers(struct buf *out, const struct perf_event_attr *attr)
{
	size_t start = out->size;

	buf_putc(out, ':');
	if (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv)
		buf_printf(out, "%s%s%s", attr->exclude_kernel ? "" : "k",
			   attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	buf_fill(out, 'p', attr->precise_ip);
	if (attr->exclude_host)
		buf_putc(out, 'G');
	if (out->size == start + 1)
		out->size = start;
}

void attr_put_name(struct buf *out, const union attr *attr)
{
	uint64_t config = attr->fields.config;
	uint32_t access = attr->fields.bp_type;

	switch (attr->fields.type) {
	case PERF_TYPE_HARDWARE:
		put_listed(out, hardware_events, config & PERF_HW_EVENT_MASK, "hardware-");
		break;
	case PERF_TYPE_SOFTWARE:
		put_listed(out, software_events, config, "software-");
		break;
	case PERF_TYPE_TRACEPOINT:
		buf_printf(out, "tracepoint-%" PRIu64, config);
		return;
	case PERF_TYPE_HW_CACHE:
		put_cache_event(out, config);
		break;
	case PERF_TYPE_RAW:
		buf_printf(out, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		buf_printf(out, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->fields.bp_addr,
			   access & HW_BREAKPOINT_R ? "r" : "", access & HW_BREAKPOINT_W ? "w" : "",
			   access & HW_BREAKPOINT_X ? "x" : "");
		break;
	default:
		buf_printf(out, "pmu-%" PRIu32 "/config=0x%" PRIx64 "/", attr->fields.type, config);
	}
	put_modifiers(out, &attr->fields);
}

static void put_flags(struct buf *out, const char *names, uint64_t flags)
{
	for (unsigned bit = 0; bit < 64; bit++) {
		bool is_wide = names == flag_names && bit == PRECISE_IP_FLAG;
		uint64_t value = flags >> bit & (is_wide ? 3 : 1);

		if (value) {
			put_listed(out, names, bit, "flag");
			buf_printf(out, ": %" PRIu64 ", ", value);
		}
		bit += is_wide;
	}
}

static void put_field(struct buf *out, const struct field *field, uint64_t value)
{
	buf_printf(out, "%s: ", field->name);
	if (field->style == BITS) {
		for (; value; value &= value - 1) {
			put_listed(out, field->bit_names, (uint64_t)__builtin_ctzll(value), "BIT");
			buf_puts(out, value & (value - 1) ? "|" : "");
		}
	} else {
		buf_printf(out, field->style == HEX ? "0x%" PRIx64 : "%" PRIu64, value);
	}
	buf_puts(out, ", ");
}

void attr_put_fields(struct buf *out, const union attr *attr)
{
	const union attr little = in_order(*attr, false);
	struct cursor cursor = cursor_over(bytes_of(little.bytes, sizeof(little.bytes)), false);

	for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
		uint64_t value = cursor_uint(&cursor, field->size);

		if (field->style == FLAGS)
			put_flags(out, field->bit_names, value);
		else if (value || field == fields)
			put_field(out, field, value);
	}
	out->size -= strlen(", ");
}
