/* `sonde info --aux`: each fragment of hardware trace, with its gaps. */
#pragma once

#include "auxtrace/ledger.h"
#include "base/buf.h"

void aux_list_put_text(struct buf *out, const struct trace_ledger *ledger);

/* The member "fragments" of an open object. */
void aux_list_put_json(struct buf *out, const struct trace_ledger *ledger);

/* Such as "truncated,raw"; "-" for none. */
void aux_list_put_flags(struct buf *out, uint64_t flags);
