/*
 * The names of a recorded kernel and its modules from kallsyms: which list fits the recording, and
 * how far its addresses have moved. Any thread may ask. Addresses are the recording's.
 */
#pragma once

#include "object/image.h"
#include "object/kallsyms.h"

/* Both arguments must outlive the result. Does no I/O. */
struct kernel *kernel_new(const struct image_search *search, const struct image_key *key);
void kernel_free(struct kernel *kernel);

void kernel_prefetch(struct kernel *kernel);
bool kernel_is_running(const struct kernel *kernel);

/* NULL if there is a list that fits. */
const char *kernel_problem(struct kernel *kernel);

bool kernel_find_symbol(struct kernel *kernel, uint64_t address, struct kallsyms_symbol *symbol);
bool kernel_find_address(struct kernel *kernel, const char *name, uint64_t *address);

/* What to add to a recorded address of a module to find it in the list. False if it is not there.
 */
bool kernel_place_module(struct kernel *kernel, const struct image *module, uint64_t *shift);

bool kernel_find_in_module(struct kernel *kernel, const struct image *module, uint64_t shift,
			   uint64_t address, struct kallsyms_symbol *symbol);
