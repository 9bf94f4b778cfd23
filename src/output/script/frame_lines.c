#include "output/script/frame_lines.h"

#include "base/escape.h"
#include "base/file.h"
#include "output/script/script_fields.h"

enum { ADDRESS_WIDTH = 16 };

/* The fields from sym to srcline decide the text, and so does whether it is in a chain. */
enum { STYLE_FIELDS = FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_DSOFF | FIELD_SRCLINE };
enum { STYLE_COUNT = 2 * (STYLE_FIELDS / FIELD_SYM + 1) };

struct rendered {
	char *text;
	uint64_t ip; /* the address that the text shows now */
	uint32_t size;
};

typedef VEC(struct rendered) rendered_locations;

struct frame_lines {
	struct locations *locations;
	rendered_locations by_style[STYLE_COUNT];
	struct buf scratch;
	struct arena arena;
};

struct frame_lines *frame_lines_new(struct locations *locations)
{
	struct frame_lines *lines = NEW(struct frame_lines);

	lines->locations = locations;
	return lines;
}

void frame_lines_free(struct frame_lines *lines)
{
	for (size_t style = 0; style < STYLE_COUNT; style++)
		vec_free(&lines->by_style[style]);
	buf_free(&lines->scratch);
	arena_free(&lines->arena);
	free(lines);
}

void frame_put_symbol(struct buf *out, const struct function *function,
		      const struct frames *offset_in)
{
	escape_text(out, bytes_of_string(function->named ? function->name : "[unknown]"));
	if (offset_in && function->named && function->kind != FUNCTION_LABEL) {
		buf_puts(out, "+0x");
		buf_put_hex(out, offset_in->distance);
	}
}

static void put_frame(struct frame_lines *lines, uint32_t location, struct frame frame, uint64_t ip,
		      uint32_t fields)
{
	const struct function *function = locations_function(lines->locations, frame.function);
	struct frames frames = locations_frames(lines->locations, location);
	struct buf *out = &lines->scratch;

	buf_put_hex_padded(out, ip, ADDRESS_WIDTH, ' ');
	if (fields & FIELD_SYM) {
		buf_putc(out, ' ');
		frame_put_symbol(out, function, fields & FIELD_SYMOFF ? &frames : NULL);
	}
	if (fields & (FIELD_DSO | FIELD_DSOFF) && !function->inlined) {
		buf_puts(out, " (");
		escape_text(out, bytes_of_string(function->dso_path));
		if (fields & FIELD_DSOFF && function->image) {
			buf_puts(out, "+0x");
			buf_put_hex(out,
				    location_offset(locations_get(lines->locations, location)));
		}
		buf_putc(out, ')');
	}
	if (fields & FIELD_SRCLINE) {
		buf_puts(out, "\n  ");
		escape_text(out, bytes_of_string(frame.file ? path_basename(frame.file) : "??"));
		buf_printf(out, ":%u", frame.line);
	}
	if (function->inlined)
		buf_puts(out, " (inlined)");
}

static struct rendered render(struct frame_lines *lines, uint32_t id, uint64_t ip, uint32_t fields,
			      bool in_chain)
{
	struct frames frames = locations_frames(lines->locations, id);
	struct buf *out = &lines->scratch;

	out->size = 0;
	for (uint32_t i = 0; i < (in_chain ? frames.count : 1); i++) {
		struct frame frame = frames.items[i];

		if (!in_chain)
			frame.function = frames.items[frames.count - 1].function;
		buf_putc(out, in_chain ? '\t' : ' ');
		put_frame(lines, id, frame, ip, fields);
		buf_puts(out, in_chain ? "\n" : "");
	}
	return (struct rendered){arena_copy(&lines->arena, out->data, out->size), ip,
				 (uint32_t)out->size};
}

/* Another process has the same code elsewhere. Names are escaped, so a tab starts each line. */
static void readdress(struct frame_lines *lines, struct rendered *rendered, uint64_t ip)
{
	lines->scratch.size = 0;
	buf_put_hex_padded(&lines->scratch, ip, ADDRESS_WIDTH, ' ');
	for (char *line = rendered->text; line; line = strchr(line + 1, '\t'))
		memcpy(line + 1, lines->scratch.data, ADDRESS_WIDTH);
	rendered->ip = ip;
}

static inline void put_rendered(struct frame_lines *lines, uint32_t location, uint64_t ip,
				uint32_t fields, bool in_chain, struct buf *out)
{
	rendered_locations *cache =
		&lines->by_style[(fields & STYLE_FIELDS) / FIELD_SYM * 2 + in_chain];
	struct rendered *rendered = vec_slot(cache, location);

	if (UNLIKELY(!rendered->text))
		*rendered = render(lines, location, ip, fields, in_chain);
	else if (rendered->ip != ip)
		readdress(lines, rendered, ip);
	buf_put(out, rendered->text, rendered->size);
}

void frame_lines_put_stack(struct frame_lines *lines, struct stack stack, const uint64_t *ips,
			   uint32_t fields, struct buf *out)
{
	for (uint32_t i = 0; i < stack.count; i++)
		put_rendered(lines, stack.locations[i], ips[i], fields, true, out);
	/* Shaped like a frame, so that flame graphs made from this text show it too. */
	if (stack_end_is_cut(stack.end)) {
		buf_puts(out, "\t               0 [cut] (");
		buf_puts(out, stack_end_name(stack.end));
		buf_puts(out, ")\n");
	}
}

void frame_lines_put_location(struct frame_lines *lines, uint32_t location, uint64_t ip,
			      uint32_t fields, struct buf *out)
{
	put_rendered(lines, location, ip, fields, false, out);
}
