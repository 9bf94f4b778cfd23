#include "object/symbol_table.h"

/* A radix sort: on the 200,000 symbols of a large program qsort() would be most of the work. */
static void sort_by_start(struct symbol_table *table)
{
	enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
	size_t count = table->symbols.count;
	struct symbol *from = table->symbols.items, *to = xreallocarray(NULL, count, sizeof(*to));
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= from[i].start ^ from[0].start;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		uint32_t places[DIGITS + 1] = {0};
		struct symbol *spare = from;

		for (size_t i = 0; i < count; i++)
			places[(from[i].start >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
		from = to;
		to = spare;
	}
	free(to);
	table->symbols.items = from;
	table->symbols.capacity = count;
}

static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
	uint32_t differing = a->flags ^ b->flags;

	if (differing & SYMBOL_LABEL)
		return b->flags & SYMBOL_LABEL;
	if (differing & SYMBOL_OLD_VERSION)
		return b->flags & SYMBOL_OLD_VERSION;
	if (differing & SYMBOL_INDIRECT)
		return a->flags & SYMBOL_INDIRECT;
	if (differing & SYMBOL_EXPORTED)
		return a->flags & SYMBOL_EXPORTED;
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	if (differing & SYMBOL_WEAK)
		return b->flags & SYMBOL_WEAK;
	size_t a_length = strlen(a->name), b_length = strlen(b->name);

	return a_length != b_length ? a_length > b_length : strcmp(a->name, b->name) < 0;
}

/* `from` and the result count from 1, as `outer` does. */
static uint32_t find_holder(const struct symbol *symbols, uint32_t from, uint64_t address)
{
	while (from && address - symbols[from - 1].start >= symbols[from - 1].size)
		from = symbols[from - 1].outer;
	return from;
}

static void keep_aliases(struct symbol_table *table, const struct symbol *best,
			 const struct symbol *group, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!(group[i].flags & (SYMBOL_LABEL | SYMBOL_OLD_VERSION | SYMBOL_INDIRECT)) &&
		    !streq(group[i].name, best->name))
			vec_push(&table->aliases, group[i]);
}

void symbol_table_sort(struct symbol_table *table)
{
	if (!table->symbols.count)
		return;
	sort_by_start(table);

	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	uint32_t kept = 0;

	for (size_t i = 0; i < count;) {
		struct symbol best = symbols[i];
		size_t first = i;

		while (++i < count && symbols[i].start == best.start)
			if (is_better_alias(&symbols[i], &best))
				best = symbols[i];
		if (table->keeps_aliases && i - first > 1)
			keep_aliases(table, &best, symbols + first, i - first);
		best.outer = find_holder(symbols, kept, best.start);
		if (best.flags & SYMBOL_LABEL && best.outer)
			continue;
		if (best.flags & SYMBOL_LABEL && i < count)
			best.size = MIN(best.size, symbols[i].start - best.start);
		symbols[kept++] = best;
	}
	table->symbols.count = kept;
}

/* How many of the sorted symbols start at or before `address`. */
static size_t count_up_to(const struct symbol *symbols, size_t count, uint64_t address)
{
	return COUNT_LEADING(i, count, symbols[i].start <= address);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbols = table->symbols.items;
	size_t before = count_up_to(symbols, table->symbols.count, address);
	uint32_t holder = find_holder(symbols, (uint32_t)before, address);

	return holder ? &symbols[holder - 1] : NULL;
}

const struct symbol *symbol_table_aliases(const struct symbol_table *table, uint64_t address,
					  size_t *count)
{
	const struct symbol *aliases = table->aliases.items;
	size_t end = count_up_to(aliases, table->aliases.count, address), first = end;

	while (first && aliases[first - 1].start == address)
		first--;
	*count = end - first;
	return *count ? &aliases[first] : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	vec_free(&table->symbols);
	vec_free(&table->aliases);
	arena_free(&table->names);
}
