#include "jit/perf_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "object/text_fields.h"

enum {
	LONGEST_LINE = 64 << 10,
	BLOCK_SIZE = 4096, /* a writer's buffer is a multiple of it */
	VERIFY_NS_PER_BYTE = 100,
};

/* A file's time is that of the latest timer tick, so it may change unnoticed for so long. */
#define TIME_GRAIN_NS (20 * NS_PER_MS)

struct reading {
	struct perf_map *map; /* NULL unless it is followed */
	jit_function_fn *report;
	void *context;
};

static bool parse_line(struct bytes line, struct jit_function *function)
{
	*function = (struct jit_function){0};
	if (line.size && line.data[line.size - 1] == '\r')
		line.size--;
	line = text_without_byte_order_mark(line);
	if (!text_take_hex(&line, &function->start) || !text_take_hex(&line, &function->size))
		return false;
	function->size = MIN(function->size, ~function->start);
	function->name = text_trim(line);
	return function->size && function->name.size;
}

void perf_map_parse(struct bytes text, jit_function_fn *report, void *context)
{
	struct cursor lines = cursor_over(text, false);
	struct jit_function function;

	for (struct bytes line; cursor_line(&lines, &line);)
		if (parse_line(line, &function))
			report(context, &function);
}

/* Whether the version before this one had the very line. */
static bool is_listed_again(struct perf_map *map, uint64_t start, struct bytes line)
{
	union map_value *listed = map_slot(&map->listed, start);
	uint32_t hash = (uint32_t)hash_bytes(line.data, line.size);
	bool is_again = map->version && listed->number == map_key_pair(map->version - 1, hash);

	listed->number = map_key_pair(map->version, hash);
	return is_again;
}

static void take_line(const struct reading *reading, struct bytes line)
{
	struct jit_function function;

	if (parse_line(line, &function) &&
	    !(reading->map && is_listed_again(reading->map, function.start, line)))
		reading->report(reading->context, &function);
}

/* What a truncation or a preallocation leaves is zeroes, and no part of a line. */
static struct bytes after_zeroes(struct bytes line)
{
	const uint8_t *zero = memrchr(line.data, '\0', line.size);

	return zero ? bytes_of(zero + 1, line.size - (size_t)(zero + 1 - line.data)) : line;
}

/* Extends `part` by the whole lines in `text`, which lies at `at`. Returns their size. */
static size_t scan_text(struct bytes text, uint64_t at, struct perf_map_part *part,
			const struct reading *reading)
{
	size_t done = 0;

	for (const uint8_t *end; (end = memchr(text.data + done, '\n', text.size - done));) {
		struct bytes line = bytes_of(text.data + done, (size_t)(end - text.data) - done);

		done += line.size + 1;
		line = after_zeroes(line);
		uint64_t hash = hash_bytes(line.data, line.size);

		part->end = at + done;
		part->hash = hash_pair(part->hash, hash);
		if (reading && reading->map)
			reading->map->last_line = (struct perf_map_part){
				part->end - line.size - 1, part->end, hash_pair(0, hash)};
		if (reading)
			take_line(reading, line);
	}
	return done;
}

/*
 * Extends `part` by the file's whole lines up to `end`, and takes them if there is a `reading`.
 * With `takes_open_line` it also takes what follows the last newline.
 */
static void scan(int fd, struct perf_map_part *part, uint64_t end, const struct reading *reading,
		 bool takes_open_line)
{
	SCOPED_FREE uint8_t *chunk = xmalloc(LONGEST_LINE);
	ssize_t got;

	for (uint64_t at = part->end;
	     at < end && (got = pread(fd, chunk, MIN(end - at, LONGEST_LINE), (off_t)at)) > 0;) {
		size_t size = (size_t)got,
		       done = scan_text(bytes_of(chunk, size), at, part, reading);
		struct bytes open_line = after_zeroes(bytes_of(chunk + done, size - done));

		if (at + size == end) {
			/* A file that ends where a buffer does may end within a name. */
			if (takes_open_line && end % BLOCK_SIZE)
				take_line(reading, open_line);
			return;
		}
		at += open_line.size == size ? size : size - open_line.size;
		if (!chunk[size - 1])
			at = (uint64_t)lseek(fd, (off_t)at, SEEK_DATA); /* without any, the end */
	}
}

static bool is_unchanged(int fd, struct perf_map_part part)
{
	struct perf_map_part now = {part.start, part.start, 0};

	scan(fd, &now, part.end, NULL, false);
	return now.end == part.end && now.hash == part.hash;
}

/* The last line tells nearly always. All are checked as often as a large file can afford. */
static bool was_written_anew(struct perf_map *map, int fd, bool is_last)
{
	uint64_t now = clock_now_ns();

	if (!is_last && now < map->next_verification)
		return !is_unchanged(fd, map->last_line);
	bool is_same = is_unchanged(fd, map->read);

	map->next_verification = now + VERIFY_NS_PER_BYTE * MIN(map->read.end, 100U << 20);
	map->is_verified = true;
	return !is_same;
}

static bool has_just_changed(uint64_t changed)
{
	return clock_read_ns(CLOCK_REALTIME) - changed < TIME_GRAIN_NS;
}

void perf_map_follow(struct perf_map *map, int fd, bool is_last, jit_function_fn *report,
		     void *context)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return;
	uint64_t size = (uint64_t)status.st_size, changed = timespec_ns(status.st_mtim);
	bool is_still = status.st_ino == map->inode && size == map->size && changed == map->changed;

	if (!is_still || has_just_changed(changed))
		map->is_verified = map->took_open_line = false;
	map->inode = status.st_ino;
	map->size = size;
	map->changed = changed;
	if (map->is_verified && map->took_open_line)
		return;
	if (was_written_anew(map, fd, is_last)) {
		map->read = map->last_line = (struct perf_map_part){0};
		map->version++;
	}
	bool takes_open_line = !map->took_open_line && (is_last || !has_just_changed(changed));

	scan(fd, &map->read, size, &(struct reading){map, report, context}, takes_open_line);
	map->took_open_line |= takes_open_line;
}

void perf_map_free(struct perf_map *map)
{
	map_free(&map->listed);
	*map = (struct perf_map){0};
}

void perf_map_read(int fd, jit_function_fn *report, void *context)
{
	struct stat status;

	if (fstat(fd, &status) == 0)
		scan(fd, &(struct perf_map_part){0}, (uint64_t)status.st_size,
		     &(struct reading){NULL, report, context}, true);
}
