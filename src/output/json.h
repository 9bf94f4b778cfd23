/* The members of a JSON object, appended to a buffer. Commas are put where they belong. */
#pragma once

#include "base/escape.h"

/* Starts a member, or with NULL an element of an array. `key` needs no escaping. */
static inline void json_key(struct buf *out, const char *key)
{
	if (out->size && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
		buf_puts(out, ", ");
	if (key) {
		buf_putc(out, '"');
		buf_puts(out, key);
		buf_puts(out, "\": ");
	}
}

/* `bracket` is '{' or '['. The caller puts the closing one. */
static inline void json_open(struct buf *out, const char *key, char bracket)
{
	json_key(out, key);
	buf_putc(out, bracket);
}

/* NULL leaves the member out. */
static inline void json_string(struct buf *out, const char *key, const char *text)
{
	if (text) {
		json_key(out, key);
		escape_json(out, bytes_of_string(text));
	}
}

static inline void json_unsigned(struct buf *out, const char *key, uint64_t value)
{
	json_key(out, key);
	buf_put_dec(out, value);
}

/* 0 leaves the member out. */
static inline void json_nonzero(struct buf *out, const char *key, uint64_t value)
{
	if (value)
		json_unsigned(out, key, value);
}

/* A CPU, pid or tid; a negative one leaves the member out. */
static inline void json_id(struct buf *out, const char *key, int32_t id)
{
	if (id >= 0)
		json_unsigned(out, key, (uint64_t)id);
}

static inline void json_bool(struct buf *out, const char *key, bool value)
{
	json_key(out, key);
	buf_puts(out, value ? "true" : "false");
}

static inline void json_put_address(struct buf *out, uint64_t address)
{
	buf_puts(out, "\"0x");
	buf_put_hex(out, address);
	buf_putc(out, '"');
}

static inline void json_address(struct buf *out, const char *key, uint64_t address)
{
	json_key(out, key);
	json_put_address(out, address);
}
