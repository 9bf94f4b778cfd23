#include "record/file/flight.h"

enum { STRETCHES = 8 };

static void stretch_free(struct stretch *stretch)
{
	buf_free(&stretch->scene);
	buf_free(&stretch->records);
	free(stretch);
}

static uint64_t stretch_size(const struct stretch *stretch)
{
	return stretch->scene.size + stretch->records.size;
}

static void flush(struct flight *flight)
{
	struct error impossible;

	if (flight->writer)
		writer_flush(flight->writer, &impossible);
}

/* The latest stretch stays whatever its size, or a dump just now would be empty. */
static void make_room(struct flight *flight)
{
	uint64_t size = flight->budget / STRETCHES;
	size_t dropped = 0;

	vec_each(stretch, &flight->stretches)
		size += stretch_size(*stretch);
	for (; size > flight->budget && dropped + 1 < flight->stretches.count; dropped++) {
		size -= stretch_size(flight->stretches.items[dropped]);
		stretch_free(flight->stretches.items[dropped]);
	}
	flight->stretches.count -= dropped;
	for (size_t i = 0; i < flight->stretches.count; i++)
		flight->stretches.items[i] = flight->stretches.items[i + dropped];
}

struct stretch *flight_begin_stretch(struct flight *flight)
{
	struct stretch *stretch = NEW(struct stretch);

	flush(flight);
	writer_free(flight->writer);
	make_room(flight);
	vec_push(&flight->stretches, stretch);
	flight->writer = writer_new(&(struct writer_options){.memory = &stretch->records,
							     .big_endian = host_is_big_endian()});
	return stretch;
}

bool flight_stretch_is_full(const struct flight *flight)
{
	const struct stretch *stretch = *vec_last(&flight->stretches);

	return stretch->records.size >= MAX(flight->budget / STRETCHES, stretch->scene.size);
}

struct sample_tally flight_dump(struct flight *flight, struct writer *to)
{
	struct sample_tally samples = {0};

	flush(flight);
	writer_put(to, buf_bytes(&flight->stretches.items[0]->scene));
	vec_each(stretch, &flight->stretches) {
		writer_replay(to, buf_bytes(&(*stretch)->records));
		sample_tally_add(&samples, (*stretch)->samples);
	}
	return samples;
}

void flight_free(struct flight *flight)
{
	writer_free(flight->writer);
	vec_each(stretch, &flight->stretches)
		stretch_free(*stretch);
	vec_free(&flight->stretches);
}
