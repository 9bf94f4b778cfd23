#include "symbol/die_names.h"

#include <dwarf.h>

/* Damaged files have cycles. */
enum { DEPTH_LIMIT = 32 };

struct children {
	size_t count;
	Dwarf_Die *items; /* in the order of their addresses */
};

static const char *name_at_depth(struct die_names *names, Dwarf_Die *die, unsigned depth);

static const struct children *children_of(struct die_names *names, Dwarf_Die *scope)
{
	union map_value *slot = map_slot(&names->children, (uintptr_t)scope->addr);
	VEC(Dwarf_Die) found = {0};
	Dwarf_Die child;

	if (slot->pointer)
		return slot->pointer;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haschildren(&child) > 0)
			vec_push(&found, child);
	}
	struct children *children = slot->pointer = ARENA_NEW(&names->arena, struct children);

	children->count = found.count;
	children->items = arena_copy(&names->arena, found.items, found.count * sizeof(child));
	vec_free(&found);
	return children;
}

/* The child of `scope` that has `die` among its descendants, or NULL. */
static Dwarf_Die *child_around(struct die_names *names, Dwarf_Die *scope, const Dwarf_Die *die)
{
	const struct children *children = children_of(names, scope);
	size_t low = 0, high = children->count;
	Dwarf_Die next;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (children->items[middle].addr <= die->addr)
			low = middle + 1;
		else
			high = middle;
	}
	Dwarf_Die *before = low ? &children->items[low - 1] : NULL;

	if (!before || before->addr == die->addr ||
	    (dwarf_siblingof(before, &next) == 0 && next.addr <= die->addr))
		return NULL;
	return before;
}

/* Entries do not point to their parents, so this goes down from the unit. */
static const char *name_of_scope(struct die_names *names, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Die unit, *scope = &unit, *named = NULL;

	if (!dwarf_diecu(die, &unit, NULL, NULL))
		return NULL;
	int language = dwarf_srclang(&unit);

	if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
	    language == DW_LANG_C || language == DW_LANG_Go)
		return NULL;
	while ((scope = child_around(names, scope, die))) {
		if (dwarf_tag(scope) != DW_TAG_lexical_block)
			named = scope;
	}
	return named ? name_at_depth(names, named, depth + 1) : NULL;
}

static bool is_closure(Dwarf_Die *type)
{
	Dwarf_Die member;

	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
		const char *name = die_string(&member, DW_AT_name);

		if (name && starts_with(name, "operator()"))
			return true;
	}
	return false;
}

static const char *name_for_unnamed(Dwarf_Die *scope)
{
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return is_closure(scope) ? "{lambda}" : "{unnamed type}";
}

static const char *make_name(struct die_names *names, Dwarf_Die *die, unsigned depth)
{
	int tag = dwarf_tag(die);
	bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
	const char *linkage = die_string(die, DW_AT_linkage_name);
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (!linkage)
		linkage = die_string(die, DW_AT_MIPS_linkage_name);

	/* In C a linkage name is an alias for the assembler, such as glibc's __GI_malloc. */
	if (is_function && linkage && (starts_with(linkage, "_Z") || starts_with(linkage, "_R")))
		return names->namer ? namer_show(names->namer, linkage) : linkage;
	if (dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) ||
	    dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), &origin))
		return name_at_depth(names, &origin, depth + 1);
	const char *name = die_string(die, DW_AT_name);

	if (!name && is_function)
		return linkage;
	if (!name)
		name = name_for_unnamed(die);
	const char *scope = name_of_scope(names, die, depth);

	return scope ? arena_printf(&names->arena, "%s::%s", scope, name) : name;
}

static const char *name_at_depth(struct die_names *names, Dwarf_Die *die, unsigned depth)
{
	const char *name = map_get(&names->known, (uintptr_t)die->addr);

	if (!name && depth < DEPTH_LIMIT && (name = make_name(names, die, depth)))
		map_slot(&names->known, (uintptr_t)die->addr)->pointer = (void *)name;
	return name;
}

const char *die_names_get(struct die_names *names, Dwarf_Die *die)
{
	return name_at_depth(names, die, 0);
}

void die_names_free(struct die_names *names)
{
	map_free(&names->known);
	map_free(&names->children);
	arena_free(&names->arena);
}
