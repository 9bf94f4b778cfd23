/* The start of a perf.data, and the sections that it points to. */
#include "perfdata/state.h"

#define CUT_HEADER "%s is cut short within its header and holds no records"

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t size, attr_entry_size;
	struct section attrs, data, event_types;
	uint8_t feature_ids[FEATURE_COUNT];
	size_t feature_count;
};

enum {
	ATTR_SIZE_LIMIT = 4096,
	TABLE_SEARCH_LIMIT = 64 << 20, /* from the end of the file */
};

/* Whether a file that starts with `head`, at least eight bytes of it, has perf.data's magic. */
static bool perfdata_recognize(struct bytes head)
{
	return head.size >= 8 && (load_u64(head.data, false) == PERFDATA_MAGIC ||
				  load_u64(head.data, true) == PERFDATA_MAGIC ||
				  memcmp(head.data, PERFDATA_MAGIC_2010, 8) == 0);
}

static bool is_header_size(uint64_t size)
{
	return size == PIPE_HEADER_SIZE || size == FEATURELESS_HEADER_SIZE ||
	       size == FILE_HEADER_SIZE;
}

/* Most of the magic is there, and the size after it is right. */
static bool has_damaged_magic(struct bytes head, bool big_endian)
{
	uint64_t difference = load_u64(head.data, big_endian) ^ PERFDATA_MAGIC;
	unsigned wrong = 0;

	for (; difference; difference >>= 8)
		wrong += (difference & 0xff) != 0;
	return wrong <= 3 && is_header_size(load_u64(head.data + 8, big_endian));
}

static void add_header_damage(struct reader *reader, uint64_t offset)
{
	reader_add_damage(reader, offset, 0, "the file's header is damaged");
}

static struct section read_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);

	return (struct section){offset, cursor_u64(cursor)};
}

static struct bytes whole_file(const struct reader *reader)
{
	return reader->parts.items[0].input.whole;
}

static struct cursor cursor_at(const struct reader *reader, struct section section)
{
	return cursor_within(whole_file(reader), section.offset, section.size,
			     reader->events.big_endian);
}

/* The bitmap is an array of the recorder's longs, whose size matters only if it is big-endian. */
static void read_feature_bitmap(struct cursor *cursor, struct file_header *header)
{
	struct bytes bitmap = cursor_bytes(cursor, FEATURE_COUNT / 8);
	size_t word_size = 8;

	if (cursor->failed)
		return;
	if (cursor->big_endian &&
	    count_bits(load_u32(bitmap.data, true)) > count_bits(load_u32(bitmap.data + 4, true)))
		word_size = 4;
	for (size_t id = 0; id < FEATURE_COUNT; id++) {
		size_t bits = 8 * word_size;
		uint64_t word = load_uint(bitmap.data + id / bits * word_size, word_size,
					  cursor->big_endian);

		if (word >> id % bits & 1)
			header->feature_ids[header->feature_count++] = (uint8_t)id;
	}
}

static bool is_attr_entry_size(uint64_t size)
{
	return size >= PERF_ATTR_SIZE_VER0 + SECTION_SIZE && size <= ATTR_SIZE_LIMIT &&
	       size % 8 == 0;
}

/* The header and the first attr both say how long an attr is. */
static uint64_t choose_attr_entry_size(const struct reader *reader,
				       const struct file_header *header)
{
	struct cursor first = cursor_at(reader, (struct section){header->attrs.offset, 8});
	uint64_t stated = header->attr_entry_size;

	if (is_attr_entry_size(stated) && header->attrs.size % stated == 0)
		return stated;
	cursor_u32(&first);
	uint64_t own = cursor_u32(&first) + (uint64_t)SECTION_SIZE;

	return is_attr_entry_size(own) ? own : 0;
}

/* Leaves the table empty if the section is unusable: EVENT_DESC has the attrs again. */
static bool read_attrs(struct reader *reader, const struct file_header *header, struct error *err)
{
	uint64_t entry_size = choose_attr_entry_size(reader, header);
	struct cursor entries = cursor_at(reader, header->attrs);
	uint64_t id_room = whole_file(reader).size; /* sections that overlap must not multiply */
	bool precedes_data = header->attrs.offset < header->data.offset;

	if (!entry_size || entries.failed || header->attrs.size % entry_size ||
	    header->attrs.offset < FEATURELESS_HEADER_SIZE ||
	    (precedes_data && header->attrs.size > header->data.offset - header->attrs.offset))
		return true;
	if (entry_size != header->attr_entry_size)
		add_header_damage(reader, 0);
	while (cursor_left(&entries)) {
		union attr attr = attr_read(cursor_bytes(&entries, entry_size - SECTION_SIZE),
					    entries.big_endian);
		struct section section = read_section(&entries);
		struct cursor ids = cursor_at(reader, section);
		struct layout *layout =
			event_table_add(&reader->events, reader_recording(reader), &attr);

		if (!layout)
			return error_set(err, "%s has more than %d events, which is the limit",
					 reader_recording(reader)->path, EVENT_LIMIT);
		if (ids.failed || section.size > id_room) {
			add_header_damage(reader, header->attrs.offset);
			continue;
		}
		id_room -= section.size;
		event_table_add_ids(&reader->events, layout, &ids);
	}
	return true;
}

