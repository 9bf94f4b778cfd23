/*
 * The recorder's side of the tables of unwind rules (kernel/shared.h). Programs read them while
 * they are written, so a chunk shows only once it is whole, and then never changes.
 */
#pragma once

#include "base/error.h"
#include "record/bpf/kernel/shared.h"
#include "unwind/flat.h"

struct sonde_bpf;

struct tables {
	int chunks_fd;
	uint32_t *rows;
	struct flat_rule *rules;
	uint32_t row_count;
	struct intern known_rules;
	struct intern known_chunks; /* their keys */
	bool is_full;
	uint64_t next_reset;
};

/* Close them whether or not this fails. */
bool tables_open(struct tables *tables, const struct sonde_bpf *bpf, struct error *err);
void tables_close(struct tables *tables);

bool tables_have(const struct tables *tables, struct chunk_key key);

/* For chunks that no program has asked for yet. */
static inline bool tables_have_spare_room(const struct tables *tables)
{
	return !tables->is_full && tables->row_count < MOST_ROWS / 4 * 3 &&
	       intern_count(&tables->known_rules) < MOST_RULES / 2;
}

/* Whether it is worth compiling a chunk. Full tables are emptied, but not often. */
bool tables_make_room(struct tables *tables);

/* The ranges lie in one chunk, and the first starts it. */
void tables_add(struct tables *tables, struct chunk_key key, const flat_ranges *ranges);
