/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "base/cursor.h"
#include "base/map.h"
#include "object/jit_map.h"

enum {
	DUMP_MAGIC = 0x4a695444,
	DUMP_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,

	RECORD_LOAD = 0,
	RECORD_MOVE = 1
};

struct record {
	uint32_t type;
	uint64_t code_index;
	struct jit_symbol symbol; /* a move has no name; its size is 0 in other records */
};

/* False, with the cursor unmoved, unless a whole record comes next. */
static bool read_record(struct cursor *records, struct record *record)
{
	struct cursor rest = *records;

	*record = (struct record){.type = cursor_u32(&rest)};
	uint64_t size = cursor_u32(&rest);

	record->symbol.time = cursor_u64(&rest);
	struct cursor body = cursor_take(&rest, size - RECORD_HEADER_SIZE);

	if (rest.failed)
		return false;
	*records = rest;
	if (record->type != RECORD_LOAD && record->type != RECORD_MOVE)
		return true;

	/* The process, the thread, the code's own idea of its address, and a move's old address. */
	cursor_skip(&body, record->type == RECORD_MOVE ? 24 : 16);
	record->symbol.start = cursor_u64(&body);
	record->symbol.size = cursor_u64(&body);
	record->code_index = cursor_u64(&body);
	if (record->type == RECORD_LOAD)
		record->symbol.name = bytes_of_string(cursor_string(&body));
	if (body.failed)
		record->symbol.size = 0;
	return true;
}

/* A move names its code by index. The index of names is made only when a move asks for it. */
static struct bytes name_of_code(struct map *names, struct cursor *unindexed,
				 const struct cursor *until, uint64_t code_index)
{
	struct record record;

	while (unindexed->at < until->at && read_record(unindexed, &record)) {
		if (record.symbol.name.size)
			map_slot(names, record.code_index)->pointer =
				(void *)record.symbol.name.data;
	}
	const char *name = map_get(names, code_index);

	return bytes_of_string(name ? name : "");
}

size_t jit_parse_dump(struct bytes file, size_t position, jit_symbol_fn *report, void *context)
{
	if (file.size < DUMP_HEADER_SIZE)
		return position;
	bool big_endian = load_u32(file.data, true) == DUMP_MAGIC;
	size_t header_size = load_u32(file.data + 8, big_endian);

	if (load_u32(file.data, big_endian) != DUMP_MAGIC || header_size < DUMP_HEADER_SIZE ||
	    MAX(header_size, position) > file.size)
		return position;
	struct cursor unindexed = cursor_over(file, big_endian), records = unindexed;
	struct map names = {0};

	cursor_skip(&unindexed, header_size);
	cursor_skip(&records, MAX(header_size, position));
	for (struct record record; read_record(&records, &record);) {
		if (record.type == RECORD_MOVE)
			record.symbol.name =
				name_of_code(&names, &unindexed, &records, record.code_index);
		if (record.symbol.size && record.symbol.name.size)
			report(context, &record.symbol);
	}
	map_free(&names);
	return (size_t)(records.at - file.data);
}
