/* The stacks, frames, functions and strings that a Firefox profile's threads share. */
#pragma once

#include "base/sink.h"
#include "output/json.h"
#include "stack/locations.h"

struct firefox_tables *firefox_tables_new(struct locations *locations, struct sink *sink);

uint32_t firefox_stack_id(struct firefox_tables *self, uint32_t stack);
uint32_t firefox_string_id(struct firefox_tables *self, const char *text);

/* Appends the members "shared" and "libs", and frees the tables. */
void firefox_tables_finish(struct firefox_tables *self);

/* Every table is stored by column. `value` is evaluated for each `row`, and given to `put`. */
#define PUT_COLUMN(sink, key, count, put, value)             \
	do {                                                 \
		json_open(&(sink)->buf, key, '[');           \
		for (size_t row = 0; row < (count); row++) { \
			if (row)                             \
				buf_putc(&(sink)->buf, ','); \
			put(&(sink)->buf, value);            \
			sink_commit(sink);                   \
		}                                            \
		buf_putc(&(sink)->buf, ']');                 \
	} while (0)

static inline void put_constant(struct sink *sink, const char *key, size_t count, const char *value)
{
	PUT_COLUMN(sink, key, count, buf_puts, value);
}

/* The caller puts the closing brace. */
static inline void open_table(struct sink *sink, const char *key, size_t count)
{
	json_open(&sink->buf, key, '{');
	json_unsigned(&sink->buf, "length", count);
}
