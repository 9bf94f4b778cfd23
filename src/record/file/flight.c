#include "record/file/flight.h"

enum { SEGMENTS = 8 };

static void segment_free(struct segment *segment)
{
	buf_free(&segment->snapshot);
	buf_free(&segment->records);
	free(segment);
}

static uint64_t segment_size(const struct segment *segment)
{
	return segment->snapshot.size + segment->records.size;
}

static void flush(struct flight *flight)
{
	struct error impossible;

	if (flight->writer)
		writer_flush(flight->writer, &impossible);
}

/* The latest segment stays whatever its size, or a dump just now would be empty. */
static void make_room(struct flight *flight)
{
	uint64_t size = flight->budget / SEGMENTS;
	size_t dropped = 0;

	vec_each(segment, &flight->segments)
		size += segment_size(*segment);
	for (; size > flight->budget && dropped + 1 < flight->segments.count; dropped++) {
		size -= segment_size(flight->segments.items[dropped]);
		segment_free(flight->segments.items[dropped]);
	}
	flight->segments.count -= dropped;
	for (size_t i = 0; i < flight->segments.count; i++)
		flight->segments.items[i] = flight->segments.items[i + dropped];
}

struct segment *flight_begin_segment(struct flight *flight)
{
	struct segment *segment = NEW(struct segment);

	flush(flight);
	writer_free(flight->writer);
	make_room(flight);
	vec_push(&flight->segments, segment);
	flight->writer = writer_new(&(struct writer_options){.memory = &segment->records,
							     .big_endian = host_is_big_endian()});
	return segment;
}

bool flight_segment_is_full(const struct flight *flight)
{
	const struct segment *segment = *vec_last(&flight->segments);

	return segment->records.size >= MAX(flight->budget / SEGMENTS, segment->snapshot.size);
}

struct sample_tally flight_dump(struct flight *flight, struct writer *to)
{
	struct sample_tally samples = {0};

	flush(flight);
	writer_put(to, buf_bytes(&flight->segments.items[0]->snapshot));
	vec_each(segment, &flight->segments) {
		writer_replay(to, buf_bytes(&(*segment)->records));
		sample_tally_add(&samples, (*segment)->samples);
	}
	return samples;
}

void flight_free(struct flight *flight)
{
	writer_free(flight->writer);
	vec_each(segment, &flight->segments)
		segment_free(*segment);
	vec_free(&flight->segments);
}
