/* A file that is a run time, with what its provider makes of it. */
#pragma once

#include "event/event.h"
#include "language/provider.h"

struct runtime_file {
	const struct language_provider *provider;
	void *loaded; /* NULL if the provider does not know it */
	char *path, *refusal;
	VEC(struct elf_segment) code;
};

/* It keeps nothing of `file`. */
struct runtime_file *runtime_file_load(const struct language_provider *provider,
				       struct elf_file *file, const char *path);

/* Takes NULL. */
void runtime_file_free(struct runtime_file *runtime);

/* As in struct language_process. False if the mapping holds none of its code. */
bool runtime_file_bias(const struct runtime_file *runtime, const struct mmap_event *mmap,
		       uint64_t *bias);

/* Whether it maps all of the first segment of code, as a loader does. V8 maps a part again. */
bool runtime_file_is_loaded_by(const struct runtime_file *runtime, const struct mmap_event *mmap);
