/* The set of a recording's images. */
#include <sys/mman.h>

#include "base/file.h"
#include "object/debuginfod.h"
#include "object/image_state.h"

enum { MOST_TROUBLES = 8 }; /* without descriptors or memory, every file has one */

struct image_store *image_store_new(const struct image_search *search)
{
	struct image_store *store = NEW(struct image_store);

	store->search = *search;
	store->first = store;
	if (!search->is_live)
		debuginfod_prepare();
	return store;
}

struct image_store *image_store_new_like(const struct image_store *other)
{
	struct image_store *store = image_store_new(&other->search);

	vec_each(trouble, &other->troubles)
		vec_push(&store->troubles, xstrdup(*trouble));
	return store;
}

static void free_state(struct image_state *state)
{
	if (state->analysis)
		state->release_analysis(state->analysis);
	kernel_free(state->kernel);
	symbol_table_free(&state->symbols);
	symbol_table_free(&state->stubs);
	vec_free(&state->users);
	elf_file_close(state->file);
	elf_file_close(state->debug_file);
	elf_file_close(state->mini_debug_file);
}

void image_store_free(struct image_store *store)
{
	if (!store)
		return;
	vec_each(image, &store->own)
		free_state((*image)->state);
	vec_each(names, &store->carried)
		carried_free(names);
	vec_free(&store->own);
	vec_free(&store->shared);
	intern_free(&store->shared_keys);
	vec_free(&store->images);
	vec_free(&store->carried);
	string_list_free(&store->troubles);
	intern_free(&store->keys);
	intern_free(&store->carried_keys);
	shared_map_free(&store->fact_offsets, NULL);
	arena_free(&store->arena);
	free(store);
}

/* "/lib/modules/.../snd-pcm.ko.xz" is "[snd_pcm]", as the kernel spells it. */
static const char *name_module(struct arena *arena, const char *path)
{
	const char *base = path_basename(path);

	base += *base == '[';
	const char *suffix = strstr(base, ".ko");
	size_t size = suffix ? (size_t)(suffix - base) : strcspn(base, "]");
	char *name = arena_printf(arena, "[%.*s]", (int)size, base);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

struct image *image_new(struct image_store *store, const struct image_key *key)
{
	struct image *image = ARENA_NEW(&store->arena, struct image);

	image->id = store->first->next_id++;
	image->key = *key;
	image->key.path = arena_strdup(&store->arena, key->path);
	if (key->anchor_symbol)
		image->key.anchor_symbol = arena_strdup(&store->arena, key->anchor_symbol);
	image->name = key->kind == IMAGE_MODULE ? name_module(&store->arena, key->path)
						: path_basename(image->key.path);
	image->state = ARENA_NEW(&store->arena, struct image_state);
	image->state->store = store;
	if (key->kind == IMAGE_KERNEL)
		image->state->kernel = kernel_new(&store->search, &image->key);
	vec_push(&store->own, image);
	return image;
}

struct image *image_store_get(struct image_store *store, const struct image_key *key)
{
	uint64_t numbers[] = {key->kind, key->anchor_address, key->device, key->inode,
			      key->inode_generation};
	SCOPED_BUF identity = {0};

	buf_put(&identity, numbers, sizeof(numbers));
	put_identity(&identity, key->path, &key->build_id);
	HOLD(&store->first->getting);
	uint32_t id = intern_add(&store->keys, identity.data, identity.size);

	if (id == store->images.count) {
		vec_push(&store->images, image_share(store, key));
		if (key->kind == IMAGE_KERNEL)
			store->last_kernel = store->images.items[id]->state->kernel;
	}
	return store->images.items[id];
}

struct image *image_store_take(struct image_store *store, struct image *other)
{
	struct image *image = image_store_get(store, &other->key);

	user_list_add_all(&image->state->users, &other->state->users);
	if (other->state->last_runner)
		image->state->last_runner = other->state->last_runner;
	if (image->key.kind == IMAGE_FILE && other->state->file && !image->state->file) {
		image->state->file = other->state->file;
		image->state->sought_file.is_done = true;
		other->state->file = NULL;
	}
	return image;
}

uint32_t image_store_count(const struct image_store *store)
{
	return (uint32_t)store->images.count;
}

void image_store_trim(struct image_store *store)
{
	SCOPED_FREE bool *is_needed = xcalloc(store->carried.count, sizeof(bool));

	HOLD(&store->lock);
	vec_each(image, &store->own) {
		const struct carried_names *names = carried_find(store, &(*image)->key);

		if (names)
			is_needed[names - store->carried.items] = true;
	}
	for (size_t i = 0; i < store->carried.count; i++)
		if (!is_needed[i])
			carried_free(&store->carried.items[i]);
}

void image_store_rest(struct image_store *store)
{
	vec_each(image, &store->images) {
		const struct elf_file *file = (*image)->state->file;

		if (file && file->is_mapped)
			madvise((void *)file->bytes.data, file->bytes.size, MADV_DONTNEED);
	}
}

/* Keeps the first in the alphabet, as the order in which threads meet them is chance. */
void image_store_add_trouble(struct image_store *store, char *trouble)
{
	string_list *kept = &store->troubles;

	HOLD(&store->lock);
	size_t at = COUNT_LEADING(i, kept->count, strcmp(kept->items[i], trouble) < 0);

	if (string_list_has(kept, trouble)) {
		free(trouble);
		return;
	}
	vec_push(kept, trouble);
	memmove(kept->items + at + 1, kept->items + at, (kept->count - at - 1) * sizeof(trouble));
	kept->items[at] = trouble;
	if (kept->count > MOST_TROUBLES + 1)
		free(kept->items[--kept->count]);
}

void image_store_describe_troubles(struct image_store *store, string_list *notes)
{
	HOLD(&store->lock);
	for (size_t i = 0; i < store->troubles.count; i++) {
		const char *note = i < MOST_TROUBLES ? store->troubles.items[i]
						     : "more files could not be used";

		if (!string_list_has(notes, note))
			vec_push(notes, xstrdup(note));
	}
}

enum runtime runtime_of_image(const char *name)
{
	if (streq(name, "libjvm.so"))
		return RUNTIME_HOTSPOT;
	if (MATCHES_ANY(streq, name, "node", "nodejs", "deno", "d8") ||
	    MATCHES_ANY(starts_with, name, "libnode.so", "libv8.so"))
		return RUNTIME_V8;
	return MATCHES_ANY(starts_with, name, "python3", "libpython3") ? RUNTIME_PYTHON
								       : RUNTIME_OTHER;
}
