#include "auxtrace/etm.h"

#include "config.h"

#if HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

#include "auxtrace/etm_run.h"

enum { STEPS_AT_ONCE = 512, LONGEST_RANGE = 1 << 20 };

/* A timestamp dates what came before it. */
struct timestamp {
	size_t end; /* the index after its packet */
	uint64_t time;
};

struct etm_decoder {
	struct decoder decoder;
	struct source_trace source;
	struct etm_run run;
	size_t next_barrier, next_timestamp;
	VEC(struct timestamp) timestamps;
	bool has_begun;
};

static void add_hole(struct etm_decoder *self, size_t index, struct trace_hole hole)
{
	hole.offset = self->decoder.input.offset + source_trace_offset(&self->source, index);
	decoder_add_hole(&self->decoder, hole);
}

static void add_loss(struct etm_decoder *self, size_t index, enum trace_loss loss)
{
	add_hole(self, index, (struct trace_hole){.loss = loss});
}

static struct bytes read_code(struct etm_decoder *self, uint64_t address)
{
	return code_reader_read(&self->decoder.input.code, self->decoder.tid, address);
}

/* An older OpenCSD takes these for plain instructions, and walks on without a word. */
static bool is_unknown_branch(uint32_t instruction)
{
	static const struct {
		uint32_t mask, value, known_since;
	} branches[] = {
		{0xffc0001f, 0x5500001f, 0x010501}, /* RETAASPPC and RETABSPPC */
		{0xfffffbe0, 0xd65f0be0, 0x010501}, /* the same with a register */
		{0x7e000000, 0x74000000, 0x010601}, /* CB<cc> */
		{0xfffffbff, 0xd6ff03e0, 0x010800}, /* TEXIT */
	};

	for (size_t i = 0; i < COUNT_OF(branches); i++)
		if (UNLIKELY((instruction & branches[i].mask) == branches[i].value))
			return ocsd_get_version() < branches[i].known_since;
	return false;
}

/* The address of the first one before the range's last instruction, or 0. */
static uint64_t find_unknown_branch(struct etm_decoder *self, const struct trace_range *range)
{
	struct bytes code = range->count > 1 ? read_code(self, range->start) : (struct bytes){0};

	for (size_t i = 0; i < MIN(range->count - 1, code.size / 4); i++)
		if (is_unknown_branch(load_u32(code.data + 4 * i, false)))
			return range->start + 4 * i;
	return 0;
}

static void measure_thumb(struct etm_decoder *self, struct trace_range *range)
{
	uint64_t address = range->start;

	range->width = 0;
	range->sizes_at = (uint32_t)self->decoder.sizes.size;
	for (uint32_t i = 0; i < range->count; i++) {
		struct bytes code = read_code(self, address);
		char size = code.size >= 2 && code.data[1] >= 0xe8 ? 4 : 2;

		buf_putc(&self->decoder.sizes, size);
		address += size;
	}
}

static void take_range(struct etm_decoder *self, const struct etm_report *report)
{
	struct trace_range range = report->step.range;
	uint64_t unknown = 0;

	if (!range.count || range.count > LONGEST_RANGE) {
		add_loss(self, report->packet, LOSS_WRONG_CODE);
		return;
	}
	if (!range.width)
		measure_thumb(self, &range);
	else if (report->kind == ETM_A64_RANGE)
		unknown = find_unknown_branch(self, &range);
	if (unknown)
		add_hole(self, report->packet,
			 (struct trace_hole){.loss = LOSS_NEW_INSTRUCTION, .address = unknown});
	decoder_add(&self->decoder, (struct trace_step){TRACE_RANGE, .range = range});
}

static void take_step(struct etm_decoder *self, const struct etm_report *report)
{
	const struct trace_step *step = &report->step;

	self->decoder.tid = step->tid;
	if (step->kind == TRACE_RANGE)
		take_range(self, report);
	else if (step->kind == TRACE_LOSS)
		add_hole(self, step->hole.offset, step->hole);
	else
		decoder_add(&self->decoder, *step);
}

static void list_packet(const struct etm_decoder *self, const struct etm_report *report)
{
	const struct decoder_input *input = &self->decoder.input;

	input->listener->packet(input->listener,
				input->offset + source_trace_offset(&self->source, report->packet),
				bytes_of(input->bytes.data + report->packet, report->packet_size),
				self->run.packet_text);
}

static size_t next_barrier(const struct etm_decoder *self)
{
	return self->next_barrier < self->source.barriers.count
		       ? self->source.barriers.items[self->next_barrier]
		       : SIZE_MAX;
}

