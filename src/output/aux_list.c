#include "output/aux_list.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/format.h"
#include "output/gap_text.h"
#include "output/json.h"

static const struct {
	uint64_t bit;
	const char *name;
} flag_names[] = {
	{PERF_AUX_FLAG_TRUNCATED, "truncated"},      {PERF_AUX_FLAG_OVERWRITE, "overwrite"},
	{PERF_AUX_FLAG_PARTIAL, "partial"},          {PERF_AUX_FLAG_COLLISION, "collision"},
	{PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW, "raw"},
};

void aux_list_put_flags(struct buf *out, uint64_t flags)
{
	size_t start = out->size;

	for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
		if (flags & flag_names[i].bit)
			buf_printf(out, "%s%s", out->size > start ? "," : "", flag_names[i].name);
		flags &= ~flag_names[i].bit;
	}
	if (flags)
		buf_printf(out, "%s0x%" PRIx64, out->size > start ? "," : "", flags);
	if (out->size == start)
		buf_putc(out, '-');
}

static void put_id(struct buf *out, int32_t id, int width)
{
	if (id == ID_UNKNOWN)
		buf_printf(out, " %*s", width, "-");
	else
		buf_printf(out, " %*d", width, id);
}

static void put_fragment(struct buf *out, const struct fragment *fragment)
{
	if (fragment->time == TIME_UNKNOWN)
		buf_printf(out, "%17s", "-");
	else
		format_seconds(out, fragment->time, 7, TO_NANOSECONDS);
	put_id(out, fragment->cpu, 4);
	put_id(out, fragment->tid, 7);
	buf_printf(out, " %#10" PRIx64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %12" PRIu64 "  ",
		   fragment->offset, fragment->size, fragment->held, fragment->ranges,
		   fragment->instructions);
	aux_list_put_flags(out, fragment->flags);
	buf_putc(out, '\n');
	vec_each(listed, &fragment->gaps) {
		buf_puts(out, "    ");
		gap_text_put(&(struct event){.time = listed->time,
					     .cpu = listed->cpu,
					     .gap = listed->gap},
			     out);
	}
}

void aux_list_put_text(struct buf *out, const struct aux_stats *stats)
{
	uint64_t bytes = 0, ranges = 0, instructions = 0, gaps = 0;

	if (!stats->fragments.count) {
		buf_puts(out, "The recording has no hardware trace.\n");
		return;
	}
	buf_printf(out, "%17s %4s %7s %10s %9s %9s %9s %12s  %s\n", "end time", "cpu", "tid",
		   "offset", "bytes", "in file", "ranges", "instructions", "flags");
	vec_each(fragment, &stats->fragments) {
		put_fragment(out, fragment);
		bytes += fragment->held;
		ranges += fragment->ranges;
		instructions += fragment->instructions;
		gaps += fragment->gaps.count;
	}
	buf_printf(out,
		   "fragments: %zu, bytes in file: %" PRIu64 ", ranges: %" PRIu64
		   ", instructions: %" PRIu64 ", gaps: %" PRIu64 "\n",
		   stats->fragments.count, bytes, ranges, instructions, gaps);
}

static void open_json_object(struct buf *out, uint64_t time, int32_t cpu, uint64_t offset)
{
	json_open(out, NULL, '{');
	if (time != TIME_UNKNOWN)
		json_unsigned(out, "time_ns", time);
	json_id(out, "cpu", cpu);
	json_unsigned(out, "offset", offset);
}

static void put_json_gaps(struct buf *out, const struct fragment *fragment)
{
	json_open(out, "gaps", '[');
	vec_each(listed, &fragment->gaps) {
		open_json_object(out, listed->time, listed->cpu, listed->gap.offset);
		json_string(out, "cause", gap_cause_name(listed->gap.cause));
		json_bool(out, "certain", listed->gap.certain);
		if (listed->gap.amount)
			json_unsigned(out, "amount", listed->gap.amount);
		json_string(out, "detail", listed->gap.detail);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

void aux_list_put_json(struct buf *out, const struct aux_stats *stats)
{
	json_open(out, "fragments", '[');
	vec_each(fragment, &stats->fragments) {
		open_json_object(out, fragment->time, fragment->cpu, fragment->offset);
		json_id(out, "tid", fragment->tid);
		json_unsigned(out, "bytes", fragment->size);
		json_unsigned(out, "bytes_in_file", fragment->held);
		json_unsigned(out, "ranges", fragment->ranges);
		json_unsigned(out, "instructions", fragment->instructions);
		json_open(out, "flags", '[');
		for (size_t i = 0; i < COUNT_OF(flag_names); i++)
			json_string(out, NULL,
				    fragment->flags & flag_names[i].bit ? flag_names[i].name
									: NULL);
		buf_putc(out, ']');
		put_json_gaps(out, fragment);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}
