/*
 * Takes CoreSight's 16-byte frames apart. OpenCSD can do that too, but then all sources move in
 * step: none can wait for its time to come, or start again alone after an error.
 */
#include "auxtrace/etm.h"

enum { FRAME_SIZE = 16, FIRST_RESERVED_ID = 0x70, NO_SOURCE = TRACE_ID_COUNT };

struct splitter {
	struct source_trace *sources;
	unsigned id;
	size_t offset, ownerless;
};

static void put_byte(struct splitter *splitter, uint8_t byte)
{
	splitter->ownerless += splitter->id == NO_SOURCE && byte;
	if (!splitter->id || splitter->id >= FIRST_RESERVED_ID)
		return;
	struct source_trace *source = &splitter->sources[splitter->id];

	if (!source->frames.count || vec_last(&source->frames)->offset != splitter->offset)
		vec_push(&source->frames,
			 (struct frame_mark){source->bytes.size, splitter->offset});
	buf_putc(&source->bytes, (char)byte);
}

/*
 * An even byte is data, or with its low bit set a new id. The last byte has a bit for each of them:
 * the data's low bit, or whether the id applies only after the next byte.
 */
static void split_frame(struct splitter *splitter, const uint8_t *frame)
{
	for (size_t i = 0; i < FRAME_SIZE; i += 2) {
		bool is_id = frame[i] & 1, extra = frame[FRAME_SIZE - 1] >> (i / 2) & 1;

		if (!is_id)
			put_byte(splitter, frame[i] | extra);
		else if (!extra)
			splitter->id = frame[i] >> 1;
		if (i + 2 < FRAME_SIZE)
			put_byte(splitter, frame[i + 1]);
		if (is_id)
			splitter->id = frame[i] >> 1;
	}
}

static bool is_barrier(const uint8_t *frame)
{
	const uint64_t two_frame_syncs = 0x7fffffff7fffffff;

	return load_u64(frame, false) == two_frame_syncs &&
	       load_u64(frame + 8, false) == two_frame_syncs;
}

static void mark_barrier(struct splitter *splitter)
{
	splitter->id = NO_SOURCE;
	for (struct source_trace *source = splitter->sources;
	     source < splitter->sources + TRACE_ID_COUNT; source++)
		if (source->bytes.size >
		    (source->barriers.count ? *vec_last(&source->barriers) : 0))
			vec_push(&source->barriers, source->bytes.size);
}

size_t frames_split(struct bytes framed, struct source_trace sources[TRACE_ID_COUNT])
{
	struct splitter splitter = {.sources = sources, .id = NO_SOURCE};

	for (; framed.size - splitter.offset >= FRAME_SIZE; splitter.offset += FRAME_SIZE) {
		if (is_barrier(framed.data + splitter.offset))
			mark_barrier(&splitter);
		else
			split_frame(&splitter, framed.data + splitter.offset);
	}
	/* Without its last byte, a frame cannot be read. */
	for (size_t i = splitter.offset; i < framed.size; i++)
		splitter.ownerless += framed.data[i] != 0;
	return splitter.ownerless;
}

size_t source_trace_offset(const struct source_trace *source, size_t index)
{
	if (!source->frames.count)
		return index;
	size_t low = COUNT_LEADING(i, source->frames.count - 1,
				   source->frames.items[i + 1].index <= index);

	return source->frames.items[low].offset;
}

void source_trace_free(struct source_trace *source)
{
	buf_free(&source->bytes);
	vec_free(&source->frames);
	vec_free(&source->barriers);
}
