/*
 * The kernel tells of a full ring only with the next record that fits, which may come in another
 * file, or never. Some kernels also count samples that they could not take at all, and tell of
 * those in no record. This finds both by asking the counters:
 *
 *	ring_losses_read(losses, urge);
 *	for each ring:
 *		drain it, and give each record to ring_account_take();
 *		if (ring_account_settle(account, ring, &loss)) ...
 */
#pragma once

#include "record/perf/counters.h"
#include "record/perf/ring_set.h"

struct ring_account {
	uint64_t counted;    /* by the ring's counters, if `is_read` */
	uint64_t told;       /* by the kernel's records, and by ours */
	uint64_t told_ahead; /* by ours, of what the kernel's next records may tell again */
	uint64_t counted_extra, known_extra; /* of faster twins and CPUs' clocks: now, and before */
	uint64_t records_since_told;
	uint64_t latest_time; /* of its records, if the drain keeps it */
	uint64_t head, tail;  /* of the ring, when last looked at */
	size_t fill;          /* the most that it can have held since its latest record came */
	size_t peak_fill;     /* the same, at any time since the last pass */
	bool is_read, has_new_records, is_settled;
	bool is_blind;      /* `counted` may be too low */
	bool has_warned;    /* of a loss since the ring's last record */
	bool lacks_a_count; /* for that loss */
};

/* Set the first part, and zero the rest. */
struct ring_losses {
	const struct event_list *events;
	const struct counter_set *counters;
	const struct ring_set *rings;

	VEC(struct ring_account) accounts;
	VEC(uint64_t) values;
	uint64_t next_reading;
	bool is_costly;
};

/* A ring that fell silent when it was full is always asked after. This is for the others. */
enum loss_urge {
	LOSSES_IF_DUE,
	LOSSES_NOW,  /* unless there are so many counters that asking would cause losses */
	LOSSES_LAST, /* however many there are */
};

struct ring_loss {
	bool ring_was_full; /* or else samples could not be taken */
	uint64_t count;     /* 0 if it is unknown */
};

/* It lasts until the next call. */
struct ring_account *ring_losses_account(struct ring_losses *losses, uint32_t cpu,
					 enum ring_kind kind);

void ring_losses_read(struct ring_losses *losses, enum loss_urge urge);

/* `lost` is what the record tells of, or 0. Returns how much of that is news. */
uint64_t ring_account_take(struct ring_account *account, const struct ring *ring, uint64_t lost);

/* Whether there is a loss from before ring_losses_read() that no record has told of. */
bool ring_account_settle(struct ring_account *account, const struct ring *ring,
			 struct ring_loss *loss);

/* Whether some loss is of unknown size. */
bool ring_losses_lack_a_count(const struct ring_losses *losses);

void ring_losses_free(struct ring_losses *losses);
