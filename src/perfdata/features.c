/* Feature sections, from a file's end, a pipe's records or sonde's early copies. */
#include "event/tracing_data.h"
#include "perfdata/state.h"

static void add_damage_at(struct reader *reader, struct bytes data)
{
	struct bytes file = reader->parts.items[0].input.whole;
	uintptr_t offset = (uintptr_t)data.data - (uintptr_t)file.data;

	reader_add_damage(reader, offset < file.size ? offset : 0, data.size,
			  "a section that describes the recording is damaged");
}

void features_add_damage(struct reader *reader, enum feature id)
{
	add_damage_at(reader, reader->features[id].data);
	reader->features[id] = (struct stored_feature){0};
}

/* Without a stated size, an id is padded with zeroes from one of the lengths that linkers use. */
static struct build_id unpadded_build_id(struct bytes field)
{
	static const uint8_t zeroes[BUILD_ID_MAX];
	static const uint8_t sizes[] = {0, 8, 16, BUILD_ID_MAX};
	size_t i = 0;

	while (memcmp(field.data + sizes[i], zeroes, BUILD_ID_MAX - sizes[i]) != 0)
		i++;
	return build_id_from(bytes_of(field.data, sizes[i]));
}

/* Entries had no pid before 2.6.35. That shows in where the first path starts. */
static bool build_ids_have_pids(const struct cursor *entries)
{
	enum { EARLY_PATH_AT = RECORD_HEADER_SIZE + 24 };

	if (cursor_left(entries) < EARLY_PATH_AT + 5)
		return true;
	const uint8_t *early = entries->at + EARLY_PATH_AT;

	return !(early[0] == '[' || early[0] == '/') || early[4] == '[' ||
	       (early[4] == '/' && !(early[1] && early[2] && early[3]));
}

static void read_build_ids(struct reader *reader, struct cursor *entries)
{
	bool have_pids = build_ids_have_pids(entries);

	while (cursor_left(entries) >= RECORD_HEADER_SIZE) {
		uint16_t misc = record_misc(entries->at, entries->big_endian);
		struct cursor entry =
			cursor_take(entries, record_size(entries->at, entries->big_endian));

		cursor_skip(&entry, RECORD_HEADER_SIZE + (have_pids ? 4 : 0));
		struct bytes id = cursor_bytes(&entry, BUILD_ID_MAX + 4);
		struct bytes path = cursor_padded_string(&entry, cursor_left(&entry));

		if (entry.failed) {
			cursor_fail(entries);
			return;
		}
		struct build_id sized = build_id_from(bytes_of(id.data, id.data[BUILD_ID_MAX]));

		reader_add_build_id(reader, path,
				    misc & MISC_BUILD_ID_HAS_SIZE ? sized : unpadded_build_id(id));
	}
}

static void read_event_descs(struct reader *reader, struct cursor *cursor)
{
	struct event_table *events = &reader->events;
	uint32_t count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
	bool replaces_attrs = !events->layouts.count;

	if (attr_size < PERF_ATTR_SIZE_VER0)
		cursor_fail(cursor);
	for (uint32_t i = 0; i < count; i++) {
		union attr attr = attr_read(cursor_bytes(cursor, attr_size), cursor->big_endian);
		uint32_t id_count = cursor_u32(cursor);
		struct bytes name = feature_string(cursor);
		struct cursor ids = reader_cursor(reader, cursor_array(cursor, id_count, 8));
		struct cursor first_id = ids;

		if (cursor->failed)
			return;
		if (replaces_attrs)
			event_table_add(events, reader_recording(reader), &attr);
		struct layout *layout =
			id_count ? map_get(&events->by_id, cursor_u64(&first_id)) : NULL;

		if (!layout && i < events->layouts.count)
			layout = events->layouts.items[i];
		if (!layout)
			continue;
		if (layout->sample_type != attr.fields.sample_type &&
		    count == events->layouts.count)
			cursor_fail(cursor); /* one of the two is damaged */
		event_table_add_ids(events, layout, &ids);
		if (name.size && !layout->desc->name)
			layout->desc->name = reader_keep_string(reader, name);
	}
}

