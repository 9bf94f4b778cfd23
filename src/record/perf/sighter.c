#include "record/perf/sighter.h"

#include "base/parse.h"

enum { FEW_INSTANCES = 16 };

struct instance {
	struct watched_runtime runtime;
	struct language_process process;
	void *attached; /* NULL if the provider declined */
};

static void instance_free(struct instance *instance)
{
	if (instance && instance->attached)
		instance->runtime.file->provider->detach(instance->attached);
	free(instance);
}

static void sweep_ended(struct sighter *self)
{
	SCOPED_VEC number_list ended = {0};
	struct watched_runtime unused;

	for (struct map_entry *entry = NULL; (entry = map_next(&self->instances, entry));)
		if (!runtime_watch_find(self->watch, (uint32_t)entry->key, &unused))
			vec_push(&ended, (uint32_t)entry->key);
	vec_each(pid, &ended) {
		instance_free(map_get(&self->instances, *pid));
		map_remove(&self->instances, *pid);
	}
	self->count_after_sweep = self->instances.count;
}

static struct instance *find_instance(struct sighter *self, uint32_t pid)
{
	struct instance *instance = map_get(&self->instances, pid);
	struct watched_runtime runtime;

	if (!runtime_watch_find(self->watch, pid, &runtime))
		return NULL;
	if (instance && instance->runtime.serial == runtime.serial)
		return instance;
	instance_free(instance);
	map_slot(&self->instances, pid)->pointer = instance = NEW(struct instance);
	*instance = (struct instance){
		runtime,
		.process = {{.pid = (int32_t)pid}, runtime.bias, .sightings = self->sightings}};
	instance->attached =
		runtime.file->provider->attach(runtime.file->loaded, &instance->process);
	return instance;
}

bool sighter_look(struct sighter *self, uint32_t pid, struct stopped_thread thread)
{
	if (self->instances.count > 2 * self->count_after_sweep + FEW_INSTANCES)
		sweep_ended(self);
	const struct instance *instance = find_instance(self, pid);

	self->words.count = 0;
	if (instance && instance->attached)
		instance->runtime.file->provider->sight(instance->attached, thread, &self->words);
	return self->words.count;
}

void sighter_free(struct sighter *self)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&self->instances, entry));)
		instance_free(entry->value.pointer);
	map_free(&self->instances);
	vec_free(&self->words);
}
