#include "analysis/spans/span_stats.h"

void span_tally_add(struct span_tally *tally, const struct span *span)
{
	tally->count++;
	tally->by_status[span->status]++;
	if (span->status != SPAN_OK)
		return;
	vec_push(&tally->times, span_duration(span));
	tally->total += MIN(span_duration(span), ~tally->total);
}

/* A radix sort, so that ten times the values take ten times as long. */
static void sort_values(uint64_t *values, size_t count)
{
	SCOPED_FREE uint64_t *spare = xreallocarray(NULL, count, sizeof(*spare));
	uint64_t *from = values, *to = spare, bits = 0;

	for (size_t i = 0; i < count; i++)
		bits |= values[i];
	for (unsigned shift = 0; shift < 64 && bits >> shift; shift += 8) {
		size_t starts[257] = {0};
		uint64_t *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[(from[i] >> shift & 0xff) + 1]++;
		for (size_t digit = 1; digit < COUNT_OF(starts); digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[from[i] >> shift & 0xff]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != values)
		memcpy(values, from, count * sizeof(*values));
}

static uint64_t at_rank(const struct span_tally *tally, size_t thousandths)
{
	return tally->times.items[(tally->times.count * thousandths - 1) / 1000];
}

struct figures span_tally_figures(struct span_tally *tally)
{
	size_t count = tally->times.count;

	if (!count)
		return (struct figures){0};
	if (tally->sorted_count != count)
		sort_values(tally->times.items, count);
	tally->sorted_count = count;
	return (struct figures){
		.count = count,
		.total = tally->total,
		.min = tally->times.items[0],
		.average = tally->total / count,
		.max = at_rank(tally, 1000),
		.p50 = at_rank(tally, 500),
		.p90 = at_rank(tally, 900),
		.p99 = at_rank(tally, 990),
		.p999 = at_rank(tally, 999),
	};
}

struct log_histogram span_tally_histogram(const struct span_tally *tally)
{
	struct log_histogram histogram = {.first = COUNT_OF(histogram.counts)};

	vec_each(value, &tally->times) {
		uint64_t microseconds = *value / NS_PER_US;
		size_t bucket = microseconds ? 64 - (size_t)__builtin_clzll(microseconds) : 0;

		histogram.counts[bucket]++;
		histogram.highest = MAX(histogram.highest, histogram.counts[bucket]);
		histogram.first = MIN(histogram.first, bucket);
		histogram.end = MAX(histogram.end, bucket + 1);
	}
	return histogram;
}

const char *stream_host(const struct stream *stream)
{
	return stream->recording->hostname ? stream->recording->hostname : stream->recording->path;
}

uint32_t span_groups_add(struct span_groups *groups, const char *name, const struct span *span)
{
	uint32_t id = intern_add_string(&groups->names, name);

	span_tally_add(vec_slot(&groups->tallies, id), span);
	return id;
}

void start_with_host(struct buf *name, const struct session *session, uint32_t stream)
{
	name->size = 0;
	if (session_streams(session)->count > 1)
		buf_printf(name, "%s ", stream_host(session_stream(session, stream)));
}

const char *span_task_name(const struct span *span, const struct session *session, struct buf *name)
{
	start_with_host(name, session, span->stream);
	buf_puts(name, session_comm(session, span->comm));
	buf_putc(name, '-');
	buf_put_signed(name, span->tid);
	return buf_string(name);
}

static int by_total(const void *a, const void *b, void *context)
{
	const struct span_tally *tallies = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = COMPARE(tallies[right].total, tallies[left].total);

	return order ? order : COMPARE(left, right);
}

uint32_t *span_groups_rank(const struct span_groups *groups)
{
	uint32_t *ids = xcalloc(groups->tallies.count + 1, sizeof(*ids));

	for (uint32_t id = 0; id < groups->tallies.count; id++)
		ids[id] = id;
	qsort_r(ids, groups->tallies.count, sizeof(*ids), by_total, groups->tallies.items);
	return ids;
}

void span_groups_free(struct span_groups *groups)
{
	vec_each(tally, &groups->tallies)
		vec_free(&tally->times);
	vec_free(&groups->tallies);
	intern_free(&groups->names);
}

void span_ranking_add(struct span_ranking *ranking, size_t limit, const struct span *span,
		      size_t span_size)
{
	uint64_t duration = span_duration(span);

	if (span->status != SPAN_OK || !limit)
		return;
	if (ranking->spans.count < limit)
		vec_push(&ranking->spans, xmalloc(span_size));
	else if (duration <= span_duration(*vec_last(&ranking->spans)))
		return;
	struct span **place = vec_last(&ranking->spans), *copy = *place;

	for (; place > ranking->spans.items && span_duration(place[-1]) < duration; place--)
		*place = place[-1];
	*place = memcpy(copy, span, span_size);
}

void span_ranking_free(struct span_ranking *ranking)
{
	vec_each(span, &ranking->spans)
		free(*span);
	vec_free(&ranking->spans);
}

void span_history_add(span_history *history, const struct span *span)
{
	struct span_points *stream = vec_slot(history, span->stream);

	if (span->status == SPAN_OK)
		vec_push(&stream->points, (struct span_point){span->start, span_duration(span)});
}

void span_history_free(span_history *history)
{
	vec_each(stream, history)
		vec_free(&stream->points);
	vec_free(history);
}

/* The first of 1, 2, 5, 10, 20... microseconds that needs no more than `most` slices. */
static uint64_t round_step(uint64_t first, uint64_t last, size_t most)
{
	uint64_t step = NS_PER_US;

	for (unsigned i = 0; last / step - first / step >= most; i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	return step;
}

struct timeline span_timeline(const struct span_points *points)
{
	struct timeline timeline = {0};
	uint64_t first = UINT64_MAX, last = 0;

	if (!points->points.count)
		return timeline;
	vec_each(point, &points->points) {
		first = MIN(first, point->start);
		last = MAX(last, point->start);
	}
	timeline.step = round_step(first, last, COUNT_OF(timeline.slices));
	timeline.start = first - first % timeline.step;
	timeline.count = (last - timeline.start) / timeline.step + 1;
	vec_each(point, &points->points) {
		struct time_slice *slice =
			&timeline.slices[(point->start - timeline.start) / timeline.step];

		slice->count++;
		slice->total += point->duration;
		slice->max = MAX(slice->max, point->duration);
	}
	return timeline;
}
