#include "jit/jitdump.h"

#include <elf.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "jit/lines.h"

#define V8_PADDING 0xdeadbeef
#define SAME_FILE "\xff" /* as the line before */

enum {
	DUMP_MAGIC = 0x4a695444,
	DUMP_HEADER_SIZE = 40,
	FLAG_ARCH_TIMESTAMP = 1,

	RECORD_HEADER_SIZE = 16,
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
	RECORD_DEBUG_INFO = 2,
	RECORD_UNWINDING_INFO = 4,
	LINE_SIZE = 16, /* without its file */

	LONGEST_LOAD = 64 << 10,   /* that is read: its name, but not all of its code */
	LARGEST_TABLE = 16 << 20,  /* of lines, or for unwinding */
	MOVED_BYTES_PER_BYTE = 32, /* a move is short, and repeats all that its load said */
};

struct record {
	uint32_t type, size;
	uint64_t time;
};

struct reading {
	struct jitdump *dump;
	int fd;
	struct buf load, debug_info, unwinding, lines;
};

bool jitdump_is_path(const char *path)
{
	return starts_with(path_basename(path), "jit-") &&
	       (ends_with(path, ".dump") || ends_with(path, ".dump (deleted)"));
}

static struct cursor read_at(const struct reading *reading, uint64_t offset, void *into,
			     size_t size)
{
	ssize_t got = pread(reading->fd, into, size, (off_t)offset);

	return cursor_over(bytes_of(into, (size_t)MAX(got, 0)), reading->dump->big_endian);
}

static struct record read_record(const struct reading *reading, uint64_t offset)
{
	uint8_t header[RECORD_HEADER_SIZE];
	struct cursor in = read_at(reading, offset, header, sizeof(header));
	struct record record = {.type = cursor_u32(&in)};

	record.size = cursor_u32(&in);
	record.time = cursor_u64(&in);
	return record;
}

/* The start of the body of the record at `offset`; nothing if that is 0. */
static struct cursor read_body(const struct reading *reading, uint64_t offset, struct buf *into,
			       size_t most)
{
	size_t size = offset ? read_record(reading, offset).size : 0;

	if (size <= RECORD_HEADER_SIZE)
		return cursor_over(bytes_of(NULL, 0), false);
	size = MIN(size - RECORD_HEADER_SIZE, most);
	return read_at(reading, offset + RECORD_HEADER_SIZE, buf_reserve(into, size), size);
}

static bool read_header(const struct reading *reading)
{
	struct jitdump *dump = reading->dump;
	uint8_t header[DUMP_HEADER_SIZE] = {0};
	struct cursor in = read_at(reading, 0, header, sizeof(header));

	in.big_endian = dump->big_endian = load_u32(header, true) == DUMP_MAGIC;
	uint32_t magic = cursor_u32(&in);

	cursor_u32(&in); /* the version */
	uint32_t size = cursor_u32(&in), machine = cursor_u32(&in);

	/* V8 adds the size of an ELF header, to make up for a fault that perf once had. */
	if (cursor_u32(&in) == V8_PADDING)
		dump->line_bias = machine == EM_386 || machine == EM_ARM ? sizeof(Elf32_Ehdr)
									 : sizeof(Elf64_Ehdr);
	cursor_skip(&in, 12); /* the process and a time */
	dump->counts_cycles = cursor_u64(&in) & FLAG_ARCH_TIMESTAMP;
	if (!in.failed && magic == DUMP_MAGIC && size >= DUMP_HEADER_SIZE)
		dump->offset = size;
	return dump->offset;
}

/*
 * node 20 frees a script's name before it writes it, so only its length is right. If all lines have
 * room for the script that the function is named after, as "f PATH:1:2", returns a copy of it.
 */
static char *script_of_v8(struct bytes name, uint64_t line_count, size_t size)
{
	const uint8_t *start = memchr(name.data, ' ', name.size), *end = name.data + name.size;

	for (int numbers = 0; numbers < 2 && start && end; numbers++)
		end = memrchr(start, ':', (size_t)(end - start));
	if (!start || !end || size - line_count * (LINE_SIZE + (size_t)(end - start)) >= 8)
		return NULL;
	return xstrndup((const char *)start + 1, (size_t)(end - start) - 1);
}

static const char *read_file_name(struct cursor *in, const char *script)
{
	if (!script)
		return cursor_string(in);
	size_t length = strlen(script);
	struct bytes stored = cursor_bytes(in, length + 1);

	for (size_t i = 0; i < stored.size; i++)
		if (i < length ? stored.data[i] < ' ' || stored.data[i] > '~' : stored.data[i] != 0)
			return script;
	return in->failed ? script : (const char *)stored.data;
}

