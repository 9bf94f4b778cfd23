/*
 * The distinct places in code, stacks of them, and the functions that they are in, each under a
 * dense id. A place is named once, when it is first asked for; results last as long as the table.
 */
#pragma once

#include "arch/chain.h"
#include "pipeline/redactor.h"

enum place_flag {
	PLACE_RETURN = FRAME_RETURN, /* the frame's address is offset + 1 */
	PLACE_SIGNAL = FRAME_SIGNAL,
	PLACE_MISSING = FRAME_MISSING,
	PLACE_TRACE_ORIGIN = 1 << 3, /* a tracepoint fired here: inlined tracing glue is left out */
	PLACE_TAIL_CALL = 1 << 4,    /* its function left by this jump, and has no frame any more */
	PLACE_UNPLACED = 1 << 5,     /* which jump is not known, so it is the function's start */
};

/* The same in every process and run of an image, wherever that was mapped. */
struct place {
	struct code code;
	uint16_t mode;   /* enum cpu_mode */
	uint16_t flags;  /* enum place_flag */
	uint32_t member; /* which of the functions that were folded here ran, or 0 */
};

/* Where the frame's own address lies: for a return address, after the call. */
static inline uint64_t place_offset(const struct place *place)
{
	return place->code.offset + (place->flags & PLACE_RETURN);
}

#define UNSAMPLED_NAME "[unsampled]"
#define MISSING_NAME "[missing]"

/* The name of its image. Unsampled time is a library of its own, and no part of "[unknown]". */
const char *place_dso(const struct place *place);

enum function_kind {
	FUNCTION_USER,
	FUNCTION_KERNEL,
	FUNCTION_JIT,
	FUNCTION_LABEL, /* no code, but a statement such as "[cut]" */
};

struct function {
	const char *name; /* never NULL: without a symbol it is like "libc.so.6+0x2724a" */
	bool named, inlined;
	enum function_kind kind;
	enum cpu_mode mode;
	const char *dso, *dso_path; /* "[unknown]" outside every mapping */
	uint32_t dso_id;            /* equal for equal paths */
	struct image *image;        /* NULL outside every mapping */

	/*
	 * Offsets of the first copy that was seen. Without a symbol they come from unwind tables;
	 * without those, each place is a function of size 0.
	 */
	uint64_t start, size;
};

struct frame {
	uint32_t function;
	uint32_t line;    /* 0 when unknown */
	const char *file; /* NULL when unknown or not asked for */
};

/* Innermost first; the last is the real function, and the others are inlined in it. */
struct frames {
	const struct frame *items;
	uint32_t count;
	uint32_t distance; /* of the place from the real function's start */
};

struct stack {
	const uint32_t *places; /* leaf first */
	uint32_t count;         /* 0 for a sample without an address */
	enum stack_end end;
};

/* `detail` is a set of enum symbol_detail. */
struct places *places_new(unsigned detail);
void places_free(struct places *places);

struct symbolizer *places_symbolizer(struct places *places);

/* Before any place is named: a redactor, which is borrowed, keeps kernel addresses out of names. */
void places_redact(struct places *places, struct redactor *redactor);

/* With a redactor: the place's offset, which in the kernel counts from the start of the text. */
uint64_t places_redacted_offset(const struct places *places, uint32_t id);

uint32_t places_add(struct places *places, const struct place *place);
uint32_t places_add_label(struct places *places, const char *label);
uint32_t places_count(const struct places *places);
const struct place *places_get(const struct places *places, uint32_t place);

struct frames places_frames(struct places *places, uint32_t place);

/* For code without a symbol: the function that unwind tables put it in. */
bool places_find_bounds(struct places *places, const struct code *code,
			struct image_symbol *bounds);

/* The id of the function that is not inlined. */
uint32_t places_real_function(struct places *places, uint32_t place);

/* Names every place now, several images at a time. Only a way to be faster. */
void places_name_all(struct places *places, unsigned jobs);

const struct function *places_function(const struct places *places, uint32_t function);
uint32_t places_function_count(const struct places *places);

uint32_t places_add_stack(struct places *places, struct stack stack);
struct stack places_stack(const struct places *places, uint32_t stack);
uint32_t places_stack_count(const struct places *places);

/* Whether a kernel function is part of the way from a tracepoint to its recorder. */
bool is_tracing_glue(const char *function);
