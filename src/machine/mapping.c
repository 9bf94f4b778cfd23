#include "machine/mapping.h"
#include "object/file_stamp.h"

#define KERNEL_PATH "[kernel.kallsyms]"

const struct image_key mapping_anonymous_key = {.kind = IMAGE_ANONYMOUS, .path = "[JIT]"};

static bool is_kernel_path(const char *path)
{
	return starts_with(path, "[kernel") || strstr(path, "/vmlinux") || streq(path, "vmlinux");
}

static struct build_id recorded_build_id(struct build_id_index *index, const char *path)
{
	for (; index->indexed < index->recording->build_ids.count; index->indexed++) {
		const struct recorded_build_id *entry =
			&index->recording->build_ids.items[index->indexed];
		uint32_t id = intern_add_string(
			&index->paths, is_kernel_path(entry->path) ? KERNEL_PATH : entry->path);

		*vec_slot(&index->ids, id) = entry->id;
	}
	uint32_t id = intern_find(&index->paths, path, strlen(path));

	return id == NO_ID ? (struct build_id){0} : index->ids.items[id];
}

static bool is_anonymous_path(const char *path)
{
	return MATCHES_ANY(starts_with, path, "//anon", "[anon", "[heap]", "[stack", "/dev/zero",
			   "/anon_hugepage", "/SYSV", "/dev/ashmem/", "/memfd:jit",
			   "/memfd:doublemapper") ||
	       !*path;
}

/* Programs and libraries are mapped privately. A JIT shares memory to write it elsewhere. */
bool mapping_is_anonymous(const struct mmap_event *mmap)
{
	return !mmap->build_id.size && (mmap->shared || is_anonymous_path(mmap->path));
}

bool mapping_is_memory(const struct mmap_event *mmap)
{
	return mapping_is_anonymous(mmap) ||
	       (!mmap->build_id.size && ends_with(mmap->path, " (deleted)"));
}

bool mapping_may_be_generated(struct image *image)
{
	return image->key.kind == IMAGE_ANONYMOUS ||
	       (image->key.kind == IMAGE_FILE && !image->key.build_id.size && !image_file(image));
}

static bool classify_kernel(const struct mmap_event *mmap, struct image_key *key)
{
	if (is_kernel_path(mmap->path)) {
		/* perf appends the name of a symbol, and gives its address as the offset. */
		const char *bracket = strchr(mmap->path, ']');

		*key = (struct image_key){
			.kind = IMAGE_KERNEL, .path = KERNEL_PATH, .build_id = mmap->build_id};
		if (bracket && bracket[1] && mmap->file_offset) {
			key->anchor_symbol = bracket + 1;
			key->anchor_address = mmap->file_offset;
		}
		return true;
	}
	key->kind = IMAGE_MODULE;
	key->anchor_address = mmap->start;
	return mmap->path[0] == '[' || strstr(mmap->path, ".ko");
}

bool mapping_image_key(const struct event *event, struct build_id_index *index,
		       struct image_key *key)
{
	const struct mmap_event *mmap = &event->mmap;

	*key = (struct image_key){
		.kind = IMAGE_FILE,
		.path = mmap->path,
		.build_id = mmap->build_id,
		.device = mmap->device,
		.inode = mmap->inode,
		.inode_generation = mmap->inode_generation,
	};
	if (event->mode == MODE_KERNEL) {
		if (!classify_kernel(mmap, key))
			return false;
	} else if (!mmap->executable || event->mode >= MODE_GUEST_KERNEL) {
		return false;
	} else if (starts_with(mmap->path, "[vdso")) {
		key->kind = IMAGE_VDSO;
		/* A 32-bit task has a vdso of its own, which the kernel calls by the same name. */
		if (index->recording->word_size == 8 && mmap->start >> 32 == 0)
			key->path = "[vdso32]";
	} else if (mapping_is_anonymous(mmap) && !recorded_build_id(index, mmap->path).size) {
		*key = mapping_anonymous_key;
	}
	if (!key->build_id.size && !is_file_stamp(key->inode_generation))
		key->build_id = recorded_build_id(index, key->path);
	return true;
}

struct image_key mapping_default_kernel(struct build_id_index *index)
{
	return (struct image_key){
		.kind = IMAGE_KERNEL,
		.path = KERNEL_PATH,
		.build_id = recorded_build_id(index, KERNEL_PATH),
	};
}
