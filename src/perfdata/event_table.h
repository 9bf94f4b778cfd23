/* The events of one recording, and which of them a record belongs to. All zeroes is empty. */
#pragma once

#include "perfdata/layout.h"

enum { EVENT_LIMIT = 65536 };

struct event_table {
	bool big_endian;              /* of the recording */
	VEC(struct layout *) layouts; /* parallel to recording.events */
	struct map by_id;
	uint64_t first_id;
	VEC(const struct layout *) near_ids; /* most follow the first, as the kernel counts up */
	struct map type_names;               /* by config: how old files name their tracepoints */
};

/* Also describes the event in `recording`. NULL beyond EVENT_LIMIT. */
struct layout *event_table_add(struct event_table *table, struct recording *recording,
			       const union attr *attr);

void event_table_add_id(struct event_table *table, struct layout *layout, uint64_t id);

/* Takes all that is left of `ids`. */
void event_table_add_ids(struct event_table *table, struct layout *layout, struct cursor *ids);

/* Gives a name to each event from index `first` on that has none. */
void event_table_name(struct event_table *table, struct recording *recording, size_t first);

void event_table_free(struct event_table *table);

/* NULL for an id that no event has. Records that a recorder made up have id 0. */
static inline const struct layout *event_table_find(const struct event_table *table, uint64_t id)
{
	uint64_t distance = id - table->first_id;

	if (LIKELY(distance < table->near_ids.count && table->near_ids.items[distance]))
		return table->near_ids.items[distance];
	const struct layout *layout = map_get(&table->by_id, id);

	return layout || (id && table->by_id.count) ? layout : table->layouts.items[0];
}

/* NULL if the sample is of no known event, or too short for that event's fixed fields. */
static inline const struct layout *event_table_for_sample(const struct event_table *table,
							  struct bytes sample)
{
	if (UNLIKELY(!table->layouts.count))
		return NULL;
	const struct layout *layout = table->layouts.items[0];

	/* All events of a file have their id in the same place. */
	if (table->layouts.count > 1 && layout->id_at && layout->id_at + 8U <= sample.size)
		layout = event_table_find(table,
					  load_u64(sample.data + layout->id_at, table->big_endian));
	return layout && layout->fixed_size <= sample.size ? layout : NULL;
}

/* The event whose trailer follows the record's first `body_size` bytes; NULL if there is none. */
const struct layout *event_table_for_trailer(const struct event_table *table, struct bytes record,
					     size_t body_size);
