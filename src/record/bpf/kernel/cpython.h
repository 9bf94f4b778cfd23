/*
 * Reads the Python frames of the current thread, as a sighting (language/cpython/layout.h). The
 * thread stands still meanwhile, and no other changes its frames.
 */
#pragma once

#include "record/bpf/kernel/cpython_shared.h"
#include "record/bpf/kernel/mappings.h"

enum {
	OBJECT_BYTES = 256,
	LONGEST_TEXT = 1024,
	LONGEST_TABLE = 16 << 10,
	LONG_SIGHTING = 128, /* frames */
};

/* The start of one of CPython's structs. */
struct object {
	uint8_t bytes[OBJECT_BYTES];
} __attribute__((aligned(8)));

/* What follows the chain in a record. */
struct sighting {
	struct cpython_head head;
	struct cpython_frame frames[MOST_CPYTHON_FRAMES];
};

/* Room for reading one thread. Unless said otherwise, its numbers are addresses in the process. */
struct cpython {
	/* The caller sets these. */
	uint64_t sp, ip;
	uint64_t futex;  /* the first argument of a system call that falls asleep; or 0 */
	bool is_hurried; /* it stops once the sighting is long */

	struct cpython_layout layout;
	uint32_t frame_bytes;
	uint64_t runtime, code_type, linking_start, linking_end;

	/* The search for the thread's states, one in each interpreter that it has entered. */
	uint64_t descriptor; /* lies in what the C library keeps at pthread_self() */
	uint64_t stack_top;
	uint64_t interpreter, next_state;
	uint64_t state; /* that was found */
	uint64_t state_interpreter;
	bool has_subinterpreters;

	uint64_t next_frame;
	uint64_t anchor, inner_anchor; /* on the C stack: of this state, and the one before; or 0 */
	uint64_t last_code;            /* which `code` holds; or 0 */
	uint32_t fingerprint;
	int32_t pid;
	uint64_t time;
	int64_t budget; /* bytes of descriptions that it may yet send */
	struct object thread, frame, code, text;
	struct cpython_gil gil;

	uint32_t frame_count;
	uint64_t digest; /* of all in the sighting */

	struct code_record record;
	uint8_t record_tail[2 * LONGEST_TEXT + LONGEST_TABLE];
	struct sighting sighting;
};

/* Whether the mapping is of a known CPython. It is then the one that cpython_sight() reads. */
int cpython_choose(struct cpython *python, struct mapping *mapping, uint64_t address);

/* The current process's; see hint_index(). */
uint64_t cpython_hint(void);

/* Returns the size of the sighting, in words. */
int cpython_sight(struct cpython *python);

/* Between the parts. */

/* Starts the search. False if the run time has no interpreter yet. */
int cpython_begin_search(struct cpython *python);

/* Sets `state` and `next_frame`. Where no state has frames it is false, and `state` any or 0. */
int cpython_find_state(struct cpython *python);

/* Reads `code`, sets `fingerprint`, and sends the description if that is due. False if no code. */
int cpython_meet_code(struct cpython *python, uint64_t address);

/* The masks are for the verifier. */
static __always_inline uint64_t word_in(const struct object *object, uint64_t offset)
{
	return *(const uint64_t *)(object->bytes + (offset & (OBJECT_BYTES - 8)));
}

static __always_inline int32_t int_in(const struct object *object, uint64_t offset)
{
	return *(const int32_t *)(object->bytes + (offset & (OBJECT_BYTES - 4)));
}

static __always_inline uint8_t byte_in(const struct object *object, uint64_t offset)
{
	return object->bytes[offset & (OBJECT_BYTES - 1)];
}

static __always_inline bool read_object(struct object *object, uint64_t address, uint64_t size)
{
	barrier_var(size);
	return !bpf_probe_read_user(object->bytes, size & (OBJECT_BYTES - 1), (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline uint64_t user_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
