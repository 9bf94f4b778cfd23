#include "tracedat/header.h"

#include <inttypes.h>

#include "base/digest.h"
#include "event/event.h"
#include "event/tracing_data.h"

enum {
	SECTION_HEADER_SIZE = 16,
	SECTION_COMPRESSED = 1,
	LABEL_SIZE = 10,
	CLOCK_LIST_MAX = 1024,
	RINGS_MAX = 1 << 16,
	PAGE_SIZE_MIN = 64,
	PAGE_SIZE_MAX = 16 << 20,
	UNPACKED_MAX = 256 << 20, /* all sections together */
	SMALLEST_CACHED = 512 << 10,
};

struct parser {
	struct tracedat_header *header;
	struct recording *recording;
	bool has_sections; /* version 7 */
	bool holds_text, has_buffer;
	uint32_t cpu_count;
	uint32_t sections_read; /* a bit for each id */
	uint64_t unpacked, ring_bytes;
	VEC(struct cursor) instance_options; /* version 6 gives them before the top one */
};

static struct cursor file_at(const struct parser *parser, uint64_t offset)
{
	return cursor_from(parser->header->file, offset, parser->header->big_endian);
}

static uint64_t offset_of(const struct parser *parser, const struct cursor *cursor)
{
	return (uint64_t)(cursor->at - parser->header->file.data);
}

static void note_damage(struct parser *parser, const char *damage)
{
	if (!parser->header->damage)
		parser->header->damage = damage;
}

/* The files of one boot repeat megabytes of kallsyms and formats, which the cache holds once. */
static bool unpack_bytes(struct parser *parser, struct bytes packed, uint32_t size,
			 struct bytes *plain)
{
	SCOPED_FREE char *name = size < SMALLEST_CACHED ? NULL
							: xasprintf("trace-%016" PRIx64 ".section",
								    digest_add(size, packed));
	struct cache_entry entry = {0};
	SCOPED_BUF unpacked = {0};

	if (name && cache_get(name, &entry)) {
		vec_push(&parser->header->cached, entry);
		*plain = entry.contents;
		return true;
	}
	if (!decompress_all(parser->header->codec, packed, &unpacked, size))
		return false;
	if (name)
		cache_put(name, buf_bytes(&unpacked));
	*plain = bytes_of(arena_copy(&parser->recording->arena, unpacked.data, unpacked.size),
			  unpacked.size);
	return true;
}

static struct cursor unpack(struct parser *parser, struct cursor packed)
{
	uint32_t packed_size = cursor_u32(&packed), size = cursor_u32(&packed);
	struct bytes plain;

	parser->unpacked += size;
	if (parser->header->codec == CODEC_NONE || parser->unpacked > UNPACKED_MAX ||
	    !unpack_bytes(parser, cursor_bytes(&packed, packed_size), size, &plain)) {
		cursor_fail(&packed);
		return packed;
	}
	return cursor_over(plain, packed.big_endian);
}

struct section {
	uint16_t id;
	bool compressed;
	uint64_t size;
};

static struct section read_section_header(struct cursor *cursor)
{
	struct section section = {.id = cursor_u16(cursor)};

	section.compressed = cursor_u16(cursor) & SECTION_COMPRESSED;
	cursor_skip(cursor, 4); /* its description */
	section.size = cursor_u64(cursor);
	return section;
}

static struct cursor open_section(struct parser *parser, uint64_t offset, enum option_id id)
{
	struct cursor cursor = file_at(parser, offset);
	struct section section = read_section_header(&cursor);

	if (section.id != id)
		cursor_fail(&cursor);
	cursor = cursor_take(&cursor, section.size);
	return section.compressed ? unpack(parser, cursor) : cursor;
}

static void read_btf(struct parser *parser, struct cursor *cursor)
{
	struct bytes btf = cursor_rest(cursor);

	/* The types start at their magic number, which a size may precede. */
	for (size_t skip = 0; skip <= 8 && skip + 2 <= btf.size; skip += 4) {
		if (load_u16(btf.data + skip, cursor->big_endian) != 0xeb9f)
			continue;
		vec_push(&parser->recording->attachments,
			 (struct attachment){ATTACHMENT_BTF,
					     bytes_of(btf.data + skip, btf.size - skip)});
		return;
	}
}

