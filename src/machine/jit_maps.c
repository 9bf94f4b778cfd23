#include "machine/jit_maps.h"

struct listed_function {
	uint32_t name_id;
	size_t order;
	struct code_name *name;
};

struct process_maps *jit_maps_of(struct jit_maps *maps, int32_t pid)
{
	union map_value *slot = map_slot(&maps->by_pid, (uint32_t)pid);

	if (!slot->pointer)
		slot->pointer = arena_copy(
			&maps->arena, &(struct process_maps){.first.all = maps, .second.all = maps},
			sizeof(struct process_maps));
	return slot->pointer;
}

static void jit_map_free(struct jit_map *map)
{
	if (map->names)
		intern_free(map->names);
	vec_free(&map->functions);
	range_map_free(&map->lowest);
	range_map_free(&map->highest);
}

void jit_maps_free(struct jit_maps *maps)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&maps->by_pid, entry));) {
		struct process_maps *process = entry->value.pointer;

		jit_map_free(&process->first);
		jit_map_free(&process->second);
	}
	map_free(&maps->by_pid);
	intern_free(&maps->pairs);
	vec_free(&maps->of_pairs);
	arena_free(&maps->arena);
}

void jit_map_add(void *context, const struct jit_function *function)
{
	struct jit_map *map = context;

	if (!map->names)
		map->names = ARENA_NEW(&map->all->arena, struct intern);
	struct listed_function listed = {
		intern_add(map->names, function->name.data, function->name.size),
		map->functions.count, code_name_new(&map->all->arena, function)};

	vec_push(&map->functions, listed);
}

static int by_name(const void *left, const void *right)
{
	const struct listed_function *a = left, *b = right;

	return a->name_id != b->name_id ? COMPARE(a->name_id, b->name_id)
					: COMPARE(a->order, b->order);
}

/* Where the first and the last in this order have one name, all that lie there have it. */
static void lay_out(struct jit_map *map)
{
	size_t count = map->functions.count;

	vec_sort(&map->functions, by_name);
	for (size_t i = 0; i < count; i++) {
		range_map_set(&map->highest, code_name_range(map->functions.items[i].name));
		range_map_set(&map->lowest,
			      code_name_range(map->functions.items[count - 1 - i].name));
	}
	vec_free(&map->functions);
}

const struct code_name *jit_map_find(struct jit_map *map, uint64_t address)
{
	if (map->functions.count)
		lay_out(map);
	const struct range *lowest = range_map_find(&map->lowest, address);

	return lowest ? jit_maps_either(map->all, lowest->owner,
					range_map_find(&map->highest, address)->owner)
		      : NULL;
}

const struct code_name *jit_maps_either(struct jit_maps *maps, const struct code_name *one,
					const struct code_name *other)
{
	if (!one || !other || one == other || one->ambiguous || other->ambiguous)
		return !one || (other && other->ambiguous) ? other : one;
	const struct code_name *pair[] = {one, other};
	uint32_t id = intern_add(&maps->pairs, pair, sizeof(pair));

	if (id == maps->of_pairs.count) {
		/* Two versions of one function share their name, but not their lines. */
		struct code_name both = {one->name, one->start, one->size,
					 .ambiguous = !streq(one->name, other->name)};

		if (both.ambiguous)
			both.name = arena_printf(&maps->arena, "[ambiguous: %s or %s]", one->name,
						 other->name);
		vec_push(&maps->of_pairs, arena_copy(&maps->arena, &both, sizeof(both)));
	}
	return maps->of_pairs.items[id];
}
