#include "symbol/die_names.h"

#include <dwarf.h>

#include "symbol/demangle.h"

/* Damaged files have cycles. */
enum { DEPTH_LIMIT = 32 };

struct children {
	size_t count;
	Dwarf_Die *items; /* in the order of their addresses */
};

struct lambda {
	int line, column;
	const void *entry;
};

typedef VEC(struct lambda) lambda_list;

static const char *name_at_depth(struct die_names *names, Dwarf_Die *die, unsigned depth);

static const struct children *children_of(struct die_names *names, Dwarf_Die *scope)
{
	union map_value *slot = map_slot(&names->children, (uintptr_t)scope->addr);
	VEC(Dwarf_Die) found = {0};
	Dwarf_Die child;

	if (slot->pointer)
		return slot->pointer;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
		if (dwarf_haschildren(&child) > 0)
			vec_push(&found, child);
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
	size_t low = COUNT_LEADING(i, children->count, children->items[i].addr <= die->addr);
	Dwarf_Die next, *before = low ? &children->items[low - 1] : NULL;

	if (!before || before->addr == die->addr ||
	    (dwarf_siblingof(before, &next) == 0 && next.addr <= die->addr))
		return NULL;
	return before;
}

static int language_of_unit(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

/* Entries do not point to their parents, so this goes down from the unit. NULL outside all. */
static Dwarf_Die *scope_of(struct die_names *names, Dwarf_Die *die)
{
	Dwarf_Die unit, *scope = &unit, *named = NULL;
	int language = language_of_unit(die);

	if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
	    language == DW_LANG_C || language == DW_LANG_Go || !dwarf_diecu(die, &unit, NULL, NULL))
		return NULL;
	while ((scope = child_around(names, scope, die)))
		if (dwarf_tag(scope) != DW_TAG_lexical_block)
			named = scope;
	return named;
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

static void list_lambdas(struct die_names *names, Dwarf_Die *scope, unsigned depth,
			 lambda_list *lambdas)
{
	const struct children *children = children_of(names, scope);

	for (Dwarf_Die *child = children->items; child < children->items + children->count;
	     child++) {
		struct lambda lambda = {.entry = child->addr};
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_lexical_block && depth < DEPTH_LIMIT) {
			list_lambdas(names, child, depth + 1, lambdas);
		} else if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
			   !die_string(child, DW_AT_name) && is_closure(child)) {
			dwarf_decl_line(child, &lambda.line);
			dwarf_decl_column(child, &lambda.column);
			vec_push(lambdas, lambda);
		}
	}
}

static int in_source_order(const void *left, const void *right)
{
	const struct lambda *a = left, *b = right;

	if (a->line != b->line)
		return COMPARE(a->line, b->line);
	return a->column != b->column ? COMPARE(a->column, b->column)
				      : COMPARE((uintptr_t)a->entry, (uintptr_t)b->entry);
}

/* gcc gives most inlined lambdas no linkage name. A number outlasts edits, as a line would not. */
static const char *name_lambda(struct die_names *names, Dwarf_Die *type)
{
	Dwarf_Die unit, *scope = scope_of(names, type);
	lambda_list lambdas = {0};

	if (!scope)
		scope = dwarf_diecu(type, &unit, NULL, NULL);
	if (scope && !map_find(&names->lambdas, (uintptr_t)type->addr))
		list_lambdas(names, scope, 0, &lambdas);
	vec_sort(&lambdas, in_source_order);
	for (size_t i = 0; i < lambdas.count; i++)
		map_slot(&names->lambdas, (uintptr_t)lambdas.items[i].entry)->number = i + 1;
	vec_free(&lambdas);
	const union map_value *number = map_find(&names->lambdas, (uintptr_t)type->addr);

	return number ? arena_printf(&names->arena, "{lambda#%u}", (unsigned)number->number)
		      : "{lambda}";
}

static const char *name_for_unnamed(struct die_names *names, Dwarf_Die *scope)
{
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return is_closure(scope) ? name_lambda(names, scope) : "{unnamed type}";
}

/* Moves to the entry that this one is a copy or the definition of, if there is one. */
static bool find_origin(Dwarf_Die *die, Dwarf_Die *origin)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), origin) ||
	       dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), origin);
}

/* DWARF has the "{closure#1}" of each closure that a legacy Rust name leaves without a number. */
static const char *number_closures(struct die_names *names, Dwarf_Die *die, const char *name)
{
	Dwarf_Die declared = *die;
	const char *numbered = "";
	size_t length = strlen(name), size = strlen(RUST_CLOSURE);

	for (unsigned depth = 0; depth < DEPTH_LIMIT && find_origin(&declared, &declared); depth++)
		continue;
	for (die = &declared; length > size && starts_with(name + length - size, RUST_CLOSURE);
	     length -= size) {
		const char *own = die ? die_string(die, DW_AT_name) : NULL;

		if (!own || *own != '{')
			break;
		numbered = arena_printf(&names->arena, "::%.*s%s", (int)strcspn(own, "<"), own,
					numbered);
		die = scope_of(names, die);
	}
	return arena_printf(&names->arena, "%.*s%s", (int)length, name, numbered);
}

static const char *show_linkage(struct die_names *names, Dwarf_Die *die, const char *linkage)
{
	const char *shown = names->namer ? namer_show(names->namer, linkage) : linkage;
	SCOPED_BUF plain = {0};

	if (strstr(shown, RUST_CLOSURE) && demangle(&plain, linkage, DEMANGLE_NAME))
		return number_closures(names, die, buf_string(&plain));
	return shown;
}

/* GNAT's names are mangled in DWARF too, scopes and all. */
static const char *show_ada(struct die_names *names, const char *name)
{
	SCOPED_BUF text = {0};

	return names->namer && demangle_as(&text, name, LANGUAGE_ADA, DEMANGLE_NAME)
		       ? arena_strdup(&names->arena, buf_string(&text))
		       : name;
}

static const char *make_name(struct die_names *names, Dwarf_Die *die, unsigned depth)
{
	int tag = dwarf_tag(die);
	bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
	const char *linkage = die_string(die, DW_AT_linkage_name);
	Dwarf_Die origin;

	if (!linkage)
		linkage = die_string(die, DW_AT_MIPS_linkage_name);

	/* In C a linkage name is an alias for the assembler, such as glibc's __GI_malloc. */
	if (is_function && linkage &&
	    (starts_with(linkage, "_Z") || starts_with(linkage, "_R") ||
	     starts_with(linkage, "_D")))
		return show_linkage(names, die, linkage);
	if (find_origin(die, &origin))
		return name_at_depth(names, &origin, depth + 1);
	const char *name = die_string(die, DW_AT_name);
	int language = language_of_unit(die);

	if (!name && is_function)
		return linkage;
	if (name && (language == DW_LANG_Ada83 || language == DW_LANG_Ada95))
		return show_ada(names, name);
	if (!name)
		name = name_for_unnamed(names, die);
	Dwarf_Die *around = scope_of(names, die);
	const char *scope = around ? name_at_depth(names, around, depth + 1) : NULL;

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
	map_free(&names->lambdas);
	arena_free(&names->arena);
}
