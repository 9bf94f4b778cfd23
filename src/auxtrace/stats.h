/* The account of one recording's hardware trace: its fragments, and what is missing from them. */
#pragma once

#include "auxtrace/loss.h"
#include "base/map.h"
#include "base/parse.h"
#include "machine/machine.h"

struct listed_gap {
	struct gap gap;
	uint64_t time;
	int32_t cpu;
};

/* The trace of one AUX record, or a stretch of the file that none announces. */
struct fragment {
	uint64_t time; /* when it ended */
	int32_t cpu, pid, tid;
	const uint8_t *unannounced;   /* its bytes if there is no AUX record, and otherwise NULL */
	uint64_t reference;           /* with those: the hardware's clock when they were read */
	uint64_t offset, size, flags; /* the offset is of its start, whatever the flags */
	uint64_t held;                /* how many of its bytes the file has */
	uint64_t ranges, instructions;
	uint32_t losses; /* a bit for each enum trace_loss */
	VEC(struct listed_gap) gaps;
};

struct loss_total {
	uint64_t fragments, gaps, bytes;
};

struct missing_code {
	struct image *image; /* NULL outside every mapping */
	uint64_t count;
};

/* All zeroes is empty. */
struct aux_stats {
	VEC(struct fragment) fragments;
	struct loss_total losses[LOSS_COUNT];
	VEC(struct missing_code) missing_code;
	struct map missing_by_image; /* to an index + 1 */
	struct arena arena;
};

/* `losses` is the fragment's set. */
void aux_stats_count_gap(struct loss_total *totals, uint32_t *losses, enum trace_loss loss,
			 uint64_t bytes);

void aux_stats_list_gap(struct aux_stats *stats, struct fragment *fragment,
			const struct event *event);
void aux_stats_count_missing_code(struct aux_stats *stats, struct image *image);

/* Appends a sentence for each kind of loss in `totals`, which has LOSS_COUNT of them. */
void losses_describe(const struct loss_total *totals, uint64_t fragments, string_list *notes);

/* Those sentences, after a sum and before the files whose code is missing. */
void aux_stats_describe(const struct aux_stats *stats, string_list *notes);

void aux_stats_free(struct aux_stats *stats);
