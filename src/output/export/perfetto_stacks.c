#include "output/export/perfetto_stacks.h"

#include "output/export/protobuf.h"

/* Field numbers. Every interned message has its id in field 1, and counts from 1. */
enum {
	ID = 1,

	PACKET_INTERNED_DATA = 12,

	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_MAPPING_PATH = 17,
	INTERNED_SOURCE_PATH = 18,
	INTERNED_MAPPING = 19,

	STRING_TEXT = 2,

	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,

	FRAME_NAME = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4,
	FRAME_FILE = 5,
	FRAME_LINE = 6,

	CALLSTACK_FRAME = 2,
};

/* True only the first time that the current sequence asks. */
static bool is_news(const struct perfetto_stacks *stacks, struct told *told, uint32_t id)
{
	uint32_t *first = vec_slot(&told->first, id);

	if (*first == stacks->sequence)
		return false;
	if (*first)
		return !map_slot(&told->others, map_key_pair(stacks->sequence, id))->number++;
	*first = stacks->sequence;
	return true;
}

static size_t open_interned(struct buf *out, unsigned field, uint64_t id)
{
	size_t message = protobuf_open(out, field);

	protobuf_number(out, ID, id);
	return message;
}

static void put_string(struct buf *out, unsigned field, uint64_t id, const char *text)
{
	size_t message = open_interned(out, field, id);

	protobuf_string(out, STRING_TEXT, text);
	protobuf_close(out, message);
}

static uint64_t intern_text(const struct perfetto_stacks *stacks, struct told *told, unsigned field,
			    const char *text, struct buf *out)
{
	uint32_t id = intern_add_string(&told->keys, text) + 1;

	if (is_news(stacks, told, id))
		put_string(out, field, id, text);
	return id;
}

/* A mapping, its path and its build id share one id. Perfetto puts the path's first slash. */
static uint64_t intern_mapping(struct perfetto_stacks *stacks, const struct function *function,
			       struct buf *out)
{
	struct image *image = function->image;
	uint32_t id = intern_add(&stacks->told[TOLD_IMAGES].keys, &image, sizeof(image)) + 1;

	if (!is_news(stacks, &stacks->told[TOLD_IMAGES], id))
		return id;
	const struct build_id *build_id = image ? image_build_id(image) : &(struct build_id){0};
	size_t message = open_interned(out, INTERNED_BUILD_ID, id);

	protobuf_bytes(out, STRING_TEXT, bytes_of(build_id->bytes, build_id->size));
	protobuf_close(out, message);
	put_string(out, INTERNED_MAPPING_PATH, id,
		   function->dso_path + (function->dso_path[0] == '/'));
	message = open_interned(out, INTERNED_MAPPING, id);
	protobuf_number(out, MAPPING_BUILD_ID, id);
	protobuf_number(out, MAPPING_PATH, id);
	protobuf_close(out, message);
	return id;
}

static void put_frame(struct perfetto_stacks *stacks, uint32_t id, struct buf *out)
{
	const struct table_frame *entry = &stacks->table.frames.items[id];
	const struct function *function =
		locations_function(stacks->table.locations, entry->frame.function);
	const char *path = entry->frame.file;
	uint64_t name = intern_text(stacks, &stacks->told[TOLD_NAMES], INTERNED_FUNCTION_NAME,
				    function->name, out);
	uint64_t file = path ? intern_text(stacks, &stacks->told[TOLD_FILES], INTERNED_SOURCE_PATH,
					   path, out)
			     : 0;
	uint64_t mapping = intern_mapping(stacks, function, out);
	size_t frame = open_interned(out, INTERNED_FRAME, id + 1);

	protobuf_number(out, FRAME_NAME, name);
	protobuf_number(out, FRAME_MAPPING, mapping);
	/* Perfetto takes frames of one name and address for one, whatever their files. */
	protobuf_number(out, FRAME_ADDRESS,
			function->language ? id + 1
					   : locations_redacted_offset(stacks->table.locations,
								       entry->location));
	if (file)
		protobuf_number(out, FRAME_FILE, file);
	if (entry->frame.line)
		protobuf_number(out, FRAME_LINE, entry->frame.line);
	protobuf_close(out, frame);
}

uint64_t perfetto_stacks_intern(struct perfetto_stacks *stacks, uint32_t stack, struct buf *out)
{
	if (!stacks->used.ids.count) /* the empty stack is always the first */
		id_set_add(&stacks->used,
			   locations_add_stack(stacks->table.locations, (struct stack){0}));
	uint32_t id = id_set_add(&stacks->used, stack) + 1;

	if (!is_news(stacks, &stacks->told[TOLD_STACKS], id))
		return id;
	size_t data = protobuf_open(out, PACKET_INTERNED_DATA);

	frame_table_walk(&stacks->table, stack);
	vec_each(frame, &stacks->table.path)
		if (is_news(stacks, &stacks->told[TOLD_FRAMES], *frame))
			put_frame(stacks, *frame, out);
	size_t callstack = open_interned(out, INTERNED_CALLSTACK, id);

	vec_each(frame, &stacks->table.path)
		protobuf_number(out, CALLSTACK_FRAME, *frame + 1);
	protobuf_close(out, callstack);
	protobuf_close(out, data);
	return id;
}

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
	frame_table_free(&stacks->table);
	id_set_free(&stacks->used);
	for (size_t i = 0; i < TOLD_COUNT; i++) {
		vec_free(&stacks->told[i].first);
		map_free(&stacks->told[i].others);
		intern_free(&stacks->told[i].keys);
	}
}
