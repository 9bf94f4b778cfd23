/* The feature sections that are only for people to read. */
#include <inttypes.h>
#include <time.h>

#include "base/format.h"
#include "perfdata/state.h"

/* Each of these words one feature, or one item of a feature that is a list. */
typedef void put_fn(struct buf *out, struct cursor *cursor);

static void put_string(struct buf *out, struct cursor *cursor)
{
	buf_put_bytes(out, feature_string(cursor));
}

static void put_list(struct buf *out, struct cursor *cursor, put_fn *put_item, const char *between)
{
	for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
		put_item(out, cursor);
		if (count > 1)
			buf_puts(out, between);
	}
}

static void put_cpu_count(struct buf *out, struct cursor *cursor)
{
	uint32_t available = cursor_u32(cursor), online = cursor_u32(cursor);

	/* perf wrote them the other way round at first. */
	buf_printf(out, "%u online, %u available", MIN(online, available), MAX(online, available));
}

static void put_memory(struct buf *out, struct cursor *cursor)
{
	buf_printf(out, "%" PRIu64 " kB", cursor_u64(cursor));
}

/* hiperf writes one string where perf writes a list of them. */
static void put_command_line(struct buf *out, struct cursor *cursor)
{
	struct cursor as_string = *cursor;

	if (cursor_u32(&as_string) == cursor_left(&as_string))
		put_string(out, cursor);
	else
		put_list(out, cursor, put_string, " ");
}

static void put_cpu_topology(struct buf *out, struct cursor *cursor)
{
	buf_puts(out, "sockets ");
	put_list(out, cursor, put_string, " | ");
	buf_puts(out, "; cores ");
	put_list(out, cursor, put_string, " | ");
}

static void put_numa_node(struct buf *out, struct cursor *cursor)
{
	uint32_t node = cursor_u32(cursor);
	uint64_t total = cursor_u64(cursor), unused = cursor_u64(cursor);

	buf_printf(out, "node %u: %" PRIu64 " kB, %" PRIu64 " kB free, CPUs ", node, total, unused);
	put_string(out, cursor);
}

static void put_numa_topology(struct buf *out, struct cursor *cursor)
{
	put_list(out, cursor, put_numa_node, "; ");
}

/* Caches that differ only in their CPUs are counted, not listed. */
static void put_caches(struct buf *out, struct cursor *cursor)
{
	enum { KINDS = 16 };
	struct cache {
		uint32_t level, count;
		struct bytes type, size;
	} kinds[KINDS] = {0};

	cursor_u32(cursor); /* a version */
	for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
		struct cache cache = {.level = cursor_u32(cursor)}, *kind = kinds;

		cursor_skip(cursor, 12); /* line size, sets and ways */
		cache.type = feature_string(cursor);
		cache.size = feature_string(cursor);
		feature_string(cursor);
		while (kind < kinds + KINDS && kind->count &&
		       !(kind->level == cache.level && bytes_equal(kind->type, cache.type) &&
			 bytes_equal(kind->size, cache.size)))
			kind++;
		if (kind < kinds + KINDS) {
			cache.count = kind->count + 1;
			*kind = cache;
		}
	}
	for (const struct cache *kind = kinds; kind < kinds + KINDS && kind->count; kind++) {
		buf_printf(out, "%s%u x L%u ", kind > kinds ? ", " : "", kind->count, kind->level);
		buf_put_bytes(out, kind->type);
		buf_putc(out, ' ');
		buf_put_bytes(out, kind->size);
	}
}

static void put_sample_times(struct buf *out, struct cursor *cursor)
{
	uint64_t first = cursor_u64(cursor), last = cursor_u64(cursor);

	if (!last)
		return;
	format_seconds(out, first, 0, TO_MICROSECONDS);
	buf_puts(out, " to ");
	format_seconds(out, last, 0, TO_MICROSECONDS);
}

static void put_memory_topology(struct buf *out, struct cursor *cursor)
{
	cursor_u64(cursor); /* a version */
	uint64_t block_size = cursor_u64(cursor), nodes = cursor_u64(cursor);

	buf_printf(out, "%" PRIu64 ", in blocks of %" PRIu64 " MB", nodes, block_size >> 20);
}

static void put_clock_resolution(struct buf *out, struct cursor *cursor)
{
	buf_printf(out, "%" PRIu64 " ns", cursor_u64(cursor));
}

static void put_version(struct buf *out, struct cursor *cursor)
{
	buf_printf(out, "version %" PRIu64, cursor_u64(cursor));
}

