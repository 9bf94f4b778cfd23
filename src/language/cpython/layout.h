/*
 * Where CPython keeps what a walk of its frames needs, and the form in which a walk hands over what
 * it saw. The BPF programs include this file too, after their own fixed-width types.
 */
#pragma once

#ifndef __bpf__
#include <stdint.h>
#endif

#include "event/gil.h"

/* Offsets in bytes, in a 64-bit process. One marked with versions is 0 in the others. */
struct cpython_layout {
	uint16_t minor; /* 3.minor */
	uint16_t is_free_threaded;

	/* _PyRuntimeState */
	uint16_t runtime_interpreters; /* the newest; the main one is in the word after it */
	uint16_t runtime_main_thread;  /* 3.9: a pthread_t */
	uint16_t runtime_gil;          /* to 3.11 */

	/* PyInterpreterState */
	uint16_t interpreter_next, interpreter_threads;
	uint16_t interpreter_gil; /* from 3.12: a pointer, as it may share another's */

	/* PyThreadState */
	uint16_t thread_next, thread_interpreter;
	uint16_t thread_id;        /* a pthread_t */
	uint16_t thread_native_id; /* from 3.11: the tid in the process's own namespace */
	uint16_t thread_frame;     /* the innermost, but for 3.11 and 3.12 */
	uint16_t thread_cframe;    /* 3.10 to 3.12: lies in the innermost eval loop's C frame */
	uint16_t cframe_frame;     /* 3.11 and 3.12: the innermost frame, */
	uint16_t cframe_previous;  /* and the cframe of the next loop outwards */

	/* PyFrameObject, and from 3.11 _PyInterpreterFrame */
	uint16_t frame_previous;
	uint16_t frame_code;        /* clear CPYTHON_TAG_BITS */
	uint16_t frame_instruction; /* an int, and from 3.11 a pointer into the bytecode */
	uint16_t frame_entry;       /* from 3.11: a byte for cpython_frame_role() */
	uint16_t frame_globals;     /* to 3.10 */
	uint16_t frame_tlbc_index;  /* 3.14t: an int. Unless 0, it runs that copy of the bytecode */

	/* PyCodeObject */
	uint16_t code_name; /* qualified from 3.11 */
	uint16_t code_file, code_line_table;
	uint16_t code_first_line; /* an int */
	uint16_t code_version;    /* from 3.12: 32 bits that count the code objects made */
	uint16_t code_tlbc;       /* 3.14t: points to a count, and then a pointer for each copy */
	uint16_t code_size;       /* from 3.11 the bytecode starts here */

	/* str and bytes */
	uint16_t object_type;
	uint16_t object_length; /* in characters or bytes */
	uint16_t bytes_data;
	uint16_t str_state, str_kind_bit; /* for cpython_str_form() */
	uint16_t str_ascii_data, str_data;
};

enum {
	CPYTHON_TAG_BITS = 7,
	CPYTHON_FRAME_BYTES = 112, /* hold every field above of a frame, */
	CPYTHON_CODE_BYTES = 232,  /* and of a code object */
};

enum cpython_frame_role {
	CPYTHON_INNER, /* its caller runs in the same call of the eval loop */
	CPYTHON_ENTRY, /* the outermost frame of one call of the eval loop */
	CPYTHON_SHIM,  /* marks the same place, lies on the C stack, and has no code to show */
};

static inline enum cpython_frame_role cpython_frame_role(const struct cpython_layout *layout,
							 uint8_t entry)
{
	enum { FIRST_OWNER_OF_SHIMS = 3 };

	if (layout->minor >= 12)
		return entry >= FIRST_OWNER_OF_SHIMS ? CPYTHON_SHIM : CPYTHON_INNER;
	return layout->minor < 11 || entry ? CPYTHON_ENTRY : CPYTHON_INNER;
}

struct cpython_str_form {
	uint8_t kind;       /* bytes for each character: 1, 2 or 4 in a sound one */
	uint8_t is_compact; /* else `data` is where a pointer to the characters lies */
	uint16_t data;
};

