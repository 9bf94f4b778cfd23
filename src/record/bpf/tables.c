#include "record/bpf/tables.h"

#include <bpf/bpf.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/bpf/programs.h"
#include "record/bpf/skeleton.h"

#define RESET_EVERY_NS (10 * NS_PER_SEC)
#define ROW_BYTES (MOST_ROWS * sizeof(uint32_t))
#define RULE_BYTES (MOST_RULES * sizeof(struct flat_rule))

bool tables_open(struct tables *tables, const struct sonde_bpf *bpf, struct error *err)
{
	*tables = (struct tables){.chunks_fd = bpf_map__fd(bpf->maps.chunks)};
	return ((tables->rows = map_memory(bpf->maps.rows, ROW_BYTES)) &&
		(tables->rules = map_memory(bpf->maps.rules, RULE_BYTES))) ||
	       error_errno(err, "cannot map the tables of unwind rules");
}

void tables_close(struct tables *tables)
{
	if (tables->rows)
		munmap(tables->rows, ROW_BYTES);
	if (tables->rules)
		munmap(tables->rules, RULE_BYTES);
	intern_free(&tables->known_rules);
	intern_free(&tables->known_chunks);
}

bool tables_have(const struct tables *tables, struct chunk_key key)
{
	return intern_find(&tables->known_chunks, &key, sizeof(key)) != NO_ID;
}

bool tables_make_room(struct tables *tables)
{
	if (!tables->is_full || clock_now_ns() < tables->next_reset)
		return !tables->is_full;
	tables->next_reset = clock_now_ns() + RESET_EVERY_NS;
	/* It waits for every running program. Without it, one might read rows that are reused. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
		return false;
	for (uint32_t id = 0; id < intern_count(&tables->known_chunks); id++)
		bpf_map_delete_elem(tables->chunks_fd, intern_key(&tables->known_chunks, id).data);
	syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	intern_free(&tables->known_rules);
	intern_free(&tables->known_chunks);
	tables->row_count = 0;
	tables->is_full = false;
	return true;
}

static bool put_rows(struct tables *tables, struct chunk chunk, const flat_ranges *ranges)
{
	uint32_t *row = tables->rows + chunk.first_row;

	vec_each(range, ranges) {
		uint32_t known = intern_count(&tables->known_rules);
		uint32_t id = intern_add(&tables->known_rules, &range->rule, sizeof(range->rule));

		if (id >= MOST_RULES)
			return false;
		if (id == known)
			tables->rules[id] = range->rule;
		*row++ = (uint32_t)(range->start - ranges->items[0].start) << RULE_BITS | id;
	}
	return true;
}

/* A search of all the rows would miss the CPU's caches at most of its steps. */
static void put_index(struct tables *tables, struct chunk chunk)
{
	uint32_t *rows = tables->rows, row = chunk.first_row, last = row + chunk.row_count - 1;

	for (uint32_t part = 0; part < INDEX_WORDS; part++) {
		while (row < last && rows[row + 1] >> RULE_BITS <= part << PART_BITS)
			row++;
		rows[chunk.first_row - INDEX_WORDS + part] = row;
	}
}

static bool put_chunk(struct tables *tables, struct chunk_key key, const flat_ranges *ranges)
{
	bool has_index = ranges->count > 1;
	struct chunk chunk = {tables->row_count + (has_index ? INDEX_WORDS : 0),
			      (uint32_t)ranges->count};

	if (chunk.first_row + chunk.row_count > MOST_ROWS || !put_rows(tables, chunk, ranges))
		return false;
	if (has_index)
		put_index(tables, chunk);
	tables->row_count = chunk.first_row + chunk.row_count;
	return bpf_map_update_elem(tables->chunks_fd, &key, &chunk, BPF_NOEXIST) == 0;
}

void tables_add(struct tables *tables, struct chunk_key key, const flat_ranges *ranges)
{
	assert(ranges->count && vec_last(ranges)->start - ranges->items[0].start < 1 << CHUNK_BITS);
	if (put_chunk(tables, key, ranges))
		intern_add(&tables->known_chunks, &key, sizeof(key));
	else
		tables->is_full = true;
}
