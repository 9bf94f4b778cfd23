/* `sonde info --aux`: each fragment of hardware trace, with its gaps. */
#pragma once

#include "auxtrace/stats.h"
#include "base/buf.h"

void aux_list_put_text(struct buf *out, const struct aux_stats *stats);

/* The member "fragments" of an open object. */
void aux_list_put_json(struct buf *out, const struct aux_stats *stats);

/* Such as "truncated,raw"; "-" for none. */
void aux_list_put_flags(struct buf *out, uint64_t flags);