static void read_groups(struct recording *recording, struct cursor *cursor)
{
	size_t next_free = 0;

	for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
		feature_string(cursor);
		size_t leader = cursor_u32(cursor), end = leader + cursor_u32(cursor);

		if (leader < next_free || end > recording->events.count)
			continue;
		for (next_free = leader; next_free < end; next_free++)
			recording->events.items[next_free]->group_leader =
				recording->events.items[leader];
	}
}

static void read_pmus(struct reader *reader, struct cursor *cursor)
{
	struct recording *recording = reader_recording(reader);
	SCOPED_BUF list = {0};

	for (uint32_t count = cursor_u32(cursor); count; count--) {
		struct pmu_mapping pmu = {.type = cursor_u32(cursor)};

		pmu.name = reader_keep_string(reader, feature_string(cursor));
		if (cursor->failed)
			return;
		vec_push(&recording->pmus, pmu);
		buf_printf(&list, "%s%s = %u", list.size ? ", " : "", pmu.name, pmu.type);
	}
	if (list.size)
		recording_add_fact(recording, "pmu mappings", "%s", buf_string(&list));
}

static void read_string(struct reader *reader, struct cursor *cursor, const char **string)
{
	struct bytes text = feature_string(cursor);

	if (text.size)
		*string = reader_keep_string(reader, text);
}

static void read_version(struct reader *reader, struct cursor *cursor)
{
	struct recording *recording = reader_recording(reader);
	const char *version = NULL;

	read_string(reader, cursor, &version);
	if (version && !recording->recorder)
		recording->recorder = starts_with(version, "sonde")
					      ? version
					      : arena_printf(&recording->arena, "perf %s", version);
}

/* False for a feature that sonde does not know. */
static bool read_feature(struct reader *reader, enum feature id, struct cursor *cursor)
{
	struct recording *recording = reader_recording(reader);
	struct error ignored;

	if (id == FEATURE_TRACING_DATA)
		tracing_data_parse(recording, cursor, &ignored);
	else if (id == FEATURE_HOSTNAME)
		read_string(reader, cursor, &recording->hostname);
	else if (id == FEATURE_OS_RELEASE)
		read_string(reader, cursor, &recording->os_release);
	else if (id == FEATURE_ARCH)
		read_string(reader, cursor, &recording->arch);
	else if (id == FEATURE_VERSION)
		read_version(reader, cursor);
	else if (id == FEATURE_EVENT_DESC)
		read_event_descs(reader, cursor);
	else if (id == FEATURE_GROUP_DESC)
		read_groups(recording, cursor);
	else if (id == FEATURE_PMU_MAPPINGS)
		read_pmus(reader, cursor);
	else if (id >= FEATURE_FIRST_VENDOR)
		return vendor_read_feature(reader, id, cursor);
	else
		return facts_read_feature(recording, id, cursor);
	return true;
}

void features_apply(struct reader *reader)
{
	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		struct stored_feature *feature = &reader->features[id];

		if (!feature->present || feature->applied)
			continue;
		struct cursor cursor = reader_cursor(reader, feature->data);

		/* An empty one is a flag, or the mark after a pipe's last feature. */
		feature->applied = true;
		if (feature->data.size && !read_feature(reader, id, &cursor))
			reader_recording(reader)->unknown_features++;
		else if (cursor.failed)
			features_add_damage(reader, id);
	}
}

void features_store(struct reader *reader, uint64_t id, struct bytes data)
{
	if (id == FEATURE_BUILD_ID) {
		struct cursor entries = reader_cursor(reader, data);

		read_build_ids(reader, &entries);
		if (entries.failed)
			add_damage_at(reader, data);
	} else if (id >= FEATURE_COUNT) {
		reader_recording(reader)->unknown_features++;
	} else if (!reader->features[id].present) {
		reader->features[id] =
			(struct stored_feature){.data = reader_keep(reader, data), .present = true};
		if (reader->is_open)
			features_apply(reader);
	}
}
