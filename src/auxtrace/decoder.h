/* A decoder turns the bytes of one trace source, without a hole, into steps of execution. */
#pragma once

#include "auxtrace/code_reader.h"
#include "auxtrace/loss.h"
#include "auxtrace/metadata.h"

enum trace_step_kind {
	TRACE_RANGE,     /* instructions that ran one after another */
	TRACE_EXCEPTION, /* control was taken away */
	TRACE_PAUSE,     /* tracing was switched off: nothing is lost */
	TRACE_LOSS,
	TRACE_OPERATION, /* one sampled instruction */
};

/* Beside enum flow_flag: the branch was taken unless the next instruction follows it. */
#define FLOW_MAYBE_TAKEN (UINT32_C(1) << 31)

struct trace_range {
	uint64_t start, end;
	uint32_t count;
	uint32_t flags;    /* enum flow_flag, if the last instruction is a taken branch */
	uint32_t sizes_at; /* where decoder.sizes has each instruction's size, if `width` is 0 */
	uint8_t width, last_size;
};

struct trace_exception {
	uint64_t from, resumes_at;
	uint32_t flags; /* enum flow_flag */
};

struct trace_hole {
	enum trace_loss loss;
	uint64_t offset, bytes;
	uint64_t address;      /* of the code in question, or 0 */
	uint32_t instructions; /* that are known to have run in it */
	bool was_reached;      /* control went to `address` before the loss */
};

enum operation_class { OPERATION_OTHER, OPERATION_LOAD, OPERATION_STORE, OPERATION_BRANCH };

struct trace_operation {
	enum operation_class class;
	uint64_t ip, target, address, physical_address; /* 0 when not recorded */
	uint32_t events;                                /* enum operation_event */
	uint16_t total_latency, issue_latency, translation_latency;
};

struct trace_step {
	enum trace_step_kind kind;
	int32_t tid; /* as the trace names it, or ID_UNKNOWN */
	union {
		struct trace_range range;
		struct trace_exception exception;
		uint64_t pause_target; /* where the last branch went, or 0 */
		struct trace_hole hole;
		struct trace_operation operation;
	};
};

/* All that this points to outlasts the decoder. */
struct decoder_input {
	const struct trace_metadata *metadata;
	struct bytes bytes;
	size_t limit;    /* where the present fragment ends in them; only Intel PT has more */
	uint64_t offset; /* in the AUX stream */
	uint64_t flags;  /* of the AUX record */
	uint64_t reference;
	int32_t cpu;
	struct code_reader code;
	struct packet_listener *listener; /* or NULL */
	struct etm_pool *workers;
};

struct decoder {
	/* Appends some steps, all of them at `time`, and moves `time` on. False after the last. */
	bool (*advance)(struct decoder *decoder);
	void (*close)(struct decoder *decoder); /* frees what its own struct points to; or NULL */

	struct decoder_input input;
	uint64_t time;    /* TIME_UNKNOWN if the trace has none */
	uint64_t horizon; /* steps before this time see the machine as it is now */
	int32_t tid;      /* the thread that the trace has last named */
	VEC(struct trace_step) steps;
	struct buf sizes;
};

typedef VEC(struct decoder *) decoder_list;

/* Appends a decoder for each trace source in the input. */
void decoders_open(const struct decoder_input *input, decoder_list *decoders);
void decoder_free(struct decoder *decoder);

/* Whether it is all zeroes, or the bytes that TRBE fills unused room with. */
bool trace_is_padding(struct bytes trace);

/* The rest is for the decoders themselves. */
void coresight_open(const struct decoder_input *input, decoder_list *decoders);
struct decoder *intel_pt_decoder_new(const struct decoder_input *input);

/* Intel PT does not start afresh when it is switched on again, but only every few kilobytes. */
bool intel_pt_starts_afresh(struct bytes trace);

/* Call after raising `input.limit`, which the decoder had reached. */
void intel_pt_resume(struct decoder *decoder);

struct decoder *spe_decoder_new(const struct decoder_input *input);

/* One whose only step is the loss of all its input. */
struct decoder *decoder_of_loss(const struct decoder_input *input, enum trace_loss loss);

/* A struct of `size` bytes that begins with a decoder. The rest is zeroes. */
void *decoder_new(size_t size, const struct decoder_input *input,
		  bool (*advance)(struct decoder *));

static inline void decoder_add(struct decoder *decoder, struct trace_step step)
{
	step.tid = decoder->tid;
	vec_push(&decoder->steps, step);
}

static inline void decoder_add_hole(struct decoder *decoder, struct trace_hole hole)
{
	decoder_add(decoder, (struct trace_step){TRACE_LOSS, .hole = hole});
}

/* `at` counts from the start of the input. */
static inline void decoder_lose(struct decoder *decoder, enum trace_loss loss, uint64_t at,
				uint64_t bytes)
{
	decoder_add_hole(decoder,
			 (struct trace_hole){loss, decoder->input.offset + at, .bytes = bytes});
}

/* Tells the listener, if there is one, what packets follow. */
void decoder_put_title(const struct decoder *decoder, const char *protocol);
