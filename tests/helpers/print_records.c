/*
 * Drives a trace catalog: print_records WORD_SIZE big|little BTF_PATH VARIABLES PRINTK_FORMATS.
 * Each input line is "COMMAND WORD HEX_BYTES", and is answered by a line "NUMBER HEX_BYTES".
 * Later commands work on the latest format.
 */
#include <stdio.h>

#include "base/arena.h"
#include "tracefmt/pointer_text.h"
#include "tracefmt/tracefmt.h"

/* From 0xffffffff81000000, every 256 bytes are a function; the second megabyte is a module's. */
static bool find_symbol(void *context, uint64_t address, const char **name, uint64_t *start,
			uint64_t *size, const char **module)
{
	*start = address & ~UINT64_C(0xff);
	*size = 0x100;
	*name = arena_printf(context, "f%x", (unsigned)(address >> 8 & 0xfff));
	*module = address >> 20 & 1 ? "mod" : NULL;
	return address >> 24 == 0xffffffff81;
}

static struct bytes decode(struct arena *arena, const char *hex)
{
	size_t size = strlen(hex) / 2;
	uint8_t *bytes = arena_alloc(arena, size + 1);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
	return bytes_of(bytes, size);
}

static unsigned answer(struct trace_catalog *catalog, const struct trace_format **format,
		       const char *command, const char *word, struct bytes bytes, struct buf *out)
{
	struct error err;

	if (streq(command, "format")) {
		*format = trace_catalog_add(catalog, word, bytes, &err);
		if (!*format || !trace_format_compile(catalog, *format, &err))
			buf_puts(out, err.message);
	} else if (streq(command, "print")) {
		return trace_format_print(catalog, *format, bytes, out);
	} else if (streq(command, "field")) {
		trace_format_print_field(catalog, *format, trace_format_field(*format, word), bytes,
					 out);
	} else if (streq(command, "learn")) {
		if (trace_catalog_is_learning(catalog))
			trace_catalog_learn(catalog, *format, bytes);
		trace_catalog_put_variables(catalog, out);
	} else if (streq(command, "btf")) {
		trace_catalog_extract_btf(catalog, out);
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct arena arena = {0};
	struct trace_catalog *catalog = trace_catalog_new(&(struct trace_target){
		.word_size = (uint8_t)atoi(argv[1]),
		.big_endian = streq(argv[2], "big"),
		.btf_path = *argv[3] ? argv[3] : NULL,
		.kernel_variables = bytes_of_string(argv[4]),
		.printk_formats = bytes_of_string(argv[5]),
		.find_symbol = find_symbol,
		.context = &arena,
	});
	const struct trace_format *format = NULL;
	SCOPED_FREE char *line = NULL;
	size_t room = 0;

	while (getline(&line, &room, stdin) > 0) {
		char *rest = line, *command = strsep(&rest, " "), *word = strsep(&rest, " ");
		SCOPED_BUF text = {0};
		SCOPED_BUF hex = {0};
		unsigned number =
			answer(catalog, &format, command, word, decode(&arena, rest), &text);

		put_hex_bytes(&hex, buf_bytes(&text), '\0');
		printf("%u %s\n", number, buf_string(&hex));
	}
	trace_catalog_free(catalog);
	arena_free(&arena);
	return 0;
}
