#include "object/kernel_text.h"

#include "object/image_state.h"

uint64_t kernel_text_start(struct image *image)
{
	struct kernel *kernel = image->state->kernel;
	uint64_t start = image->key.anchor_address;

	/* A trace.dat has no mappings, but it has its kallsyms. */
	if (!start && kernel && !kernel_find_address(kernel, "_text", &start))
		kernel_find_address(kernel, "_stext", &start);
	return start;
}
