/* Text that a process swapped for an anonymous copy before we came, to get huge pages. */
#pragma once

#include "event/event.h"

/*
 * If the anonymous `memory` holds text of the file that `neighbour` maps, makes it a mapping of
 * that file. It then borrows the neighbour's path.
 */
bool moved_text_identify(uint32_t pid, const struct mmap_event *neighbour,
			 struct mmap_event *memory);
