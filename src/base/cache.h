/*
 * The user's cache, $XDG_CACHE_HOME/sonde: private files that appear whole or not at all, of which
 * the least recently used are removed. It is optional, so a failure is never reported. Each `name`
 * is a plain file name.
 */
#pragma once

#include "base/buf.h"

enum { CACHE_ENTRY_LIMIT = 256 << 20 };

/* All zeroes is empty. */
struct cache_entry {
	struct bytes contents, mapping;
};

/* Adds or replaces an entry, with a digest at its end. */
bool cache_put(const char *name, struct bytes contents);

/* False if the entry is absent or damaged. */
bool cache_get(const char *name, struct cache_entry *entry);

/* The same, but it appends a copy. */
bool cache_read(const char *name, struct buf *out);

void cache_entry_free(struct cache_entry *entry);

/* For entries that the caller checks itself. cache_open() returns a descriptor or -1. */
bool cache_put_plain(const char *name, struct bytes contents);
int cache_open(const char *name);
void cache_remove(const char *name);

/* Symbolic links, which nothing here follows. The target is in new memory, or NULL. */
void cache_link(const char *name, const char *target);
char *cache_read_link(const char *name);
