#include "language/v8/text.h"

#include "language/unicode.h"

enum representation { SEQUENTIAL, CONS, EXTERNAL, SLICED, THIN = 5 };

/* The bits of a string's instance type, and its fields. */
enum {
	REPRESENTATION = 7,
	ONE_BYTE = 1 << 3,
	UNCACHED = 1 << 4, /* only a virtual method knows where its characters are */

	LENGTH = 12,
	FIRST = 16, /* its characters, or the string that has them */
	SECOND = 24,
};

enum {
	LONGEST_NAME = 1024,
	MOST_LINES = 4 << 20,
	LONGEST_SOURCE = 256 << 20,
	MOST_PIECES = 64,
	CHUNK = 32 << 10
};

/* Goes through a string's code units, some at a time. */
struct reading {
	struct v8_heap *heap;
	void (*take)(void *context, const uint16_t *units, size_t count);
	void *context;
	int pieces_left; /* at 0 it stops, with what it has */
};

static bool read_flat(struct reading *self, const struct v8_object *string, uint64_t address,
		      uint32_t from, uint32_t to)
{
	size_t width = string->instance_type & ONE_BYTE ? 1 : 2;
	uint64_t in_head = address - (string->self - 1);
	SCOPED_FREE uint16_t *units = xmalloc(MIN(to - from, CHUNK) * sizeof(*units));

	for (size_t at = from, count; at < to; at += count) {
		count = MIN(to - at, CHUNK);
		if (in_head == FIRST && FIRST + to * width <= sizeof(string->head))
			memcpy(units, string->head + FIRST + at * width, count * width);
		else if (!target_read(self->heap->memory, address + at * width, units,
				      count * width))
			return false;
		for (size_t i = count; width == 1 && i--;)
			units[i] = ((const uint8_t *)units)[i];
		self->take(self->context, units, count);
	}
	return true;
}

/* Reads as much as the string has between two places, and says how long it is. */
static bool read_range(struct reading *self, v8_tagged pointer, uint32_t from, uint32_t to,
		       uint32_t *length)
{
	struct v8_object string;
	uint32_t inner;

	*length = 0;
	if (!self->pieces_left)
		return true;
	if (v8_read(self->heap, pointer, &string) != V8_STRING)
		return false;
	self->pieces_left--;
	v8_tagged first = v8_field(&string, FIRST), second = v8_field(&string, SECOND);

	*length = v8_field32(&string, LENGTH);
	to = MIN(to, *length);
	if (from >= to)
		return true;
	switch (string.instance_type & REPRESENTATION) {
	case SEQUENTIAL:
		return read_flat(self, &string, pointer - 1 + FIRST, from, to);
	case EXTERNAL:
		if (string.instance_type & UNCACHED)
			self->pieces_left = 0;
		return string.instance_type & UNCACHED ||
		       read_flat(self, &string, second, from, to);
	case THIN:
		return read_range(self, first, from, to, &inner);
	case SLICED:
		return read_range(self, first, from + (uint32_t)v8_smi(second),
				  to + (uint32_t)v8_smi(second), &inner);
	case CONS:
		return read_range(self, first, from, to, &inner) &&
		       (to <= inner ||
			read_range(self, second, from - MIN(from, inner), to - inner, &inner));
	default:
		return false;
	}
}

static void keep_units(void *context, const uint16_t *units, size_t count)
{
	buf_put(context, units, count * sizeof(*units));
}

bool v8_read_name(struct v8_heap *heap, v8_tagged string, struct buf *name)
{
	SCOPED_BUF text = {0};
	uint32_t length;

	if (!read_range(&(struct reading){heap, keep_units, &text, MOST_PIECES}, string, 0,
			LONGEST_NAME, &length))
		return false;
	struct cursor in = cursor_over(buf_bytes(&text), host_is_big_endian());

	while (cursor_left(&in)) {
		uint32_t point = cursor_u16(&in);
		struct cursor ahead = in;
		uint32_t next = cursor_u16(&ahead);

		if (is_high_surrogate(point) && is_low_surrogate(next)) {
			point = join_surrogates(point, next);
			in = ahead;
		}
		put_character(name, point);
	}
	return true;
}

struct line_search {
	v8_line_ends *ends;
	uint32_t at;
	uint16_t previous;
};

static void find_terminators(void *context, const uint16_t *units, size_t count)
{
	enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
	struct line_search *self = context;

	for (size_t i = 0; i < count; i++) {
		uint16_t unit = units[i];

		if (LIKELY(unit > '\r' && unit < LINE_SEPARATOR) || self->ends->count >= MOST_LINES)
			continue;
		if (unit == '\n' && (i ? units[i - 1] : self->previous) == '\r')
			++*vec_last(self->ends);
		else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
			 unit == PARAGRAPH_SEPARATOR)
			vec_push(self->ends, self->at + (uint32_t)i);
	}
	self->at += (uint32_t)count;
	self->previous = units[count - 1];
}

bool v8_find_line_ends(struct v8_heap *heap, v8_tagged source, v8_line_ends *ends)
{
	struct line_search search = {.ends = ends};
	uint32_t length;

	if (!read_range(&(struct reading){heap, find_terminators, &search, MOST_PIECES}, source, 0,
			LONGEST_SOURCE, &length))
		return false;
	/* The last line need not have one. What lies beyond the limits has no line. */
	if (search.at && ends->count < MOST_LINES)
		vec_push(ends, search.at);
	return true;
}
