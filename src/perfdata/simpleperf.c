#include "base/parse.h"
#include "perfdata/state.h"

enum file_type { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF };

#define OFFSET_UNKNOWN UINT64_MAX

struct symbol_file {
	const char *path;
	uint64_t type;
	uint64_t lowest_address; /* of its code */
	uint64_t lowest_offset;  /* of the same place: in the file, or in a module's memory */
	VEC(struct image_symbol_event) symbols; /* by address so far */
};

static void read_whole_record(struct reader *reader, uint32_t type, struct cursor *body)
{
	if (type == RECORD_SIMPLEPERF_TRACING_DATA || type == RECORD_TRACING_DATA) {
		features_store(reader, FEATURE_TRACING_DATA, cursor_bytes(body, cursor_u32(body)));
	} else if (type == RECORD_SIMPLEPERF_KALLSYMS) {
		struct bytes text = reader_keep(reader, cursor_bytes(body, cursor_u32(body)));

		vec_push(&reader_recording(reader)->attachments,
			 ((struct attachment){ATTACHMENT_KALLSYMS, text}));
	} else if (type == RECORD_SIMPLEPERF_EVENT_ID) {
		for (uint64_t count = cursor_u64(body); count && !body->failed; count--) {
			uint64_t index = cursor_u64(body), id = cursor_u64(body);

			if (index < reader->events.layouts.count && !body->failed)
				event_table_add_id(&reader->events,
						   reader->events.layouts.items[index], id);
		}
	}
}

void simpleperf_read_record(struct reader *reader, uint32_t type, struct cursor *body)
{
	if (type == RECORD_SIMPLEPERF_SPLIT) {
		buf_put(&reader->pieces, body->at, cursor_left(body));
	} else if (type == RECORD_SIMPLEPERF_SPLIT_END) {
		struct cursor joined = reader_cursor(reader, buf_bytes(&reader->pieces));
		uint32_t joined_type = cursor_u32(&joined);

		cursor_u32(&joined); /* its size */
		read_whole_record(reader, joined_type, &joined);
		reader->pieces.size = 0;
		if (joined.failed)
			cursor_fail(body);
	} else {
		read_whole_record(reader, type, body);
	}
}

/* Lines of "name,type,config", in the order of the attrs. */
static void name_events(struct recording *recording, const char *lines)
{
	SCOPED_STRING_LIST list = {0};

	string_list_split(&list, lines, "\n");
	for (size_t i = 0; i < MIN(list.count, recording->events.count); i++) {
		struct event_desc *desc = recording->events.items[i];
		size_t length = strcspn(list.items[i], ",");

		if (!desc->name && length)
			desc->name = arena_copy(&recording->arena, list.items[i], length);
	}
}

/* What simpleperf's own buffer dropped is in no LOST record. */
static void add_own_losses(struct reader *reader, const char *statistics)
{
	static const struct {
		const char *key;
		enum gap_cause cause;
	} losses[] = {{"userspace_lost_samples=", GAP_LOST_SAMPLES},
		      {"userspace_lost_non_samples=", GAP_LOST_RECORDS}};
	SCOPED_STRING_LIST list = {0};

	string_list_split(&list, statistics, ",");
	vec_each(item, &list) {
		for (size_t i = 0; i < COUNT_OF(losses); i++) {
			struct gap gap = {.cause = losses[i].cause,
					  .certain = true,
					  .detail = "simpleperf's buffer was full"};

			if (starts_with(*item, losses[i].key) &&
			    parse_u64(*item + strlen(losses[i].key), &gap.amount) && gap.amount)
				reader_add_gap(reader, TIME_AT_END, gap);
		}
	}
}

void simpleperf_read_meta_info(struct reader *reader, struct cursor *cursor)
{
	struct recording *recording = reader_recording(reader);

	while (cursor_left(cursor)) {
		const char *key = cursor_string(cursor), *value = cursor_string(cursor);

		if (streq(key, "event_type_info"))
			name_events(recording, value);
		else if (streq(key, "simpleperf_version"))
			recording->recorder =
				arena_printf(&recording->arena, "simpleperf %s", value);
		else if (*key && !cursor->failed)
			recording_add_fact(recording, key, "%s", value);
		if (streq(key, "record_stat"))
			add_own_losses(reader, value);
	}
}

