#include "output/spans/span_summary.h"

#include <inttypes.h>
#include <math.h>

#include "base/escape.h"

enum { BAR_WIDTH = 40 };

static double milliseconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_MS;
}

void summary_put_tally(struct buf *out, struct span_tally *tally)
{
	struct figures times = span_tally_figures(tally);
	/* Microseconds are fine enough, unless the typical span is hardly longer. */
	int digits = times.p50 < 20 * NS_PER_US ? 6 : 3;

	if (times.count != tally->count) {
		buf_printf(out, "  Whole, and so in the times: %" PRIu64, times.count);
		for (enum span_status status = SPAN_OK + 1; status < SPAN_STATUS_COUNT; status++)
			if (tally->by_status[status])
				buf_printf(out, "; %s: %" PRIu64, span_status_names[status],
					   tally->by_status[status]);
		buf_putc(out, '\n');
	}
	if (!times.count)
		return;
	buf_printf(out, "  Latency: total %.*f ms, max %.*f ms, avg %.*f ms, min %.*f ms\n", digits,
		   milliseconds(times.total), digits, milliseconds(times.max), digits,
		   milliseconds(times.average), digits, milliseconds(times.min));
	buf_printf(out, "  Percentiles: p50 %.*f ms, p90 %.*f ms, p99 %.*f ms, p99.9 %.*f ms\n",
		   digits, milliseconds(times.p50), digits, milliseconds(times.p90), digits,
		   milliseconds(times.p99), digits, milliseconds(times.p999));
}

/* Ends the line. What is not zero is always seen. */
static void put_bar(struct buf *out, uint64_t value, uint64_t highest)
{
	if (value) {
		buf_puts(out, "  ");
		buf_fill(out, '#', (size_t)ceil((double)value / (double)highest * BAR_WIDTH));
	}
	buf_putc(out, '\n');
}

void summary_put_histogram(struct buf *out, const char *title, const struct span_tally *tally)
{
	struct log_histogram histogram = span_tally_histogram(tally);

	if (!tally->times.count)
		return;
	buf_printf(out, "\n%s\n%12s %12s %10s\n", title, "from_ms", "below_ms", "count");
	for (size_t i = histogram.first; i < histogram.end; i++) {
		buf_printf(out, "%12.3f %12.3f %10" PRIu64, milliseconds(log_histogram_floor(i)),
			   milliseconds(log_histogram_floor(i + 1)), histogram.counts[i]);
		put_bar(out, histogram.counts[i], histogram.highest);
	}
}

static void put_slices(struct buf *out, const struct timeline *timeline)
{
	int digits = timeline->step < NS_PER_MS ? 6 : 3;
	uint64_t highest = 0;

	for (size_t i = 0; i < timeline->count; i++)
		highest = MAX(highest, timeline->slices[i].total);
	buf_printf(out, "%14s %10s %12s %12s\n", "start_s", "count", "max_ms", "total_ms");
	for (size_t i = 0; i < timeline->count; i++) {
		const struct time_slice *slice = &timeline->slices[i];

		buf_printf(out, "%14.*f %10" PRIu64, digits,
			   (double)(timeline->start + i * timeline->step) / 1e9, slice->count);
		if (slice->count)
			buf_printf(out, " %12.3f %12.3f", milliseconds(slice->max),
				   milliseconds(slice->total));
		put_bar(out, slice->total, highest);
	}
}

void summary_put_timelines(struct buf *out, const char *title, const struct session *session,
			   const span_history *history)
{
	for (size_t stream = 0; stream < history->count; stream++) {
		struct timeline timeline = span_timeline(&history->items[stream]);
		const char *path = session_stream(session, stream)->recording->path;

		if (!timeline.count)
			continue;
		buf_printf(out, "\n%s", title);
		if (session_streams(session)->count > 1) {
			buf_puts(out, " in ");
			escape_text(out, bytes_of_string(path));
		}
		buf_printf(out, ", in slices of %g ms\n", milliseconds(timeline.step));
		put_slices(out, &timeline);
	}
}

void summary_put_brief(struct table *table, struct span_tally *tally, int digits)
{
	struct figures times = span_tally_figures(tally);
	const uint64_t values[] = {times.total, times.average, times.p50, times.p99, times.max};

	table_unsigned(table, tally->count);
	table_unsigned(table, tally->count - times.count);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		table_decimal(table, times.count ? milliseconds(values[i]) : (double)NAN, digits);
}

void summary_put_full(struct table *table, struct span_tally *tally)
{
	struct figures times = span_tally_figures(tally);
	const uint64_t values[] = {times.total, times.min, times.average, times.p50,
				   times.p90,   times.p99, times.p999,    times.max};

	table_unsigned(table, tally->count);
	for (size_t status = 0; status < SPAN_STATUS_COUNT; status++)
		table_unsigned(table, tally->by_status[status]);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		table_count(table, times.count ? values[i] : UINT64_MAX);
}

void summary_put_rest(struct buf *out, size_t count, size_t shown)
{
	if (count > shown)
		buf_printf(out, "and %zu more; --top N shows them\n", count - shown);
}
