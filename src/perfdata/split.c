#include "perfdata/split.h"

#include "perfdata/record_kind.h"

enum verdict {
	GOOD,
	DOUBTFUL, /* of an unknown type or longer than it needs to be: what follows must decide */
	BAD,
	SHORT, /* it goes on beyond the bytes at hand */
};

enum {
	/* perf's own TRACING_DATA record is no longer; simpleperf's once held the data. */
	TRACING_DATA_RECORD_SIZE = 16,
	TASK_TIME_SIZE = 8, /* the first kernels' FORK and EXIT lack their last field */
	TRACING_DATA_LIMIT = 1 << 30,
	SIMPLEPERF_RECORD_LIMIT = 1 << 28,
};

#define AUX_BUFFER_LIMIT (UINT64_C(1) << 32)

struct candidate {
	struct raw_record raw;
	size_t needed_size; /* what its fields account for */
};

static enum verdict judge_sample(const struct event_table *events, struct candidate *candidate)
{
	struct bytes record = candidate->raw.record;
	const struct layout *layout = event_table_for_sample(events, record);
	struct sample_parts parts;

	if (!layout || !layout_locate(layout, record, events->big_endian, &parts))
		return BAD;
	if (is_end_of_sample(
		    cursor_within(record, parts.end, record.size - parts.end, events->big_endian)))
		return GOOD;
	candidate->needed_size = parts.end;
	return DOUBTFUL;
}

static enum verdict judge_other(const struct event_table *events, struct candidate *candidate)
{
	uint32_t type = candidate->raw.type;
	struct bytes record = candidate->raw.record;
	size_t body_size = record_body_size(record, events->big_endian);

	if (!body_size)
		return BAD;
	if (!record_type_is_closed(type))
		return GOOD;
	size_t needed = ALIGN_UP(body_size, 8);

	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		needed += TASK_TIME_SIZE;
	if (type < RECORD_FIRST_USER_TYPE) {
		const struct layout *layout = event_table_for_trailer(events, record, body_size);

		needed += layout ? layout->trailer_size : 0;
	}
	candidate->needed_size = needed;
	return record.size <= needed ? GOOD : DOUBTFUL;
}

static enum verdict take_payload(struct cursor *rest, struct raw_record *raw)
{
	struct cursor body = record_body(raw->record, rest->big_endian);
	uint64_t size = 0, limit = 0;

	if (raw->type == RECORD_AUXTRACE) {
		size = cursor_u64(&body);
		limit = AUX_BUFFER_LIMIT;
	} else if (raw->type == RECORD_TRACING_DATA &&
		   raw->record.size <= TRACING_DATA_RECORD_SIZE) {
		size = cursor_u32(&body);
		limit = TRACING_DATA_LIMIT;
	}
	raw->payload = cursor_bytes(rest, size);
	return size > limit ? BAD : rest->failed ? SHORT : GOOD;
}

static enum verdict judge(const struct event_table *events, const uint8_t *at, const uint8_t *end,
			  struct candidate *candidate)
{
	bool big_endian = events->big_endian;
	struct cursor rest = {.at = at, .end = end, .big_endian = big_endian};
	struct raw_record *raw = &candidate->raw;

	if (cursor_left(&rest) < RECORD_HEADER_SIZE)
		return SHORT;
	size_t size = record_size(at, big_endian);

	raw->type = record_type(at, big_endian);
	if (record_type_is_simpleperf(raw->type))
		size |= (size_t)record_misc(at, big_endian) << 16;
	bool known = record_type_name(raw->type);

	if (size < RECORD_HEADER_SIZE || size > SIMPLEPERF_RECORD_LIMIT || !raw->type ||
	    (!known && size % 4))
		return BAD;
	raw->record = cursor_bytes(&rest, size);
	candidate->needed_size = size;
	enum verdict verdict = rest.failed ? SHORT : take_payload(&rest, raw);

	if (verdict != GOOD)
		return verdict;
	if (!known)
		return DOUBTFUL;
	return raw->type == PERF_RECORD_SAMPLE ? judge_sample(events, candidate)
					       : judge_other(events, candidate);
}

static const uint8_t *raw_end(const struct raw_record *raw)
{
	return raw->payload.data + raw->payload.size;
}

static bool starts_known_type(const struct event_table *events, const struct feed *feed,
			      const uint8_t *at)
{
	return feed->end - at < RECORD_HEADER_SIZE ||
	       record_type_name(record_type(at, events->big_endian));
}

/* Whether a good record, or the feed's end, comes at `at` or after a few doubtful ones there. */
static enum verdict judge_sequel(const struct event_table *events, const struct feed *feed,
				 const uint8_t *at)
{
	enum { DOUBTFUL_RUN = 8 };

	for (int i = 0; i < DOUBTFUL_RUN; i++) {
		struct candidate next;
		enum verdict verdict = judge(events, at, feed->end, &next);

		if (verdict == SHORT && feed->ended)
			return starts_known_type(events, feed, at) ? GOOD : BAD;
		if (verdict != DOUBTFUL)
			return verdict;
		at = raw_end(&next.raw);
	}
	return GOOD;
}

