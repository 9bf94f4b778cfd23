#include "symbol/fold.h"

#include "object/symbol_table.h"
#include "symbol/demangle.h"

enum { MOST_NAMES_SHOWN = 8, LONGEST_SHOWN = 400 };

struct candidate {
	struct fold_member member;
	bool is_mangled;
	bool is_usual; /* it has the name that the address has without us */
};

struct search {
	const struct fold_source *source;
	const struct image_symbol *symbol;
	VEC(struct candidate) found;
};

/* Of a C name, what its aliases share: "write" of "__GI___libc_write". */
static struct bytes core_of(const char *name)
{
	static const char *const prefixes[] = {"GI_", "libc_"};

	for (size_t i = 0; i < COUNT_OF(prefixes) && *name == '_'; i++) {
		name += strspn(name, "_");
		if (starts_with(name, prefixes[i]))
			name += strlen(prefixes[i]);
	}
	return clone_stem(name + strspn(name, "_"));
}

static struct candidate describe(struct arena *arena, const char *symbol)
{
	struct candidate candidate = {.member.symbol = symbol};
	SCOPED_BUF text = {0};

	candidate.is_mangled = demangle(&text, symbol, DEMANGLE_SIGNATURE);
	if (!candidate.is_mangled)
		buf_put_bytes(&text, core_of(symbol));
	candidate.member.name = candidate.member.signature = arena_strdup(arena, buf_string(&text));
	text.size = 0;
	if (candidate.is_mangled && demangle(&text, symbol, DEMANGLE_NAME))
		candidate.member.name = arena_strdup(arena, buf_string(&text));
	return candidate;
}

static void add(struct search *search, const char *symbol)
{
	struct candidate candidate = describe(search->source->arena, symbol);

	candidate.is_usual = streq(symbol, search->symbol->name);
	vec_push(&search->found, candidate);
}

static bool is_mangled(const char *name)
{
	SCOPED_BUF text = {0};

	return demangle(&text, name, DEMANGLE_NAME);
}

/*
 * Each C++ or Rust name is a function's own. A weak C name is taken for an alias, and so is any
 * exported one if the linker cannot fold: gcc folds only what has no address to keep distinct.
 */
static void add_symbols(struct search *search, const alias_list *aliases, enum folding folding)
{
	const char *exported = NULL;

	vec_each(alias, aliases)
		if (folding == FOLDING_NONE && !exported && !alias->is_static &&
		    !is_mangled(alias->name))
			exported = alias->name;
	if (exported)
		add(search, aliases->items->is_static ? exported : aliases->items->name);
	vec_each(alias, aliases)
		if (exported ? alias->is_static : !alias->is_weak || is_mangled(alias->name))
			add(search, alias->name);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = strcmp(a->member.signature, b->member.signature);

	if (order || a->is_usual != b->is_usual)
		return order ? order : b->is_usual - a->is_usual;
	return strcmp(a->member.symbol, b->member.symbol);
}

static void keep_one_name_each(struct search *search)
{
	size_t kept = 0;

	vec_sort(&search->found, compare_candidates);
	vec_each(next, &search->found)
		if (!kept ||
		    !streq(next->member.signature, search->found.items[kept - 1].member.signature))
			search->found.items[kept++] = *next;
	search->found.count = kept;
}

static struct debug_info *debug_info_at(const struct search *search, uint64_t *address)
{
	const struct fold_source *source = search->source;

	return image_address_of(source->image, search->symbol->start, address)
		       ? source->open_debug_info(source->context)
		       : NULL;
}

/* A function that was folded away keeps its entry in DWARF, and an alias never had one. */
static void drop_aliases(struct search *search)
{
	struct debug_info *info = NULL;
	uint64_t address = 0;
	size_t kept = 0;

	vec_each(next, &search->found)
		if (!next->is_mangled && !info)
			info = debug_info_at(search, &address);
	if (!info)
		return;
	vec_each(next, &search->found)
		if (next->is_mangled ||
		    !debug_info_lacks(info, address, clone_stem(next->member.symbol)))
			search->found.items[kept++] = *next;
	search->found.count = kept;
}

