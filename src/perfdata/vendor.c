/* What Android's simpleperf and OpenHarmony's hiperf add to perf.data. */
#include "perfdata/state.h"

enum { MMAP2_PROT_AFTER = 24 }; /* the file's identity */

static void add_string_fact(struct recording *recording, const char *name, struct cursor *cursor)
{
	struct bytes text = feature_string(cursor);

	if (text.size)
		recording_add_fact(recording, name, "%.*s", (int)MIN(text.size, INT32_MAX),
				   text.data);
}

bool vendor_read_feature(struct reader *reader, enum feature id, struct cursor *cursor)
{
	struct recording *recording = reader_recording(reader);

	switch (id) {
	case FEATURE_SIMPLEPERF_META_INFO:
		simpleperf_read_meta_info(reader, cursor);
		FALLTHROUGH;
	case FEATURE_SIMPLEPERF_FILES:
	case FEATURE_SIMPLEPERF_FILES2:
		if (!recording->recorder)
			recording->recorder = "simpleperf";
		reader->wants_preload = true;
		return true;
	case FEATURE_HIPERF_WORKLOAD:
		add_string_fact(recording, "workload", cursor);
		return true;
	case FEATURE_HIPERF_RECORD_TIME:
		add_string_fact(recording, "recorded at", cursor);
		FALLTHROUGH;
	case FEATURE_HIPERF_FILES:
		recording->recorder = "hiperf";
		return true;
	default:
		return id == FEATURE_SIMPLEPERF_DEBUG_UNWIND || id == FEATURE_HIPERF_OFF_CPU ||
		       id == FEATURE_SIMPLEPERF_DEBUG_UNWIND_FILE;
	}
}

bool vendor_has_symbols(const struct reader *reader)
{
	return reader->features[FEATURE_SIMPLEPERF_FILES].present ||
	       reader->features[FEATURE_SIMPLEPERF_FILES2].present ||
	       reader->features[FEATURE_HIPERF_FILES].present;
}

void vendor_note_mapping(struct reader *reader, const struct raw_record *raw)
{
	if ((raw->type != PERF_RECORD_MMAP && raw->type != PERF_RECORD_MMAP2) ||
	    !vendor_has_symbols(reader))
		return;
	struct cursor body = record_body(raw->record, reader->events.big_endian);
	uint16_t misc = record_misc(raw->record.data, body.big_endian);
	struct seen_mapping mapping = {.in_kernel = cpu_mode_of(misc) == MODE_KERNEL};

	cursor_skip(&body, 8); /* pid and tid */
	mapping.start = cursor_u64(&body);
	mapping.size = cursor_u64(&body);
	mapping.file_offset = cursor_u64(&body);
	if (raw->type == PERF_RECORD_MMAP2) {
		cursor_skip(&body, MMAP2_PROT_AFTER);
		mapping.is_jit = cursor_u32(&body) & SIMPLEPERF_PROT_JIT;
		cursor_u32(&body);
	}
	if (intern_add_string(&reader->mapped_paths, cursor_string(&body)) ==
	    reader->mappings.count)
		vec_push(&reader->mappings, mapping);
}

struct seen_mapping vendor_first_mapping(const struct reader *reader, const char *path)
{
	uint32_t id = intern_find(&reader->mapped_paths, path, strlen(path));

	return id == NO_ID ? (struct seen_mapping){0} : reader->mappings.items[id];
}

void vendor_read_symbols(struct reader *reader)
{
	static const enum feature ids[] = {FEATURE_SIMPLEPERF_FILES, FEATURE_SIMPLEPERF_FILES2,
					   FEATURE_HIPERF_FILES};

	for (size_t i = 0; i < COUNT_OF(ids); i++) {
		struct cursor cursor = reader_cursor(reader, reader->features[ids[i]].data);

		if (ids[i] != FEATURE_HIPERF_FILES)
			simpleperf_read_files(reader, &cursor, ids[i] == FEATURE_SIMPLEPERF_FILES2);
		else if (cursor_left(&cursor))
			hiperf_read_files(reader, &cursor);
		if (cursor.failed)
			features_add_damage(reader, ids[i]);
	}
}
