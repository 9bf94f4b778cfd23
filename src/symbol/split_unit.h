/* Split DWARF: the other half of a skeleton unit, from its .dwo file or the program's .dwp. */
#pragma once

#include "object/image.h"
#include "symbol/dwarf_view.h"

/* What the units of one image share. */
struct split_source {
	struct image *image;
	const struct dwarf_view *skeletons;
	bool sought_package;
	struct elf_file *package; /* the caller closes it */
};

struct split_unit {
	Dwarf_Die die;
	uint64_t base_address; /* the skeleton's, of which libdw does not know */
	uint16_t version;
	uint8_t offset_size;
	bool big_endian;
	struct dwarf_view view;
	struct elf_file *file; /* NULL in a package */
};

/* NULL unless `skeleton` is one, and a unit with its id is found. */
struct split_unit *split_unit_open(struct split_source *source, Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *unit);

/* Narrows a package's sections to one unit's parts, by its .debug_cu_index. */
bool split_package_narrow(struct dwarf_view *view, struct cursor index, uint64_t id);

/* dwarf_ranges() for an entry of the unit. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
