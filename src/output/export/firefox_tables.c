#include "output/export/firefox_tables.h"

#include "analysis/flame.h"
#include "analysis/frame_table.h"
#include "base/map.h"

struct stack_node {
	uint32_t prefix, frame;
};

struct firefox_tables {
	struct sink *sink;
	struct frame_table table;
	VEC(struct stack_node) nodes;
	struct map node_ids;         /* by prefix and frame; plus one */
	VEC(uint32_t) node_by_stack; /* plus one */
	struct intern strings, sources, images, functions;
	VEC(struct table_frame) function_frames; /* the first frame of each function */
};

struct firefox_tables *firefox_tables_new(struct locations *locations, struct sink *sink)
{
	struct firefox_tables *self = NEW(struct firefox_tables);

	self->sink = sink;
	self->table.locations = locations;
	return self;
}

uint32_t firefox_string_id(struct firefox_tables *self, const char *text)
{
	return intern_add_string(&self->strings, text);
}

uint32_t firefox_stack_id(struct firefox_tables *self, uint32_t stack)
{
	uint32_t *known = vec_slot(&self->node_by_stack, stack), node = NO_ID;

	if (*known)
		return *known - 1;
	frame_table_walk(&self->table, stack);
	vec_each(frame, &self->table.path) {
		union map_value *child = map_slot(&self->node_ids, map_key_pair(node, *frame));

		if (!child->number) {
			vec_push(&self->nodes, (struct stack_node){node, *frame});
			child->number = self->nodes.count;
		}
		node = (uint32_t)child->number - 1;
	}
	*known = node + 1;
	return node;
}

static const struct function *function_of(const struct firefox_tables *self,
					  const struct table_frame *frame)
{
	return locations_function(self->table.locations, frame->frame.function);
}

static int64_t image_id(struct firefox_tables *self, const struct table_frame *frame)
{
	struct image *image = function_of(self, frame)->image;

	return image ? (int64_t)intern_add(&self->images, &image, sizeof(image)) : -1;
}

static struct image *image_at(const struct firefox_tables *self, size_t id)
{
	return *(struct image *const *)intern_key(&self->images, (uint32_t)id).data;
}

static uint32_t source_id(struct firefox_tables *self, const struct table_frame *frame)
{
	return frame->frame.file ? intern_add_string(&self->sources, frame->frame.file) : NO_ID;
}

/* Lines are counted in a function's one file, so a function that spans files is several. */
static uint32_t function_id(struct firefox_tables *self, const struct table_frame *frame)
{
	uint32_t key[] = {firefox_string_id(self, function_of(self, frame)->name),
			  (uint32_t)image_id(self, frame), source_id(self, frame),
			  function_of(self, frame)->first_line};
	uint32_t id = intern_add(&self->functions, key, sizeof(key));

	if (id == self->function_frames.count)
		vec_push(&self->function_frames, *frame);
	return id;
}

/* The profiler counts from an image's lowest address, which only its file tells. */
static int64_t address_of(const struct firefox_tables *self, const struct table_frame *frame)
{
	const struct code *code = &locations_get(self->table.locations, frame->location)->code;
	uint64_t address, base;

	if (!code->image || code->image->key.kind != IMAGE_FILE ||
	    !image_address_of(code->image, code->offset, &address) ||
	    !image_address_of(code->image, 0, &base) || address - base > INT32_MAX)
		return -1;
	return (int64_t)(address - base);
}

static void put_id(struct buf *out, uint32_t id)
{
	if (id == NO_ID)
		buf_puts(out, "null");
	else
		buf_put_dec(out, id);
}

static void put_line(struct buf *out, uint32_t line)
{
	put_id(out, line ? line : NO_ID);
}

static void put_frames(struct firefox_tables *self)
{
	const struct table_frame *frames = self->table.frames.items;
	size_t count = self->table.frames.count;

	open_table(self->sink, "frameTable", count);
	PUT_COLUMN(self->sink, "func", count, put_id, function_id(self, &frames[row]));
	PUT_COLUMN(self->sink, "address", count, buf_put_signed, address_of(self, &frames[row]));
	PUT_COLUMN(self->sink, "inlineDepth", count, put_id, frames[row].inline_depth);
	PUT_COLUMN(self->sink, "line", count, put_line, frames[row].frame.line);
	PUT_COLUMN(self->sink, "category", count, put_id,
		   flame_style_of(function_of(self, &frames[row])) & ~FLAME_INLINED);
	put_constant(self->sink, "subcategory", count, "0");
	put_constant(self->sink, "nativeSymbol", count, "null");
	put_constant(self->sink, "innerWindowID", count, "0");
	put_constant(self->sink, "column", count, "null");
	buf_putc(&self->sink->buf, '}');
}

