/*
 * What is known only by reading ahead. A recording is read a second time for it: at most once, and
 * only when someone asks. Any thread may ask.
 */
#pragma once

#include "event/source.h"
#include "source/loss_windows.h"

/* A gap, and when its ring had last delivered. */
struct told_gap {
	enum gap_cause cause;
	int32_t cpu;
	uint64_t time;
	uint64_t last_sample, last_switch; /* 0 if there was none */
};

struct prescan_result {
	uint64_t first_sample, last_sample; /* 0 if no sample has a time */
	VEC(struct told_gap) gaps;
	struct loss_windows losses;
	VEC(struct event_desc) events; /* by their first samples: only name, class and config */
};

/* A tracepoint's record that tells print formats where the kernel's pages lie. */
struct lesson {
	uint32_t format;
	struct bytes record;
};

typedef VEC(struct lesson) lesson_list;

struct prescan *prescan_new(void);
void prescan_free(struct prescan *self);

/* NULL unless the source can be read twice. The result lasts as long as the source. */
const struct prescan_result *prescan(const struct source *source);

/* Reads no further than these need. None unless the source can be read twice. */
lesson_list prescan_lessons(const struct source *source);
