/* The ways in which hardware trace goes missing: what happened, and what reduces it. */
#pragma once

#include "event/gap.h"

/* What wrote a fragment. The same AUX flag means something else for each. */
enum trace_writer {
	WRITER_UNKNOWN,
	WRITER_TRBE,
	WRITER_ETR, /* and the other sinks of framed CoreSight trace */
	WRITER_SPE,
	WRITER_INTEL_PT,
	WRITER_COUNT,
};

enum trace_loss {
	LOSS_NONE,

	/* The kernel flagged these. */
	LOSS_BUFFER_FULL,
	LOSS_ETR_OVERFLOW,
	LOSS_TRBE_WRAP,
	LOSS_SPE_STOPPED,
	LOSS_SPE_CUT_RECORD,
	LOSS_SPE_COLLISION,
	LOSS_PT_PAUSED,
	LOSS_TRUNCATED,
	LOSS_PARTIAL,
	LOSS_COLLISION,

	/* The file and its AUX records disagree. */
	LOSS_ABSENT,
	LOSS_OVERWRITTEN,
	LOSS_UNANNOUNCED,
	LOSS_REPEATED,

	/* Decoding finds these. */
	LOSS_OVERFLOW,
	LOSS_BARRIER,
	LOSS_UNSYNCED,
	LOSS_CUT_PACKET,
	LOSS_BAD_PACKET,
	LOSS_DECODER_CRASHED,
	LOSS_WRONG_CODE,
	LOSS_NEW_INSTRUCTION,
	LOSS_NO_PATH,
	LOSS_UNKNOWN_SOURCE,
	LOSS_NO_DECODER,
	LOSS_NO_LIBRARY,
	LOSS_NO_PROCESS,
	LOSS_NO_CODE,
	LOSS_COUNT,
};

struct loss_meaning {
	enum gap_cause cause;
	bool certain;
	const char *what;
	const char *remedy; /* NULL if there is none */
};

const struct loss_meaning *loss_meaning(enum trace_loss loss);

enum { LOSS_FLAG_COUNT = 3 };

/* `pmu` is a name such as "cs_etm" or "arm_spe_0", and `flags` are an AUX record's. */
enum trace_writer trace_writer_of(const char *pmu, uint64_t flags);

/* What an AUX record's flags mean. Returns how many losses there are. */
size_t losses_of_flags(enum trace_writer writer, uint64_t flags,
		       enum trace_loss losses[LOSS_FLAG_COUNT]);
