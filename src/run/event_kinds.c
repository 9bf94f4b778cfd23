#include "run/event_kinds.h"

#include "event/hybrid.h"

/* One event of one recording, on all its kinds of core. */
struct whole_event {
	const char *name;
	uint32_t parts;
	uint32_t kind; /* NO_ID until a part has one */
};

uint64_t event_kind_mean_period(const struct event_kind *kind)
{
	const struct event_desc *desc = kind->desc;

	if (kind->samples)
		return MAX(1, (kind->period - kind->unsampled) / kind->samples);
	return MAX(1, desc->frequency ? NS_PER_SEC / desc->frequency : desc->period);
}

/* How often the recording has had this pair before. */
static uint32_t count_earlier(struct kind_index *index, uint32_t stream, const char *scope,
			      const char *name)
{
	SCOPED_FREE char *key = xasprintf("%u %s/%s", stream, scope, name);
	uint32_t id = intern_add_string(&index->counted, key);

	return (*vec_slot(&index->counts, id))++;
}

/* An event that is given twice is two: the second on one PMU goes with the second on another. */
static uint32_t join_whole(struct kind_index *index, uint32_t stream, const struct event_desc *desc)
{
	SCOPED(core_event_free) struct core_event part = {0};

	if (index->keeps_cores_apart || !core_event_of(desc, &part))
		return NO_ID;
	const char *identity = buf_string(&part.identity);
	SCOPED_FREE char *key =
		xasprintf("%u %u %s", stream,
			  count_earlier(index, stream, buf_string(&part.pmu), identity), identity);
	uint32_t id = intern_add_string(&index->wholes, key);

	if (id == index->joined.count)
		vec_push(&index->joined,
			 (struct whole_event){arena_strdup(&index->names, buf_string(&part.name)),
					      0, NO_ID});
	index->joined.items[id].parts++;
	return id;
}

/* A recording's second event of some name is of the kind of another recording's second. */
static uint32_t find_kind(struct kind_index *index, event_kind_list *kinds, uint32_t stream,
			  const struct event_desc *desc, const char *name)
{
	SCOPED_FREE char *key = xasprintf("%u %s", count_earlier(index, stream, "", name), name);
	uint32_t kind = intern_add_string(&index->kinds, key);

	if (kind == kinds->count)
		vec_push(kinds, (struct event_kind){.name = name, .desc = desc});
	return kind;
}

void kind_index_extend(struct kind_index *index, event_kind_list *kinds, uint32_t stream,
		       const struct recording *recording, kind_id_list *ids)
{
	struct event_desc *const *descs = recording->events.items;
	size_t first = ids->count;

	/* First the wholes: an event on only one kind of core keeps its own name. */
	for (size_t i = first; i < recording->events.count; i++) {
		uint32_t whole = join_whole(index, stream, descs[i]);

		vec_push(ids, whole);
	}
	for (size_t i = first; i < ids->count; i++) {
		if (ids->items[i] == NO_ID) {
			ids->items[i] = find_kind(index, kinds, stream, descs[i], descs[i]->name);
			continue;
		}
		struct whole_event *whole = &index->joined.items[ids->items[i]];
		const char *name = whole->parts > 1 ? whole->name : descs[i]->name;

		if (whole->kind == NO_ID)
			whole->kind = find_kind(index, kinds, stream, descs[i], name);
		/* A pipe may tell of the second part late. */
		kinds->items[whole->kind].name = name;
		ids->items[i] = whole->kind;
	}
}

void kind_index_free(struct kind_index *index)
{
	intern_free(&index->kinds);
	intern_free(&index->counted);
	intern_free(&index->wholes);
	vec_free(&index->counts);
	vec_free(&index->joined);
	arena_free(&index->names);
}

enum event_match event_match(const char *wanted, const char *name)
{
	const char *colon = strchr(name, ':');

	if (streq(name, wanted))
		return EVENT_IS_EXACT;
	if (colon && streq(colon + 1, wanted))
		return EVENT_HAS_SYSTEM;
	return starts_with(name, wanted) && strchr(":/", name[strlen(wanted)]) ? EVENT_GOES_ON
									       : EVENT_DIFFERS;
}

enum event_match event_match_recorded(const char *wanted, const struct event_kind *kind,
				      const struct event_desc *desc)
{
	return MAX(event_match(wanted, kind->name), event_match(wanted, desc->name));
}
