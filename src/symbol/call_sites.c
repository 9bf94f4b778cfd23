#include "symbol/call_sites.h"

#include <dwarf.h>

enum { NESTING_LIMIT = 512 };

struct walk {
	struct call_sites *sites;
	struct arena *arena;
	uintptr_t latest;
};

static uint64_t die_address(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	return dwarf_formaddr(dwarf_attr(die, name, &attribute), &address) == 0 ? address : 0;
}

/* Producers give one address or the other. */
static uint64_t key_of(const struct call_sites *sites, uint64_t address, bool is_end)
{
	return hash_pair((uintptr_t)sites + is_end, address);
}

static void add_site(struct walk *walk, Dwarf_Die *die, bool is_gnu)
{
	uint64_t start = die_address(die, DW_AT_call_pc);
	uint64_t end = die_address(die, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc);

	if (end || start)
		map_slot(walk->sites->all, key_of(walk->sites, end ? end : start, end))->pointer =
			arena_copy(walk->arena, die, sizeof(*die));
	else
		walk->sites->has_all_tail_calls = false;
}

static void add_sites(struct walk *walk, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); !end && die_is_new(&die, &walk->latest);
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			add_site(walk, &die, tag == DW_TAG_GNU_call_site);
		else if (depth < NESTING_LIMIT &&
			 (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			  tag == DW_TAG_try_block || tag == DW_TAG_catch_block))
			add_sites(walk, &die, depth + 1);
	}
}

void call_sites_read(struct call_sites *sites, Dwarf_Die *function, struct map *all,
		     struct arena *arena)
{
	sites->all = all;
	sites->has_all_tail_calls = dwarf_hasattr(function, DW_AT_call_all_calls) ||
				    dwarf_hasattr(function, DW_AT_call_all_tail_calls) ||
				    dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
				    dwarf_hasattr(function, DW_AT_GNU_all_tail_call_sites);
	add_sites(&(struct walk){.sites = sites, .arena = arena}, function, 0);
}

const char *die_symbol_name(struct die_names *names, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

	return linkage ? linkage : die_names_get(names, function);
}

/* The target of a call through a pointer, if the compiler knew it as a constant. */
static uint64_t constant_target(Dwarf_Die *site)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_attr(site, DW_AT_call_target, &attribute) &&
	    !dwarf_attr(site, DW_AT_GNU_call_site_target, &attribute))
		return 0;
	if (dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1)
		return 0;
	return steps->atom == DW_OP_addr ? steps->number : 0;
}

struct source_call call_sites_find(const struct call_sites *sites, struct die_names *names,
				   uint64_t start, uint64_t end)
{
	Dwarf_Die *site = map_get(sites->all, key_of(sites, end, true)), callee;
	Dwarf_Attribute attribute;

	if (!site)
		site = map_get(sites->all, key_of(sites, start, false));
	if (!site)
		return (struct source_call){.is_no_tail_call = sites->has_all_tail_calls};
	if (dwarf_formref_die(dwarf_attr(site, DW_AT_call_origin, &attribute), &callee) ||
	    dwarf_formref_die(dwarf_attr(site, DW_AT_abstract_origin, &attribute), &callee)) {
		/* clang names the variable that holds a pointer here. */
		if (dwarf_tag(&callee) == DW_TAG_subprogram)
			return (struct source_call){.name = die_symbol_name(names, &callee),
						    .address = die_address(&callee, DW_AT_low_pc)};
	}
	return (struct source_call){.address = constant_target(site)};
}
