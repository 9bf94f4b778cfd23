/*
 * The names of a recorded kernel and its modules from kallsyms: which list fits the recording, and
 * how far its addresses have moved. Any thread may ask. Addresses are the recording's.
 */
#pragma once

#include "object/image.h"
#include "object/kallsyms.h"

struct module_place {
	const struct kallsyms *list; /* lasts as long as the kernel */
	uint64_t shift;              /* a recorded address + shift = the list's */
};

/* From a file of notes in /sys, of the running kernel or a module. Empty if unreadable. */
struct build_id kernel_build_id_in_notes(const char *path);

/* Both arguments must outlive the result. Does no I/O. */
struct kernel *kernel_new(const struct image_search *search, const struct image_key *key);
void kernel_free(struct kernel *kernel);

void kernel_prefetch(struct kernel *kernel);
bool kernel_is_running(const struct kernel *kernel);

/* NULL if there is a list that fits. */
const char *kernel_problem(struct kernel *kernel);

bool kernel_find_symbol(struct kernel *kernel, uint64_t address, struct kallsyms_symbol *symbol);
bool kernel_find_address(struct kernel *kernel, const char *name, uint64_t *address);

/* Finds the list that has this module's names. Its `list` is NULL if there is none. */
struct module_place kernel_place_module(struct kernel *kernel, const struct image *module);

bool kernel_find_in_module(const struct image *module, struct module_place place, uint64_t address,
			   struct kallsyms_symbol *symbol);