/* Recorders put the first section right after the table, which may have unused entries. */
static bool is_table_entry(struct section entry, uint64_t table, size_t count, uint64_t slack)
{
	return entry.offset - (table + count * SECTION_SIZE) <= slack && entry.size >> 40 == 0;
}

/* Whether most of a table at `table` points to what follows it. */
static bool is_feature_table(const struct reader *reader, uint64_t table, size_t count)
{
	struct cursor entries = cursor_at(reader, (struct section){table, count * SECTION_SIZE});
	size_t plausible = 0;

	for (size_t i = 0; i < count && !entries.failed; i++)
		plausible += is_table_entry(read_section(&entries), table, 1, UINT32_MAX);
	return 2 * plausible > count;
}

/* For a header whose size of the data is wrong. 0 if there is no table. */
static uint64_t find_feature_table(const struct reader *reader, uint64_t from)
{
	struct bytes file = whole_file(reader);

	for (uint64_t at = MAX(from, file.size - MIN(file.size, TABLE_SEARCH_LIMIT));
	     at + 3 * SECTION_SIZE <= file.size; at++) {
		struct cursor entries = cursor_at(reader, (struct section){at, 3 * SECTION_SIZE});
		struct section first = read_section(&entries);

		if (!is_table_entry(first, at, 3, FEATURE_COUNT * SECTION_SIZE))
			continue;
		struct section second = read_section(&entries), third = read_section(&entries);

		if (second.offset == first.offset + first.size && second.size &&
		    third.offset == second.offset + second.size)
			return at;
	}
	return 0;
}

static void read_features(struct reader *reader, const struct file_header *header, uint64_t table)
{
	struct cursor entries =
		cursor_at(reader, (struct section){table, header->feature_count * SECTION_SIZE});
	size_t missing = 0;
	bool last_is_missing = false;

	for (size_t i = 0; i < header->feature_count; i++) {
		struct cursor feature = cursor_at(reader, read_section(&entries));

		last_is_missing = feature.failed;
		if (feature.failed)
			missing++;
		else
			features_store(reader, header->feature_ids[i],
				       bytes_of(feature.at, cursor_left(&feature)));
	}
	if (last_is_missing)
		reader->unfinished = "the file is cut short in the description after its records";
	else if (missing)
		add_header_damage(reader, table);
}

/* Reads the features if they are there, and returns where the records end. */
static uint64_t find_data_end(struct reader *reader, const struct file_header *header)
{
	uint64_t file_size = whole_file(reader).size, start = header->data.offset;
	bool fits = header->data.size <= file_size - start;
	uint64_t end = fits ? start + header->data.size : file_size;
	size_t count = header->feature_count;

	/* An unfinished file has records here, which may be full of small numbers too. */
	struct cursor first = cursor_at(reader, (struct section){end, SECTION_SIZE});
	bool has_records_instead = !header->data.size && read_section(&first).offset > file_size;

	if (fits && count && !has_records_instead && is_feature_table(reader, end, count)) {
		read_features(reader, header, end);
		return end;
	}
	if (!header->data.size) {
		reader->unfinished =
			"the file is unfinished: its recorder was killed or still runs";
		return file_size;
	}
	if (fits && !count)
		return end;
	uint64_t table = count ? find_feature_table(reader, start) : 0;

	if (table) {
		add_header_damage(reader, 0);
		read_features(reader, header, table);
		return table;
	}
	if (fits && file_size - end >= count * SECTION_SIZE)
		add_header_damage(reader, end);
	else
		reader->unfinished = "the file is cut short";
	return end;
}