/* What to add to a symbol's address to get what struct image_symbol_event wants. */
static uint64_t symbol_shift(const struct symbol_file *file, struct seen_mapping mapping)
{
	bool has_offset = file->lowest_offset != OFFSET_UNKNOWN;

	/* Older files take it that the mapping starts at the lowest address. */
	if (file->type == FILE_ELF && !mapping.is_jit)
		return (has_offset ? file->lowest_offset : mapping.file_offset) -
		       file->lowest_address;
	if (file->type == FILE_KERNEL_MODULE && has_offset &&
	    file->symbols.items[0].start < mapping.start)
		return mapping.start + file->lowest_offset - file->lowest_address;
	return 0;
}

static void add_symbols(struct reader *reader, const struct symbol_file *file)
{
	struct seen_mapping mapping = vendor_first_mapping(reader, file->path);
	struct build_id build_id = reader_build_id_of(reader, file->path);

	vec_each(symbol, &file->symbols) {
		struct image_symbol_event placed = *symbol;

		placed.path = file->path;
		placed.build_id = build_id;
		placed.start += symbol_shift(file, mapping);
		reader_add_symbol(reader, placed);
	}
}

static void read_file(struct cursor *entry, struct symbol_file *file)
{
	file->path = cursor_string(entry);
	file->type = cursor_u32(entry);
	file->lowest_address = cursor_u64(entry);
	for (uint32_t count = cursor_u32(entry); count && !entry->failed; count--) {
		struct image_symbol_event symbol = {.start = cursor_u64(entry)};

		symbol.size = cursor_u32(entry);
		symbol.name = cursor_string(entry);
		vec_push(&file->symbols, symbol);
	}
	if ((file->type == FILE_ELF || file->type == FILE_KERNEL_MODULE) && cursor_left(entry) >= 8)
		file->lowest_offset = cursor_u64(entry);
}

struct protobuf_field {
	uint64_t number, value;
	struct bytes bytes;
};

/* These messages have only integers and strings of bytes. */
static bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
	enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

	if (!cursor_left(message))
		return false;
	uint64_t key = cursor_uleb128(message);

	field->number = key >> 3;
	field->value = cursor_uleb128(message);
	field->bytes = cursor_bytes(message, (key & 7) == WIRE_BYTES ? field->value : 0);
	if ((key & 7) != WIRE_VARINT && (key & 7) != WIRE_BYTES)
		cursor_fail(message);
	return !message->failed;
}

static struct protobuf_field protobuf_get(struct bytes message, uint64_t number)
{
	struct cursor cursor = cursor_over(message, false);

	for (struct protobuf_field field; protobuf_next(&cursor, &field);)
		if (field.number == number)
			return field;
	return (struct protobuf_field){.bytes = bytes_of("", 0)};
}

static void read_protobuf_file(struct reader *reader, struct cursor *entry,
			       struct symbol_file *file)
{
	enum {
		PATH = 1,
		TYPE,
		LOWEST_ADDRESS,
		SYMBOL,          /* 1 is its address, 2 its size, 3 its name */
		ELF_DETAILS = 6, /* in both, 1 is the lowest offset */
		MODULE_DETAILS,
	};

	for (struct protobuf_field field; protobuf_next(entry, &field);) {
		if (field.number == PATH) {
			file->path = reader_keep_string(reader, field.bytes);
		} else if (field.number == TYPE) {
			file->type = field.value;
		} else if (field.number == LOWEST_ADDRESS) {
			file->lowest_address = field.value;
		} else if (field.number == ELF_DETAILS || field.number == MODULE_DETAILS) {
			file->lowest_offset = protobuf_get(field.bytes, 1).value;
		} else if (field.number == SYMBOL && field.bytes.size) {
			struct image_symbol_event symbol = {
				.start = protobuf_get(field.bytes, 1).value,
				.size = protobuf_get(field.bytes, 2).value,
				.name = reader_keep_string(reader,
							   protobuf_get(field.bytes, 3).bytes)};

			vec_push(&file->symbols, symbol);
		}
	}
}

void simpleperf_read_files(struct reader *reader, struct cursor *cursor, bool is_protobuf)
{
	while (cursor_left(cursor)) {
		struct cursor entry = cursor_take(cursor, cursor_u32(cursor));
		struct symbol_file file = {.path = "", .lowest_offset = OFFSET_UNKNOWN};

		if (is_protobuf)
			read_protobuf_file(reader, &entry, &file);
		else
			read_file(&entry, &file);
		if (entry.failed)
			cursor_fail(cursor);
		else
			add_symbols(reader, &file);
		vec_free(&file.symbols);
	}
}