/* DWARF has no mangled name for a static C++ function, so parameters cannot always count. */
static bool is_member(const struct fold_member *member, const struct candidate *other)
{
	return streq(other->is_mangled ? member->signature : member->name, other->member.signature);
}

static void add_if_new(void *context, const char *name)
{
	struct search *search = context;
	struct candidate described =
		describe(search->source->arena, arena_strdup(search->source->arena, name));

	vec_each(known, &search->found)
		if (is_member(&known->member, &described))
			return;
	vec_push(&search->found, described);
}

/* gold drops the symbols of the static functions that it folds away, but not their DWARF. */
static void add_dropped(struct search *search, const alias_list *aliases)
{
	uint64_t address;
	struct debug_info *info = debug_info_at(search, &address);

	if (!info || !debug_info_has_twins(info, address))
		return;
	if (!search->found.count)
		add(search, aliases->items->name);
	debug_info_each_twin(info, address, add_if_new, search);
	keep_one_name_each(search);
}

static const char *join_names(const struct fold_source *source, const struct fold *fold)
{
	SCOPED_BUF text = {0};
	uint32_t shown = 0;

	for (; shown < MIN(fold->count, MOST_NAMES_SHOWN); shown++) {
		const char *symbol = fold->members[shown].symbol;
		const char *name = source->namer ? namer_show(source->namer, symbol) : symbol;

		if (shown && text.size + strlen(name) > LONGEST_SHOWN)
			break;
		buf_printf(&text, "%s%s", shown ? FOLDED_NAME_SEPARATOR : "", name);
	}
	if (shown < fold->count)
		buf_printf(&text, FOLDED_NAME_SEPARATOR "%u more", fold->count - shown);
	return arena_strdup(source->arena, buf_string(&text));
}

static const struct fold *make_fold(const struct search *search)
{
	struct arena *arena = search->source->arena;
	struct fold_member *members = arena_alloc(arena, search->found.count * sizeof(*members));
	struct fold *fold = ARENA_NEW(arena, struct fold);

	vec_each(next, &search->found)
		members[fold->count++] = next->member;
	fold->start = search->symbol->start;
	fold->members = members;
	fold->shown = join_names(search->source, fold);
	return fold;
}

const struct fold *fold_find(const struct fold_source *source, const struct image_symbol *symbol)
{
	struct search search = {.source = source, .symbol = symbol};
	alias_list aliases = {0};
	enum folding folding = image_list_aliases(source->image, symbol, &aliases);

	if (aliases.count < 2 && folding != FOLDING_BY_GOLD) {
		vec_free(&aliases);
		return NULL;
	}
	HOLD(source->lock);
	if (folding == FOLDING_RECORDED) {
		vec_each(alias, &aliases)
			add(&search, alias->name);
	} else if (aliases.count > 1) {
		add_symbols(&search, &aliases, folding);
	}
	keep_one_name_each(&search);
	if (search.found.count > 1 && folding != FOLDING_RECORDED)
		drop_aliases(&search);
	/* Every unit that uses an inline function describes it, and those are too many to read. */
	if (folding == FOLDING_BY_GOLD && !aliases.items->is_weak)
		add_dropped(&search, &aliases);
	const struct fold *fold = search.found.count > 1 ? make_fold(&search) : NULL;

	vec_free(&search.found);
	vec_free(&aliases);
	return fold;
}

uint32_t fold_member_named(const struct fold *fold, const char *name)
{
	SCOPED(arena_free) struct arena arena = {0};
	struct candidate described = describe(&arena, name);
	uint32_t number = 0;

	for (uint32_t i = 0; i < fold->count; i++) {
		if (!is_member(&fold->members[i], &described))
			continue;
		if (number)
			return 0;
		number = i + 1;
	}
	return number;
}
