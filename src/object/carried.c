/* What a recording carries for its images: names, bounds, facts and fingerprints. */
#include "object/file_stamp.h"
#include "object/image_state.h"
#include "object/origin.h"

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

uint64_t image_recorded_code_hash(struct image *image)
{
	return image_carried_fingerprint(image).code;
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

struct carried_names *carried_slot(struct image_store *store, const char *path,
				   const struct build_id *build_id)
{
	SCOPED_BUF identity = {0};

	put_identity(&identity, path, build_id);
	uint32_t id = intern_add(&store->carried_keys, identity.data, identity.size);

	return vec_slot(&store->carried, id);
}

struct carried_names *carried_find(struct image_store *store, const struct image_key *key)
{
	SCOPED_BUF identity = {0};

	if (!store->carried.count)
		return NULL;
	struct build_id id = names_id(key, &key->build_id);

	put_identity(&identity, key->path, &id);
	uint32_t index = intern_find(&store->carried_keys, identity.data, identity.size);

	return index == NO_ID ? NULL : &store->carried.items[index];
}

void carried_add_symbol(struct carried_names *names, uint64_t start, uint64_t size,
			const char *name)
{
	enum carried_kind kind = *name ? CARRIED_NAMES : CARRIED_BOUNDS;
	struct symbol_table *table = &names->tables[kind];

	if (*name)
		symbol_table_add(table, arena_strdup(&table->names, name), start, size, 0);
	else if (size > 1)
		vec_push(&table->symbols,
			 ((struct symbol){.start = start, .size = size, .name = ""}));
	names->is_sorted[kind] = false;
}

void carried_add_fact(struct carried_names *names, uint64_t offset, struct bytes data)
{
	struct arena *arena = &names->tables[CARRIED_NAMES].names;
	union map_value *latest = map_slot(&names->facts, offset);
	struct image_fact fact = {bytes_of(arena_copy(arena, data.data, data.size), data.size),
				  latest->pointer};

	latest->pointer = arena_copy(arena, &fact, sizeof(fact));
}

const struct symbol_table *carried_table(struct carried_names *names, enum carried_kind kind)
{
	if (!names->is_sorted[kind])
		symbol_table_sort(&names->tables[kind]);
	names->is_sorted[kind] = true;
	return &names->tables[kind];
}

void carried_free(struct carried_names *names)
{
	for (enum carried_kind kind = 0; kind < CARRIED_KIND_COUNT; kind++)
		symbol_table_free(&names->tables[kind]);
	map_free(&names->facts);
}

void image_store_add_fact(struct image_store *store, const char *path,
			  const struct build_id *build_id, uint64_t offset, struct bytes data)
{
	HOLD(&store->lock);
	carried_add_fact(carried_slot(store, path, build_id), offset, data);
	shared_map_add(&store->fact_offsets, offset, store);
}

void image_store_add_fingerprint(struct image_store *store, const char *path,
				 const struct build_id *build_id,
				 const struct fingerprint *fingerprint)
{
	HOLD(&store->lock);
	carried_slot(store, path, build_id)->fingerprint = *fingerprint;
}

void image_store_add_symbol(struct image_store *store, const char *path,
			    const struct build_id *build_id, uint64_t start, uint64_t size,
			    const char *name)
{
	HOLD(&store->lock);
	carried_add_symbol(carried_slot(store, path, build_id), start, size, name);
}

const struct symbol_table *image_carried_names(struct image *image, enum carried_kind kind)
{
	struct carried_names *names = carried_find(image->state->store, &image->key);

	return names ? carried_table(names, kind) : NULL;
}

const struct map *image_carried_facts(struct image *image)
{
	const struct carried_names *names = carried_find(image->state->store, &image->key);

	return names ? &names->facts : NULL;
}

bool image_may_have_facts(const struct image *image, uint64_t offset)
{
	return shared_map_get(&image->state->store->fact_offsets, offset);
}

const struct image_fact *image_find_facts(struct image *image, uint64_t offset)
{
	struct image_store *store = image->state->store;

	if (!image_may_have_facts(image, offset))
		return NULL;
	HOLD(&store->lock);
	const struct map *facts = image_carried_facts(image);

	return facts ? map_get(facts, offset) : NULL;
}

struct fingerprint image_carried_fingerprint(struct image *image)
{
	struct image_store *store = image->state->store;

	HOLD(&store->lock);
	const struct carried_names *names = carried_find(store, &image->key);

	return names ? names->fingerprint : (struct fingerprint){0};
}
