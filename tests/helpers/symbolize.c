/*
 * symbolize PATH [NAME=VALUE]... prints, as a line of JSON, the frames at each hexadecimal place on
 * standard input, and then the image's problem. The settings are the fields of the search and key.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/file.h"
#include "object/elf_file.h"
#include "object/kept_programs.h"
#include "symbol/symbolizer.h"

static const char *setting(char **arguments, const char *name)
{
	for (; *arguments; arguments++)
		if (starts_with(*arguments, name) && (*arguments)[strlen(name)] == '=')
			return *arguments + strlen(name) + 1;
	return NULL;
}

static uint64_t number(char **arguments, const char *name)
{
	const char *text = setting(arguments, name);

	return text ? strtoull(text, NULL, 0) : 0;
}

static struct build_id parse_build_id(const char *text)
{
	struct build_id id = {0};

	for (; text && text[0] && text[1] && id.size < BUILD_ID_MAX; text += 2)
		id.bytes[id.size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
	return id;
}

static void put_string(struct buf *out, const char *string)
{
	if (string)
		escape_json(out, bytes_of_string(string));
	else
		buf_puts(out, "null");
}

static void put_frames(struct buf *out, struct symbol_result result)
{
	for (uint32_t i = 0; i < result.frame_count; i++) {
		buf_puts(out, i ? ",[" : "[[");
		put_string(out, result.frames[i].function);
		buf_putc(out, ',');
		put_string(out, result.frames[i].file);
		buf_printf(out, ",%" PRIu32 "]", result.frames[i].line);
	}
	buf_puts(out, "]\n");
}

static struct image *make_image(struct image_store *store, char **arguments)
{
	struct image_key kernel = {.kind = IMAGE_KERNEL,
				   .path = "[kernel.kallsyms]",
				   .anchor_symbol = "_text",
				   .anchor_address = number(arguments, "text")};
	struct image_key key = {.path = arguments[0],
				.device = number(arguments, "device"),
				.inode = number(arguments, "inode"),
				.inode_generation = number(arguments, "generation"),
				.anchor_address = number(arguments, "module")};

	if (streq(key.path, kernel.path))
		key = kernel;
	else if (streq(key.path, "[vdso]"))
		key.kind = IMAGE_VDSO;
	else if (key.anchor_address)
		key.kind = IMAGE_MODULE;
	if (key.kind == IMAGE_MODULE)
		image_store_get(store, &kernel);
	key.build_id = parse_build_id(setting(arguments, "id"));
	if (setting(arguments, "carried"))
		image_store_add_symbol(store, key.path, &key.build_id, number(arguments, "carried"),
				       1, "carried");
	struct image *image = image_store_get(store, &key);

	if (setting(arguments, "adopt")) {
		struct program_keeper keeper = {0};

		image_adopt_file(image, file_open_regular(setting(arguments, "adopt")));
		image_take_fingerprint(image, &keeper);
		program_keeper_finish(&keeper);
	}
	return image;
}

int main(int count, char **arguments)
{
	if (count < 2)
		return 2;
	arguments++;
	struct image_store *store = image_store_new(
		&(struct image_search){.symfs = setting(arguments, "symfs"),
				       .kallsyms_path = setting(arguments, "kallsyms"),
				       .vmlinux_path = setting(arguments, "vmlinux"),
				       .recording_path = setting(arguments, "recording"),
				       .hostname = setting(arguments, "hostname"),
				       .os_release = setting(arguments, "release"),
				       .elf_machine = (uint16_t)number(arguments, "machine")});
	struct image *image = make_image(store, arguments);
	struct symbolizer *symbolizer = symbolizer_new((unsigned)number(arguments, "detail"));
	SCOPED_BUF out = {0};

	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		uint64_t place = strtoull(line, NULL, 16);

		/* With linked=1 the places are link-time addresses, as other tools take them. */
		if (number(arguments, "linked") && image_file(image))
			elf_file_offset_of(image_file(image), place, &place);
		put_frames(&out, symbolizer_lookup(symbolizer, image, place));
	}
	put_string(&out, image_problem(image));
	puts(buf_string(&out));
	symbolizer_free(symbolizer);
	image_store_free(store);
	return 0;
}
