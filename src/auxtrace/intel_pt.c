/* Intel PT, decoded by libipt one instruction at a time. */
#include "auxtrace/decoder.h"
#include "config.h"

static const uint8_t psb[] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
			      2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

static size_t leading_padding(struct bytes trace)
{
	size_t size = 0;

	while (size < trace.size && !trace.data[size])
		size++;
	return size;
}

bool intel_pt_starts_afresh(struct bytes trace)
{
	size_t padding = leading_padding(trace);

	return trace.size - padding >= sizeof(psb) &&
	       memcmp(trace.data + padding, psb, sizeof(psb)) == 0;
}

#if HAVE_LIBIPT

#include <intel-pt.h>

#include "auxtrace/intel_pt_packets.h"
#include "base/fatal.h"
#include "base/parse.h"
#include "event/flow.h"

enum {
	BATCH_SIZE = 4096,
	READ_AHEAD = 256,
	LONGEST_WALK = 1 << 18, /* a loop without a condition leaves no packets, and has no end */
};

#define TSC_PACKET_MASK ((UINT64_C(1) << 56) - 1)

struct pt_decoder {
	struct decoder decoder;
	struct pt_config config;
	struct pt_insn_decoder *flow;
	int status; /* of the latest call to libipt */
	bool is_tracing;
	uint64_t tsc;
	uint64_t failed_at; /* the latest instruction that libipt tried */
	uint64_t lost_at;   /* with a status of -pte_nosync: all before this is accounted for */
	enum trace_loss lost_to; /* and why the rest cannot be decoded */
	uint64_t searched;       /* for overflows */
	size_t overflows;        /* that libipt has reported since then */
	uint64_t walked_offset;
	size_t walked;
};

static int on_code_wanted(uint8_t *to, size_t wanted, const struct pt_asid *space, uint64_t address,
			  void *context)
{
	struct decoder *decoder = context;
	struct bytes code = code_reader_read(&decoder->input.code, ID_UNKNOWN, address);

	(void)space;
	if (!code.size)
		return -pte_nomap;
	memcpy(to, code.data, MIN(code.size, wanted));
	return (int)MIN(code.size, wanted);
}

static uint64_t position(const struct pt_decoder *self)
{
	uint64_t offset = 0;

	pt_insn_get_offset(self->flow, &offset);
	return offset;
}

static void add_hole(struct pt_decoder *self, struct trace_hole hole)
{
	hole.offset += self->decoder.input.offset;
	decoder_add_hole(&self->decoder, hole);
}

static uint32_t far_flags(const struct pt_insn *insn)
{
	enum {
		TWO_BYTE_OPCODE = 0x0f,
		INT = 0xcd,
		INT3 = 0xcc,
		IRET = 0xcf,
	};
	uint8_t last = insn->raw[insn->size - 1],
		before = insn->size > 1 ? insn->raw[insn->size - 2] : 0;

	if (insn->size <= 3 && before == TWO_BYTE_OPCODE)
		return FLOW_SYSTEM_CALL;
	return insn->size <= 2 && (before == INT || last == INT3 || last == IRET) ? FLOW_INTERRUPT
										  : 0;
}

static uint32_t branch_flags(const struct pt_insn *insn)
{
	switch (insn->iclass) {
	case ptic_call:
		return FLOW_BRANCH | FLOW_CALL;
	case ptic_return:
		return FLOW_BRANCH | FLOW_RETURN;
	case ptic_jump:
	case ptic_far_jump:
		return FLOW_BRANCH;
	case ptic_cond_jump:
		return FLOW_BRANCH | FLOW_CONDITIONAL | FLOW_MAYBE_TAKEN;
	case ptic_far_call:
		return FLOW_BRANCH | FLOW_CALL | far_flags(insn);
	case ptic_far_return:
		return FLOW_BRANCH | FLOW_RETURN | far_flags(insn);
	default:
		return 0;
	}
}

static void take_instruction(struct decoder *decoder, const struct pt_insn *insn)
{
	const struct trace_step *last = decoder->steps.count ? vec_last(&decoder->steps) : NULL;

	if (!last || last->kind != TRACE_RANGE || last->range.flags || last->range.end != insn->ip)
		decoder_add(decoder, (struct trace_step){
					     TRACE_RANGE,
					     .range = {.start = insn->ip,
						       .sizes_at = (uint32_t)decoder->sizes.size}});
	struct trace_range *range = &vec_last(&decoder->steps)->range;

	range->end = insn->ip + insn->size;
	range->count++;
	range->last_size = insn->size;
	range->flags = branch_flags(insn);
	buf_putc(&decoder->sizes, (char)insn->size);
}

