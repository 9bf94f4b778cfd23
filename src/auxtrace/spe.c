/* Arm SPE: each record is one sampled operation. */
#include <linux/perf_event.h>

#include "auxtrace/decoder.h"
#include "auxtrace/spe_packet.h"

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
			trace_metadata_time(self->decoder.input.metadata, packet.payload);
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
		decoder_add_hole(decoder, (struct trace_hole){.loss = record->loss,
							      .offset = decoder->input.offset +
									record->start,
							      .bytes = record->size});
	else
		decoder_add(decoder,
			    (struct trace_step){TRACE_OPERATION, .operation = record->operation});
	read_record(self);
	return true;
}

static void free_decoder(struct decoder *decoder)
{
	free(CONTAINER_OF(decoder, struct spe_decoder, decoder));
}

struct decoder *spe_decoder_new(const struct decoder_input *input)
{
	struct spe_decoder *self = NEW(struct spe_decoder);

	decoder_init(&self->decoder, input, advance, free_decoder);
	self->cursor = cursor_over(input->bytes, false);
	do
		read_record(self);
	while (self->next.size && self->next.loss);
	/* That found the first time. Damaged records before it have to be met again. */
	self->cursor = cursor_over(input->bytes, false);
	read_record(self);
	return &self->decoder;
}