/* A size that damage has raised shows by the good record that it would swallow. */
static enum verdict settle_doubt(const struct event_table *events, const struct feed *feed,
				 const struct candidate *candidate)
{
	const struct raw_record *raw = &candidate->raw;
	struct candidate swallowed;

	if (candidate->needed_size < raw->record.size &&
	    judge(events, raw->record.data + candidate->needed_size, feed->end, &swallowed) == GOOD)
		return BAD;
	return judge_sequel(events, feed, raw_end(raw));
}

/* They are the commonest damage. Stops early enough for a type that starts with zeroes. */
static const uint8_t *skip_zeroes(const uint8_t *at, const uint8_t *end)
{
	while (end - at >= 16 && !(load_u64(at, false) | load_u64(at + 8, false)))
		at += 12;
	return at;
}

/* Moves to a record that another confirms, or to the end. False if the feed needs more bytes. */
static bool find_good_record(const struct event_table *events, struct feed *feed)
{
	for (; feed->at < feed->end; feed->at++) {
		struct candidate candidate;

		feed->at = skip_zeroes(feed->at, feed->end);
		if (!starts_known_type(events, feed, feed->at))
			continue;
		enum verdict verdict = judge(events, feed->at, feed->end, &candidate);

		if (verdict == GOOD || verdict == DOUBTFUL)
			verdict = settle_doubt(events, feed, &candidate);
		if (verdict == GOOD || (verdict == SHORT && !feed->ended))
			return verdict == GOOD;
	}
	return feed->ended;
}

static enum split_status pass_damage(const struct event_table *events, struct feed *feed,
				     struct raw_record *raw)
{
	if (!find_good_record(events, feed))
		return SPLIT_STARVED;
	feed->in_damage = false;
	raw->offset = feed->damage_offset;
	raw->size = feed_offset(feed) - feed->damage_offset;
	return SPLIT_DAMAGE;
}

enum split_status split_next(const struct event_table *events, struct feed *feed,
			     struct raw_record *raw)
{
	struct candidate candidate;

	if (feed->in_damage)
		return pass_damage(events, feed, raw);
	if (feed->at == feed->end)
		return feed->ended ? SPLIT_END : SPLIT_STARVED;
	enum verdict verdict = judge(events, feed->at, feed->end, &candidate);

	if (verdict == DOUBTFUL)
		verdict = settle_doubt(events, feed, &candidate);
	if (verdict == GOOD) {
		*raw = candidate.raw;
		feed->at = raw_end(raw);
		return SPLIT_RECORD;
	}
	if (verdict == SHORT && !feed->ended)
		return SPLIT_STARVED;
	bool may_be_cut = verdict == SHORT && starts_known_type(events, feed, feed->at);

	feed->in_damage = true;
	feed->damage_offset = feed_offset(feed);
	feed->at++;
	enum split_status status = pass_damage(events, feed, raw);

	return may_be_cut && feed->at == feed->end ? SPLIT_CUT : status;
}

/* Each record tells where the next is. Long ones are mostly alike, and only their ends matter. */
static inline void prefetch_after(struct bytes sample)
{
	enum { DISTANCE = 2048, RECORDS = 4 };

	if (sample.size < DISTANCE / RECORDS)
		prefetch_lines(sample.data, DISTANCE, 3);
	else
		prefetch_lines(sample.data, RECORDS * sample.size - 2 * CACHE_LINE, 9);
}

static inline __attribute__((always_inline)) size_t
take_samples(const struct event_table *events, struct cursor *rest, struct record_ref *refs,
	     size_t most, uint64_t *latest, bool is_lasting, bool big_endian)
{
	struct event_table table = *events;
	const uint8_t *at = rest->at, *end = rest->end;
	uint64_t top = *latest;
	size_t count = 0;

	table.big_endian = big_endian;
	while (count < most && end - at >= RECORD_HEADER_SIZE &&
	       record_type(at, big_endian) == PERF_RECORD_SAMPLE) {
		struct bytes sample = bytes_of(at, record_size(at, big_endian));

		prefetch_after(sample);
		if (sample.size > (size_t)(end - at))
			break;
		const struct layout *layout = event_table_for_sample(&table, sample);
		enum sample_fit fit =
			layout ? layout_fit(layout, sample, big_endian) : SAMPLE_UNFIT;

		if (fit == SAMPLE_UNFIT)
			break;
		uint64_t time = layout->time_at ? load_time(at + layout->time_at, big_endian) : 0;

		refs[count++] = (struct record_ref){
			time,
			at,
			(int32_t)load_u32(at + layout->tid_at, big_endian),
			(int32_t)load_u32(at + layout->tid_at + 4, big_endian),
			layout->desc->index,
			(uint16_t)sample.size,
			is_lasting && fit == SAMPLE_ROUTINE,
			(record_misc(at, big_endian) & PERF_RECORD_MISC_CPUMODE_MASK) ==
				PERF_RECORD_MISC_KERNEL};
		top = MAX(top, time);
		at += sample.size;
	}
	rest->at = at;
	*latest = top;
	return count;
}

size_t split_samples(const struct event_table *events, struct feed *feed, struct record_ref *refs,
		     size_t most, size_t most_bytes, uint64_t *latest)
{
	struct cursor rest = {.at = feed->at, .end = feed->at + MIN(feed_left(feed), most_bytes)};
	size_t count =
		events->big_endian
			? take_samples(events, &rest, refs, most, latest, !feed->block.data, true)
			: take_samples(events, &rest, refs, most, latest, !feed->block.data, false);

	feed->at = rest.at;
	return count;
}