static void add_interrupt(struct decoder *decoder, uint64_t at, uint32_t flags)
{
	decoder_add(decoder, (struct trace_step){TRACE_EXCEPTION,
						 .exception = {at, at, FLOW_BRANCH | flags}});
}

static void add_pause(struct pt_decoder *self, uint64_t target)
{
	self->is_tracing = false;
	decoder_add(&self->decoder, (struct trace_step){TRACE_PAUSE, .pause_target = target});
}

static void take_event(struct pt_decoder *self, const struct pt_event *event)
{
	struct decoder *decoder = &self->decoder;

	switch (event->type) {
	case ptev_async_branch:
		add_interrupt(decoder, event->variant.async_branch.from,
			      FLOW_CALL | FLOW_ASYNC | FLOW_INTERRUPT);
		break;
	case ptev_async_disabled:
		add_interrupt(decoder, event->variant.async_disabled.at, FLOW_ASYNC);
		add_pause(self, 0);
		break;
	case ptev_disabled:
		add_pause(self, event->ip_suppressed ? 0 : event->variant.disabled.ip);
		break;
	case ptev_enabled:
		self->is_tracing = true;
		break;
	case ptev_stop:
		add_pause(self, 0);
		break;
	case ptev_overflow:
		self->overflows++;
		add_hole(self,
			 (struct trace_hole){.loss = LOSS_OVERFLOW, .offset = position(self)});
		break;
	default:
		break;
	}
}

static enum trace_loss loss_of_error(int status)
{
	switch (pt_errcode(status)) {
	case pte_nomap:
		return LOSS_NO_CODE;
	case pte_bad_query:
	case pte_bad_insn:
	case pte_bad_retcomp:
	case pte_retstack_empty:
	case pte_no_enable:
	case pte_event_ignored:
		return LOSS_WRONG_CODE;
	default:
		return LOSS_BAD_PACKET;
	}
}

/* The first PSB from `from` on in the present fragment, or else the fragment's end. */
static uint64_t find_psb(const struct decoder_input *input, uint64_t from)
{
	const uint8_t *found = from < input->limit ? memmem(input->bytes.data + from,
							    input->limit - from, psb, sizeof(psb))
						   : NULL;

	return found ? (uint64_t)(found - input->bytes.data) : input->limit;
}

/* Passes over what cannot be decoded, up to a result of find_psb(). */
static void skip_to(struct pt_decoder *self, uint64_t end)
{
	intel_pt_find_overflows(&self->config, &self->decoder, &self->searched, end,
				self->overflows);
	self->walked = self->overflows = 0;
	self->is_tracing = false;
	self->lost_at = end;
	self->status = -pte_nosync;
	if (end == self->decoder.input.limit)
		return;
	self->searched = end;
	self->status = pt_insn_sync_set(self->flow, end);
	if (self->status == -pte_nosync)
		self->status = -pte_bad_packet;
}

static void recover(struct pt_decoder *self)
{
	const struct decoder_input *input = &self->decoder.input;
	struct trace_hole hole = {.loss = loss_of_error(self->status),
				  .offset = MIN(MAX(position(self), self->lost_at), input->limit)};
	uint64_t last_psb = 0;

	pt_insn_get_sync_offset(self->flow, &last_psb);
	uint64_t end =
		find_psb(input, MAX(MAX(last_psb, self->lost_at) + sizeof(psb), hole.offset));

	hole.bytes = end - hole.offset;
	hole.address = hole.loss == LOSS_BAD_PACKET ? 0 : self->failed_at;
	hole.was_reached = hole.loss == LOSS_NO_CODE;
	add_hole(self, hole);
	self->lost_to = hole.loss;
	skip_to(self, end);
}

/* True if the time has moved. */
static bool update_time(struct pt_decoder *self)
{
	const struct decoder_input *input = &self->decoder.input;
	uint64_t tsc;

	if (!input->metadata->clock.known || self->status < 0 ||
	    pt_insn_time(self->flow, &tsc, NULL, NULL) < 0 || tsc == self->tsc)
		return false;
	self->tsc = tsc;
	self->decoder.time = time_of_cycles(&input->metadata->clock,
					    (input->reference & ~TSC_PACKET_MASK) | tsc);
	return true;
}

static void decode_one(struct pt_decoder *self)
{
	if (self->status & pts_event_pending) {
		struct pt_event event;

		self->status = pt_insn_event(self->flow, &event, sizeof(event));
		if (self->status >= 0)
			take_event(self, &event);
		return;
	}
	struct pt_insn insn = {0};

	self->status = pt_insn_next(self->flow, &insn, sizeof(insn));
	self->failed_at = insn.ip;
	self->is_tracing = true;
	/* An instruction can be whole even though what follows it is not. */
	if (insn.iclass != ptic_error && insn.size)
		take_instruction(&self->decoder, &insn);
	if (insn.iclass == ptic_cond_jump || position(self) != self->walked_offset) {
		self->walked_offset = position(self);
		self->walked = 0;
	} else if (++self->walked > LONGEST_WALK) {
		self->status = -pte_bad_query;
	}
}

