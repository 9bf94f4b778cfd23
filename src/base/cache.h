/*
 * The user's cache, $XDG_CACHE_HOME/sonde: private files that appear whole or not at all, of which
 * the least recently used are removed. It is optional, so a failure is never reported.
 */
#pragma once

#include "base/common.h"

/* A descriptor for reading, or -1. `name` is a plain file name. */
int cache_open(const char *name);

/* Adds or replaces an entry. */
bool cache_put(const char *name, struct bytes contents);
