/*
 * check_flat FILE: compares the ranges of flat rules with the rule of each single address, at every
 * instruction that has CFI. Prints counts as JSON, and the first differences on standard error.
 */
#include <inttypes.h>
#include <stdio.h>

#include "unwind/flat.h"

/* Small and odd, so that many functions and rows lie across two. */
enum { CHUNK_BYTES = 4099 };

struct check {
	struct binary *binary;
	flat_ranges ranges;
	uint64_t agree, differ, by_address;
};

static struct flat_rule range_rule(const struct check *check, uint64_t offset)
{
	const struct flat_range *ranges = check->ranges.items;

	return ranges[COUNT_LEADING(i, check->ranges.count, ranges[i].start <= offset) - 1].rule;
}

/* Where the frame pointer is popped, or saved and not yet set, either rule gives its value. */
static struct flat_rule essence(struct flat_rule rule, bool ignores_fp)
{
	rule.flags &= ~(FLAT_LEAF_ONLY | FLAT_NO_CALL);
	if (ignores_fp) {
		rule.flags &= ~(FLAT_FP_SAVED | FLAT_HAS_RECORD);
		rule.fp_offset = 0;
	}
	return rule;
}

static void compare(struct check *check, uint64_t address, bool is_return)
{
	uint64_t offset;

	if (!elf_file_offset_of(check->binary->file, address - is_return, &offset))
		return;
	struct flat_rule ours = range_rule(check, offset);
	struct flat_rule truth = flat_rule_compile(check->binary, offset, is_return);
	bool ignores_fp = !is_return && !((truth.flags | ours.flags) & FLAT_FROM_FP) &&
			  !(truth.flags & FLAT_FP_SAVED);

	if (ours.kind == FLAT_BY_ADDRESS || (is_return && ours.flags & FLAT_LEAF_ONLY)) {
		check->by_address++;
		return;
	}
	ours = essence(ours, ignores_fp);
	truth = essence(truth, ignores_fp);
	if (memcmp(&ours, &truth, sizeof(ours)) == 0 || ours.kind == FLAT_NONE)
		check->agree++;
	else if (check->differ++ < 20)
		fprintf(stderr, "%" PRIx64 "%s: kind %d/%d, flags %x/%x, cfa %d/%d, ra %d/%d\n",
			address, is_return ? " (return)" : "", ours.kind, truth.kind, ours.flags,
			truth.flags, ours.cfa_offset, truth.cfa_offset, ours.ra_offset,
			truth.ra_offset);
}

static void check_function(struct check *check, const struct cfi_entry *entry)
{
	struct machine_code code = binary_code(check->binary, entry->start);
	struct insn insn;

	/* As the maker of a coroutine's stack would put it there. */
	compare(check, entry->start, true);
	for (uint64_t at = entry->start; at < entry->end && code_decode(&code, at, &insn);) {
		compare(check, at, false);
		at += insn.length;
		if (insn_is_call(&insn))
			compare(check, at, true);
	}
}

static void check_section(struct check *check, const struct elf_section *section)
{
	struct cfi_entry entry;

	for (uint64_t at = section->address; at < section->address + section->size; at++) {
		if (binary_find_cfi(check->binary, at, &entry)) {
			check_function(check, &entry);
			at = entry.end - 1;
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	struct image_store *store = image_store_new(&(struct image_search){0});
	struct image *image = image_store_get(store, &(struct image_key){.path = argv[1]});
	struct check check = {.binary = binary_of(image)};
	const struct elf_file *file = check.binary->file;
	uint64_t size = 0;

	if (!file)
		return 1;
	vec_each(segment, &file->segments)
		size = MAX(size, segment->offset + segment->file_size);
	for (uint64_t start = 0; start < size; start += CHUNK_BYTES)
		flat_ranges_compile(check.binary, start, start + CHUNK_BYTES, &check.ranges);
	vec_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR)
			check_section(&check, section);
	printf("{\"agree\": %" PRIu64 ", \"differ\": %" PRIu64 ", \"by_address\": %" PRIu64
	       ", \"ranges\": %zu}\n",
	       check.agree, check.differ, check.by_address, check.ranges.count);
	vec_free(&check.ranges);
	image_store_free(store);
	return 0;
}