/* libipt reads a little ahead. Between two fragments tracing is off, which marks the place. */
static bool is_at_limit(const struct pt_decoder *self)
{
	const struct decoder_input *input = &self->decoder.input;

	if (self->status < 0)
		return self->status == -pte_eos || self->status == -pte_nosync;
	return input->limit < input->bytes.size &&
	       position(self) >= input->limit + (self->is_tracing ? READ_AHEAD : 0);
}

static bool advance(struct decoder *decoder)
{
	struct pt_decoder *self = CONTAINER_OF(decoder, struct pt_decoder, decoder);

	if (decoder->input.listener) {
		decoder_put_title(decoder, "Intel PT");
		intel_pt_dump(&self->config, &decoder->input);
		decoder->input.listener = NULL;
	}
	for (int i = 0; i < BATCH_SIZE && !is_at_limit(self); i++) {
		if (self->status < 0)
			recover(self);
		else
			decode_one(self);
		if (update_time(self))
			break;
	}
	return !is_at_limit(self);
}

/* From perf's "GenuineIntel,6,85,4". libipt works around the errata of that model. */
static void configure_cpu(struct pt_config *config, const char *cpuid)
{
	SCOPED_STRING_LIST parts = {0};
	uint64_t family, model, stepping;

	/* Its workaround does no harm on the CPUs without this erratum. */
	config->errata.bdm70 = 1;
	string_list_split(&parts, cpuid ? cpuid : "", ",");
	if (parts.count != 4 || !parse_u64(parts.items[1], &family) ||
	    !parse_u64(parts.items[2], &model) || !parse_u64(parts.items[3], &stepping))
		return;
	config->cpu =
		(struct pt_cpu){pcv_intel, (uint16_t)family, (uint8_t)model, (uint8_t)stepping};
	pt_cpu_errata(&config->errata, &config->cpu);
}

static void configure(struct pt_config *config, const struct decoder_input *input)
{
	const struct trace_metadata *metadata = input->metadata;
	uint64_t mask = metadata->pt[PT_MTC_PERIOD_MASK];

	pt_config_init(config);
	config->begin = (uint8_t *)input->bytes.data;
	config->end = config->begin + input->bytes.size;
	config->cpuid_0x15_eax = (uint32_t)metadata->pt[PT_TSC_RATIO_DENOMINATOR];
	config->cpuid_0x15_ebx = (uint32_t)metadata->pt[PT_TSC_RATIO_NUMERATOR];
	config->nom_freq = (uint8_t)metadata->pt[PT_NOMINAL_RATIO];
	if (mask && metadata->desc)
		config->mtc_freq = (metadata->desc->config & mask) >> __builtin_ctzll(mask) & 0xf;
	configure_cpu(config, metadata->cpuid);
}

static void close_decoder(struct decoder *decoder)
{
	pt_insn_free_decoder(CONTAINER_OF(decoder, struct pt_decoder, decoder)->flow);
}

void intel_pt_resume(struct decoder *decoder)
{
	struct pt_decoder *self = CONTAINER_OF(decoder, struct pt_decoder, decoder);

	if (self->status != -pte_nosync)
		return;
	uint64_t end = find_psb(&decoder->input, self->lost_at);
	struct bytes skipped =
		bytes_of(decoder->input.bytes.data + self->lost_at, end - self->lost_at);

	if (leading_padding(skipped) < skipped.size)
		add_hole(self, (struct trace_hole){.loss = self->lost_to,
						   .offset = self->lost_at,
						   .bytes = skipped.size});
	skip_to(self, end);
	update_time(self);
}

struct decoder *intel_pt_decoder_new(const struct decoder_input *input)
{
	struct pt_decoder *self = decoder_new(sizeof(*self), input, advance);

	self->decoder.close = close_decoder;
	configure(&self->config, input);
	self->status = -pte_nosync;
	self->lost_to = LOSS_UNSYNCED;
	self->searched = UINT64_MAX;
	self->flow = pt_insn_alloc_decoder(&self->config);
	if (!self->flow)
		fatal("libipt", "is out of memory");
	pt_image_set_callback(pt_insn_get_image(self->flow), on_code_wanted, &self->decoder);
	intel_pt_resume(&self->decoder);
	return &self->decoder;
}

#else

struct decoder *intel_pt_decoder_new(const struct decoder_input *input)
{
	return decoder_of_loss(input, LOSS_NO_LIBRARY);
}

void intel_pt_resume(struct decoder *decoder)
{
	(void)decoder;
}

#endif
