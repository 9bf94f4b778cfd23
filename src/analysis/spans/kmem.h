/* The page allocator's view: allocations, matched with their frees by page frame number. */
#pragma once

#include "base/parse.h"
#include "run/session.h"

enum kmem_key {
	KMEM_CALLER,
	KMEM_ORDER,
	KMEM_MIGRATE_TYPE,
	KMEM_GFP_FLAGS,
	KMEM_COMM,
	KMEM_TID,
	KMEM_KEY_COUNT,
};

/* Its name on the command line and as a column. */
extern const char *const kmem_key_names[KMEM_KEY_COUNT];

struct kmem_keys {
	enum kmem_key items[KMEM_KEY_COUNT];
	size_t count;
};

/* From "caller,order"; `keys` is a struct kmem_keys. Fits OPT_CALLBACK. */
bool kmem_keys_parse(void *keys, const char *text, struct error *err);

enum page_fate {
	FREED,
	FREED_UNSEEN, /* allocated again with no free between */
	MAYBE_FREED,  /* their free may be missing from the recording */
	FATE_COUNT,
};

struct kmem_counts {
	uint64_t allocations, failures;

	/* In pages. */
	uint64_t allocated, peak_unfreed;
	uint64_t fates[FATE_COUNT];
};

/* The most that can be live. */
static inline uint64_t kmem_unfreed(const struct kmem_counts *counts)
{
	return counts->allocated - counts->fates[FREED] - counts->fates[FREED_UNSEEN];
}

/* These two are UINT64_MAX when unknown. */
static inline uint64_t kmem_live(const struct kmem_counts *counts)
{
	return counts->fates[MAYBE_FREED] ? UINT64_MAX : kmem_unfreed(counts);
}

static inline uint64_t kmem_peak_live(const struct kmem_counts *counts)
{
	return counts->fates[MAYBE_FREED] || counts->fates[FREED_UNSEEN] ? UINT64_MAX
									 : counts->peak_unfreed;
}

/* The allocations that agree in the chosen keys. The other keys are not set. */
struct kmem_row {
	const char *texts[KMEM_KEY_COUNT]; /* NULL when unknown, and for the two numbers */
	uint32_t order;
	int32_t tid;
	struct kmem_counts counts;
};

struct kmem_report {
	struct kmem_keys keys;
	VEC(struct kmem_row) rows;
	struct kmem_counts total;
	bool has_frees; /* all of them, in every recording; or nothing is known of what is live */
	bool is_sampled;
	bool lacks_others_frees;   /* some recording has only those of some tasks or CPUs */
	uint64_t vmstat_allocated; /* pages by the kernel's count; UINT64_MAX unless comparable */
	uint64_t freed_unmatched;  /* pages whose allocation was not recorded */
	uint64_t unreadable;       /* events without a usable page and order */
	uint32_t page_size;        /* 0 when unknown */
};

/*
 * `filter` chooses allocations; the session must not apply it, since anyone may free them.
 * `skipped` are more patterns of functions that are no callers. All are borrowed.
 */
struct kmem *kmem_new(struct session *session, const struct filter *filter,
		      const struct kmem_keys *keys, const string_list *skipped);
void kmem_free(struct kmem *kmem);

void kmem_add(struct kmem *kmem, const struct resolved_event *resolved);

/* Most pages first. With `live_only`, the rows that may have live pages, by those. */
const struct kmem_report *kmem_finish(struct kmem *kmem, bool live_only);

/* Whether "system:name" is the event without which there is no report. */
bool kmem_reads_event(const char *name);
