#include "base/parse.h"
#include "perfdata/state.h"

enum hiperf_file_type { HIPERF_KERNEL, HIPERF_KERNEL_MODULE };

enum { MODULE_LIMIT = 1024, KERNEL_SYMBOL_SIZE_LIMIT = 64 << 10 };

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

/* The kernel's table also names the modules' code, each of which is mapped at the file's start. */
static const char *kernel_image_at(const struct reader *reader, uint64_t address,
				   const char *kernel)
{
	for (uint32_t i = 0; i < MIN(reader->mappings.count, MODULE_LIMIT); i++) {
		const struct seen_mapping *mapping = &reader->mappings.items[i];
		const char *path = intern_string(&reader->mapped_paths, i);

		if (mapping->in_kernel && address - mapping->start < mapping->size &&
		    !streq(path, kernel))
			return path;
	}
	return kernel;
}

/* These have no sizes, but the table is sorted and has every symbol that a sample is in. */
static void add_kernel_symbol(struct reader *reader, struct image_symbol_event symbol,
			      struct cursor next, bool is_last)
{
	uint64_t distance = is_last ? UINT64_MAX : cursor_u64(&next) - symbol.start;

	symbol.size = symbol.size ? symbol.size : MIN(distance, KERNEL_SYMBOL_SIZE_LIMIT);
	symbol.path = kernel_image_at(reader, symbol.start, symbol.path);
	symbol.build_id = reader_build_id_of(reader, symbol.path);
	reader_add_symbol(reader, symbol);
}

static void read_file(struct reader *reader, struct cursor *cursor)
{
	const char *arch = reader_recording(reader)->arch;
	uint64_t thumb_bit = arch && (starts_with(arch, "arm") || streq(arch, "aarch64"));
	struct bytes path = feature_string(cursor);
	uint32_t type = cursor_u32(cursor);
	uint64_t text_address = cursor_u64(cursor), text_offset = cursor_u64(cursor);
	struct image_symbol_event symbol = {.path = reader_keep_string(reader, path)};

	symbol.build_id = parse_build_id(feature_string(cursor));
	if (!cursor->failed)
		reader_add_build_id(reader, path, symbol.build_id);
	for (uint32_t count = cursor_u32(cursor); count; count--) {
		symbol.start = cursor_u64(cursor);
		symbol.size = cursor_u32(cursor);
		symbol.name = reader_keep_string(reader, feature_string(cursor));
		if (cursor->failed)
			return;
		if (type == HIPERF_KERNEL) {
			add_kernel_symbol(reader, symbol, *cursor, count == 1);
		} else if (type != HIPERF_KERNEL_MODULE) { /* whose sections' places are unknown */
			symbol.start = (symbol.start & ~thumb_bit) + text_offset - text_address;
			reader_add_symbol(reader, symbol);
		}
	}
}

void hiperf_read_files(struct reader *reader, struct cursor *cursor)
{
	for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
		read_file(reader, cursor);
}
