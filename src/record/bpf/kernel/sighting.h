/* Adds the frames of a language to a walk. A stack that has none costs two tests. */
#pragma once

#include "record/bpf/kernel/walk.h"

enum { FRAMES_TO_ASK = 64 };

/* Whether CPython's code lies there. */
__weak __noinline int walk_try_cpython(struct walk *walk, uint64_t address)
{
	return walk && address && walk_find_code(walk, address) &&
	       cpython_choose(&walk->python, &walk->search.found, address);
}

__weak __noinline int walk_try_frame(struct walk *walk, uint32_t index)
{
	return walk && index < walk->length &&
	       walk_try_cpython(walk, walk->chain[index % (2 * FRAMES_TO_ASK)] - 1);
}

/* A walk that gave up may have done so at the first of CPython's frames. */
__weak __noinline int walk_find_cpython(struct walk *walk)
{
	if (!walk)
		return false;
	if (walk_try_cpython(walk, cpython_hint()) || walk_try_cpython(walk, walk->frame.ip))
		return true;
	if (!(walk->met & FLAT_IN_CPYTHON))
		return false;
#pragma nounroll
	for (uint32_t i = 1; i <= FRAMES_TO_ASK; i++)
		if (walk_try_frame(walk, i))
			return true;
	return false;
}

/* Call it right after walk_run(), whose result is in `end`. */
static __always_inline void walk_sight(struct walk *walk, bool falls_asleep)
{
	bool is_whole = walk->end == STACK_END_ROOT || walk->end == CHAIN_END_AT_STARTUP;

	walk->sighting_words = 0;
	if ((is_whole && !(walk->met & FLAT_IN_CPYTHON)) || !walk->length ||
	    !walk_find_cpython(walk))
		return;
	walk->python.sp = walk->first_sp;
	walk->python.ip = walk->first_ip;
	walk->python.is_hurried = walk->is_hurried;
	walk->python.futex = 0;
	if (falls_asleep)
		bpf_probe_read_kernel(&walk->python.futex, sizeof(walk->python.futex),
				      (uint64_t *)bpf_task_pt_regs(bpf_get_current_task_btf()) +
					      settings.cpu.argument_word);
	walk->sighting_words = cpython_sight(&walk->python);
}

static __always_inline bool walk_is_long(const struct walk *walk)
{
	return walk->length > LONG_CHAIN ||
	       (walk->sighting_words && walk->python.frame_count > LONG_SIGHTING);
}

/* The outer end of a very long chain makes room. */
__weak __noinline int walk_append_sighting(struct walk *walk)
{
	if (!walk)
		return 0;
	uint64_t words = walk->sighting_words, length = walk->length;

	if (length + words > MOST_CHAIN_WORDS) {
		walk->length = length = MOST_CHAIN_WORDS - words;
		walk->end = STACK_END_DEPTH_LIMIT;
	}
	barrier_var(words);
	barrier_var(length);
	if (length <= MOST_CHAIN_WORDS && words <= sizeof(struct sighting) / 8)
		bpf_probe_read_kernel(walk->chain + length, 8 * words, &walk->python.sighting);
	return 0;
}

/* Returns the size of what follows a record's head: the chain as it is now, and the sighting. */
static __always_inline uint32_t walk_pack(struct walk *walk)
{
	if (walk->sighting_words)
		walk_append_sighting(walk);
	return bytes_of_chain((uint64_t)walk->length + walk->sighting_words);
}
