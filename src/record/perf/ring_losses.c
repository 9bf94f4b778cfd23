#include "record/perf/ring_losses.h"

#include <unistd.h>

#include "base/clock.h"
#include "record/events/sampling.h"
#include "record/host/host.h"

#define READ_EVERY_NS NS_PER_SEC
#define COSTLY_READING_NS (5 * NS_PER_MS)

enum {
	WORDS_OF_A_COUNTER = 3, /* its value, its id and its losses */
	LARGEST_LOST_RECORD = 64,
	NESTED_WRITERS = 4, /* a task, a soft interrupt, a hard one and an NMI */
};

struct ring_account *ring_losses_account(struct ring_losses *losses, uint32_t cpu,
					 enum ring_kind kind)
{
	return vec_slot(&losses->accounts, (size_t)cpu * RING_KIND_COUNT + kind);
}

/* The record that was refused may have been larger than any that was seen. */
static bool may_have_overflowed(const struct ring *ring, size_t fill)
{
	return fill + MIN(UINT16_MAX, ring->size / 2) >= ring->size;
}

static bool has_likely_overflowed(const struct ring *ring, size_t fill)
{
	return fill + ring->largest_record + LARGEST_LOST_RECORD >= ring->size;
}

static void read_counter(void *context, const struct counter *counter)
{
	struct ring_losses *losses = context;
	bool is_side_band = counter->event == sampling_side_band_index(losses->events);
	struct ring_account *account = ring_losses_account(
		losses, (uint32_t)counter->cpu, is_side_band ? RING_SIDE_BAND : RING_SAMPLES);
	const struct event_spec *spec = &losses->events->specs.items[counter->event];
	uint64_t format = spec->attr.read_format, before = account->counted;
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t *values = losses->values.items;
	ssize_t size = -1;

	if (!account->is_read || counter->twin == TWIN_SWITCHES)
		return;
	if (format & PERF_FORMAT_LOST)
		size = read(counter->fd, values, losses->values.count * sizeof(*values));
	/* A group that a living task has inherited shows that task's count, which is always 0. */
	account->is_blind |= size <= 0 || is_group;
	for (size_t at = is_group; (ssize_t)((at + WORDS_OF_A_COUNTER) * sizeof(*values)) <= size;
	     at += WORDS_OF_A_COUNTER)
		if (values[at + 1] == counter->id)
			account->counted += values[at + 2];
	if (spec->is_accounted &&
	    (counter->twin ? counter->twin == TWIN_FASTER : spec->samples_cpus))
		account->counted_extra += account->counted - before;
}

/* Returns whether there are any. */
static bool choose_rings(struct ring_losses *losses, bool all, enum loss_urge urge)
{
	bool any = false;

	vec_each(cpu, &losses->rings->cpus) {
		for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++) {
			struct ring_account *account = ring_losses_account(losses, cpu->cpu, kind);
			const struct ring *ring = &cpu->rings[kind];
			size_t waiting = ring_waiting_bytes(ring);

			/* As long as records come, the kernel does the telling. */
			account->is_read =
				all || (waiting ? urge == LOSSES_NOW && waiting >= ring->size / 2
						: may_have_overflowed(ring, account->fill) &&
							  !account->is_settled);
			account->counted = account->counted_extra = 0;
			any |= account->is_read;
		}
	}
	return any;
}

void ring_losses_read(struct ring_losses *losses, enum loss_urge urge)
{
	uint64_t now = clock_now_ns(), started;
	bool all = urge == LOSSES_LAST ||
		   (!losses->is_costly && (urge == LOSSES_NOW || now >= losses->next_reading));

	if (!choose_rings(losses, all, urge))
		return;
	started = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	(void)vec_slot(&losses->values, WORDS_OF_A_COUNTER * losses->events->specs.count);
	counter_set_visit(losses->counters, read_counter, losses);
	if (!all)
		return;
	losses->next_reading = now + READ_EVERY_NS;
	/* Parked counters are read on other threads, and are many. */
	losses->is_costly = losses->counters->parked.count ||
			    clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - started > COSTLY_READING_NS;
}

/* A ring can fill up while it is drained, and what is left for the next pass then looks little. */
static void watch_fill(struct ring_account *account, const struct ring *ring)
{
	uint64_t tail = ring->control->data_tail, head = tail + ring_waiting_bytes(ring);

	if (head != account->head)
		account->fill = head - account->tail;
	account->peak_fill = MAX(account->peak_fill, account->fill);
	account->head = head;
	account->tail = tail;
}

uint64_t ring_account_take(struct ring_account *account, const struct ring *ring, uint64_t lost)
{
	uint64_t news = lost - MIN(lost, account->told_ahead);

	watch_fill(account, ring);
	account->told += news;
	/* Only records that the refused one had interrupted can come before the kernel tells. */
	if (lost || ++account->records_since_told >= NESTED_WRITERS)
		account->told_ahead = 0;
	account->has_new_records = true;
	account->has_warned = false;
	account->lacks_a_count &= !lost;
	return news;
}

bool ring_account_settle(struct ring_account *account, const struct ring *ring,
			 struct ring_loss *loss)
{
	watch_fill(account, ring);
	bool was_full = may_have_overflowed(ring, account->peak_fill);

	account->peak_fill = account->fill;
	account->is_settled =
		!account->has_new_records && (account->is_settled || account->is_read);
	account->has_new_records = false;
	if (!account->is_read)
		return false;
	*loss = (struct ring_loss){was_full,
				   account->counted - MIN(account->counted, account->told)};
	/*
	 * A faster twin's samples are our own extra, and a CPU's may be any task's. The target's
	 * time in them is shown as unsampled.
	 */
	uint64_t extra =
		MIN(take_growth(&account->known_extra, account->counted_extra), loss->count);

	if (!was_full) {
		account->told += extra;
		loss->count -= extra;
	}
	if (!loss->count && (!account->is_blind || account->has_warned ||
			     !has_likely_overflowed(ring, account->fill)))
		return false;
	loss->ring_was_full |= !loss->count;
	account->told += loss->count;
	/* The cause is a guess, and the sum must not depend on it. */
	account->told_ahead += loss->count;
	account->records_since_told = 0;
	if (loss->ring_was_full) {
		account->has_warned = true;
		account->lacks_a_count = !loss->count;
	}
	return true;
}

bool ring_losses_lack_a_count(const struct ring_losses *losses)
{
	vec_each(account, &losses->accounts)
		if (account->lacks_a_count)
			return true;
	return false;
}

void ring_losses_free(struct ring_losses *losses)
{
	vec_free(&losses->accounts);
	vec_free(&losses->values);
}
