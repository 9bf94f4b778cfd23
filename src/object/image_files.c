/* An image's files, and its places in them. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cache.h"
#include "base/file.h"
#include "object/elf_symbols.h"
#include "object/image_state.h"
#include "object/kernel.h"
#include "object/locate.h"
#include "object/module_file.h"

/* Returns NULL, or why the file's addresses cannot be matched with the recording's. */
static const char *find_load_bias(struct image *image, const struct elf_file *file)
{
	const struct image_key *key = &image->key;
	uint64_t linked;

	if (key->kind == IMAGE_MODULE) {
		image->state->load_bias = key->anchor_address - MODULE_LINK_START;
		return key->anchor_address ? NULL : "was recorded without its load address";
	}
	if (key->kind != IMAGE_KERNEL)
		return NULL;
	struct elf_symtab symtab = elf_symtab_of(file, SHT_SYMTAB);
	const char *anchor = key->anchor_symbol ? key->anchor_symbol : "_text";
	uint64_t loaded = key->anchor_address;

	if (!elf_symtab_find(&symtab, anchor, &linked))
		return "has a vmlinux without symbols";
	if (!loaded && !kernel_find_address(image->state->kernel, anchor, &loaded))
		return "was recorded without its load address";
	image->state->load_bias = loaded - linked;
	return NULL;
}

struct elf_file *image_file(struct image *image)
{
	LOCKED_STATE state = image_lock(image);

	if (state->sought_file || image->key.kind == IMAGE_ANONYMOUS)
		return state->file;
	state->sought_file = true;
	struct elf_file *file = locate_image(&state->store->search, &image->key, &state->problem);

	if (file)
		state->problem = find_load_bias(image, file);
	if (state->problem)
		elf_file_close(file);
	else
		state->file = file;
	return state->file;
}

struct elf_file *image_debug_file(struct image *image)
{
	LOCKED_STATE state = image_lock(image);
	struct elf_file *file = image_file(image);

	if (file && !state->sought_debug_file && !elf_file_section(file, ".debug_info")) {
		state->sought_debug_file = true;
		state->debug_file = locate_debug_file(&state->store->search, &image->key, file);
	}
	return state->debug_file;
}

struct elf_file *image_open_companion(struct image *image, const char *path,
				      const struct build_id *id)
{
	return locate_companion(&image->state->store->search, path, id);
}

void image_adopt_file(struct image *image, int fd)
{
	SCOPED_FD owned = fd;
	LOCKED_STATE state = image_lock(image);
	struct elf_file *file = state->file ? NULL : elf_file_from_fd(owned, NULL);
	const struct build_id *id = &image->key.build_id;

	if (!file || (id->size && !build_id_equal(id, &file->build_id))) {
		elf_file_close(file);
		return;
	}
	state->file = file;
	state->sought_file = true;
	state->problem = NULL;
}

static off_t size_of_fd(int fd)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : 0;
}

void image_keep_file(struct image *image)
{
	LOCKED_STATE state = image_lock(image);
	const struct elf_file *file = image->key.kind == IMAGE_FILE ? image_file(image) : NULL;

	if (!file || !file->build_id.size || state->was_kept)
		return;
	state->was_kept = true;
	SCOPED_FREE char *name = locate_cache_name(&file->build_id);
	SCOPED_FD copy = cache_open(name);

	/* A stripped program has the id of the whole one, which is worth more. */
	if (size_of_fd(copy) < (off_t)file->bytes.size) {
		close_fd(&copy);
		if (cache_put(name, file->bytes))
			copy = cache_open(name);
	}

	/* The copy takes the original's place in memory, so that what points there stays good. */
	if (size_of_fd(copy) == (off_t)file->bytes.size && file->is_mapped)
		(void)mmap((void *)file->bytes.data, file->bytes.size, PROT_READ,
			   MAP_PRIVATE | MAP_FIXED, copy, 0);
}

const struct build_id *image_build_id(struct image *image)
{
	const struct elf_file *file = image->key.build_id.size ? NULL : image_file(image);

	return file ? &file->build_id : &image->key.build_id;
}

bool image_address_of(struct image *image, uint64_t offset, uint64_t *address)
{
	const struct elf_file *file = image_file(image);

	if (!file)
		return false;
	if (!image_is_in_kernel(image))
		return elf_file_address_of(file, offset, address);
	*address = offset - image->state->load_bias;
	return true;
}

struct bytes image_code(struct image *image, uint64_t offset)
{
	uint64_t address;

	if (!image_address_of(image, offset, &address))
		return (struct bytes){0};
	return elf_file_bytes_at(image->state->file, address);
}
