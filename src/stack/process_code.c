#include "stack/process_code.h"

#include "base/proc.h"
#include "machine/mapping.h"
#include "object/elf_file.h"

enum { MAPPINGS_ASKED_FOR_ARCH = 32 }; /* for each sample, until one of them has a file */

static bool find_region(const void *context, uint64_t address, struct code_region *region)
{
	const struct process_code *self = context;
	const struct range *range = range_map_find(&self->process->space->images, address);

	if (LIKELY(range)) {
		*region = (struct code_region){range->start, range->end, range->bias, range->owner};
		return true;
	}
	struct code code = machine_find_code(self->machine, self->process, address);

	if (code.name)
		*region = (struct code_region){code.name_start, code.name_start + code.name->size,
					       0, code.image};
	return code.name != NULL;
}

static bool find_function_start(const void *context, uint64_t address, uint64_t *start)
{
	const struct process_code *self = context;
	struct code code = machine_find_code(self->machine, self->process, address);
	struct image_symbol symbol;

	if (code.name) {
		*start = code.name_start;
		return true;
	}
	if (!code.image || !image_find_symbol(code.image, code.offset, &symbol))
		return false;
	*start = symbol.start;
	return true;
}

static bool find_generated(const void *context, uint64_t address, struct generated_cfi *cfi)
{
	const struct process_code *self = context;
	struct code code = machine_find_code(self->machine, self->process, address);

	if (code.name)
		*cfi = (struct generated_cfi){code.name->eh_frame,
					      code.name->start + code.name->eh_frame_offset};
	/* A JIT may tell of a function long after it has run. A reader has all of a map by now. */
	bool may_tell = self->is_live || self->process->has_jitdump;

	return code.name || code.image->key.kind == IMAGE_ANONYMOUS ||
	       (may_tell && mapping_may_be_generated(code.image));
}

static size_t read_memory(const void *context, uint64_t address, void *to, size_t size)
{
	const struct process_code *self = context;

	return process_memory_read(self->process->pid, address, to, size);
}

struct code_space process_code_describe(struct process_code *self, struct machine *machine,
					const struct recording *recording,
					const struct process *process)
{
	const struct space *space = process->space;

	self->machine = machine;
	self->process = process;
	return (struct code_space){
		.id = space->id,
		.find = find_region,
		.context = self,
		.find_function = find_function_start,
		.find_generated = find_generated,
		.read = self->is_live ? read_memory : NULL,
		.runtime = space->runtime,
		.keeps_frames =
			space->runtime == RUNTIME_V8 ||
			(space->runtime == RUNTIME_HOTSPOT &&
			 jvm_keeps_frames(&self->jvm_flags, recording, process, self->is_live)),
	};
}

const struct arch *guess_arch(const struct process *process)
{
	const struct arch *arch = NULL;
	int asked = 0;

	range_map_each(range, &process->space->images) {
		if (arch || asked++ == MAPPINGS_ASKED_FOR_ARCH)
			break;
		const struct elf_file *file = image_file(range->owner);

		if (file)
			arch = arch_by_elf_machine(file->machine, file->word_size);
	}
	return arch;
}
