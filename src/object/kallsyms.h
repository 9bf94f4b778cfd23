/*
 * The kernel's symbols as /proc/kallsyms lists them. The table is one block of memory without
 * pointers, so that a cached copy is used as it is mapped. All zeroes is empty.
 */
#pragma once

#include <stdatomic.h>

#include "base/buf.h"
#include "base/cache.h"

struct kallsyms {
	const struct kallsyms_entry *entries; /* by address */
	size_t count;
	struct bytes strings;
	bool addresses_hidden; /* the text had only zeroes */

	struct buf built;
	struct cache_entry cached;
};

struct kallsyms_symbol {
	const char *name;
	const char *module; /* without brackets; NULL in the kernel proper */
	uint64_t start, size;
	bool is_code;
};

/* Whether a name among the kernel's data only marks where a section or a table begins or ends. */
bool kallsyms_is_boundary(const char *name);

void kallsyms_parse(struct kallsyms *table, struct bytes text);

/* From a text file, which may be compressed. False if it cannot be read. */
bool kallsyms_read(struct kallsyms *table, const char *path);

/* The running kernel's. Setting `cancel` ends the reading early, with an empty table. */
void kallsyms_read_running(struct kallsyms *table, const atomic_bool *cancel);

/* The same through the user's cache, and so without BPF programs, which come and go. */
void kallsyms_read_running_cached(struct kallsyms *table, const atomic_bool *cancel);

/* A checksum that changes when a module is loaded or removed. */
unsigned long kallsyms_sum_loaded_code(void);

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kallsyms_symbol *symbol);
bool kallsyms_find_name(const struct kallsyms *table, const char *name,
			struct kallsyms_symbol *symbol);

/* Moves a list out of the cache's file, where others could change it. */
void kallsyms_detach(struct kallsyms *table);

void kallsyms_free(struct kallsyms *table);