/* `state` is the byte at `str_state`. Bit fields fill it from the top on a big-endian CPU. */
static inline struct cpython_str_form cpython_str_form(const struct cpython_layout *layout,
						       uint8_t state)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	uint8_t bits = (uint8_t)(state << layout->str_kind_bit);
	uint8_t kind = bits >> 5, is_compact = bits >> 4 & 1, is_ascii = bits >> 3 & 1;
#else
	uint8_t bits = (uint8_t)(state >> layout->str_kind_bit);
	uint8_t kind = bits & 7, is_compact = bits >> 3 & 1, is_ascii = bits >> 4 & 1;
#endif
	return (struct cpython_str_form){kind, is_compact,
					 is_compact && is_ascii ? layout->str_ascii_data
								: layout->str_data};
}

/* The part of struct _gil_runtime_state at cpython_gil_offset(). */
struct cpython_gil {
	uint64_t last_holder; /* a thread state */
	int32_t locked;
	uint64_t switch_number;
	uint64_t locks[22]; /* a condition and a mutex, and both again for a forced switch */
};

static inline uint64_t cpython_gil_offset(const struct cpython_layout *layout)
{
	return layout->is_free_threaded ? 16 : 8;
}

static inline uint16_t cpython_gil_mark(enum gil_role role, uint64_t gil)
{
	/* An interpreter takes many pages, so those with their own GIL seldom share a number. */
	enum { PAGE_BYTES = 4096, NUMBERS = (1 << GIL_NUMBER_BITS) - 3 };

	return gil_mark(role, (uint32_t)(gil / PAGE_BYTES % NUMBERS));
}

/* A sighting is a head, and then the thread's frames, innermost first. */

enum cpython_outcome {
	CPYTHON_WHOLE,      /* these are all; there may be none */
	CPYTHON_DEEPER,     /* there are more than the walk takes */
	CPYTHON_UNREADABLE, /* the next one could not be read */
	CPYTHON_NO_THREAD,  /* no thread state was found */
};

struct cpython_head {
	uint16_t outcome; /* enum cpython_outcome */
	uint16_t gil;     /* a mark of event/gil.h */

	/*
	 * How far above the sample's stack pointer the innermost cframe lies, or from 3.13 the
	 * innermost shim. 0 if that is not known.
	 */
	uint32_t depth;
};

enum { CPYTHON_IS_ENTRY = 1 };

struct cpython_frame {
	/* Its address, plus CPYTHON_IS_ENTRY for an entry. A shim is an entry at address 0. */
	uint64_t code;
	uint32_t fingerprint;
	int32_t instruction; /* f_lasti; from 3.11 the pointer less the start of its bytecode */
};

/*
 * A fingerprint tells a code object from others that had its address. Starting from 0, mix in
 *   1. the pointers at code_name, code_file and code_line_table, then the first line as 32 bits;
 *   2. from 3.12, its version;
 *   3. for the contents of each of those three objects: their size, and the words of their last
 *      FINGERPRINTED_BYTES, padded with zeroes. The allocator hands out the same addresses again,
 *      and versions start anew with each interpreter.
 * It is the upper half of the result.
 */
enum { FINGERPRINTED_BYTES = 240 };

static inline uint64_t cpython_mix(uint64_t state, uint64_t word)
{
	return ((state << 23 | state >> 41) ^ word) * 0x9e3779b97f4a7c15;
}

/* For sightings_put_object(). `pid` is the one that samples have, and `code` has no mark. */
static inline uint64_t cpython_code_key(int32_t pid, uint64_t code, uint32_t fingerprint)
{
	return cpython_mix(cpython_mix(cpython_mix(0, code), (uint32_t)pid), fingerprint);
}

/*
 * The description of a code object. The raw bytes of its name, file and line table follow, without
 * padding. Of a long table it may hold the start; the instructions after that have no line.
 */
struct cpython_code {
	uint64_t globals; /* to 3.10: of a frame that ran it. They lead to its qualified name */
	int32_t first_line;
	uint32_t table_size;
	uint16_t name_size, file_size; /* in bytes */
	uint8_t name_kind, file_kind;
	uint16_t is_partial; /* something is cut, so the provider asks the process for the whole */
};