static void read_part(struct parser *parser, enum option_id id, struct cursor *cursor)
{
	struct tracedat_header *header = parser->header;
	struct recording *recording = parser->recording;
	uint32_t size;

	if (id == OPTION_HEADERS)
		tracepoint_format_locate(tracing_data_read_headers(recording, cursor), "data",
					 &header->data_offset, &size);
	else if (id <= OPTION_PRINTK)
		tracing_data_read_part(recording, cursor, id - OPTION_FTRACE_FORMATS);
	else if (id == OPTION_CMDLINES)
		header->cmdlines = cursor_bytes(cursor, cursor_u64(cursor));
	else if (id == OPTION_MODULES)
		header->modules = cursor_rest(cursor);
	else
		read_btf(parser, cursor);
}

static void read_section(struct parser *parser, enum option_id id, uint64_t offset)
{
	if (parser->sections_read & 1U << id)
		return;
	parser->sections_read |= 1U << id;

	struct cursor section = open_section(parser, offset, id);

	read_part(parser, id, &section);
	if (section.failed)
		note_damage(parser, "a section of its header is damaged");
}

static void add_instance(struct parser *parser, const char *name, const char *clock)
{
	vec_push(&parser->header->instances, (struct trace_instance){.name = name, .clock = clock});
}

static void add_ring(struct parser *parser, struct ring_extent ring)
{
	struct tracedat_header *header = parser->header;
	uint64_t file_size = header->file.size;

	if (!ring.size)
		return;
	ring.instance = (uint32_t)header->instances.count - 1;
	ring.offset = MIN(ring.offset, file_size);
	ring.cut = ring.size > file_size - ring.offset;
	ring.size = MIN(ring.size, file_size - ring.offset);
	parser->ring_bytes += ring.size;
	/* One wrong size may overlap the others, but rings must not repeat the file at will. */
	if (header->rings.count == RINGS_MAX || parser->ring_bytes > 4 * file_size ||
	    ring.page_size < PAGE_SIZE_MIN || ring.page_size > PAGE_SIZE_MAX)
		note_damage(parser, "its list of buffers is damaged");
	else
		vec_push(&header->rings, ring);
}

static void read_ring_place(struct parser *parser, struct cursor *cursor, struct ring_extent ring)
{
	ring.offset = cursor_u64(cursor);
	ring.size = cursor_u64(cursor);
	if (!cursor->failed)
		add_ring(parser, ring);
}

static void read_buffer_option(struct parser *parser, struct cursor *option)
{
	struct cursor section = file_at(parser, cursor_u64(option));
	struct ring_extent ring = {.compressed = read_section_header(&section).compressed};

	parser->has_buffer = true;
	const char *name = cursor_string(option);

	add_instance(parser, name, cursor_string(option));
	ring.page_size = cursor_u32(option);
	for (uint32_t left = cursor_u32(option); left && !option->failed; left--) {
		ring.cpu = (int32_t)(cursor_u32(option) & INT32_MAX);
		read_ring_place(parser, option, ring);
	}
}

static void read_option(struct parser *parser, uint16_t id, struct cursor *option)
{
	switch (id) {
	case OPTION_BUFFER:
		if (parser->has_sections)
			read_buffer_option(parser, option);
		else
			vec_push(&parser->instance_options, *option);
		break;
	case OPTION_BUFFER_TEXT:
		parser->holds_text = true;
		break;
	case OPTION_CPU_COUNT:
		parser->cpu_count = cursor_u32(option);
		break;
	case OPTION_HEADERS ... OPTION_CMDLINES:
	case OPTION_BTF:
	case OPTION_MODULES:
		if (parser->has_sections)
			read_section(parser, id, cursor_u64(option));
		break;
	default:
		tracedat_option_apply(parser->header, parser->recording, id, option);
	}
	if (option->failed)
		note_damage(parser, "one of its options is damaged");
}

/* Stops after the id of the closing option. */
static void read_options(struct parser *parser, struct cursor *cursor)
{
	for (uint16_t id; (id = cursor_u16(cursor)) != OPTION_DONE;) {
		struct cursor option = cursor_take(cursor, cursor_u32(cursor));

		if (!option.failed)
			read_option(parser, id, &option);
	}
}

static bool read_label(struct cursor *cursor, const char label[static LABEL_SIZE])
{
	if (cursor_left(cursor) < LABEL_SIZE || memcmp(cursor->at, label, LABEL_SIZE) != 0)
		return false;
	cursor_skip(cursor, LABEL_SIZE);
	return true;
}

