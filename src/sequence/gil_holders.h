/*
 * Tells who held CPython's GIL while a thread slept for it. A sample says whether its own thread
 * held the GIL then, so the holder's frames are those of a thread that stood still for them.
 *
 * The GIL may change hands during a wait. Each wait goes to the holder at one moment of it, which
 * is drawn evenly, so that the sums of many are fair.
 */
#pragma once

#include "event/gil.h"
#include "machine/machine.h"

/* It has no padding, so that it can be interned. */
struct gil_holder {
	int32_t pid, tid;
	uint32_t comm;        /* an id in the table of names */
	uint32_t frame_count; /* 0 if it is not known where it was */
	const struct language_frame *frames;
};

/* All zeroes is empty. */
struct gil_holders {
	struct map processes; /* a list of their GILs, by pid */
	struct intern stacks, holders;
	VEC(struct language_frame) frames;
};

/* Takes a sample of the clock, or the one that a thread leaves the CPU with. */
void gil_holders_take_sample(struct gil_holders *self, struct machine *machine,
			     const struct event *event, bool is_leaving);

/* Takes each event that is no sample. */
void gil_holders_observe(struct gil_holders *self, const struct event *event);

/*
 * For a wait that has just ended, with the mark of its own sample. NULL if the holder is not known.
 * It lasts as long as `self`, and any thread may read it.
 */
const struct gil_holder *gil_holders_find(struct gil_holders *self, const struct event *wait);

void gil_holders_free(struct gil_holders *self);

/* Of its frames, innermost first. NULL for a gap. */
const struct language_function *gil_holder_function(const struct gil_holder *holder,
						    const struct machine *machine, uint32_t index);

/* Of a wait. */
static inline bool is_for_gil(const struct sample *sample)
{
	return sample->has & SAMPLE_WAIT && sample->has & SAMPLE_GIL;
}
