#include "language/runtime_file.h"

struct runtime_file *runtime_file_load(const struct language_provider *provider,
				       struct elf_file *file, const char *path)
{
	struct runtime_file *runtime = NEW(struct runtime_file);
	struct error err;

	*runtime =
		(struct runtime_file){provider, provider->load(file, &err), .path = xstrdup(path)};
	if (!runtime->loaded)
		runtime->refusal = xstrdup(err.message);
	vec_each(segment, &file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			vec_push(&runtime->code, *segment);
	return runtime;
}

void runtime_file_free(struct runtime_file *runtime)
{
	if (!runtime)
		return;
	if (runtime->loaded)
		runtime->provider->unload(runtime->loaded);
	free(runtime->path);
	free(runtime->refusal);
	vec_free(&runtime->code);
	free(runtime);
}

bool runtime_file_is_loaded_by(const struct runtime_file *runtime, const struct mmap_event *mmap)
{
	return runtime->code.count && mmap->file_offset <= runtime->code.items[0].offset &&
	       runtime->code.items[0].offset + runtime->code.items[0].file_size <=
		       mmap->file_offset + mmap->size;
}

bool runtime_file_bias(const struct runtime_file *runtime, const struct mmap_event *mmap,
		       uint64_t *bias)
{
	vec_each(segment, &runtime->code) {
		if (segment->offset < mmap->file_offset + mmap->size &&
		    mmap->file_offset < segment->offset + segment->file_size) {
			*bias = mmap->start - mmap->file_offset + segment->offset -
				segment->address;
			return true;
		}
	}
	return false;
}
