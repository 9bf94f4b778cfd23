#include "unwind/bounds.h"

#include "unwind/binary.h"

/* Not from .ARM.exidx: linkers join its entries where neighbours unwind alike. */
bool bounds_of(struct image *image, uint64_t offset, struct image_symbol *bounds)
{
	if (!image || (image->key.kind != IMAGE_FILE && image->key.kind != IMAGE_VDSO))
		return false;
	struct binary *binary = binary_of(image);
	struct cfi_entry entry;
	uint64_t address;

	if (!binary->file || !image_address_of(image, offset, &address) ||
	    !binary_find_cfi(binary, address, &entry) || address - entry.start > offset)
		return image_find_carried_bounds(image, offset, bounds);
	*bounds = (struct image_symbol){"", offset - (address - entry.start),
					entry.end - entry.start};
	return true;
}

unsigned bounds_find_traits(struct image *image, uint64_t offset)
{
	struct binary *binary = image->key.kind == IMAGE_FILE ? binary_of(image) : NULL;
	uint64_t address;

	if (!binary || !binary->file || !image_address_of(image, offset, &address))
		return 0;
	if (binary->is_go && !cfi_table_find(&binary->eh_frame, address, &(struct cfi_entry){0}))
		return CODE_IS_GO;
	const struct procedure *function = binary_procedure(binary, address);

	return (function && function->has_cfi ? 0 : CODE_LACKS_CFI) |
	       (function && !function->has_record ? CODE_LACKS_RECORD : 0);
}
