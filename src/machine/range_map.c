#include "machine/range_map.h"

#include <string.h>

static size_t index_from(const range_map *map, uint64_t address)
{
	size_t low = 0, high = map->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (map->items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

const struct range *range_map_from(const range_map *map, uint64_t address)
{
	size_t index = index_from(map, address);

	return index < map->count ? &map->items[index] : NULL;
}

const struct range *range_map_find(const range_map *map, uint64_t address)
{
	const struct range *range = range_map_from(map, address);

	return range && range->start <= address ? range : NULL;
}

void range_map_set(range_map *map, struct range range)
{
	size_t first = index_from(map, range.start), last = first, count = 0;
	struct range replacement[3];

	if (range.start >= range.end)
		return;
	while (last < map->count && map->items[last].start < range.end)
		last++;
	if (first < last && map->items[first].start < range.start) {
		replacement[count] = map->items[first];
		replacement[count++].end = range.start;
	}
	if (range.owner)
		replacement[count++] = range;
	if (first < last && map->items[last - 1].end > range.end) {
		replacement[count] = map->items[last - 1];
		replacement[count++].start = range.end;
	}
	vec_reserve(map, map->count + COUNT_OF(replacement));
	memmove(map->items + first + count, map->items + last, (map->count - last) * sizeof(range));
	memcpy(map->items + first, replacement, count * sizeof(range));
	map->count = map->count - (last - first) + count;
}
