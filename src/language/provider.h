/*
 * A provider knows one run time, and finds the frames of its language while sonde records. It is a
 * folder NAME here that defines `NAME_provider`; the build finds it.
 *
 * It has up to three chances at a sample:
 *   sight   at the sample's moment, for frames that lie outside the native stack;
 *   step    while the stack copy is unwound, for frames that only it can step over;
 *   finish  once the native chain is known.
 * The last two come some milliseconds after the sample, when the process has moved on or ended.
 * What they read of it must be checked against what the sample holds.
 *
 * The process's memory is untrusted: bound every walk and length. What is not sure is a gap.
 */
#pragma once

#include "base/error.h"
#include "event/language_frame.h"
#include "language/memory.h"
#include "language/sightings.h"
#include "object/elf_file.h"
#include "unwind/foreign.h"

/* A process with a run time in it. It lasts as long as the provider's instance. */
struct language_process {
	struct target_memory memory;
	uint64_t bias; /* an address of the run time's file there, less its link-time address */
	struct sightings *sightings;

	/* Set it, as a clause that outlasts the instance, if there will be no frames at all. */
	const char *trouble;
};

/* A thread that is not running, and has not run since its sample. */
struct stopped_thread {
	int32_t tid;
	uint64_t sp, ip;
	bool is_asleep; /* it was found so, and has no sample of its own */
};

/* One sample while its stack is made. */
struct language_sample {
	int32_t tid;
	uint64_t time;
	uint64_t age; /* in nanoseconds, as of now; or 0 if the clock cannot tell */

	struct words sighting; /* what sight() or a BPF program saw; empty if neither did */

	const chain_frames *chain; /* the user's frames: so far, or in finish() all */
	enum stack_end end;        /* for finish() */

	uint16_t gil; /* finish() may set this mark of event/gil.h */
};

/*
 * Adds a frame that `chain->items[carrier]` runs; or with the chain's count, one that lies beyond
 * its cut. Each carrier gets its frames innermost first. The function is copied.
 *
 * A reader shows them in place of the carrier. A gap alone leaves it there, and becomes its caller.
 */
void language_sample_add(struct language_sample *sample, size_t carrier,
			 const struct language_function *function, uint32_t line, unsigned flags);

static inline void language_sample_add_gap(struct language_sample *sample, size_t carrier,
					   const char *why)
{
	language_sample_add(sample, carrier,
			    &(struct language_function){LANGUAGE_GAP, why, .file = ""}, 0, 0);
}

/*
 * The time by the samples' clock, or the sample's own if that cannot be read. Ask it after a read
 * to know when that was over: the recorder may have been off the CPU since `age` was taken.
 */
uint64_t language_sample_now(struct language_sample *sample);

/* Whether `chain->items[place]` is in memory that has no file. */
bool language_sample_is_anonymous(struct language_sample *sample, size_t place);

/* One thread at a time calls an instance, but a process may have several. */
struct language_provider {
	const char *language; /* as outputs name it */
	const char *symbol;   /* that a file exports if it is the run time */

	/*
	 * What holds for all who map the file, of which it must keep nothing. NULL for a version or
	 * a build that it does not know, and the error then names that.
	 */
	void *(*load)(struct elf_file *file, struct error *err);
	void (*unload)(void *runtime);

	/* The run time may not have started yet. */
	void *(*attach)(const void *runtime, struct language_process *process);
	void (*detach)(void *instance);

	/* Each of these may be NULL. */
	void (*sight)(void *instance, struct stopped_thread thread, sighting_words *words);
	enum foreign_step (*step)(void *instance, struct language_sample *sample,
				  struct foreign_frame *frame);
	void (*finish)(void *instance, struct language_sample *sample);
};

/* The provider whose run time this file is, or NULL. It is quick. */
const struct language_provider *language_provider_of(const struct elf_file *file);
