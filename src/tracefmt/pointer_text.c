#include "tracefmt/pointer_text.h"

#include <ctype.h>

/* The same on every architecture. */
enum { FAMILY_INET = 2, FAMILY_INET6 = 10 };

/* This and the others are false if `bytes` are too few. */
static bool network_put_mac(struct bytes bytes, const char *extension, struct buf *out)
{
	if (bytes.size < 6)
		return false;
	for (size_t i = 0; i < 6; i++) {
		if (i && extension[0] == 'M')
			buf_putc(out, extension[1] == 'F' ? '-' : ':');
		buf_put_hex_padded(out, bytes.data[extension[1] == 'R' ? 5 - i : i], 2, '0');
	}
	return true;
}

static void put_ipv4(const uint8_t *address, bool pads, bool reverses, struct buf *out)
{
	for (size_t i = 0; i < 4; i++) {
		if (i)
			buf_putc(out, '.');
		buf_put_dec_padded(out, address[reverses ? 3 - i : i], pads ? 3 : 0, '0');
	}
}

static void put_styled_ipv4(const uint8_t *address, const char *extension, bool big_endian,
			    struct buf *out)
{
	put_ipv4(address, extension[0] == 'i',
		 strchr(extension, 'l') || (strchr(extension, 'h') && !big_endian), out);
}

/* RFC 5952. Mapped and ISATAP addresses end in their IPv4 part. */
static void put_short_ipv6(const uint8_t *address, struct buf *out)
{
	static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
	bool ends_in_ipv4 = memcmp(address, mapped, sizeof(mapped)) == 0 ||
			    (load_u32(address + 8, true) | 0x02000000) == 0x02005efe;
	size_t groups = ends_in_ipv4 ? 6 : 8, gap = groups, gap_size = 1;
	bool needs_colon = false;

	for (size_t i = 0, zeroes = 0; i < groups; i++) {
		zeroes = load_u16(address + 2 * i, true) ? 0 : zeroes + 1;
		if (zeroes > gap_size) {
			gap = i + 1 - zeroes;
			gap_size = zeroes;
		}
	}
	for (size_t i = 0; i < groups; i += i == gap ? gap_size : 1) {
		buf_puts(out, i == gap ? "::" : needs_colon ? ":" : "");
		needs_colon = i != gap;
		if (i != gap)
			buf_put_hex(out, load_u16(address + 2 * i, true));
	}
	if (ends_in_ipv4) {
		buf_puts(out, needs_colon ? ":" : "");
		put_ipv4(address + 12, false, false, out);
	}
}

static void put_ipv6(const uint8_t *address, const char *extension, struct buf *out)
{
	if (extension[0] == 'I' && strchr(extension, 'c')) {
		put_short_ipv6(address, out);
		return;
	}
	for (size_t i = 0; i < 8; i++) {
		if (i && extension[0] == 'I')
			buf_putc(out, ':');
		buf_put_hex_padded(out, load_u16(address + 2 * i, true), 4, '0');
	}
}

static bool put_socket_address(struct bytes bytes, const char *extension, bool big_endian,
			       struct buf *out)
{
	struct cursor cursor = cursor_over(bytes, big_endian);
	uint16_t family = cursor_u16(&cursor);
	bool is_ipv6 = family == FAMILY_INET6;
	bool has_brackets = is_ipv6 && strpbrk(extension, "pfs");

	if (cursor.failed || (family == FAMILY_INET && bytes.size < 8) ||
	    (is_ipv6 && bytes.size < 28))
		return false;
	if (family != FAMILY_INET && !is_ipv6) {
		buf_puts(out, "(einval)");
		return true;
	}
	buf_puts(out, has_brackets ? "[" : "");
	if (is_ipv6)
		put_ipv6(bytes.data + 8, extension, out);
	else
		put_styled_ipv4(bytes.data + 4, extension, big_endian, out);
	buf_puts(out, has_brackets ? "]" : "");
	if (strchr(extension, 'p'))
		buf_printf(out, ":%u", load_u16(bytes.data + 2, true));
	if (is_ipv6 && strchr(extension, 'f'))
		buf_printf(out, "/%u", load_u32(bytes.data + 4, true) & 0x0fffffff);
	if (is_ipv6 && strchr(extension, 's'))
		buf_printf(out, "%%%u", load_u32(bytes.data + 24, big_endian));
	return true;
}

