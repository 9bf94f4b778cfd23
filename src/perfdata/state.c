#include "perfdata/state.h"

#include <inttypes.h>

struct bytes reader_keep(struct reader *reader, struct bytes bytes)
{
	struct bytes file = reader->parts.items[0].input.whole;

	if ((uintptr_t)bytes.data - (uintptr_t)file.data < file.size)
		return bytes;
	return bytes_of(reader_keep_string(reader, bytes), bytes.size);
}

const char *reader_keep_string(struct reader *reader, struct bytes text)
{
	return arena_copy(&reader_recording(reader)->arena, text.data, text.size);
}

static struct made_event *make_event(struct reader *reader, enum event_type type)
{
	struct made_event *made = ARENA_NEW(&reader_recording(reader)->arena, struct made_event);

	made->type = type;
	return made;
}

void reader_add_gap(struct reader *reader, uint64_t time, struct gap gap)
{
	struct made_event *made = make_event(reader, EVENT_GAP);

	made->gap = gap;
	vec_push(reader->refs, ((struct record_ref){time, made}));
	reader->first_untimed = reader->refs->count;
}

void reader_add_damage(struct reader *reader, uint64_t offset, uint64_t size, const char *what)
{
	struct recording *recording = reader_recording(reader);

	if (!recording->incomplete)
		recording->incomplete =
			arena_printf(&recording->arena, "%s (at byte %" PRIu64 ")", what, offset);
	reader_add_gap(reader, reader->latest,
		       (struct gap){.cause = GAP_DAMAGED,
				    .certain = true,
				    .has_offset = true,
				    .offset = offset,
				    .amount = size,
				    .detail = what});
}

void reader_add_symbol(struct reader *reader, struct image_symbol_event symbol)
{
	struct made_event *made = make_event(reader, EVENT_IMAGE_SYMBOL);

	made->image_symbol = symbol;
	vec_push(&reader->symbols, ((struct record_ref){0, made}));
}

void reader_add_build_id(struct reader *reader, struct bytes path, struct build_id id)
{
	uint32_t known = intern_count(&reader->known_build_ids);
	SCOPED_BUF key = {0};

	buf_put(&key, id.bytes, sizeof(id.bytes));
	buf_put_bytes(&key, path);
	if (id.size && intern_add(&reader->known_build_ids, key.data, key.size) == known) {
		struct recorded_build_id entry = {reader_keep_string(reader, path), id};

		vec_push(&reader_recording(reader)->build_ids, entry);
	}
}
