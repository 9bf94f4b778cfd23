#include "unwind/bounds.h"

#include "unwind/module.h"

/* NULL if the image's code cannot be had. */
static struct module *module_of(struct bounds_finder *finder, struct image *image)
{
	union map_value *slot = map_find(&finder->modules, (uintptr_t)image);

	if (!slot) {
		const struct elf_file *file = image_file(image);
		const struct arch *arch =
			file ? arch_by_elf_machine(file->machine, file->word_size) : NULL;

		slot = map_slot(&finder->modules, (uintptr_t)image);
		slot->pointer = arch && !file->lacks_code ? module_new(image, arch) : NULL;
	}
	return slot->pointer;
}

/* Not from .ARM.exidx: linkers join its entries where neighbours unwind alike. */
bool bounds_find(struct bounds_finder *finder, struct image *image, uint64_t offset,
		 struct image_symbol *bounds)
{
	if (image->key.kind != IMAGE_FILE && image->key.kind != IMAGE_VDSO)
		return false;
	HOLD(&finder->lock);
	struct module *module = module_of(finder, image);
	struct cfi_entry entry;
	uint64_t address;

	if (!module || !image_address_of(image, offset, &address) ||
	    !module_find_cfi(module, address, &entry) || address - entry.start > offset)
		return image_find_carried_bounds(image, offset, bounds);
	*bounds = (struct image_symbol){"", offset - (address - entry.start),
					entry.end - entry.start};
	return true;
}

unsigned bounds_find_traits(struct bounds_finder *finder, struct image *image, uint64_t offset)
{
	HOLD(&finder->lock);
	struct module *module = image->key.kind == IMAGE_FILE ? module_of(finder, image) : NULL;
	uint64_t address;

	if (!module || !image_address_of(image, offset, &address))
		return 0;
	if (module->is_go && !cfi_table_find(&module->eh_frame, address, &(struct cfi_entry){0}))
		return CODE_IS_GO;
	const struct function *function = module_function(module, address);

	return (function && function->has_cfi ? 0 : CODE_LACKS_CFI) |
	       (function && !function->has_record ? CODE_LACKS_RECORD : 0);
}

void bounds_finder_free(struct bounds_finder *finder)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&finder->modules, entry));)
		module_free(entry->value.pointer);
	map_free(&finder->modules);
}
