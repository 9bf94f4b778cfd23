#include "base/parse.h"
#include "perfdata/vendor.h"

enum hiperf_file_type {
	HIPERF_KERNEL,
	HIPERF_KERNEL_MODULE,
};

static struct build_id parse_build_id(struct bytes hex)
{
	struct build_id id = {0};

	for (; id.size < MIN(hex.size / 2, BUILD_ID_MAX); id.size++) {
		const char *digits = (const char *)hex.data + 2 * id.size;
		char text[] = {'0', 'x', digits[0], digits[1], '\0'};
		uint64_t byte;

		if (!parse_u64(text, &byte))
			return (struct build_id){0};
		id.bytes[id.size] = (uint8_t)byte;
	}
	return id;
}

static void read_file(struct reader *reader, struct cursor *cursor)
{
	struct bytes path = feature_string(cursor);
	uint32_t type = cursor_u32(cursor);
	uint64_t text_address = cursor_u64(cursor), text_offset = cursor_u64(cursor);
	struct image_symbol_event symbol = {.path = reader_keep_string(reader, path)};

	/* hiperf hashes the kernel's symbol table, where perf would read a note. */
	symbol.build_id = parse_build_id(feature_string(cursor));
	if (type == HIPERF_KERNEL)
		symbol.build_id = (struct build_id){0};
	if (!cursor->failed)
		reader_add_build_id(reader, path, symbol.build_id);
	for (uint32_t count = cursor_u32(cursor); count; count--) {
		symbol.start = cursor_u64(cursor);
		symbol.size = cursor_u32(cursor);
		symbol.name = reader_keep_string(reader, feature_string(cursor));
		if (cursor->failed)
			return;
		/* A module's symbols are relative to sections whose places are not recorded. */
		if (type == HIPERF_KERNEL_MODULE)
			continue;
		if (type != HIPERF_KERNEL)
			symbol.start += text_offset - text_address;
		reader_add_symbol(reader, symbol);
	}
}

void hiperf_read_files(struct reader *reader, struct cursor *cursor)
{
	for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
		read_file(reader, cursor);
}
