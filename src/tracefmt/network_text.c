#include "tracefmt/network_text.h"

#include "base/cursor.h"

/* The same on every architecture. */
enum {
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
};

bool network_put_mac(struct bytes bytes, const char *extension, struct buf *out)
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

bool network_put_ip(struct bytes bytes, const char *extension, bool big_endian, struct buf *out)
{
	if (extension[1] == '4' && bytes.size >= 4)
		put_styled_ipv4(bytes.data, extension, big_endian, out);
	else if (extension[1] == '6' && bytes.size >= 16)
		put_ipv6(bytes.data, extension, out);
	else
		return extension[1] == 'S' && put_socket_address(bytes, extension, big_endian, out);
	return true;
}
