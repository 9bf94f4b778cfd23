#include "event/tracing_data.h"

/* What follows `key` in `line`; no data if the key is not there. */
static struct bytes text_after(struct bytes line, const char *key)
{
	const uint8_t *found = line.size ? memmem(line.data, line.size, key, strlen(key)) : NULL;

	if (!found)
		return (struct bytes){0};
	found += strlen(key);
	return bytes_of(found, (size_t)(line.data + line.size - found));
}

static bool number_after(struct bytes line, const char *key, uint32_t *number)
{
	struct bytes text = text_after(line, key);
	uint64_t value = 0;
	size_t length = 0;

	for (; length < text.size && text.data[length] >= '0' && text.data[length] <= '9';
	     length++) {
		value = value * 10 + (text.data[length] - '0');
		if (value > UINT32_MAX)
			return false;
	}
	*number = (uint32_t)value;
	return length > 0;
}

bool tracepoint_format_identify(struct bytes text, struct bytes *name, uint32_t *id)
{
	struct cursor cursor = cursor_over(text, false);
	struct bytes first, second;

	if (!cursor_line(&cursor, &first) || !cursor_line(&cursor, &second))
		return false;
	*name = text_after(first, "name: ");
	return name->size && number_after(second, "ID: ", id);
}

const struct tracepoint_format *tracing_data_format(struct recording *recording, uint64_t id)
{
	while (recording->formats_indexed < recording->formats.count) {
		struct bytes name,
			text = recording->formats.items[recording->formats_indexed++].text;
		uint32_t its_id;

		if (tracepoint_format_identify(text, &name, &its_id) &&
		    !map_find(&recording->format_by_id, its_id))
			map_slot(&recording->format_by_id, its_id)->number =
				recording->formats_indexed;
	}
	const union map_value *found = map_find(&recording->format_by_id, id);

	return found ? &recording->formats.items[found->number - 1] : NULL;
}

const char *tracing_data_event_name(struct recording *recording, uint64_t id)
{
	const struct tracepoint_format *format = tracing_data_format(recording, id);
	struct bytes name;
	uint32_t same_id;

	if (!format || !tracepoint_format_identify(format->text, &name, &same_id))
		return NULL;
	return arena_printf(&recording->arena, "%s:%.*s", format->system, (int)MIN(name.size, 1024),
			    name.data);
}

/* Whether a line such as "field:unsigned long caller[8]; offset:16; ..." declares `field`. */
static bool line_declares(struct bytes line, const char *field)
{
	struct bytes rest = text_after(line, "field:");
	size_t end = 0, length = strlen(field);

	while (end < rest.size && rest.data[end] != ';' && rest.data[end] != '[')
		end++;
	return end > length && rest.data[end - length - 1] == ' ' &&
	       memcmp(rest.data + end - length, field, length) == 0;
}

bool tracepoint_format_locate(struct bytes text, const char *field, uint32_t *offset,
			      uint32_t *size)
{
	struct cursor cursor = cursor_over(text, false);
	struct bytes line;

	while (cursor_line(&cursor, &line))
		if (line_declares(line, field))
			return number_after(line, "offset:", offset) &&
			       number_after(line, "size:", size);
	return false;
}

struct tracing_preamble tracing_data_read_preamble(struct cursor *cursor)
{
	struct bytes magic = bytes_of_string(TRACING_DATA_MAGIC);
	struct tracing_preamble preamble;

	if (!bytes_equal(cursor_bytes(cursor, magic.size), magic))
		cursor_fail(cursor);
	preamble.version = cursor_string(cursor);
	cursor->big_endian = cursor_u8(cursor) != 0;
	preamble.word_size = cursor_u8(cursor);
	preamble.page_size = cursor_u32(cursor);
	return preamble;
}

static struct bytes read_named_header(struct cursor *cursor, const char *name)
{
	if (!streq(cursor_string(cursor), name))
		cursor_fail(cursor);
	return cursor_bytes(cursor, cursor_u64(cursor));
}

struct bytes tracing_data_read_headers(struct recording *recording, struct cursor *cursor)
{
	struct bytes page = read_named_header(cursor, "header_page");
	uint32_t offset, size;

	read_named_header(cursor, "header_event");
	if (tracepoint_format_locate(page, "commit", &offset, &size) && (size == 4 || size == 8))
		recording->word_size = (uint8_t)size;
	return page;
}

static void read_system(struct recording *recording, struct cursor *cursor, const char *system)
{
	for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
		struct bytes text = cursor_bytes(cursor, cursor_u64(cursor));

		if (text.size)
			vec_push(&recording->formats, (struct tracepoint_format){system, text});
	}
}

static void read_attachment(struct recording *recording, struct cursor *cursor, const char *name)
{
	struct bytes data = cursor_bytes(cursor, cursor_u32(cursor));

	if (data.size)
		vec_push(&recording->attachments, (struct attachment){name, data});
}

void tracing_data_read_part(struct recording *recording, struct cursor *cursor,
			    enum tracing_part part)
{
	if (part == TRACING_FTRACE_FORMATS)
		read_system(recording, cursor, "ftrace");
	else if (part == TRACING_EVENT_FORMATS)
		for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--)
			read_system(recording, cursor, cursor_string(cursor));
	else
		read_attachment(recording, cursor,
				part == TRACING_KALLSYMS ? ATTACHMENT_KALLSYMS
							 : ATTACHMENT_PRINTK_FORMATS);
}

bool tracing_data_parse(struct recording *recording, struct cursor *cursor, struct error *err)
{
	bool outer_order = cursor->big_endian;
	struct tracing_preamble preamble = tracing_data_read_preamble(cursor);
	uint32_t page_size = preamble.page_size;

	if (!cursor->failed) {
		if (preamble.word_size == 4 || preamble.word_size == 8)
			recording->word_size = preamble.word_size;
		if (page_size && !(page_size & (page_size - 1)))
			recording->page_size = page_size;
	}
	tracing_data_read_headers(recording, cursor);
	for (enum tracing_part part = 0; part <= TRACING_PRINTK_FORMATS; part++)
		tracing_data_read_part(recording, cursor, part);
	cursor->big_endian = outer_order;
	return !cursor->failed ||
	       error_set(err, "the description of the tracepoints is cut or damaged");
}
