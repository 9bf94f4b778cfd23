#include "base/escape.h"

/* The length of the well-formed multi-byte character that starts `text`, or 0. */
static size_t decode_utf8(struct bytes text, uint32_t *code)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	uint8_t lead = text.data[0];
	size_t length = lead >= 0xf8   ? 0
			: lead >= 0xf0 ? 4
			: lead >= 0xe0 ? 3
			: lead >= 0xc0 ? 2
				       : 0;

	if (!length || length > text.size)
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
		uint32_t code = 0;
		size_t length =
			text.data[i] < 0x80
				? 0
				: decode_utf8(bytes_of(text.data + i, text.size - i), &code);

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

static bool is_plain(struct bytes text)
{
	typedef uint8_t block __attribute__((vector_size(16)));
	block next, outside = {0};
	uint64_t halves[2];

	if (text.size < sizeof(next)) {
		for (size_t i = 0; i < text.size; i++)
			if (!is_printable_ascii(text.data[i]))
				return false;
		return true;
	}
	/* The last block overlaps the one before it. */
	for (size_t i = 0; i < text.size; i += sizeof(next)) {
		memcpy(&next, text.data + MIN(i, text.size - sizeof(next)), sizeof(next));
		outside |= (block)((block)(next - ' ') > '~' - ' ');
	}
	memcpy(halves, &outside, sizeof(halves));
	return !(halves[0] | halves[1]);
}

void escape_text(struct buf *out, struct bytes text)
{
	if (is_plain(text))
		buf_put_bytes(out, text);
	else
		transcribe(out, text, put_text_byte);
}

void escape_text_in_place(struct buf *out, size_t start)
{
	if (out->size == start || is_plain(bytes_of(out->data + start, out->size - start)))
		return;
	SCOPED_BUF copy = {0};

	buf_put(&copy, out->data + start, out->size - start);
	out->size = start;
	transcribe(out, buf_bytes(&copy), put_text_byte);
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
	buf_putc(out, '"');
	transcribe(out, text, put_json_byte);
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
	bool quoted = false;

	for (size_t i = 0; i < text.size; i++) {
		char byte = (char)text.data[i];

		quoted |= byte == separator || byte == '"' || byte == '\n' || byte == '\r';
	}
	if (quoted)
		buf_putc(out, '"');
	if (text.size && text.data[0] && strchr("=+-@\t\r", text.data[0]))
		buf_putc(out, '\'');
	transcribe(out, text, put_cell_byte);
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
