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

uint64_t reader_stored_size(const struct reader *reader)
{
	uint64_t size = 0;

	vec_each(part, &reader->parts)
		size += part_stored_size(part);
	return size;
}

/* No real file has more gaps and symbols than bytes, however well it compresses. */
static void add_made(struct reader *reader, record_refs *refs, uint64_t time,
		     struct made_event event)
{
	enum { ALWAYS_ALLOWED = 1 << 16 };
	struct recording *recording = reader_recording(reader);

	if (reader->made_count >= ALWAYS_ALLOWED &&
	    reader->made_count >= reader_stored_size(reader)) {
		recording->incomplete =
			"the file has more gaps and symbols than bytes, which is the limit";
		return;
	}
	reader->made_count++;
	struct arena *arena = event.type == EVENT_GAP ? &recording->arena : &reader->made_symbols;

	vec_push(refs,
		 ((struct record_ref){time, .record = arena_copy(arena, &event, sizeof(event))}));
}

void reader_add_gap(struct reader *reader, uint64_t time, struct gap gap)
{
	add_made(reader, reader->refs, time, (struct made_event){.type = EVENT_GAP, .gap = gap});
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
	add_made(reader, &reader->symbols, 0,
		 (struct made_event){.type = EVENT_IMAGE_SYMBOL, .image_symbol = symbol});
}

void reader_add_jit_function(struct reader *reader, const struct jit_function_event *function)
{
	function = arena_copy(&reader_recording(reader)->arena, function, sizeof(*function));
	add_made(reader, &reader->symbols, 0,
		 (struct made_event){.type = EVENT_JIT_FUNCTION, .jit_function = function});
}

void reader_add_language_function(struct reader *reader, const struct language_function *function)
{
	function = arena_copy(&reader_recording(reader)->arena, function, sizeof(*function));
	add_made(reader, &reader->symbols, 0,
		 (struct made_event){.type = EVENT_LANGUAGE_FUNCTION,
				     .language_function = function});
}

void reader_add_build_id(struct reader *reader, struct bytes path, struct build_id id)
{
	uint32_t known = intern_count(&reader->known_build_ids);
	SCOPED_BUF key = {0};

	buf_put(&key, id.bytes, sizeof(id.bytes));
	buf_put_bytes(&key, path);
	if (id.size && intern_add(&reader->known_build_ids, key.data, key.size) == known) {
		struct recorded_build_id entry = {reader_keep_string(reader, path), id};

		map_slot(&reader->build_id_index, hash_bytes(path.data, path.size))->number = known;
		vec_push(&reader_recording(reader)->build_ids, entry);
	}
}

struct build_id reader_build_id_of(const struct reader *reader, const char *path)
{
	const union map_value *index =
		map_find(&reader->build_id_index, hash_bytes(path, strlen(path)));

	return index ? reader->source.recording.build_ids.items[index->number].id
		     : (struct build_id){0};
}