static void put_functions(struct firefox_tables *self)
{
	const struct table_frame *frames = self->function_frames.items;
	size_t count = self->function_frames.count;

	open_table(self->sink, "funcTable", count);
	PUT_COLUMN(self->sink, "name", count, put_id,
		   firefox_string_id(self, function_of(self, &frames[row])->name));
	PUT_COLUMN(self->sink, "resource", count, buf_put_signed, image_id(self, &frames[row]));
	PUT_COLUMN(self->sink, "source", count, put_id, source_id(self, &frames[row]));
	/* Its filter "JavaScript" then leaves the frames of any language. */
	PUT_COLUMN(self->sink, "isJS", count, buf_puts,
		   function_of(self, &frames[row])->language ? "true" : "false");
	put_constant(self->sink, "relevantForJS", count, "false");
	PUT_COLUMN(self->sink, "lineNumber", count, put_line,
		   function_of(self, &frames[row])->first_line);
	put_constant(self->sink, "columnNumber", count, "null");
	buf_putc(&self->sink->buf, '}');
}

static void put_shared(struct firefox_tables *self)
{
	json_open(&self->sink->buf, "shared", '{');
	open_table(self->sink, "stackTable", self->nodes.count);
	PUT_COLUMN(self->sink, "prefix", self->nodes.count, put_id, self->nodes.items[row].prefix);
	PUT_COLUMN(self->sink, "frame", self->nodes.count, put_id, self->nodes.items[row].frame);
	buf_putc(&self->sink->buf, '}');
	put_frames(self);
	put_functions(self);

	size_t images = intern_count(&self->images), sources = intern_count(&self->sources);

	open_table(self->sink, "resourceTable", images);
	PUT_COLUMN(self->sink, "lib", images, buf_put_dec, row);
	PUT_COLUMN(self->sink, "name", images, put_id,
		   firefox_string_id(self, image_at(self, row)->name));
	put_constant(self->sink, "host", images, "null");
	put_constant(self->sink, "type", images, "1"); /* a library */
	buf_putc(&self->sink->buf, '}');

	open_table(self->sink, "sources", sources);
	PUT_COLUMN(self->sink, "filename", sources, put_id,
		   firefox_string_id(self, intern_string(&self->sources, (uint32_t)row)));
	put_constant(self->sink, "uuid", sources, "null");
	buf_puts(&self->sink->buf, "}, \"nativeSymbols\": {\"length\": 0, \"libIndex\": [], "
				   "\"address\": [], \"name\": [], \"functionSize\": []}");
	PUT_COLUMN(self->sink, "stringArray", intern_count(&self->strings), escape_json,
		   intern_key(&self->strings, (uint32_t)row));
	buf_putc(&self->sink->buf, '}');
}

static void put_library(struct buf *out, struct image *image)
{
	/* Breakpad reads the first sixteen bytes of a build id as a little-endian GUID. */
	static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
	const struct build_id *id = image_build_id(image);
	char text[BUILD_ID_TEXT_SIZE];

	buf_puts(out, "{\"arch\": \"\", \"breakpadId\": \"");
	for (size_t i = 0; id->size && i < COUNT_OF(guid_order); i++)
		buf_printf(out, "%02X", id->bytes[guid_order[i]]);
	buf_puts(out, id->size ? "0\"" : "\"");
	json_string(out, "codeId", build_id_text(id, text));
	json_string(out, "name", image->name);
	json_string(out, "path", image->key.path);
	json_string(out, "debugName", image->name);
	json_string(out, "debugPath", image->key.path);
	buf_putc(out, '}');
}

void firefox_tables_finish(struct firefox_tables *self)
{
	put_shared(self);
	PUT_COLUMN(self->sink, "libs", intern_count(&self->images), put_library,
		   image_at(self, row));
	frame_table_free(&self->table);
	vec_free(&self->nodes);
	map_free(&self->node_ids);
	vec_free(&self->node_by_stack);
	intern_free(&self->strings);
	intern_free(&self->sources);
	intern_free(&self->images);
	intern_free(&self->functions);
	vec_free(&self->function_frames);
	free(self);
}
