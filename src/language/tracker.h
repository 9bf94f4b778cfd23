/*
 * Knows which running processes hold a run time, and puts their samples to its provider. It serves
 * one thread.
 */
#pragma once

#include <time.h>

#include "base/parse.h"
#include "language/provider.h"
#include "machine/machine.h"

/* `clock` is that of the samples; -1 if it cannot be read. */
struct language_tracker *language_tracker_new(struct sightings *sightings, clockid_t clock);
void language_tracker_free(struct language_tracker *self);

/* Takes forks, execs and exits, in time order, with the thread as they have left it. */
void language_tracker_observe(struct language_tracker *self, const struct event *event,
			      const struct thread *thread);

/* Takes an executable mapping of a process, with its file. */
void language_tracker_add_mapping(struct language_tracker *self, int32_t pid,
				  const struct mmap_event *mmap, struct elf_file *file);

/* Takes NULL. */
bool language_tracker_follows(const struct language_tracker *self, int32_t pid);

/* Whether a provider reads some process after its samples, so that those should not wait. */
bool language_tracker_is_hurried(const struct language_tracker *self);

/*
 * The making of one sample's stack, in a process that it follows. `chain` is to be filled between
 * the two calls, by way of the stepper. The result is the words of the sample's language frames,
 * whose functions the machine knows by then. It lasts until the next sample.
 */
struct foreign_stepper language_tracker_begin(struct language_tracker *self,
					      struct machine *machine, const struct event *sample,
					      const chain_frames *chain);
struct words language_tracker_finish(struct language_tracker *self, enum stack_end end);

/* The mark of event/gil.h for the sample that was finished last, if it is that of `event`. */
uint16_t language_tracker_gil(const struct language_tracker *self, const struct event *event);

/* Adds a sentence for each run time that gave no frames, and why. */
void language_tracker_describe_troubles(const struct language_tracker *self, string_list *notes);
