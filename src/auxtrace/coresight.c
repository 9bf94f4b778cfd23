/* Finds the trace units that wrote a CoreSight fragment. */
#include <linux/perf_event.h>

#include "auxtrace/etm.h"

static struct decoder *open_unit(const struct decoder_input *input, const struct etm_unit *unit,
				 struct source_trace *source)
{
	if (!unit)
		return decoder_of_loss(input, LOSS_UNKNOWN_SOURCE);
	if (unit->magic != ETM4_MAGIC && unit->magic != ETE_MAGIC)
		return decoder_of_loss(input, LOSS_NO_DECODER);
	return etm_decoder_new(input, unit, source);
}

static void open_framed(const struct decoder_input *input, decoder_list *decoders)
{
	SCOPED_FREE struct source_trace *sources = xcalloc(TRACE_ID_COUNT, sizeof(*sources));
	struct decoder_input part = *input;

	part.bytes = bytes_of(NULL, frames_split(input->bytes, sources));
	if (part.bytes.size)
		vec_push(decoders, decoder_of_loss(&part, LOSS_UNSYNCED));
	for (size_t id = 0; id < TRACE_ID_COUNT; id++) {
		if (!sources[id].bytes.size)
			continue;
		const struct etm_unit *unit =
			trace_metadata_unit_of_id(input->metadata, input->cpu, (uint8_t)id);

		part = *input;
		part.bytes = buf_bytes(&sources[id].bytes);
		part.limit = part.bytes.size;
		if (unit)
			part.cpu = unit->cpu;
		vec_push(decoders, open_unit(&part, unit, &sources[id]));
		source_trace_free(&sources[id]);
	}
}

void coresight_open(const struct decoder_input *input, decoder_list *decoders)
{
	struct source_trace unframed = {0};

	if (input->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW)
		vec_push(decoders,
			 open_unit(input, trace_metadata_unit_of_cpu(input->metadata, input->cpu),
				   &unframed));
	else
		open_framed(input, decoders);
}
