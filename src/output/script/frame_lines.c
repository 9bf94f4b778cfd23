#include "output/script/frame_lines.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/shared_vec.h"
#include "output/script/script_fields.h"

enum { ADDRESS_WIDTH = 16 };

/* The fields from sym to srcline decide the text, and so does whether it is in a chain. */
enum { STYLE_FIELDS = FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_DSOFF | FIELD_SRCLINE };
enum { STYLE_COUNT = 2 * (STYLE_FIELDS / FIELD_SYM + 1) };

struct rendered {
	uint64_t ip; /* the address that the text shows */
	size_t size;
	char text[];
};

typedef SHARED_VEC(_Atomic(const struct rendered *)) rendered_locations;

struct frame_lines {
	struct locations *locations;
	rendered_locations by_style[STYLE_COUNT];
	pthread_mutex_t lock; /* of the arena */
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
		shared_vec_free(&lines->by_style[style]);
	arena_free(&lines->arena);
	free(lines);
}

void frame_put_symbol(struct buf *out, const struct function *function,
		      const struct frames *offset_in)
{
	escape_text(out, bytes_of_string(function->named ? function->name : "[unknown]"));
	if (offset_in && function->named && function_is_code(function)) {
		buf_puts(out, "+0x");
		buf_put_hex(out, offset_in->distance);
	}
}

/* The library; or in a language the source, or why frames are missing. */
static void put_origin(const struct location *location, const struct function *function,
		       uint32_t fields, struct buf *out)
{
	const char *reason = location_gap_reason(location);

	buf_puts(out, " (");
	escape_text(out, bytes_of_string(reason           ? reason
					 : function->file ? function->file
							  : function->dso_path));
	if (function->file && location->code.offset) {
		buf_putc(out, ':');
		buf_put_dec(out, location->code.offset);
	} else if (fields & FIELD_DSOFF && function->image &&
		   !location_language_function(location)) {
		buf_puts(out, "+0x");
		buf_put_hex(out, location_offset(location));
	}
	buf_putc(out, ')');
}

static void put_frame(struct frame_lines *lines, uint32_t location, struct frame frame, uint64_t ip,
		      uint32_t fields, struct buf *out)
{
	const struct function *function = locations_function(lines->locations, frame.function);
	struct frames frames = locations_frames(lines->locations, location);
	const struct location *at = locations_get(lines->locations, location);
	bool has_offset = fields & FIELD_SYMOFF && !location_language_function(at);

	buf_put_hex_padded(out, ip, ADDRESS_WIDTH, ' ');
	if (fields & FIELD_SYM) {
		buf_putc(out, ' ');
		frame_put_symbol(out, function, has_offset ? &frames : NULL);
	}
	if (fields & (FIELD_DSO | FIELD_DSOFF) && !function->inlined)
		put_origin(at, function, fields, out);
	if (fields & FIELD_SRCLINE) {
		buf_puts(out, "\n  ");
		escape_text(out, bytes_of_string(frame.file ? path_basename(frame.file) : "??"));
		buf_printf(out, ":%u", frame.line);
	}
	if (function->inlined || at->flags & LOCATION_INLINED)
		buf_puts(out, " (inlined)");
}

static const struct rendered *render(struct frame_lines *lines, uint32_t id, uint64_t ip,
				     uint32_t fields, bool in_chain)
{
	struct frames frames = locations_frames(lines->locations, id);
	SCOPED_BUF out = {0};

	for (uint32_t i = 0; i < (in_chain ? frames.count : 1); i++) {
		struct frame frame = frames.items[i];

		if (!in_chain)
			frame.function = frames.items[frames.count - 1].function;
		buf_putc(&out, in_chain ? '\t' : ' ');
		put_frame(lines, id, frame, ip, fields, &out);
		buf_puts(&out, in_chain ? "\n" : "");
	}
	pthread_mutex_lock(&lines->lock);
	struct rendered *rendered = arena_alloc(&lines->arena, sizeof(*rendered) + out.size);

	pthread_mutex_unlock(&lines->lock);
	*rendered = (struct rendered){ip, out.size};
	memcpy(rendered->text, out.data, out.size);
	return rendered;
}

/* Another process has the same code elsewhere. Names are escaped, so a tab starts each line. */
static void readdress(struct buf *out, size_t start, uint64_t ip)
{
	size_t end = out->size;

	buf_put_hex_padded(out, ip, ADDRESS_WIDTH, ' ');
	out->size = end;
	for (char *line = out->data + start; line;
	     line = memchr(line + 1, '\t', (size_t)(out->data + end - line - 1)))
		memcpy(line + 1, out->data + end, ADDRESS_WIDTH);
}

static inline const struct rendered *find_rendered(struct frame_lines *lines, uint32_t location,
						   uint64_t ip, uint32_t fields, bool in_chain)
{
	_Atomic(const struct rendered *) *slot = shared_vec_slot(
		&lines->by_style[(fields & STYLE_FIELDS) / FIELD_SYM * 2 + in_chain], location);
	const struct rendered *known = *slot;

	if (!known)
		*slot = known = render(lines, location, ip, fields, in_chain);
	return known;
}

static inline void put_rendered(const struct rendered *rendered, uint64_t ip, struct buf *out)
{
	buf_put(out, rendered->text, rendered->size);
	if (UNLIKELY(rendered->ip != ip))
		readdress(out, out->size - rendered->size, ip);
}

void frame_lines_put_stack(struct frame_lines *lines, struct stack stack, const uint64_t *ips,
			   uint32_t fields, struct buf *out)
{
	const struct rendered *texts[32];

	/* Several at a time, so that their cache misses overlap. */
	for (uint32_t at = 0, count; (count = MIN(stack.count - at, (uint32_t)COUNT_OF(texts)));
	     at += count) {
		for (uint32_t i = 0; i < count; i++) {
			texts[i] = find_rendered(lines, stack.locations[at + i], ips[at + i],
						 fields, true);
			prefetch_lines(texts[i], 0, 3);
		}
		for (uint32_t i = 0; i < count; i++)
			put_rendered(texts[i], ips[at + i], out);
	}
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
	put_rendered(find_rendered(lines, location, ip, fields, false), ip, out);
}