/* A table with a line outside its function is garbled. */
static void read_lines(struct reading *reading, uint64_t offset, struct jit_function *function)
{
	struct cursor in = read_body(reading, offset, &reading->debug_info, LARGEST_TABLE);
	jit_line_list lines = {0};

	if (cursor_u64(&in) != function->start)
		return;
	uint64_t count = cursor_u64(&in);
	bool is_v8 = reading->dump->line_bias;
	SCOPED_FREE char *script =
		is_v8 ? script_of_v8(function->name, count, cursor_left(&in)) : NULL;

	while (lines.count < count && !in.failed) {
		uint64_t at = cursor_u64(&in) - function->start - reading->dump->line_bias;
		struct jit_line line = {(uint32_t)at, cursor_u32(&in), .order = lines.count};

		cursor_u32(&in); /* the column */
		line.file = read_file_name(&in, script);
		if (lines.count && streq(line.file, SAME_FILE))
			line.file = vec_last(&lines)->file;
		if (at > MIN(function->size, UINT32_MAX) || strlen(line.file) > PATH_MAX)
			cursor_fail(&in);
		vec_push(&lines, line);
	}
	reading->lines.size = 0;
	if (!in.failed && lines.count)
		jit_lines_put(&reading->lines, &lines);
	function->lines = buf_bytes(&reading->lines);
	vec_free(&lines);
}

/*
 * The data are taken to follow the code. The specification has .eh_frame_hdr first, but perf and
 * the JITs that write for it have it last. It starts with its version, 1, and .eh_frame cannot.
 */
static void read_unwinding(struct reading *reading, uint64_t offset, struct jit_function *function)
{
	struct cursor in = read_body(reading, offset, &reading->unwinding, LARGEST_TABLE);
	uint64_t size = cursor_u64(&in), header_size = cursor_u64(&in);

	cursor_u64(&in); /* how much of it the process has mapped */
	struct bytes data = cursor_bytes(&in, size);

	if (in.failed || header_size >= size)
		return;
	uint64_t skipped = data.data[0] == 1 ? header_size : 0;

	function->eh_frame = bytes_of(data.data + skipped, size - header_size);
	function->eh_frame_offset = ALIGN_UP(function->size, 8) + skipped;
}

/* Returns its code index. What it points to lasts until the next call. */
static uint64_t read_function(struct reading *reading, struct jitdump_records records,
			      struct jit_function *function)
{
	struct cursor in = read_body(reading, records.load, &reading->load, LONGEST_LOAD);

	cursor_skip(&in, 16); /* the process, the thread, and the code's own idea of its address */
	*function = (struct jit_function){.start = cursor_u64(&in)};
	function->size = cursor_u64(&in);
	uint64_t code_index = cursor_u64(&in);

	function->name = cursor_padded_string(&in, cursor_left(&in));
	read_lines(reading, records.lines, function);
	read_unwinding(reading, records.unwinding, function);
	return code_index;
}

static void take_load(struct reading *reading, struct jit_function *function)
{
	struct jitdump *dump = reading->dump;

	dump->next.load = dump->offset;
	uint64_t code_index = read_function(reading, dump->next, function);

	map_slot(&dump->by_code_index, code_index)->number = dump->loaded.count;
	vec_push(&dump->loaded, dump->next);
	dump->next = (struct jitdump_records){0};
}

static void take_move(struct reading *reading, struct jit_function *function)
{
	struct jitdump *dump = reading->dump;
	struct cursor in = read_body(reading, dump->offset, &reading->load, LONGEST_LOAD);

	cursor_skip(&in, 24); /* as in a load, and the old address */
	uint64_t start = cursor_u64(&in);

	cursor_u64(&in); /* the size, which cannot change */
	const union map_value *index = map_find(&dump->by_code_index, cursor_u64(&in));

	if (!index || in.failed || dump->moved_bytes > MOVED_BYTES_PER_BYTE * dump->offset)
		return;
	read_function(reading, dump->loaded.items[index->number], function);
	function->start = start;
	dump->moved_bytes += function->name.size + function->lines.size + function->eh_frame.size;
}

void jitdump_follow(struct jitdump *dump, int fd, jit_function_fn *report, void *context)
{
	struct reading reading = {dump, .fd = fd};
	struct stat status;

	if (fstat(fd, &status) != 0 || !(dump->offset || read_header(&reading)))
		return;
	while (dump->offset + RECORD_HEADER_SIZE <= (uint64_t)status.st_size) {
		struct record record = read_record(&reading, dump->offset);
		struct jit_function function = {0};

		/* The rest is not written yet. */
		if (record.size < RECORD_HEADER_SIZE ||
		    dump->offset + record.size > (uint64_t)status.st_size)
			break;
		if (record.type == RECORD_DEBUG_INFO)
			dump->next.lines = dump->offset;
		else if (record.type == RECORD_UNWINDING_INFO)
			dump->next.unwinding = dump->offset;
		else if (record.type == RECORD_LOAD)
			take_load(&reading, &function);
		else if (record.type == RECORD_MOVE)
			take_move(&reading, &function);
		dump->offset += record.size;
		function.size = MIN(function.size, ~function.start);
		function.since = record.time;
		if (function.size && function.name.size)
			report(context, &function);
	}
	buf_free(&reading.load);
	buf_free(&reading.debug_info);
	buf_free(&reading.unwinding);
	buf_free(&reading.lines);
}

void jitdump_free(struct jitdump *dump)
{
	vec_free(&dump->loaded);
	map_free(&dump->by_code_index);
	*dump = (struct jitdump){0};
}