static bool network_put_ip(struct bytes bytes, const char *extension, bool big_endian,
			   struct buf *out)
{
	if (extension[1] == '4' && bytes.size >= 4)
		put_styled_ipv4(bytes.data, extension, big_endian, out);
	else if (extension[1] == '6' && bytes.size >= 16)
		put_ipv6(bytes.data, extension, out);
	else
		return extension[1] == 'S' && put_socket_address(bytes, extension, big_endian, out);
	return true;
}

enum { MAX_ERRNO = 4095, MAX_HEX_BYTES = 64 };

static int64_t as_long(const struct conversion *conversion, struct value pointer)
{
	return sign_extend(pointer.bits, 8 * conversion->size);
}

bool pointer_is_plain(const struct conversion *conversion, struct value pointer)
{
	char letter = conversion->extension[0];

	if (letter == 'e')
		return pointer.kind != VALUE_NUMBER || as_long(conversion, pointer) >= 0 ||
		       as_long(conversion, pointer) < -MAX_ERRNO;
	return !letter || !strchr("SsBFfRrhbMmIiEUVN4adtCDgGOAuk", letter);
}

bool pointer_width_is_a_count(const struct conversion *conversion)
{
	return conversion->extension[0] && strchr("hbE", conversion->extension[0]);
}

void put_hex_bytes(struct buf *out, struct bytes bytes, char separator)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (i && separator)
			buf_putc(out, separator);
		buf_put_hex_padded(out, bytes.data[i], 2, '0');
	}
}

static bool has_bits(const struct kernel *kernel, struct bytes words, size_t bits)
{
	return ALIGN_UP(bits, 8 * kernel->target.word_size) <= 8 * words.size ||
	       (!kernel->target.big_endian && bits <= 8 * words.size);
}

static bool bit_at(const struct kernel *kernel, struct bytes words, size_t bit)
{
	size_t flip = kernel->target.big_endian ? kernel->target.word_size - 1U : 0;

	return words.data[(bit / 8) ^ flip] >> (bit % 8) & 1;
}

bool put_bitmap(const struct kernel *kernel, struct bytes words, size_t bits, struct buf *out)
{
	if (!has_bits(kernel, words, bits))
		return false;
	while (bits) {
		size_t first = (bits - 1) / 32 * 32, digits = (bits - first + 3) / 4;
		uint64_t group = 0;

		while (bits > first)
			group = group << 1 | bit_at(kernel, words, --bits);
		buf_put_hex_padded(out, group, digits, '0');
		if (bits)
			buf_putc(out, ',');
	}
	return true;
}

static bool put_bit_list(const struct kernel *kernel, struct bytes words, size_t bits,
			 struct buf *out)
{
	size_t start = out->size;

	if (!has_bits(kernel, words, bits))
		return false;
	for (size_t first = 0, last; first < bits; first = last + 1) {
		last = first;
		if (!bit_at(kernel, words, first))
			continue;
		while (last + 1 < bits && bit_at(kernel, words, last + 1))
			last++;
		if (out->size > start)
			buf_putc(out, ',');
		buf_put_dec(out, first);
		if (last > first) {
			buf_putc(out, '-');
			buf_put_dec(out, last);
		}
	}
	return true;
}

static bool put_hex(struct bytes bytes, size_t count, char style, struct buf *out)
{
	char separator = style == 'C' ? ':' : style == 'D' ? '-' : style == 'N' ? '\0' : ' ';

	count = MIN(count, MAX_HEX_BYTES);
	if (count <= bytes.size)
		put_hex_bytes(out, bytes_of(bytes.data, count), separator);
	return count <= bytes.size;
}

static bool put_uuid(struct bytes bytes, char style, struct buf *out)
{
	static const uint8_t little_endian[16] = {3, 2, 1,  0,  5,  4,  7,  6,
						  8, 9, 10, 11, 12, 13, 14, 15};

	if (bytes.size < 16)
		return false;
	for (size_t i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			buf_putc(out, '-');
		buf_printf(out, style == 'B' || style == 'L' ? "%02X" : "%02x",
			   bytes.data[tolower(style) == 'l' ? little_endian[i] : i]);
	}
	return true;
}

