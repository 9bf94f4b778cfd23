/*
 * What unwinding knows about one image: its CFI, its code, its functions and which of them are
 * roots. Addresses are link-time addresses.
 */
#pragma once

#include "base/map.h"
#include "object/elf_file.h"
#include "object/image.h"
#include "unwind/prologue.h"

struct module {
	struct image *image;
	struct elf_file *file; /* NULL if it cannot be had, or is for another CPU */
	const struct arch *arch;
	bool is_go, is_libc;
	bool has_entry;
	uint64_t entry;

	struct cfi_table eh_frame, debug_frame;
	bool tried_debug_frame;

	struct map rules;           /* kept by rule.c */
	struct map functions;       /* by start address */
	struct map named;           /* the same, by where a name that was asked for is stored */
	struct map reaches, owners; /* kept by reach.c */
};

struct call_site {
	uint64_t target; /* 0 if the call is indirect */
	uint64_t return_address;
};

struct function {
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

struct module *module_new(struct image *image, const struct arch *arch);
void module_free(struct module *module);

bool module_find_cfi(struct module *module, uint64_t address, struct cfi_entry *entry);

/* The segment around `address`; without bytes if there is none. */
struct machine_code module_code(const struct module *module, uint64_t address);

/* As image_find_symbol(), in addresses. */
bool module_find_symbol(const struct module *module, uint64_t address, struct image_symbol *symbol);

/* NULL if neither CFI nor a symbol gives its bounds. It lasts as long as the module. */
const struct function *module_function(struct module *module, uint64_t address);

/* NULL if there is none. `name` must stay in place and unchanged as long as the module. */
const struct function *module_function_named(struct module *module, struct bytes name);

/* Whether this is where main returns to in the C library. */
bool module_calls_main(struct module *module, uint64_t return_address);

/* `entry` is the frame's CFI, or NULL. */
enum root_kind module_root_kind(struct module *module, struct chain_frame frame,
				const struct cfi_entry *entry);

/* Whether only the start of a process or thread can be above this frame. */
bool module_is_startup(struct module *module, struct chain_frame frame);

/* Whether the frame pointer, under this row, points at the function's own frame record. */
bool row_has_record(const struct cfi_row *row, const struct arch *arch);
