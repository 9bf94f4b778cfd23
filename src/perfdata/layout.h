/* Where the fields of one event's records are: worked out once from its attr. */
#pragma once

#include "event/recording.h"
#include "event/sample.h"
#include "perfdata/attr.h"
#include "perfdata/note_format.h"

struct layout {
	struct event_desc *desc;
	uint64_t sample_type;

	/* Offsets in a sample; 0 for a field that it lacks. */
	uint8_t id_at, ip_at, tid_at, time_at, addr_at, cpu_at, period_at;
	uint8_t fixed_size;
	bool is_plain;     /* after the fixed fields come at most a call chain and raw data */
	bool is_stateless; /* its samples name their threads, and decoding them needs no memory */

	/* Distances from the end of any other record; 0 likewise. */
	uint8_t trailer_id, trailer_tid, trailer_time, trailer_cpu;
	uint8_t trailer_size;

	union attr attr;
	VEC(uint64_t) ids;
};

void layout_compile(struct layout *layout, const union attr *attr);

/* Where each part of varying size starts in one sample. An absent part is empty. */
struct sample_parts {
	uint32_t counters, chain, raw, branches, user_regs, user_stack;
	uint32_t weight, intr_regs, phys_addr; /* each starts a run of fields */
	uint32_t end;
	bool is_stack_sound; /* its copy has as many bytes as it calls valid */
};

/* False if the parts do not fit the record. Bytes may be left after `end`. */
bool layout_locate(const struct layout *layout, struct bytes sample, bool big_endian,
		   struct sample_parts *parts);

struct annex {
	enum annex_kind kind;
	uint16_t gil; /* a mark of event/gil.h */
	struct words words;
};

/* Takes what is left after a sample's fields. False unless that is one annex. */
bool annex_read(struct cursor rest, struct annex *annex);

static inline bool is_end_of_sample(struct cursor rest)
{
	struct annex annex;

	return !rest.failed && (LIKELY(!cursor_left(&rest)) || annex_read(rest, &annex));
}

enum sample_fit {
	SAMPLE_UNFIT,
	SAMPLE_FITS,    /* it is as long as its parts say */
	SAMPLE_ROUTINE, /* and as in struct record_ref */
};

/* The sample must hold at least the fixed fields. */
static inline __attribute__((always_inline)) enum sample_fit
layout_fit(const struct layout *layout, struct bytes sample, bool big_endian)
{
	struct cursor rest = cursor_over(sample, big_endian);
	bool is_routine = layout->is_stateless;

	cursor_skip(&rest, layout->fixed_size);
	if (layout->sample_type & PERF_SAMPLE_CALLCHAIN) {
		struct words chain = cursor_words(&rest, cursor_u64(&rest));

		is_routine &= !chain_is_deferred(chain);
	}
	if (!layout->is_plain) {
		struct sample_parts parts;

		if (!layout_locate(layout, sample, big_endian, &parts) ||
		    !is_end_of_sample(
			    cursor_within(sample, parts.end, sample.size - parts.end, big_endian)))
			return SAMPLE_UNFIT;
		return is_routine && parts.is_stack_sound ? SAMPLE_ROUTINE : SAMPLE_FITS;
	}
	if (layout->sample_type & PERF_SAMPLE_RAW)
		cursor_skip(&rest, cursor_u32(&rest));
	return is_end_of_sample(rest) ? SAMPLE_FITS + is_routine : SAMPLE_UNFIT;
}

static inline size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
