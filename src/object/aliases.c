/* All the names of one address, of which image_find_symbol() gives only the usual one. */
#include "object/image_state.h"

/* GNU ld cannot fold. Where .comment is stripped, lld and mold still show by their layout. */
static enum folding folding_of(const struct elf_file *file)
{
	const struct elf_section *comment = elf_file_section(file, ".comment");
	const struct elf_section *text = elf_file_section(file, ".text");
	const struct elf_section *constants = elf_file_section(file, ".rodata");

	if (elf_file_section(file, ".note.gnu.gold-version"))
		return FOLDING_BY_GOLD;
	if (comment &&
	    (bytes_mention(comment->stored, "LLD ") || bytes_mention(comment->stored, "mold ")))
		return FOLDING_BY_LINKER;
	return text && constants && constants->address < text->address ? FOLDING_BY_LINKER
								       : FOLDING_NONE;
}

static const char *folded_name(const struct image_fact *fact)
{
	struct cursor in = cursor_over(fact->data, false);
	const char *name = cursor_u8(&in) == FACT_FOLDED_NAME ? cursor_string(&in) : "";

	return !in.failed && *name ? name : NULL;
}

static void add_alias(alias_list *aliases, const struct symbol *symbol)
{
	vec_push(aliases, (struct alias){symbol->name, symbol->flags & SYMBOL_WEAK,
					 symbol->flags & SYMBOL_STATIC});
}

static bool is_recorded_as_single(struct image *image, const struct image_symbol *symbol)
{
	if (!image_has_all_facts(image))
		return false;
	HOLD(&image->state->store->lock);
	const struct symbol *carried =
		symbol_table_find(image_carried_names(image, CARRIED_NAMES), symbol->start);

	return carried && carried->name == symbol->name;
}

static bool add_file_aliases(struct image *image, uint64_t address, const char *name,
			     alias_list *aliases)
{
	const struct symbol_table *table = &image->state->symbols;
	size_t count;

	image_read_symbols(image);
	const struct symbol *usual = symbol_table_find(table, address);

	if (!usual || usual->start != address || usual->flags & SYMBOL_INDIRECT ||
	    !streq(usual->name, name))
		return false;
	add_alias(aliases, usual);
	const struct symbol *others = symbol_table_aliases(table, address, &count);

	for (size_t i = 0; i < count; i++)
		add_alias(aliases, &others[i]);
	return true;
}

enum folding image_list_aliases(struct image *image, const struct image_symbol *symbol,
				alias_list *aliases)
{
	if (image->key.kind != IMAGE_FILE)
		return FOLDING_NONE;
	for (const struct image_fact *fact = image_find_facts(image, symbol->start); fact;
	     fact = fact->earlier)
		if (folded_name(fact))
			vec_push(aliases, (struct alias){.name = folded_name(fact)});
	if (aliases->count)
		return FOLDING_RECORDED;

	struct image_state *state = image->state;
	uint64_t address;

	if (!image_address_of(image, symbol->start, &address))
		return FOLDING_NONE;
	if (is_recorded_as_single(image, symbol))
		vec_push(aliases, (struct alias){.name = symbol->name});
	else if (!add_file_aliases(image, address, symbol->name, aliases))
		return FOLDING_NONE;
	ONCE(&state->judged_folding, state->folding = folding_of(state->file));
	return state->folding;
}

void image_each_alias_name(struct image *image, void (*visit)(void *context, const char *name),
			   void *context)
{
	const struct map *facts = image_carried_facts(image);

	vec_each(alias, &image->state->symbols.aliases)
		visit(context, alias->name);
	for (struct map_entry *at = NULL; facts && (at = map_next(facts, at));)
		for (const struct image_fact *fact = at->value.pointer; fact; fact = fact->earlier)
			if (folded_name(fact))
				visit(context, folded_name(fact));
}
