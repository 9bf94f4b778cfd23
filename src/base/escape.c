#include "base/escape.h"

#include "base/cursor.h"

/* The length of the well-formed multi-byte character that starts `text`, or 0. */
static size_t decode_utf8(struct bytes text, uint32_t *code)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	uint8_t lead = text.data[0];
	size_t length = (size_t)__builtin_clz(~((uint32_t)lead << 24)); /* its leading ones */

	if (length < 2 || length > 4 || length > text.size)
		return 0;
	*code = lead & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text.data[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text.data[i] & 0x3fU);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C1 controls, line separators, bidirectional overrides and what XML forbids. */
static bool is_wide_control(uint32_t code)
{
	return code < 0xa0 || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static inline bool is_printable_ascii(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f;
}

static void put_byte_code(struct buf *out, uint8_t byte)
{
	buf_puts(out, "\\x");
	buf_put_hex_padded(out, byte, 2, '0');
}

/* Copies the characters beyond ASCII that need no escape, and leaves other bytes to `put`. */
static inline void transcribe(struct buf *out, struct bytes text,
			      void (*put)(struct buf *out, uint8_t byte))
{
	for (size_t i = 0; i < text.size;) {
		struct bytes rest = bytes_of(text.data + i, text.size - i);
		uint32_t code = 0;
		size_t length = *rest.data < 0x80 ? 0 : decode_utf8(rest, &code);

		if (length && !is_wide_control(code)) {
			buf_put(out, text.data + i, length);
			i += length;
		} else {
			put(out, text.data[i++]);
		}
	}
}

static inline void put_text_byte(struct buf *out, uint8_t byte)
{
	if (is_printable_ascii(byte))
		buf_putc(out, (char)byte);
	else if (byte == '\n')
		buf_puts(out, "\\n");
	else if (byte == '\t')
		buf_puts(out, "\\t");
	else
		put_byte_code(out, byte);
}

typedef int8_t block __attribute__((vector_size(16)));
typedef uint8_t unsigned_block __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

/* Each byte of a short text, some of them more than once. */
static inline block load_short(struct bytes text)
{
	const uint8_t *start = text.data, *end = start + text.size;
	uint64_t all = UINT64_C(0x6161616161616161);

	if (text.size >= 8)
		return (block)(halves){load_u64(start, false), load_u64(end - 8, false)};
	if (text.size >= 4)
		all = (uint64_t)load_u32(start, false) << 32 | load_u32(end - 4, false);
	else if (text.size)
		all = all << 24 | start[0] << 16 | start[text.size / 2] << 8 | end[-1];
	return (block)(halves){all, all};
}

static inline block find_unprintable(block bytes)
{
	/* Adding 1 makes DEL negative, like all that is beyond it. */
	return (block)((unsigned_block)bytes + 1) <= ' ';
}

static inline bool is_any(block found)
{
	return ((halves)found)[0] | ((halves)found)[1];
}

struct survey {
	bool has_escape, has_mark;
};

/* Is any byte unprintable or `escaped`, and is any `mark`? */
static inline __attribute__((always_inline)) struct survey survey(struct bytes text, char escaped,
								  char mark)
{
	block next, escapes = {0}, marks = {0};

	/* The last sixteen bytes come first, and may overlap those before. */
	if (text.size < sizeof(next))
		next = load_short(text);
	else
		memcpy(&next, text.data + text.size - sizeof(next), sizeof(next));
	for (size_t done = sizeof(next);; done += sizeof(next)) {
		escapes |= escaped ? find_unprintable(next) | (next == (int8_t)escaped)
				   : find_unprintable(next);
		marks |= next == (int8_t)mark;
		if (done >= text.size)
			return (struct survey){is_any(escapes), is_any(marks)};
		memcpy(&next, text.data + done - sizeof(next), sizeof(next));
	}
}

static inline bool is_plain(struct bytes text)
{
	return !survey(text, 0, 0).has_escape;
}

void escape_text(struct buf *out, struct bytes text)
{
	if (is_plain(text))
		buf_put_bytes(out, text);
	else
		transcribe(out, text, put_text_byte);
}

static __attribute__((noinline)) void transcribe_in_place(struct buf *out, size_t start)
{
	SCOPED_BUF copy = {0};

	buf_put(&copy, out->data + start, out->size - start);
	out->size = start;
	transcribe(out, buf_bytes(&copy), put_text_byte);
}

void escape_text_in_place(struct buf *out, size_t start)
{
	if (out->size > start && !is_plain(bytes_of(out->data + start, out->size - start)))
		transcribe_in_place(out, start);
}

static inline void put_json_byte(struct buf *out, uint8_t byte)
{
	if (byte == '"' || byte == '\\') {
		buf_putc(out, '\\');
		buf_putc(out, (char)byte);
	} else if (is_printable_ascii(byte)) {
		buf_putc(out, (char)byte);
	} else if (byte < 0x80) {
		buf_puts(out, "\\u");
		buf_put_hex_padded(out, byte, 4, '0');
	} else {
		buf_putc(out, '\\');
		put_byte_code(out, byte);
	}
}

void escape_json(struct buf *out, struct bytes text)
{
	struct survey found = survey(text, '"', '\\');

	buf_putc(out, '"');
	if (found.has_escape || found.has_mark)
		transcribe(out, text, put_json_byte);
	else
		buf_put_bytes(out, text);
	buf_putc(out, '"');
}

static inline void put_cell_byte(struct buf *out, uint8_t byte)
{
	if (byte == '"')
		buf_puts(out, "\"\"");
	else if (byte == '\n' || byte == '\t' || byte == '\r')
		buf_putc(out, (char)byte);
	else
		put_text_byte(out, byte);
}

void escape_cell(struct buf *out, struct bytes text, char separator)
{
	struct survey found = survey(text, '"', separator);
	bool quoted = found.has_mark;
	char first = text.size ? (char)text.data[0] : 0;

	for (size_t i = 0; found.has_escape && i < text.size; i++) {
		char byte = (char)text.data[i];

		quoted |= byte == '"' || byte == '\n' || byte == '\r';
	}
	if (quoted)
		buf_putc(out, '"');
	if (first == '=' || first == '+' || first == '-' || first == '@' || first == '\t' ||
	    first == '\r')
		buf_putc(out, '\'');
	if (found.has_escape)
		transcribe(out, text, put_cell_byte);
	else
		buf_put_bytes(out, text);
	if (quoted)
		buf_putc(out, '"');
}

static inline void put_markup_byte(struct buf *out, uint8_t byte)
{
	if (byte && strchr("<>&\"'", byte))
		buf_printf(out, "&#%d;", byte);
	else
		put_text_byte(out, byte);
}

void escape_markup(struct buf *out, struct bytes text)
{
	transcribe(out, text, put_markup_byte);
}
