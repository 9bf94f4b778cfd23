#include "auxtrace/decoder.h"

#include <inttypes.h>

void *decoder_new(size_t size, const struct decoder_input *input, bool (*advance)(struct decoder *))
{
	struct decoder *decoder = xcalloc(1, size);

	*decoder = (struct decoder){advance, NULL, *input, TIME_UNKNOWN, .tid = ID_UNKNOWN};
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	vec_free(&decoder->steps);
	buf_free(&decoder->sizes);
	if (decoder->close)
		decoder->close(decoder);
	free(decoder);
}

bool trace_is_padding(struct bytes trace)
{
	const uint8_t ignore_packet = 0x70;

	for (size_t i = 0; i < trace.size; i++)
		if (trace.data[i] && trace.data[i] != ignore_packet)
			return false;
	return true;
}

struct lost_input {
	struct decoder decoder;
	enum trace_loss loss;
};

static bool lose_input(struct decoder *decoder)
{
	decoder_lose(decoder, CONTAINER_OF(decoder, struct lost_input, decoder)->loss, 0,
		     decoder->input.bytes.size);
	return false;
}

struct decoder *decoder_of_loss(const struct decoder_input *input, enum trace_loss loss)
{
	struct lost_input *self = decoder_new(sizeof(*self), input, lose_input);

	self->loss = loss;
	return &self->decoder;
}

void decoders_open(const struct decoder_input *input, decoder_list *decoders)
{
	if (input->metadata->type == TRACE_CORESIGHT)
		coresight_open(input, decoders);
	else if (input->metadata->type == TRACE_INTEL_PT)
		vec_push(decoders, intel_pt_decoder_new(input));
	else if (input->metadata->type == TRACE_SPE)
		vec_push(decoders, spe_decoder_new(input));
	else
		vec_push(decoders, decoder_of_loss(input, LOSS_NO_DECODER));
}

void decoder_put_title(const struct decoder *decoder, const char *protocol)
{
	const struct decoder_input *input = &decoder->input;
	SCOPED_BUF title = {0};

	if (!input->listener)
		return;
	buf_printf(&title, "%s trace", protocol);
	if (input->cpu != ID_UNKNOWN)
		buf_printf(&title, " of CPU %d", input->cpu);
	buf_printf(&title, ": %zu bytes from offset 0x%" PRIx64, input->bytes.size, input->offset);
	input->listener->title(input->listener, buf_string(&title));
}