static void take_report(struct etm_decoder *self, const struct etm_report *report)
{
	switch (report->kind) {
	case ETM_STEP:
	case ETM_A64_RANGE:
		take_step(self, report);
		break;
	case ETM_PACKET:
		list_packet(self, report);
		break;
	case ETM_DONE:
		self->decoder.tid = report->step.tid;
		break;
	case ETM_REFUSED:
		add_loss(self, self->run.fed, LOSS_NO_DECODER);
		break;
	case ETM_NO_WORKER:
		add_loss(self, self->run.fed, LOSS_NO_PROCESS);
		break;
	case ETM_CRASHED:
		add_loss(self, report->packet, LOSS_DECODER_CRASHED);
		self->decoder.tid = ID_UNKNOWN;
		break;
	default:
		break;
	}
	etm_run_take(&self->run);
	if (!self->run.is_busy && self->run.fed >= next_barrier(self))
		self->next_barrier++;
}

static void find_timestamps(struct etm_decoder *self)
{
	struct etm_run run = {&self->decoder, self->run.unit, .task = ETM_FIND_TIMESTAMPS};
	const struct decoder_input *input = &self->decoder.input;

	while (run.fed < input->bytes.size) {
		if (!run.is_busy)
			etm_run_order(&run, MIN(run.fed + ETM_ORDER_BYTES, input->bytes.size),
				      false);
		const struct etm_report *report = etm_run_peek(&run);

		if (report->kind == ETM_TIMESTAMP)
			vec_push(&self->timestamps,
				 (struct timestamp){report->packet + report->packet_size,
						    time_of_cycles(&input->metadata->clock,
								   report->timestamp)});
		etm_run_take(&run);
	}
	etm_run_close(&run);
	if (self->timestamps.count)
		self->decoder.time = self->timestamps.items[0].time;
}

/* Where the trace that a timestamp dates ends. The last one has all the rest too. */
static size_t dated_end(const struct etm_decoder *self, size_t timestamp)
{
	return timestamp + 1 < self->timestamps.count ? self->timestamps.items[timestamp].end
						      : SIZE_MAX;
}

/* The worker runs ahead, but only through trace that is sure to see the mappings of now. */
static void place_order(struct etm_decoder *self)
{
	size_t barrier = next_barrier(self), last = self->next_timestamp;
	size_t end =
		MIN(MIN(self->run.fed + ETM_ORDER_BYTES, self->decoder.input.bytes.size), barrier);

	while (dated_end(self, last) < end &&
	       self->timestamps.items[last + 1].time < self->decoder.horizon)
		last++;
	end = MIN(end, dated_end(self, last));
	etm_run_order(&self->run, end, end == barrier);
}

static bool advance(struct decoder *decoder)
{
	struct etm_decoder *self = CONTAINER_OF(decoder, struct etm_decoder, decoder);
	struct etm_run *run = &self->run;
	size_t dated = dated_end(self, self->next_timestamp);

	if (!self->has_begun)
		decoder_put_title(decoder, run->unit->magic == ETE_MAGIC ? "CoreSight ETE"
									 : "CoreSight ETMv4");
	self->has_begun = true;
	while (run->fed < decoder->input.bytes.size) {
		if (decoder->steps.count >= STEPS_AT_ONCE)
			return true;
		if (!run->is_busy && run->fed < dated)
			place_order(self);
		if (!run->is_busy || etm_run_peek(run)->packet >= dated) {
			decoder->time = self->timestamps.items[++self->next_timestamp].time;
			return true;
		}
		take_report(self, etm_run_peek(run));
	}
	etm_run_close(run);
	return false;
}

static void close_decoder(struct decoder *decoder)
{
	struct etm_decoder *self = CONTAINER_OF(decoder, struct etm_decoder, decoder);

	etm_run_close(&self->run);
	source_trace_free(&self->source);
	vec_free(&self->timestamps);
}

struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source)
{
	struct etm_decoder *self = decoder_new(sizeof(*self), input, advance);

	self->decoder.close = close_decoder;
	self->run = (struct etm_run){&self->decoder, unit,
				     .task = input->listener ? ETM_DECODE_AND_LIST : ETM_DECODE};
	self->source = *source;
	*source = (struct source_trace){0};
	if (unit->has_time && input->metadata->clock.known)
		find_timestamps(self);
	return &self->decoder;
}

#else

struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source)
{
	(void)unit;
	(void)source;
	return decoder_of_loss(input, LOSS_NO_LIBRARY);
}

#endif