static void read_ring_table(struct parser *parser, struct cursor *cursor, const char *instance)
{
	struct ring_extent ring = {.page_size = parser->recording->page_size};

	add_instance(parser, instance, "");
	if (!read_label(cursor, "flyrecord") ||
	    parser->cpu_count * (uint64_t)parser->header->instances.count > RINGS_MAX)
		cursor_fail(cursor);
	for (; (uint32_t)ring.cpu < parser->cpu_count && !cursor->failed; ring.cpu++)
		read_ring_place(parser, cursor, ring);
	if (cursor->failed)
		note_damage(parser, "its list of buffers is cut or damaged");
	/* The option, which may be empty, announces the instance's clock after its table. */
	if (parser->header->clock_option) {
		uint64_t size = cursor_u64(cursor);
		struct cursor list = cursor_take(cursor, size <= CLOCK_LIST_MAX ? size : 0);

		vec_last(&parser->header->instances)->clock =
			tracedat_clock_name(parser->recording, &list);
	}
}

static void read_version_6(struct parser *parser, struct cursor *cursor)
{
	for (enum option_id part = OPTION_HEADERS; part <= OPTION_CMDLINES; part++)
		read_part(parser, part, cursor);
	parser->cpu_count = cursor_u32(cursor);
	if (read_label(cursor, "options  "))
		read_options(parser, cursor);
	parser->holds_text = read_label(cursor, "latency  ");
	read_ring_table(parser, cursor, "");
	vec_each(option, &parser->instance_options) {
		struct cursor table = file_at(parser, cursor_u64(option));

		read_ring_table(parser, &table, cursor_string(option));
	}
}

/* Where one CPU's data ends: after its chunks, or else where time goes back. */
static uint64_t find_ring_end(const struct parser *parser, const struct ring_extent *ring)
{
	struct cursor cursor = file_at(parser, ring->offset);

	if (ring->compressed) {
		for (uint32_t left = cursor_u32(&cursor); left && !cursor.failed; left--)
			cursor_skip(&cursor, cursor_u32(&cursor) + UINT64_C(4));
		return offset_of(parser, &cursor);
	}
	for (uint64_t latest = 0; cursor_left(&cursor); cursor_skip(&cursor, ring->page_size)) {
		struct cursor page = cursor;
		uint64_t stamp = cursor_u64(&page);

		if (stamp < latest)
			break;
		latest = stamp;
	}
	return offset_of(parser, &cursor);
}

/* The table of CPUs follows their data, so a cut file has events and cannot say whose they are. */
static void recover_rings(struct parser *parser, uint64_t start, struct section section)
{
	uint64_t end = start + MIN(section.size ? section.size : UINT64_MAX,
				   parser->header->file.size - start);
	struct ring_extent ring = {
		.cpu = ID_UNKNOWN,
		.page_size = parser->recording->page_size,
		.compressed = section.compressed,
		.offset = start,
	};

	add_instance(parser, "", "");
	while (ring.page_size >= PAGE_SIZE_MIN &&
	       (ring.offset = ALIGN_UP(ring.offset + ring.size, ring.page_size)) < end) {
		ring.size = MIN(find_ring_end(parser, &ring), end) - ring.offset;
		add_ring(parser, ring);
	}
}

/* Finds sections without the options that point to them. */
static void recover_sections(struct parser *parser, struct cursor cursor)
{
	size_t buffers_known = parser->header->instances.count;

	while (cursor_left(&cursor) >= SECTION_HEADER_SIZE) {
		uint64_t offset = offset_of(parser, &cursor);
		struct section section = read_section_header(&cursor);

		if (section.id >= OPTION_HEADERS && section.id <= OPTION_CMDLINES)
			read_section(parser, section.id, offset);
		else if (section.id == OPTION_BUFFER && buffers_known)
			buffers_known--;
		else if (section.id == OPTION_BUFFER)
			recover_rings(parser, offset + SECTION_HEADER_SIZE, section);
		cursor_skip(&cursor, section.size ? section.size : UINT64_MAX);
	}
}

