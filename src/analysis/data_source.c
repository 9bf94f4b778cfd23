#include "analysis/data_source.h"

/* Where each part lies in the word. Bit 0 of a part says "not available". */
enum {
	OP_SHIFT = 0,
	LEVEL_SHIFT = 5,
	SNOOP_SHIFT = 19,
	LOCK_SHIFT = 24,
	TLB_SHIFT = 26,
	LEVEL_NUMBER_SHIFT = 33,
	REMOTE_SHIFT = 37,
	SNOOP_EXTRA_SHIFT = 38,
	BLOCK_SHIFT = 40,
	HOPS_SHIFT = 43,
};

enum { HIT = 2, MISS = 4 };

/* Joins the names of the set bits with " or ". */
static void put_names(struct buf *out, size_t start, uint64_t bits, const char *const *names,
		      size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!(bits >> i & 1) || !names[i])
			continue;
		buf_puts(out, out->size > start ? " or " : "");
		buf_puts(out, names[i]);
	}
}

static void put_outcome(struct buf *out, size_t start, uint64_t bits)
{
	if (out->size == start)
		buf_puts(out, "N/A");
	if (bits & (HIT | MISS))
		buf_puts(out, bits & HIT ? " hit" : " miss");
}

static void put_part(struct buf *out, const char *label, uint64_t bits, const char *const *names,
		     size_t count, bool has_outcome)
{
	buf_puts(out, label);
	size_t start = out->size;

	put_names(out, start, bits, names, count);
	put_outcome(out, start, has_outcome ? bits : 0);
}

void data_source_put_level(struct buf *out, uint64_t source)
{
	static const char *const by_bit[] = {
		[3] = "L1",
		"LFB/MAB",
		"L2",
		"L3",
		"Local RAM",
		"Remote RAM (1 hop)",
		"Remote RAM (2 hops)",
		"Remote Cache (1 hop)",
		"Remote Cache (2 hops)",
		"I/O",
		"Uncached",
	};
	static const char *const by_number[16] = {
		[1] = "L1",          "L2",      "L3",       "L4",   "L2 MHB",
		"Memory-side Cache", "L0",      "Uncached", "CXL",  "I/O",
		"Any cache",         "LFB/MAB", "RAM",      "PMEM",
	};
	static const char *const by_hops[8] = {
		[1] = "core, same node ", "node, same socket ", "socket, same board ", "board "};
	const char *hops = by_hops[source >> HOPS_SHIFT & 7];
	const char *numbered = by_number[source >> LEVEL_NUMBER_SHIFT & 15];
	size_t start = out->size;

	if (numbered)
		buf_printf(out, "%s%s%s", source >> REMOTE_SHIFT & 1 ? "Remote " : "",
			   hops ? hops : "", numbered);
	else
		put_names(out, start, source >> LEVEL_SHIFT, by_bit, COUNT_OF(by_bit));
	put_outcome(out, start, source >> LEVEL_SHIFT);
}

void data_source_put(struct buf *out, uint64_t source)
{
	static const char *const operations[] = {NULL, "LOAD", "STORE", "PFETCH", "EXEC"};
	static const char *const snoops[] = {NULL, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
	static const char *const tlbs[] = {[3] = "L1", "L2", "Walker", "Fault"};
	static const char *const blocks[] = {NULL, "Data", "Addr"};
	uint64_t snoop = (source >> SNOOP_SHIFT & 31) | (source >> SNOOP_EXTRA_SHIFT & 3) << 5;
	uint64_t lock = source >> LOCK_SHIFT;

	put_part(out, "|OP ", source >> OP_SHIFT, operations, COUNT_OF(operations), false);
	buf_puts(out, "|LVL ");
	data_source_put_level(out, source);
	put_part(out, "|SNP ", snoop, snoops, COUNT_OF(snoops), false);
	put_part(out, "|TLB ", source >> TLB_SHIFT, tlbs, COUNT_OF(tlbs), true);
	buf_printf(out, "|LCK %s", lock & 1 ? "N/A" : lock & 2 ? "Yes" : "No");
	put_part(out, "|BLK  ", source >> BLOCK_SHIFT, blocks, COUNT_OF(blocks), false);
}
