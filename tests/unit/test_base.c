#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "base/format.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/parse.h"
#include "base/shared_vec.h"
#include "base/sink.h"
#include "unit.h"

static void check_number(uint64_t value)
{
	SCOPED_BUF ours = {0};
	char expected[128];

	buf_put_dec(&ours, value);
	buf_put_dec_padded(&ours, value, 30, ' ');
	buf_put_hex_padded(&ours, value, 9, '0');
	format_percent(&ours, (double)value / 800000, 7);
	snprintf(expected, sizeof(expected), "%" PRIu64 "%30" PRIu64 "%09" PRIx64 "%7.2f%%", value,
		 value, value, (double)value / 800000);
	assert_string_equal(buf_string(&ours), expected);
}

UNIT_TEST(numbers_print_as_printf_does)
{
	for (uint64_t power = 1; power; power = power > UINT64_MAX / 10 ? 0 : power * 10) {
		check_number(power - 1);
		check_number(power);
	}
	for (uint64_t i = 0; i < 20000; i++) {
		check_number(i * 10001);
		check_number(hash_u64(i) >> i % 64);
	}
}

UNIT_TEST(a_cursor_stays_failed)
{
	struct cursor cursor = cursor_over(bytes_of("\x01\x02\x03", 3), true);

	assert_int_equal(cursor_u16(&cursor), 0x102);
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

UNIT_TEST(a_map_survives_removals)
{
	struct map map = {0};

	for (uint64_t key = 0; key < 5000; key++)
		map_slot(&map, key)->number = key + 1;
	for (uint64_t key = 0; key < 5000; key += 3)
		map_remove(&map, key);
	for (uint64_t key = 0; key < 5000; key++) {
		const union map_value *value = map_find(&map, key);

		assert_int_equal(value ? value->number : 0, key % 3 ? key + 1 : 0);
	}
	map_free(&map);
}

UNIT_TEST(interned_ids_are_dense_and_stable)
{
	struct intern table = {0};

	for (int pass = 0; pass < 2; pass++)
		for (uint32_t key = 0; key < 5000; key++)
			assert_int_equal(intern_add(&table, &key, sizeof(key)), key);
	assert_int_equal(intern_find(&table, "absent", 6), NO_ID);
	intern_free(&table);
}

enum { THREADS = 8, KEYS = 50000 };

struct shared_tables {
	struct intern ids;
	SHARED_VEC(atomic_uint) visits;
};

/* Threads go in pairs, so that each key is new to two of them at once. */
static void visit_keys(void *context, size_t thread)
{
	struct shared_tables *tables = context;

	for (uint32_t i = 0; i < KEYS; i++) {
		uint32_t key = (i + (uint32_t)thread / 2 * 7919) % KEYS;
		uint32_t id = intern_add(&tables->ids, &key, sizeof(key));

		if (memcmp(intern_key(&tables->ids, id).data, &key, sizeof(key)) == 0)
			atomic_fetch_add_explicit(shared_vec_slot(&tables->visits, id), 1,
						  memory_order_relaxed);
	}
}

UNIT_TEST(threads_agree_on_ids_and_their_side_table)
{
	struct shared_tables tables = {0};

	parallel_for(THREADS, THREADS, visit_keys, &tables);
	assert_int_equal(intern_count(&tables.ids), KEYS);
	for (uint32_t id = 0; id < KEYS; id++)
		assert_int_equal(*shared_vec_slot(&tables.visits, id), THREADS);
	intern_free(&tables.ids);
	shared_vec_free(&tables.visits);
}

UNIT_TEST(text_stays_text)
{
	SCOPED_BUF out = {0};

	escape_text(&out, bytes_of_string("\033[2Jgr\xc3\xb6\xc2\x9b\n\xc3"));
	escape_json(&out, bytes_of_string("\"\\\n\xff"));
	escape_cell(&out, bytes_of_string("=1,\"2\""), ',');
	escape_markup(&out, bytes_of_string("<b>"));
	assert_string_equal(buf_string(&out), "\\x1b[2Jgr\xc3\xb6\\xc2\\x9b\\n\\xc3"
					      "\"\\\"\\\\\\u000a\\\\xff\""
					      "\"'=1,\"\"2\"\"\""
					      "&#60;b&#62;");
}

UNIT_TEST(one_special_byte_is_found_anywhere)
{
	SCOPED_BUF out = {0};
	uint8_t text[40];

	for (size_t size = 1; size <= sizeof(text); size++) {
		for (size_t i = 0; i < size * 256; i++) {
			uint8_t byte = i % 256;
			bool is_printable = byte >= ' ' && byte <= '~';

			memset(text, 'x', size);
			text[i / 256] = byte;
			out.size = 0;
			escape_json(&out, bytes_of(text, size));
			assert_int_equal(out.size == size + 2,
					 is_printable && !strchr("\"\\", byte));
			out.size = 0;
			escape_cell(&out, bytes_of(text, size), ',');
			assert_int_equal(out.data[0] == '"', byte && strchr("\",\n\r", byte));
		}
	}
}

UNIT_TEST(durations_keep_every_nanosecond)
{
	uint64_t ns;

	assert_true(parse_duration("12345678.000000001", NS_PER_SEC, &ns));
	assert_int_equal(ns, 12345678000000001);
	assert_true(parse_duration("1.5ms", NS_PER_SEC, &ns));
	assert_int_equal(ns, 1500000);
	assert_false(parse_duration("5 parsecs", NS_PER_SEC, &ns));
}

/* Some are empty, and some overflow their sink. */
static void put_part(void *context, size_t part, struct sink *sink)
{
	for (size_t i = 0; i < part % 5; i++) {
		buf_fill(&sink->buf, (char)part, 50000);
		sink_commit(sink);
	}
}

UNIT_TEST(parts_arrive_in_order)
{
	struct sink shared = {.holds_all = true}, alone = shared;

	sink_put_parts(&shared, 4, 40, put_part, NULL);
	for (size_t part = 0; part < 40; part++)
		put_part(NULL, part, &alone);
	assert_true(bytes_equal(buf_bytes(&shared.buf), buf_bytes(&alone.buf)));
	buf_free(&shared.buf);
	buf_free(&alone.buf);
}