static bool read_version_7(struct parser *parser, struct cursor *cursor, struct error *err)
{
	const char *compression = cursor_string(cursor);

	if (streq(compression, "zstd"))
		parser->header->codec = CODEC_ZSTD;
	else if (streq(compression, "zlib"))
		parser->header->codec = CODEC_ZLIB;
	else if (!streq(compression, "none") && !cursor->failed)
		return error_set(err, "its compression is neither zstd nor zlib; rewrite it with "
				      "`trace-cmd convert --compression none`");
	cursor_string(cursor); /* the compressor's version */
	parser->has_sections = true;

	uint64_t next = cursor_u64(cursor);
	bool whole = next != 0;

	while (next && whole) {
		uint64_t offset = next;
		struct cursor options = open_section(parser, offset, OPTION_DONE);

		read_options(parser, &options);
		cursor_skip(&options, 4);
		next = cursor_u64(&options);
		whole = !options.failed && (!next || next > offset);
	}
	if (!whole || (!parser->has_buffer && !parser->holds_text)) {
		note_damage(parser, "it is cut or damaged before its list of buffers, so the CPU "
				    "of its events is unknown");
		recover_sections(parser, *cursor);
	}
	return true;
}

static void settle_clocks(struct tracedat_header *header, struct recording *recording)
{
	const char *top = header->clock_option ? header->clock_option : "";

	vec_each(instance, &header->instances) {
		if (!*instance->clock || (*top && !*instance->name))
			instance->clock = top;
		instance->has_ticks = !trace_clock_gives_ns(&header->clock, instance->clock);
		if (*instance->clock && (!*instance->name || !streq(instance->clock, top)))
			recording_add_fact(recording, "clock", "%.255s%s%.255s%s", instance->clock,
					   *instance->name ? " in " : "", instance->name,
					   instance->has_ticks ? " (ticks of unknown length)" : "");
	}
	vec_each(ring, &header->rings) {
		const struct trace_instance *instance = &header->instances.items[ring->instance];

		recording->tick_clock = instance->has_ticks ? instance->clock : NULL;
		if (!instance->has_ticks)
			break;
	}
}

static bool parse(struct parser *parser, struct error *err)
{
	struct tracedat_header *header = parser->header;
	struct recording *recording = parser->recording;
	struct cursor cursor = cursor_over(header->file, false);
	struct tracing_preamble preamble = tracing_data_read_preamble(&cursor);

	recording->big_endian = header->big_endian = cursor.big_endian;
	recording->word_size = preamble.word_size == 4 ? 4 : 8;
	recording->page_size = preamble.page_size;
	if (streq(preamble.version, "6"))
		read_version_6(parser, &cursor);
	else if (!streq(preamble.version, "7") && !cursor.failed)
		return error_set(err, "this trace.dat is neither version 6 nor 7; rewrite it with "
				      "`trace-cmd convert --file-version 7`");
	else if (!read_version_7(parser, &cursor, err))
		return false;
	if (parser->holds_text && !header->rings.count)
		return error_set(err, "it holds a latency tracer's text and no events; "
				      "`trace-cmd report` prints that");
	if (header->damage && !header->rings.count)
		return error_set(err, "this trace.dat is cut or damaged before its first event; "
				      "copy or record it again");
	header->commit_size = recording->word_size;
	if (header->data_offset < 8 + header->commit_size || header->data_offset >= PAGE_SIZE_MIN)
		header->data_offset = 8 + header->commit_size;
	settle_clocks(header, recording);
	last_boot_apply(header, recording);
	recording_add_fact(recording, "file version", "%s", preamble.version);
	recording_add_fact(recording, "cpus", "%u", parser->cpu_count);
	vec_each(instance, &header->instances)
		if (*instance->name)
			recording_add_fact(recording, "instance", "%.255s", instance->name);
	return true;
}

bool tracedat_header_read(struct tracedat_header *header, struct recording *recording,
			  struct bytes file, struct error *err)
{
	struct parser parser = {.header = header, .recording = recording};

	*header = (struct tracedat_header){.file = file};

	bool parsed = parse(&parser, err);

	vec_free(&parser.instance_options);
	return parsed;
}

void tracedat_header_free(struct tracedat_header *header)
{
	trace_clock_free(&header->clock);
	vec_each(entry, &header->cached)
		cache_entry_free(entry);
	vec_free(&header->cached);
	vec_free(&header->instances);
	vec_free(&header->rings);
	vec_free(&header->dropped);
	vec_free(&header->last_boot_infos);
}
