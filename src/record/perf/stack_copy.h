/* The kernel reserves the same room for every stack copy. Most of it need not leave the ring. */
#pragma once

#include "arch/arch.h"
#include "base/buf.h"
#include "record/events/event_list.h"

/* How much of a copy that starts at `sp` can be the thread's stack. All, if that is not known. */
size_t stack_copy_useful_bytes(uint32_t tid, uint64_t sp, struct bytes copy);

/* Appends a sample from a ring, without what is of no use in its stack copy. */
void stack_copy_put_sample(struct buf *out, struct bytes record, const struct event_spec *spec,
			   bool is_twin, const struct arch *host);