/* %pE without flags. */
static bool put_escaped(struct bytes bytes, size_t count, struct buf *out)
{
	static const char controls[] = "\n\r\t\v\f\a\033", letters[] = "nrtvfae";

	if (count > bytes.size)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint8_t byte = bytes.data[i];
		const char *control = byte ? strchr(controls, byte) : NULL;

		if (isprint(byte) || byte >= 0xa0) /* the kernel's characters are Latin-1 */
			buf_putc(out, (char)byte);
		else if (control)
			buf_printf(out, "\\%c", letters[control - controls]);
		else if (!byte)
			buf_puts(out, "\\0");
		else
			buf_printf(out, "\\%03o", byte);
	}
	return true;
}

/* %pa, %pad and %pNF. The size of an address type is that of the field that holds it. */
static bool put_pointee(const struct kernel *kernel, struct bytes bytes, struct buf *out)
{
	if (bytes.size != 4 && bytes.size != 8)
		return false;
	buf_puts(out, "0x");
	buf_put_hex_padded(out, load_uint(bytes.data, bytes.size, kernel->target.big_endian),
			   2 * bytes.size, '0');
	return true;
}

static bool put_fourcc(const struct kernel *kernel, struct bytes bytes, struct buf *out)
{
	if (bytes.size < 4)
		return false;

	uint32_t code = load_u32(bytes.data, kernel->target.big_endian);

	for (unsigned shift = 0; shift < 32; shift += 8) {
		int byte = (code & INT32_MAX) >> shift & 0xff;

		buf_putc(out, isprint(byte) ? (char)byte : '.');
	}
	buf_printf(out, " %s-endian (0x%08x)", code >> 31 ? "big" : "little", code);
	return true;
}

static bool put_memory(const struct kernel *kernel, const struct conversion *conversion,
		       struct bytes bytes, struct buf *out)
{
	const char *extension = conversion->extension;
	size_t count = conversion->width == NOT_GIVEN ? 1 : (size_t)conversion->width;
	size_t bits = (size_t)MAX(conversion->width, 0);

	switch (extension[0]) {
	case 'h':
		return put_hex(bytes, count, extension[1], out);
	case 'b':
		return (extension[1] == 'l' ? put_bit_list : put_bitmap)(kernel, bytes, bits, out);
	case 'U':
		return put_uuid(bytes, extension[1], out);
	case 'E':
		return !extension[1] && put_escaped(bytes, count, out);
	case 'a':
	case 'N':
		return put_pointee(kernel, bytes, out);
	case '4':
		return streq(extension, "4cc") && put_fourcc(kernel, bytes, out);
	case 'M':
	case 'm':
		return network_put_mac(bytes, extension, out);
	case 'I':
	case 'i':
		return network_put_ip(bytes, extension, kernel->target.big_endian, out);
	default:
		return false;
	}
}

bool pointer_print(struct run *run, const struct conversion *conversion, struct value pointer,
		   struct buf *out)
{
	char letter = conversion->extension[0];
	struct bytes bytes;

	/* Until Linux 5.4, %pf and %pF were symbols too. */
	if (strchr("SsBFf", letter) && conversion->extension[1] != 'w') {
		enum symbol_style style = letter == 'B'     ? SYMBOL_BACKTRACE
					  : islower(letter) ? SYMBOL_NAME
							    : SYMBOL_OFFSET;

		if (pointer.kind != VALUE_NUMBER)
			return false;
		run->unknowns += !kernel_put_symbol(run->kernel, pointer.bits, style, out);
		return true;
	}
	if (letter == 'e') {
		int error = (int)-as_long(conversion, pointer);
		const char *name = strerrorname_np(error);

		if (name)
			buf_printf(out, "-%s", name);
		else
			buf_put_signed(out, -error);
		return true;
	}
	if (value_truth(pointer) == TRUTH_NO) {
		buf_puts(out, "(null)");
		return true;
	}
	return run_memory(run, pointer, &bytes) && put_memory(run->kernel, conversion, bytes, out);
}
