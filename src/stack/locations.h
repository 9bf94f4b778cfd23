/*
 * The distinct locations in code, stacks of them, and the functions that they are in, each under a
 * dense id. A location is named once, when it is first asked for; results last as long as the
 * table.
 *
 * Any thread may add, ask and name. So the ids of locations and stacks depend on timing, and must
 * never show. Functions are numbered as they are named, which only printers do side by side.
 */
#pragma once

#include "arch/chain.h"
#include "stack/redactor.h"

enum location_flag {
	LOCATION_RETURN = FRAME_RETURN, /* the frame's address is offset + 1 */
	LOCATION_SIGNAL = FRAME_SIGNAL,
	LOCATION_MISSING = FRAME_MISSING,
	LOCATION_TRACE_ORIGIN = 1 << 3, /* a tracepoint fired here: tracing glue is left out */
	LOCATION_TAIL_CALL = 1 << 4,    /* its function left by this jump, and has no frame */
	LOCATION_UNPLACED = 1 << 5,     /* which jump is not known: it is the function's start */
	LOCATION_CUT = 1 << 6,          /* no code: the callers that a stack lacks */
	LOCATION_UNSAMPLED = 1 << 7,    /* no code: CPU time that no sample stands for */
	LOCATION_INLINED = 1 << 8,      /* of a language: in the next location's function */
	LOCATION_IN_CUT = 1 << 9,       /* what is missing is native, and part of the stack's cut */
	LOCATION_VAGUE = 1 << 10,       /* see LANGUAGE_FRAME_VAGUE */
};

/* The same in every process and run of an image, wherever that was mapped. */
struct location {
	struct code code;
	uint16_t mode;   /* enum cpu_mode */
	uint16_t flags;  /* enum location_flag */
	uint32_t member; /* which of the functions that were folded here ran, or 0 */
};

/* Where the frame's own address lies: for a return address, after the call. */
static inline uint64_t location_offset(const struct location *location)
{
	return location->code.offset + (location->flags & LOCATION_RETURN);
}

/* NULL for native code. Otherwise its offset is a line, and no address. */
static inline const struct language_function *
location_language_function(const struct location *location)
{
	return location->code.name ? location->code.name->function : NULL;
}

/* Why the frames of a language are missing here; or NULL. */
static inline const char *location_gap_reason(const struct location *location)
{
	const struct language_function *function = location_language_function(location);

	return function && function->role == LANGUAGE_GAP ? function->name : NULL;
}

/* Whether it is one of the frames that language frames count to find their carriers. */
static inline bool location_may_carry(const struct location *location)
{
	return location->mode == MODE_USER &&
	       !(location->flags & (LOCATION_TAIL_CALL | LOCATION_MISSING));
}

#define UNSAMPLED_NAME "[unsampled]"
#define MISSING_NAME "[missing]"

/* The name of its image. Unsampled time is a library of its own, and no part of "[unknown]". */
const char *location_dso(const struct location *location);

/* The type of a frame. Any kind of code may be inlined. */
enum function_kind {
	FUNCTION_USER,
	FUNCTION_KERNEL,
	FUNCTION_JIT,
	FUNCTION_LABEL, /* from here on no code: a name such as "[off-cpu]" */
	FUNCTION_UNSAMPLED,
	FUNCTION_MISSING,
	FUNCTION_CUT,
	FUNCTION_KIND_COUNT,
};

struct function {
	const char *name; /* never NULL: without a symbol it is like "libc.so.6+0x2724a" */
	bool named;
	bool inlined; /* never in a language, whose copies are one; see frame_is_inlined() */
	enum function_kind kind;
	enum cpu_mode mode;
	const char *dso, *dso_path; /* "[unknown]" outside every mapping */
	struct image *image;        /* NULL outside every mapping */

	/* For people. In a language it has the place too, unless the name tells enough. */
	const char *label;

	/* Only for a program's functions in a language, such as "python". Files may be NULL. */
	const char *language, *file;
	const char *path;       /* `file`, and for Java its package's folders before it */
	const char *short_file; /* as much of `path` as tells it from the others */
	uint32_t first_line;

	/*
	 * Offsets of the first copy that was seen. Without a symbol they come from unwind tables;
	 * without those, each location is a function of size 0.
	 */
	uint64_t start, size;
};

static inline bool function_is_code(const struct function *function)
{
	return function->kind < FUNCTION_LABEL;
}

struct frame {
	uint32_t function;
	uint32_t line;    /* 0 when unknown */
	const char *file; /* NULL when unknown or not asked for */
};

/* Innermost first; the last is the real function, and the others are inlined in it. */
struct frames {
	const struct frame *items;
	uint32_t count;
	uint32_t distance; /* of the location from the real function's start */
};

struct stack {
	const uint32_t *locations; /* leaf first */
	uint32_t count;            /* 0 for a sample without an address */
	enum stack_end end;
};

/*
 * `detail` is a set of enum symbol_detail. A borrowed redactor, unless it is NULL, keeps kernel
 * addresses out of names. Stack 0 is the empty one.
 */
struct locations *locations_new(unsigned detail, struct redactor *redactor);
void locations_free(struct locations *self);

struct symbolizer *locations_symbolizer(struct locations *self);
unsigned locations_detail(const struct locations *self);

/* With a redactor: the location's offset, which in the kernel counts from the start of the text. */
uint64_t locations_redacted_offset(const struct locations *self, uint32_t id);

uint32_t locations_add(struct locations *self, const struct location *location);
uint32_t locations_add_label(struct locations *self, const char *label);
uint32_t locations_count(const struct locations *self);
const struct location *locations_get(const struct locations *self, uint32_t location);

struct frames locations_frames(struct locations *self, uint32_t id);

/* The id of the function that is not inlined. */
uint32_t locations_real_function(struct locations *self, uint32_t location);

/*
 * Names every location, several images at a time. Functions are numbered in the order of `stacks`.
 * It settles their labels too. No other thread may be at work.
 */
void locations_name_all(struct locations *self, const uint32_t *stacks, size_t stack_count,
			unsigned jobs);

const struct function *locations_function(const struct locations *self, uint32_t function);
uint32_t locations_function_count(const struct locations *self);

/* Whether a function of a language has been named. */
bool locations_have_languages(const struct locations *self);

uint32_t locations_add_stack(struct locations *self, struct stack stack);
struct stack locations_stack(const struct locations *self, uint32_t stack);
uint32_t locations_stack_count(const struct locations *self);

/* As intern_prefetch(). */
void locations_prefetch_stack(const struct locations *self, uint32_t stack, bool is_second);

/* Whether a kernel function is part of the way from a tracepoint to its recorder. */
bool is_tracing_glue(const char *function);
