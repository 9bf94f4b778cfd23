/*
 * What unwinding knows about one image: its CFI, its code, its functions and which of them are
 * roots. It exists once, for all threads. Addresses are link-time addresses.
 */
#pragma once

#include "base/intern.h"
#include "base/shared_map.h"
#include "object/linkage.h"
#include "unwind/prologue.h"

struct binary {
	struct image *image;
	struct elf_file *file; /* NULL if its code cannot be had, or is for an unknown CPU */
	const struct arch *arch;
	bool is_go, has_entry;
	uint64_t entry;

	struct cfi_table eh_frame, debug_frame;
	struct once loaded_debug_frame;
	struct linkage linkage;

	pthread_mutex_t arena_lock;
	struct arena arena;

	struct shared_map procedures; /* by their bounds */
	struct shared_map named;      /* the same, by where a name that was asked for is stored */

	struct shared_map rules;                 /* kept by rule.c */
	struct intern layouts;                   /* the distinct ones among them, and their rows */
	struct shared_map reaches, owners;       /* kept by reach.c */
	struct shared_map startups;              /* kept by roots.c */
	struct shared_map routines, routines_at; /* kept by routine.c */
};

struct call_site {
	uint64_t target; /* 0 if the call is indirect */
	uint64_t return_address;
};

/* A function as the repair of chains sees it: what one entry of CFI, or else one symbol, covers. */
struct procedure {
	uint64_t start, end;
	bool has_cfi;
	bool has_record;    /* it links a frame record somewhere */
	bool never_returns; /* it builds a frame and never takes it down */
	bool jumps_indirectly;
	VEC(struct call_site) calls;
	VEC(uint64_t) exits;    /* the targets of jumps that leave it */
	VEC(uint64_t) branches; /* and of conditional ones */
};

enum root_kind {
	ROOT_NONE,
	ROOT_OF_STACK,  /* nothing called it */
	ROOT_OF_SWITCH, /* it changed stacks */
	ROOT_OF_GROWTH, /* it did so for a function that has no frame yet */
};

/* It lasts as long as the image. All that follows is for one that has its file. */
struct binary *binary_of(struct image *image);

/* A copy that lasts as long as the binary, followed by a NUL. */
void *binary_keep(struct binary *binary, const void *data, size_t size);

/* Moves the items of a finished VEC there. */
#define binary_keep_items(binary, vec)                                                            \
	do {                                                                                      \
		SCOPED_FREE void *grown = (vec)->items;                                           \
		if (grown)                                                                        \
			(vec)->items =                                                            \
				binary_keep(binary, grown, (vec)->count * sizeof(*(vec)->items)); \
	} while (0)

bool binary_find_cfi(struct binary *binary, uint64_t address, struct cfi_entry *entry);

/* The segment around `address`; without bytes if there is none. */
struct machine_code binary_code(const struct binary *binary, uint64_t address);

/* As image_find_symbol(), in addresses. */
bool binary_find_symbol(const struct binary *binary, uint64_t address, struct image_symbol *symbol);

/* NULL if neither CFI nor a symbol gives its bounds. It lasts as long as the binary. */
const struct procedure *binary_procedure(struct binary *binary, uint64_t address);

/* NULL if there is none. `name` must stay in place and unchanged as long as the binary. */
const struct procedure *binary_procedure_named(struct binary *binary, struct bytes name);

/* Whether this is where main returns to in the C library. */
bool binary_calls_main(struct binary *binary, uint64_t return_address);

/* `entry` is the frame's CFI, or NULL. */
enum root_kind binary_root_kind(struct binary *binary, struct chain_frame frame,
				const struct cfi_entry *entry);

/* Whether only the start of a process or thread can be above this frame. */
bool binary_is_startup(struct binary *binary, struct chain_frame frame);

/* The same for an image without its file, by its name. */
bool image_may_be_startup(const struct image *image, struct chain_frame frame);

/* Whether the stack pointer, under this row, is not where the caller left it. */
bool row_has_frame(const struct cfi_row *row, const struct arch *arch);

/* Whether the frame pointer, under this row, points at the function's own frame record. */
bool row_has_record(const struct cfi_row *row, const struct arch *arch);

/* What the code shows of the ways from one function to another. */

/* Counts the direct calls of `callee`, which may be NULL, and gives the last. */
size_t reach_count_calls(const struct procedure *caller, const struct procedure *callee,
			 uint64_t *return_address);

/* The name that the PLT stub at `address` leads to; empty if that is no stub. */
struct bytes reach_stub_name(const struct binary *binary, uint64_t address);

/* A function and its binary. Each is NULL if it is unknown. */
struct located_procedure {
	struct binary *binary;
	const struct procedure *function;
};

/*
 * For a caller that does not call `callee` by name: whether a frame lies between the two, and not
 * just a pointer, a stub or a tail call.
 */
bool reach_needs_frame(struct located_procedure caller, struct located_procedure callee);

/*
 * The function that called `callee` after a call went to `called`, all in one binary. That is
 * another than `called` only if it ends in jumps, and they leave no other that could have.
 */
const struct procedure *reach_find_caller(struct located_procedure called,
					  const struct procedure *callee);
