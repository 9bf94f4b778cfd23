/* The names of all the functions that a file's DWARF defines or declares. */
#include <dwarf.h>

#include "symbol/dwarf_view.h"

enum { LARGEST_INFO = 16 << 20, NESTING_LIMIT = 64 };

static void add_name(struct function_census *census, Dwarf_Die *function, unsigned kind)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr_integrate(function, kind, &attribute));

	if (name)
		intern_add_string(&census->names, name);
}

static void add_scope(struct function_census *census, Dwarf_Die *scope, uintptr_t *latest,
		      unsigned depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); !end && die_is_new(&die, latest);
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram) {
			add_name(census, &die, DW_AT_name);
			add_name(census, &die, DW_AT_linkage_name);
		} else if ((tag == DW_TAG_namespace || tag == DW_TAG_module) &&
			   depth < NESTING_LIMIT) {
			add_scope(census, &die, latest, depth + 1);
		}
	}
}

static bool take(struct function_census *census, const struct dwarf_view *view)
{
	Dwarf_Die unit;
	uint8_t type;

	if (view->sections[SECTION_INFO].size > LARGEST_INFO)
		return false;
	for (Dwarf_CU *next = NULL;;) {
		int status = dwarf_get_units(view->dwarf, next, &next, NULL, &type, &unit, NULL);
		uintptr_t latest = 0;

		if (status || type == DW_UT_skeleton)
			return status > 0;
		if (unit.addr)
			add_scope(census, &unit, &latest, 0);
	}
}

bool function_census_lacks(struct function_census *census, const struct dwarf_view *view,
			   struct bytes name)
{
	if (!census->is_taken)
		census->is_whole = take(census, view);
	census->is_taken = true;
	return census->is_whole && intern_find(&census->names, name.data, name.size) == NO_ID;
}
