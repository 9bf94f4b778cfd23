/*
 * What was seen in a process at the moment of a sample, on its way to the thread that makes the
 * stack. Only the provider knows what the words mean. Any thread may call.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

typedef VEC(uint64_t) sighting_words;

struct sightings *sightings_new(void);
void sightings_free(struct sightings *self);

/* For a sighting that does not travel in its sample. Those that nobody takes are dropped. */
void sightings_put(struct sightings *self, int32_t tid, uint64_t time, const sighting_words *words);

/* Replaces `words`, which is left empty if there is none. */
void sightings_take(struct sightings *self, int32_t tid, uint64_t time, sighting_words *words);

/*
 * Objects are what many sightings refer to by a key, and the process may have freed by the time
 * they are taken: a function's names, say. One stays for at least this long after it was last put
 * or asked about.
 */
#define SIGHTED_OBJECT_NS (30 * NS_PER_SEC)

void sightings_put_object(struct sightings *self, uint64_t key, struct bytes object);
bool sightings_have_object(struct sightings *self, uint64_t key);

/* Appends a copy. False if there is none. */
bool sightings_get_object(struct sightings *self, uint64_t key, struct buf *object);
