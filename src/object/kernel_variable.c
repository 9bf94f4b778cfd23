#include "object/kernel_variable.h"

#include "object/image_state.h"

/* It is freed after booting. Where the kernel lies in the linear map, allocations then go there. */
static bool is_init_memory(struct kernel *kernel, uint64_t address)
{
	uint64_t begin, end;

	return kernel_find_address(kernel, "__init_begin", &begin) && address >= begin &&
	       kernel_find_address(kernel, "__init_end", &end) && address < end;
}

static bool is_in_function(struct kernel *kernel, uint64_t address)
{
	struct kallsyms_symbol listed;

	return kernel_find_symbol(kernel, address, &listed) && listed.is_code;
}

bool kernel_variable_find(struct image *image, uint64_t address, struct image_symbol *variable)
{
	struct kernel *kernel = image->state->store->last_kernel;
	const char *module;

	if (!image_find_kernel_symbol(image, address, variable, &module) || !*variable->name ||
	    kallsyms_is_boundary(variable->name))
		return false;
	return !kernel || !(is_in_function(kernel, address) || is_init_memory(kernel, address));
}