static void put_count(struct buf *out, struct cursor *cursor)
{
	uint32_t count = cursor_u32(cursor);

	if (count)
		buf_put_dec(out, count);
}

static void put_compression(struct buf *out, struct cursor *cursor)
{
	cursor_skip(cursor, 8); /* a version, and the codec, of which there is one */
	uint32_t level = cursor_u32(cursor), ratio = cursor_u32(cursor);

	buf_printf(out, "zstd, level %u", level);
	if (ratio)
		buf_printf(out, ", ratio %u", ratio);
}

static void put_pair(struct buf *out, struct cursor *cursor)
{
	put_string(out, cursor);
	buf_putc(out, '=');
	put_string(out, cursor);
}

static void put_pairs(struct buf *out, struct cursor *cursor)
{
	put_list(out, cursor, put_pair, ", ");
}

static void put_one_pmu_caps(struct buf *out, struct cursor *cursor)
{
	SCOPED_BUF caps = {0};

	put_pairs(&caps, cursor);
	put_string(out, cursor);
	buf_printf(out, ": %s", buf_string(&caps));
}

static void put_pmu_caps(struct buf *out, struct cursor *cursor)
{
	put_list(out, cursor, put_one_pmu_caps, "; ");
}

static void put_clock(struct buf *out, struct cursor *cursor)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	cursor_u32(cursor); /* a version */
	uint32_t id = cursor_u32(cursor);
	uint64_t wall_ns = cursor_u64(cursor);
	time_t wall = (time_t)(wall_ns / NS_PER_SEC);
	struct tm parts;
	char date[64] = "";

	if (gmtime_r(&wall, &parts))
		strftime(date, sizeof(date), "%F %T", &parts);
	buf_printf(out, "%s; ", id < COUNT_OF(names) && names[id] ? names[id] : "unknown");
	format_seconds(out, cursor_u64(cursor), 0, TO_MICROSECONDS);
	buf_printf(out, " was %s.%06" PRIu64 " UTC", date, wall_ns % NS_PER_SEC / NS_PER_US);
}

static void put_elf_machine(struct buf *out, struct cursor *cursor)
{
	uint32_t machine = cursor_u32(cursor), flags = cursor_u32(cursor);

	buf_printf(out, "%u, flags 0x%x", machine, flags);
}

static const struct {
	const char *name;
	put_fn *put;
} facts[] = {
	[FEATURE_CPU_COUNT] = {"cpus", put_cpu_count},
	[FEATURE_CPU_NAME] = {"cpu", put_string},
	[FEATURE_CPU_ID] = {"cpu id", put_string},
	[FEATURE_MEMORY] = {"memory", put_memory},
	[FEATURE_COMMAND_LINE] = {"command line", put_command_line},
	[FEATURE_CPU_TOPOLOGY] = {"cpu topology", put_cpu_topology},
	[FEATURE_NUMA_TOPOLOGY] = {"numa topology", put_numa_topology},
	[FEATURE_CACHE] = {"caches", put_caches},
	[FEATURE_SAMPLE_TIME] = {"sample times", put_sample_times},
	[FEATURE_MEMORY_TOPOLOGY] = {"memory nodes", put_memory_topology},
	[FEATURE_CLOCK_RESOLUTION] = {"clock resolution", put_clock_resolution},
	[FEATURE_DIRECTORY] = {"directory format", put_version},
	[FEATURE_BPF_PROGRAMS] = {"bpf programs", put_count},
	[FEATURE_BPF_BTF] = {"bpf type sections", put_count},
	[FEATURE_COMPRESSED] = {"compression", put_compression},
	[FEATURE_CPU_PMU_CAPS] = {"cpu pmu capabilities", put_pairs},
	[FEATURE_CLOCK_DATA] = {"clock", put_clock},
	[FEATURE_HYBRID_TOPOLOGY] = {"hybrid cpus", put_pairs},
	[FEATURE_PMU_CAPS] = {"pmu capabilities", put_pmu_caps},
	[FEATURE_SCHEDULER_DOMAINS] = {"schedstat version", put_count},
	[FEATURE_ELF_MACHINE] = {"elf machine", put_elf_machine},
	[FEATURE_CACHE_LINE] = {"cache line bytes", put_count},
};

bool facts_read_feature(struct recording *recording, enum feature id, struct cursor *cursor)
{
	SCOPED_BUF value = {0};

	if (id == 0 || id >= COUNT_OF(facts))
		return false;
	if (facts[id].put)
		facts[id].put(&value, cursor);
	if (value.size && !cursor->failed)
		recording_add_fact(recording, facts[id].name, "%s", buf_string(&value));
	return true;
}