static bool read_file_header(struct reader *reader, struct error *err)
{
	struct part *part = &reader->parts.items[0];
	struct bytes file = whole_file(reader);
	struct cursor cursor = reader_cursor(reader, file);
	struct file_header header = {0};

	cursor_skip(&cursor, 8);
	header.size = cursor_u64(&cursor);
	header.attr_entry_size = cursor_u64(&cursor);
	header.attrs = read_section(&cursor);
	header.data = read_section(&cursor);
	header.event_types = read_section(&cursor);
	if (header.size != FEATURELESS_HEADER_SIZE)
		read_feature_bitmap(&cursor, &header);
	if (cursor.failed)
		return error_set(err, CUT_HEADER, part->input.path);
	uint64_t attrs_end = header.attrs.offset + header.attrs.size;

	if (header.data.offset < FEATURELESS_HEADER_SIZE || header.data.offset > file.size) {
		add_header_damage(reader, 0);
		header.data.offset =
			attrs_end <= file.size ? attrs_end : (uint64_t)(cursor.at - file.data);
	}
	if (!read_attrs(reader, &header, err))
		return false;
	if (!reader->events.layouts.count)
		add_header_damage(reader, 0);
	uint64_t end = find_data_end(reader, &header);

	part->outer = feed_within(file, header.data.offset, end);
	features_apply(reader);
	cursor = cursor_at(reader, header.event_types);
	for (size_t i = 0; i < reader->events.layouts.count && cursor_left(&cursor); i++)
		metadata_read_event_type(reader, &cursor);
	return true;
}

/*
 * Before pipes had FEATURE records, one branch of perf led them with a record type for each
 * feature. Those types mean other things now. Returns the offset of what follows them.
 */
static size_t read_early_pipe_features(struct reader *reader, struct input *input)
{
	enum { HOSTNAME_TYPE = 69 };
	bool big_endian = reader->events.big_endian;
	size_t offset = PIPE_HEADER_SIZE;

	for (uint32_t id = FEATURE_HOSTNAME; id <= FEATURE_NUMA_TOPOLOGY; id++) {
		struct cursor header = cursor_within(input_peek(input, offset + RECORD_HEADER_SIZE),
						     offset, RECORD_HEADER_SIZE, big_endian);

		if (header.failed ||
		    record_type(header.at, big_endian) != HOSTNAME_TYPE + id - FEATURE_HOSTNAME)
			break;
		size_t size = record_size(header.at, big_endian);
		struct cursor record =
			cursor_within(input_peek(input, offset + size), offset, size, big_endian);

		cursor_skip(&record, RECORD_HEADER_SIZE);
		if (record.failed)
			break;
		features_store(reader, id, bytes_of(record.at, cursor_left(&record)));
		offset += size;
	}
	return offset;
}

static void read_pipe_header(struct reader *reader)
{
	struct part *part = &reader->parts.items[0];
	struct bytes file = part->input.whole;
	size_t start = read_early_pipe_features(reader, &part->input);

	if (part->input.read) {
		SCOPED_FREE char *peeked = xmalloc(start);

		input_read(&part->input, peeked, start);
		part->outer.end_offset = start;
	} else {
		part->outer = feed_within(file, start, file.size);
	}
}

/* For a header whose own size is damaged: a pipe has a record where a file has a small number. */
static bool looks_like_pipe(struct input *input, bool big_endian)
{
	struct cursor next = cursor_within(input_peek(input, PIPE_HEADER_SIZE + RECORD_HEADER_SIZE),
					   PIPE_HEADER_SIZE, RECORD_HEADER_SIZE, big_endian);

	return !next.failed && record_size(next.at, big_endian) &&
	       (record_type(next.at, big_endian) == RECORD_ATTR ||
		record_type(next.at, big_endian) == RECORD_FEATURE);
}

bool header_read(struct reader *reader, struct error *err)
{
	struct input *input = &reader->parts.items[0].input;
	struct bytes head = input_peek(input, PIPE_HEADER_SIZE);
	bool recognized = perfdata_recognize(head);

	if (head.size < PIPE_HEADER_SIZE)
		return recognized ? error_set(err, CUT_HEADER, input->path)
				  : foreign_explain(input, err);
	bool big_endian = load_u64(head.data, true) == PERFDATA_MAGIC ||
			  is_header_size(load_u64(head.data + 8, true));
	uint64_t size = load_u64(head.data + 8, big_endian);

	if (!recognized && !has_damaged_magic(head, big_endian))
		return foreign_explain(input, err);
	reader->events.big_endian = reader_recording(reader)->big_endian = big_endian;

	/* A later perf may well have a longer header. */
	if (!recognized ||
	    !(is_header_size(size) || (size > FILE_HEADER_SIZE && size < 256 && size % 8 == 0)))
		add_header_damage(reader, 0);
	if (size == PIPE_HEADER_SIZE ||
	    (!is_header_size(size) && looks_like_pipe(input, big_endian))) {
		read_pipe_header(reader);
		return true;
	}
	return input_make_whole(input, err) && read_file_header(reader, err);
}
