#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "jit/jitdump.h"
#include "jit/lines.h"
#include "jit/perf_map.h"
#include "unit.h"

static void describe(void *context, const struct jit_function *function)
{
	struct jit_line line;

	buf_printf(context, "%" PRIx64 "+%" PRIx64 "@%" PRIu64 " %.*s", function->start,
		   function->size, function->since, (int)function->name.size, function->name.data);
	if (jit_lines_find(function->lines, 5, &line))
		buf_printf(context, " %s:%u", line.file, line.number);
	buf_putc(context, ';');
}

static void write_at(int fd, off_t offset, struct bytes bytes)
{
	assert_int_equal(pwrite(fd, bytes.data, bytes.size, offset), bytes.size);
}

static void assert_read(int fd, const char *expected)
{
	SCOPED_BUF seen = {0};

	perf_map_read(fd, describe, &seen);
	assert_string_equal(buf_string(&seen), expected);
}

UNIT_TEST(perf_map_in_any_dress)
{
	SCOPED_FD fd = memfd_create("map", 0);

	write_at(fd, 0,
		 bytes_of_string("\xef\xbb\xbf"
				 "10 8 JS:*f a.js:1\r\n\n  0x2A\t0X10  g \nnot a line\n30 0 empty\n"
				 "11111111111111111 1 overflow\n40 4 unended"));
	assert_read(fd, "10+8@0 JS:*f a.js:1;2a+10@0 g;40+4@0 unended;");
}

UNIT_TEST(perf_map_with_holes_and_a_line_cut_by_a_buffer)
{
	SCOPED_FD fd = memfd_create("map", 0);

	write_at(fd, 0, bytes_of_string("10 8 f\n"));
	write_at(fd, (off_t)1 << 40, bytes_of_string("20 8 g\n"));
	write_at(fd, ((off_t)1 << 41) - 8, bytes_of_string("30 8 cut"));
	assert_read(fd, "10+8@0 f;20+8@0 g;");
}

UNIT_TEST(perf_map_is_followed_through_each_version)
{
	static const char *const versions[][2] = {
		{"10 8 f\n", "10+8@0 f;"},
		{"10 8 f\n20 8 g\n", "20+8@0 g;"},
		{"5 1 e\n10 8 f\n20 8 g\n", "5+1@0 e;"},
		{"5 1 e\n10 8 x\n20 8 g\n", "10+8@0 x;"},
		{"5 1 e\n10 8 y\n20 8 g\n30 8 h\n", "10+8@0 y;30+8@0 h;"},
		{"20 8 g\n", ""},
		{"10 8 y\n20 8 g", "10+8@0 y;"},
	};
	SCOPED(perf_map_free) struct perf_map map = {0};
	SCOPED_FD fd = memfd_create("map", 0);

	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		SCOPED_BUF seen = {0};

		assert_int_equal(ftruncate(fd, 0), 0);
		write_at(fd, 0, bytes_of_string(versions[i][0]));
		perf_map_follow(&map, fd, true, describe, &seen);
		assert_string_equal(buf_string(&seen), versions[i][1]);
	}
}

static void put_record(struct buf *dump, uint32_t type, const uint64_t *words, size_t count,
		       const char *name, bool big_endian)
{
	buf_put_uint(dump, type, 4, big_endian);
	buf_put_uint(dump, 8 + 8 * count + strlen(name) + 1, 4, big_endian);
	for (size_t i = 0; i < count; i++)
		buf_put_uint(dump, words[i], 8, big_endian);
	buf_put(dump, name, strlen(name) + 1);
}

static void assert_followed(uint32_t padding, uint64_t line_at, bool big_endian,
			    const char *expected)
{
	const uint32_t header[10] = {0x4a695444, 1, 40, 62, padding};
	const uint64_t line_and_column = UINT64_C(0x900000009);
	SCOPED(jitdump_free) struct jitdump state = {0};
	SCOPED_FD fd = memfd_create("dump", 0);
	SCOPED_BUF dump = {0};
	SCOPED_BUF seen = {0};

	for (size_t i = 0; i < COUNT_OF(header); i++)
		buf_put_uint(&dump, header[i], 4, big_endian);
	put_record(&dump, 2, (uint64_t[]){4, 0x10, 1, line_at, line_and_column}, 5, "a.js",
		   big_endian);
	put_record(&dump, 0, (uint64_t[]){5, 0, 0x10, 0x10, 8, 77}, 6, "f", big_endian);
	put_record(&dump, 0, (uint64_t[]){6, 0, 0x10, 0x10, 8, 78}, 6, "g", big_endian);
	put_record(&dump, 1, (uint64_t[]){7, 0, 0x90, 0x10, 0x90, 8, 77}, 7, "", big_endian);
	for (size_t size = 0; size <= dump.size; size++) {
		write_at(fd, 0, bytes_of(dump.data, size));
		jitdump_follow(&state, fd, describe, &seen);
	}
	assert_string_equal(buf_string(&seen), expected);
}

UNIT_TEST(dump_is_followed_as_it_grows)
{
	for (int big_endian = 0; big_endian < 2; big_endian++)
		assert_followed(0, 0x14, big_endian, "10+8@5 f a.js:9;10+8@6 g;90+8@7 f a.js:9;");
}

UNIT_TEST(lines_of_v8_lie_an_elf_header_further)
{
	assert_followed(0xdeadbeef, 0x54, false, "10+8@5 f a.js:9;10+8@6 g;90+8@7 f a.js:9;");
	assert_followed(0, 0x54, false, "10+8@5 f;10+8@6 g;90+8@7 f;");
}
