/*
 * To get huge pages, programs swap their text for an anonymous copy at the same address. The kernel
 * reports that like a JIT's mapping in the place of a library that was unloaded.
 */
#pragma once

#include "machine/range_map.h"
#include "object/image.h"

enum text_verdict { TEXT_UNKNOWN, TEXT_SAME, TEXT_OTHER };

/* Compares a running process's memory with the text that a file has for it. */
enum text_verdict text_compare(int32_t pid, uint64_t address, struct bytes text);

/* Whether new memory without a file is a copy of text that it covers. `live_pid` may be 0. */
bool text_is_copied(const range_map *images, struct range memory, int32_t live_pid);

/*
 * Of a process that was running before, only what is left of the text's mapping is told. Gives that
 * file the anonymous memory beside `latest`, where its segment goes on.
 */
void text_rejoin(range_map *images, struct range latest);
