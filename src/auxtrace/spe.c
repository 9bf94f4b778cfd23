/* Arm SPE: each record is one sampled operation. */
#include <inttypes.h>
#include <linux/perf_event.h>

#include "auxtrace/decoder.h"
#include "event/flow.h"

enum spe_packet_type {
	SPE_BAD,
	SPE_CUT, /* the input ends inside it */
	SPE_PADDING,
	SPE_END,
	SPE_TIMESTAMP, /* also ends a record */
	SPE_EVENTS,
	SPE_DATA_SOURCE,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_ADDRESS,
	SPE_COUNTER,
};

enum spe_address {
	SPE_ADDRESS_INSTRUCTION,
	SPE_ADDRESS_TARGET,
	SPE_ADDRESS_DATA,
	SPE_ADDRESS_PHYSICAL,
};

enum spe_class {
	SPE_CLASS_OTHER,
	SPE_CLASS_MEMORY, /* the payload's low bit marks a store */
	SPE_CLASS_BRANCH,
};

struct spe_packet {
	enum spe_packet_type type;
	unsigned index; /* which address, counter or class */
	uint64_t payload;
};

enum { EXTENSION_MASK = 0xfc, EXTENSION = 0x20, ADDRESS_BITS = 56 };

/* Always takes at least one byte of a cursor that has any. */
static struct spe_packet spe_packet_read(struct cursor *cursor)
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

/* The address in an SPE_ADDRESS packet, without its tag or state bits. */
static uint64_t spe_packet_address(struct spe_packet packet)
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

static void spe_packet_describe(struct spe_packet packet, struct buf *out)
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

struct spe_record {
	struct trace_operation operation;
	int32_t tid;
	uint64_t start, size; /* in the input; the size is 0 if there is no record */
	enum trace_loss loss;
};

struct spe_decoder {
	struct decoder decoder;
	struct cursor cursor;
	struct spe_record next; /* read ahead, since its time comes last */
	bool has_begun;
};

static void take_address(struct trace_operation *operation, struct spe_packet packet)
{
	uint64_t *const fields[] = {&operation->ip, &operation->target, &operation->address,
				    &operation->physical_address};

	if (packet.index < COUNT_OF(fields))
		*fields[packet.index] = spe_packet_address(packet);
}

static void take_counter(struct trace_operation *operation, struct spe_packet packet)
{
	uint16_t *const fields[] = {&operation->total_latency, &operation->issue_latency,
				    &operation->translation_latency};

	if (packet.index < COUNT_OF(fields))
		*fields[packet.index] = (uint16_t)packet.payload;
}

static void take_packet(struct spe_record *record, struct spe_packet packet)
{
	struct trace_operation *operation = &record->operation;

	if (packet.type == SPE_ADDRESS) {
		take_address(operation, packet);
	} else if (packet.type == SPE_COUNTER) {
		take_counter(operation, packet);
	} else if (packet.type == SPE_EVENTS) {
		operation->events = (uint32_t)packet.payload;
	} else if (packet.type == SPE_CONTEXT) {
		record->tid = (int32_t)packet.payload;
	} else if (packet.type == SPE_OPERATION && packet.index == SPE_CLASS_MEMORY) {
		operation->class = packet.payload & 1 ? OPERATION_STORE : OPERATION_LOAD;
	} else if (packet.type == SPE_OPERATION && packet.index == SPE_CLASS_BRANCH) {
		operation->class = OPERATION_BRANCH;
	} else if (packet.type == SPE_BAD) {
		record->loss = LOSS_BAD_PACKET;
	}
}

static uint64_t position(const struct spe_decoder *self)
{
	return (uint64_t)(self->cursor.at - self->decoder.input.bytes.data);
}

static void read_record(struct spe_decoder *self)
{
	struct spe_record *record = &self->next;
	struct spe_packet packet = {.type = SPE_PADDING};

	*record = (struct spe_record){.tid = ID_UNKNOWN, .start = position(self)};
	while (packet.type != SPE_END && packet.type != SPE_TIMESTAMP) {
		bool is_first = position(self) == record->start;

		if (!cursor_left(&self->cursor)) {
			record->loss = record->loss ? record->loss : LOSS_CUT_PACKET;
			break;
		}
		packet = spe_packet_read(&self->cursor);
		if (is_first && packet.type == SPE_PADDING)
			record->start = position(self);
		take_packet(record, packet);
	}
	record->size = position(self) - record->start;
	if (!record->loss && !record->operation.ip)
		record->loss = LOSS_UNSYNCED;
	if (!record->loss && packet.type == SPE_TIMESTAMP)
		self->decoder.time =
			time_of_cycles(&self->decoder.input.metadata->clock, packet.payload);
}

static void dump_packets(const struct decoder *decoder)
{
	const struct decoder_input *input = &decoder->input;
	struct cursor cursor = cursor_over(input->bytes, false);
	SCOPED_BUF text = {0};

	decoder_put_title(decoder, "Arm SPE");
	while (cursor_left(&cursor)) {
		const uint8_t *start = cursor.at;

		text.size = 0;
		spe_packet_describe(spe_packet_read(&cursor), &text);
		input->listener->packet(
			input->listener, input->offset + (size_t)(start - input->bytes.data),
			bytes_of(start, (size_t)(cursor.at - start)), buf_string(&text));
	}
}

static bool advance(struct decoder *decoder)
{
	struct spe_decoder *self = CONTAINER_OF(decoder, struct spe_decoder, decoder);
	const struct spe_record *record = &self->next;
	bool is_flagged =
		record->loss == LOSS_CUT_PACKET && decoder->input.flags & PERF_AUX_FLAG_PARTIAL;

	if (!self->has_begun && decoder->input.listener)
		dump_packets(decoder);
	self->has_begun = true;
	if (!record->size || is_flagged)
		return false;
	decoder->tid = record->loss ? ID_UNKNOWN : record->tid;
	if (record->loss)
		decoder_lose(decoder, record->loss, record->start, record->size);
	else
		decoder_add(decoder,
			    (struct trace_step){TRACE_OPERATION, .operation = record->operation});
	read_record(self);
	return true;
}

struct decoder *spe_decoder_new(const struct decoder_input *input)
{
	struct spe_decoder *self = decoder_new(sizeof(*self), input, advance);

	self->cursor = cursor_over(input->bytes, false);
	do
		read_record(self);
	while (self->next.size && self->next.loss);
	/* That found the first time. Damaged records before it have to be met again. */
	self->cursor = cursor_over(input->bytes, false);
	read_record(self);
	return &self->decoder;
}
