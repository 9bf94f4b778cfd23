#include "auxtrace/spe_packet.h"

#include <inttypes.h>

#include "event/flow.h"

enum { EXTENSION_MASK = 0xfc, EXTENSION = 0x20, ADDRESS_BITS = 56 };

struct spe_packet spe_packet_read(struct cursor *cursor)
{
	static const struct {
		uint8_t mask, value, index_mask;
		enum spe_packet_type type;
	} headers[] = {
		{0xf8, 0xb0, 7, SPE_ADDRESS},   {0xf8, 0x98, 7, SPE_COUNTER},
		{0xcf, 0x42, 0, SPE_EVENTS},    {0xcf, 0x43, 0, SPE_DATA_SOURCE},
		{0xfc, 0x48, 3, SPE_OPERATION}, {0xfc, 0x64, 3, SPE_CONTEXT},
		{0xff, 0x71, 0, SPE_TIMESTAMP},
	};
	uint8_t header = cursor_u8(cursor);
	size_t candidates = COUNT_OF(headers);
	unsigned high_index = 0;

	if (header == 1)
		return (struct spe_packet){.type = SPE_END};
	if ((header & EXTENSION_MASK) == EXTENSION) {
		high_index = (header & 3U) << 3;
		candidates = 2; /* only addresses and counters have a long index */
		header = cursor_u8(cursor);
	}
	if (!header) {
		while (cursor_left(cursor) && !*cursor->at)
			cursor_skip(cursor, 1);
		return (struct spe_packet){.type = cursor->failed ? SPE_CUT : SPE_PADDING};
	}
	for (size_t i = 0; i < candidates; i++) {
		if ((header & headers[i].mask) != headers[i].value)
			continue;
		uint64_t payload = cursor_uint(cursor, (size_t)1 << (header >> 4 & 3));

		return (struct spe_packet){cursor->failed ? SPE_CUT : headers[i].type,
					   high_index | (header & headers[i].index_mask), payload};
	}
	return (struct spe_packet){.type = SPE_BAD};
}

uint64_t spe_packet_address(struct spe_packet packet)
{
	if (packet.index == SPE_ADDRESS_PHYSICAL)
		return packet.payload & ((UINT64_C(1) << ADDRESS_BITS) - 1);
	return (uint64_t)sign_extend(packet.payload, ADDRESS_BITS);
}

static void put_indexed(struct buf *out, const char *const *names, size_t count, unsigned index)
{
	if (index < count)
		buf_puts(out, names[index]);
	else
		buf_printf(out, "#%u", index);
}

void spe_packet_describe(struct spe_packet packet, struct buf *out)
{
	static const char *const types[] = {"BAD",         "CUT",     "PAD", "END",  "TS", "EV",
					    "DATA-SOURCE", "CONTEXT", "OP",  "ADDR", "LAT"};
	static const char *const addresses[] = {"PC", "TGT", "VA", "PA", "PBT"};
	static const char *const counters[] = {"TOT", "ISSUE", "XLAT"};
	static const char *const classes[] = {"OTHER", "LDST", "B"};

	buf_puts(out, types[packet.type]);
	if (packet.type < SPE_TIMESTAMP)
		return;
	buf_putc(out, ' ');
	if (packet.type == SPE_EVENTS) {
		operation_events_put(out, (uint32_t)packet.payload, ' ');
	} else if (packet.type == SPE_ADDRESS) {
		put_indexed(out, addresses, COUNT_OF(addresses), packet.index);
		buf_printf(out, " 0x%" PRIx64, spe_packet_address(packet));
	} else if (packet.type == SPE_COUNTER) {
		put_indexed(out, counters, COUNT_OF(counters), packet.index);
		buf_printf(out, " %" PRIu64, packet.payload);
	} else if (packet.type == SPE_OPERATION) {
		put_indexed(out, classes, COUNT_OF(classes), packet.index);
		buf_printf(out, " 0x%" PRIx64, packet.payload);
	} else {
		buf_put_dec(out, packet.payload);
	}
}
