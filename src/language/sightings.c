#include "language/sightings.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"

struct blob {
	size_t size;
	uint8_t data[];
};

/* What is not used for a whole generation is dropped with it. */
struct aging_map {
	struct map young, old;
	uint64_t born; /* the young one */
};

struct sightings {
	pthread_mutex_t lock;
	struct aging_map of_samples, objects;
};

struct sightings *sightings_new(void)
{
	return NEW(struct sightings);
}

static void aging_free(struct aging_map *map)
{
	map_free_with_values(&map->young);
	map_free_with_values(&map->old);
}

void sightings_free(struct sightings *self)
{
	if (!self)
		return;
	aging_free(&self->of_samples);
	aging_free(&self->objects);
	free(self);
}

static struct blob *remove_from(struct map *map, uint64_t key)
{
	struct blob *blob = map_get(map, key);

	if (blob)
		map_remove(map, key);
	return blob;
}

/* The caller frees it. */
static struct blob *aging_take(struct aging_map *map, uint64_t key)
{
	struct blob *blob = remove_from(&map->young, key);

	return blob ? blob : remove_from(&map->old, key);
}

static void aging_put(struct aging_map *map, uint64_t key, struct bytes data)
{
	struct blob *blob = xmalloc(sizeof(*blob) + data.size);
	uint64_t now = clock_now_ns();

	blob->size = data.size;
	if (data.size)
		memcpy(blob->data, data.data, data.size);
	free(aging_take(map, key));
	if (now - map->born >= SIGHTED_OBJECT_NS) {
		map_free_with_values(&map->old);
		*map = (struct aging_map){.old = map->young, .born = now};
	}
	map_slot(&map->young, key)->pointer = blob;
}

static const struct blob *aging_use(struct aging_map *map, uint64_t key)
{
	struct blob *blob = map_get(&map->young, key);

	if (!blob && (blob = remove_from(&map->old, key)))
		map_slot(&map->young, key)->pointer = blob;
	return blob;
}

void sightings_put(struct sightings *self, int32_t tid, uint64_t time, const sighting_words *words)
{
	HOLD(&self->lock);
	aging_put(&self->of_samples, hash_pair((uint32_t)tid, time),
		  bytes_of(words->items, words->count * sizeof(*words->items)));
}

void sightings_take(struct sightings *self, int32_t tid, uint64_t time, sighting_words *words)
{
	HOLD(&self->lock);
	SCOPED_FREE struct blob *blob =
		aging_take(&self->of_samples, hash_pair((uint32_t)tid, time));
	size_t count = blob ? blob->size / sizeof(*words->items) : 0;

	vec_reserve(words, count);
	if (count)
		memcpy(words->items, blob->data, blob->size);
	words->count = count;
}

void sightings_put_object(struct sightings *self, uint64_t key, struct bytes object)
{
	HOLD(&self->lock);
	aging_put(&self->objects, key, object);
}

bool sightings_have_object(struct sightings *self, uint64_t key)
{
	HOLD(&self->lock);
	return aging_use(&self->objects, key);
}

bool sightings_get_object(struct sightings *self, uint64_t key, struct buf *object)
{
	HOLD(&self->lock);
	const struct blob *blob = aging_use(&self->objects, key);

	if (blob)
		buf_put(object, blob->data, blob->size);
	return blob;
}
