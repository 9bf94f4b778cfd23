#include <inttypes.h>

#include "base/buf.h"
#include "object/jit_map.h"
#include "unit.h"

static void describe(void *context, const struct jit_symbol *symbol)
{
	buf_printf(context, "%" PRIx64 "+%" PRIx64 "@%" PRIu64 " %.*s;", symbol->start,
		   symbol->size, symbol->time, (int)symbol->name.size, symbol->name.data);
}

static void perf_map_in_any_dress(void **state)
{
	static const char text[] =
		"\xef\xbb\xbf"
		"10 8 JS:*f a.js:1\r\n\n  0x2A\t0X10  g \nnot a line\n30 0 empty\n"
		"11111111111111111 1 overflow\n40 4 unfini";
	SCOPED_BUF seen = {0};
	size_t position = jit_parse_perf_map(bytes_of_string(text), 0, describe, &seen);

	assert_string_equal(buf_string(&seen), "10+8@0 JS:*f a.js:1;2a+10@0 g;");
	assert_string_equal(text + position, "40 4 unfini");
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

static void dump_is_followed_as_it_grows(void **state)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		const uint32_t header[10] = {0x4a695444, 1, 40};
		SCOPED_BUF dump = {0};
		SCOPED_BUF seen = {0};
		size_t position = 0;

		for (size_t i = 0; i < COUNT_OF(header); i++)
			buf_put_uint(&dump, header[i], 4, big_endian);
		put_record(&dump, 0, (uint64_t[]){5, 0, 0x10, 0x10, 8, 77}, 6, "f", big_endian);
		put_record(&dump, 2, (uint64_t[]){6, 0}, 2, "lines", big_endian);
		put_record(&dump, 1, (uint64_t[]){7, 0, 0x90, 0x10, 0x90, 8, 77}, 7, "",
			   big_endian);
		for (size_t size = 0; size <= dump.size; size++)
			position = jit_parse_dump(bytes_of(dump.data, size), position, describe,
						  &seen);
		assert_string_equal(buf_string(&seen), "10+8@5 f;90+8@7 f;");
		assert_int_equal(position, dump.size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perf_map_in_any_dress),
		cmocka_unit_test(dump_is_followed_as_it_grows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
