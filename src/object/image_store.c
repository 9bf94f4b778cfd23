/* The set of images, and the names that the recording carries for them. */
#include "base/file.h"
#include "object/debuginfod.h"
#include "object/file_stamp.h"
#include "object/image_state.h"
#include "object/kernel.h"
#include "object/origin.h"

struct image_store *image_store_new(const struct image_search *search)
{
	struct image_store *store = NEW(struct image_store);

	store->search = *search;
	if (!search->is_live)
		debuginfod_prepare();
	pthread_mutex_init(&store->lock, NULL);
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
	kernel_free(state->kernel);
	symbol_table_free(&state->symbols);
	symbol_table_free(&state->stubs);
	elf_file_close(state->file);
	elf_file_close(state->debug_file);
	elf_file_close(state->mini_debug_file);
	pthread_mutex_destroy(&state->lock);
}

void image_store_free(struct image_store *store)
{
	if (!store)
		return;
	vec_each(image, &store->images)
		free_state((*image)->state);
	vec_each(names, &store->carried) {
		for (enum carried_kind kind = 0; kind < CARRIED_KIND_COUNT; kind++)
			symbol_table_free(&names->tables[kind]);
		map_free(&names->facts);
	}
	vec_free(&store->images);
	vec_free(&store->carried);
	string_list_free(&store->troubles);
	intern_free(&store->keys);
	intern_free(&store->carried_keys);
	arena_free(&store->arena);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

static void put_identity(struct buf *out, const char *path, const struct build_id *id)
{
	buf_put(out, id->bytes, sizeof(id->bytes));
	buf_put(out, path, strlen(path) + 1);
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

static struct image_state *new_state(struct image_store *store, const struct image_key *key)
{
	struct image_state *state = ARENA_NEW(&store->arena, struct image_state);
	pthread_mutexattr_t recursive;

	state->store = store;
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&state->lock, &recursive);
	pthread_mutexattr_destroy(&recursive);
	if (key->kind == IMAGE_KERNEL) {
		state->kernel = kernel_new(&store->search, key);
		pthread_mutex_lock(&store->lock);
		store->last_kernel = state->kernel;
		pthread_mutex_unlock(&store->lock);
	}
	return state;
}

static void add_image(struct image_store *store, const struct image_key *key)
{
	struct image *image = ARENA_NEW(&store->arena, struct image);

	image->id = (uint32_t)store->images.count;
	image->key = *key;
	image->key.path = arena_strdup(&store->arena, key->path);
	if (key->anchor_symbol)
		image->key.anchor_symbol = arena_strdup(&store->arena, key->anchor_symbol);
	image->name = key->kind == IMAGE_MODULE ? name_module(&store->arena, key->path)
						: path_basename(image->key.path);
	image->state = new_state(store, &image->key);
	vec_push(&store->images, image);
}

struct image *image_store_get(struct image_store *store, const struct image_key *key)
{
	uint64_t numbers[] = {key->kind, key->anchor_address, key->device, key->inode,
			      key->inode_generation};
	SCOPED_BUF identity = {0};

	buf_put(&identity, numbers, sizeof(numbers));
	put_identity(&identity, key->path, &key->build_id);
	uint32_t id = intern_add(&store->keys, identity.data, identity.size);

	if (id == store->images.count)
		add_image(store, key);
	return store->images.items[id];
}

struct image *image_store_take(struct image_store *store, struct image *other)
{
	struct image *image = image_store_get(store, &other->key);

	if (image->key.kind == IMAGE_FILE && other->state->file && !image->state->file) {
		image->state->file = other->state->file;
		image->state->sought_file = true;
		other->state->file = NULL;
	}
	return image;
}

uint32_t image_store_count(const struct image_store *store)
{
	return (uint32_t)store->images.count;
}

/* Hold the store's lock. */
static struct carried_names *carried_slot(struct image_store *store, const char *path,
					  const struct build_id *build_id)
{
	SCOPED_BUF identity = {0};

	put_identity(&identity, path, build_id);
	uint32_t id = intern_add(&store->carried_keys, identity.data, identity.size);

	return vec_slot(&store->carried, id);
}

void image_store_add_fact(struct image_store *store, const char *path,
			  const struct build_id *build_id, uint64_t offset, struct bytes data)
{
	pthread_mutex_lock(&store->lock);
	struct carried_names *names = carried_slot(store, path, build_id);
	struct arena *arena = &names->tables[CARRIED_NAMES].names;
	union map_value *latest = map_slot(&names->facts, offset);
	struct image_fact fact = {bytes_of(arena_copy(arena, data.data, data.size), data.size),
				  latest->pointer};

	latest->pointer = arena_copy(arena, &fact, sizeof(fact));
	pthread_mutex_unlock(&store->lock);
}

void image_store_add_fingerprint(struct image_store *store, const char *path,
				 const struct build_id *build_id,
				 const struct fingerprint *fingerprint)
{
	pthread_mutex_lock(&store->lock);
	carried_slot(store, path, build_id)->fingerprint = *fingerprint;
	pthread_mutex_unlock(&store->lock);
}

void image_store_add_symbol(struct image_store *store, const char *path,
			    const struct build_id *build_id, uint64_t start, uint64_t size,
			    const char *name)
{
	pthread_mutex_lock(&store->lock);
	struct carried_names *names = carried_slot(store, path, build_id);
	enum carried_kind kind = *name ? CARRIED_NAMES : CARRIED_BOUNDS;
	struct symbol_table *table = &names->tables[kind];

	if (*name)
		symbol_table_add(table, arena_strdup(&table->names, name), start, size, 0);
	else if (size > 1)
		vec_push(&table->symbols,
			 ((struct symbol){.start = start, .size = size, .name = ""}));
	names->is_sorted[kind] = false;
	pthread_mutex_unlock(&store->lock);
}

static struct build_id mix_into(struct build_id id, uint64_t number)
{
	for (size_t at = BUILD_ID_MAX; number; number >>= 8) {
		id.bytes[--at] ^= (uint8_t)number;
		id.size = BUILD_ID_MAX;
	}
	return id;
}

struct build_id image_contents_id(struct image *image)
{
	struct fingerprint fingerprint = image_carried_fingerprint(image);
	const struct build_id *id = image_build_id(image);

	return id->size ? mix_into(*id, fingerprint.code) : *id;
}

uint32_t image_tag(const struct image *image)
{
	return origin_tag(&image->key);
}

static struct build_id names_id(const struct image_key *key, const struct build_id *id)
{
	if (id->size)
		return mix_into(*id, origin_tag(key));
	return is_file_stamp(key->inode_generation) ? file_stamp_as_id(key->inode_generation) : *id;
}

struct build_id image_names_id(const struct image *image, const struct build_id *id)
{
	return names_id(&image->key, id);
}

static struct carried_names *find_carried(struct image_store *store, const struct image_key *key)
{
	SCOPED_BUF identity = {0};

	if (!store->carried.count)
		return NULL;
	struct build_id id = names_id(key, &key->build_id);

	put_identity(&identity, key->path, &id);
	uint32_t index = intern_find(&store->carried_keys, identity.data, identity.size);

	return index == NO_ID ? NULL : &store->carried.items[index];
}

const struct map *image_carried_facts(struct image *image)
{
	const struct carried_names *names = find_carried(image->state->store, &image->key);

	return names ? &names->facts : NULL;
}

const struct image_fact *image_find_facts(struct image *image, uint64_t offset)
{
	struct image_store *store = image->state->store;

	pthread_mutex_lock(&store->lock);
	const struct map *facts = image_carried_facts(image);
	const struct image_fact *latest = facts ? map_get(facts, offset) : NULL;

	pthread_mutex_unlock(&store->lock);
	return latest;
}

const struct symbol_table *image_carried_names(struct image *image, enum carried_kind kind)
{
	struct carried_names *names = find_carried(image->state->store, &image->key);

	if (!names)
		return NULL;
	if (!names->is_sorted[kind])
		symbol_table_sort(&names->tables[kind]);
	names->is_sorted[kind] = true;
	return &names->tables[kind];
}

struct fingerprint image_carried_fingerprint(struct image *image)
{
	struct image_store *store = image->state->store;

	pthread_mutex_lock(&store->lock);
	const struct carried_names *names = find_carried(store, &image->key);
	struct fingerprint fingerprint = names ? names->fingerprint : (struct fingerprint){0};

	pthread_mutex_unlock(&store->lock);
	return fingerprint;
}

void image_store_add_trouble(struct image_store *store, char *trouble)
{
	enum { MOST_TROUBLES = 8 }; /* without descriptors or memory, every file has one */

	pthread_mutex_lock(&store->lock);
	if (store->troubles.count > MOST_TROUBLES || string_list_has(&store->troubles, trouble)) {
		free(trouble);
	} else if (store->troubles.count == MOST_TROUBLES) {
		vec_push(&store->troubles, xstrdup("more files could not be used"));
		free(trouble);
	} else {
		vec_push(&store->troubles, trouble);
	}
	pthread_mutex_unlock(&store->lock);
}

void image_store_describe_troubles(struct image_store *store, string_list *notes)
{
	pthread_mutex_lock(&store->lock);
	vec_each(trouble, &store->troubles)
		if (!string_list_has(notes, *trouble))
			vec_push(notes, xstrdup(*trouble));
	pthread_mutex_unlock(&store->lock);
}
