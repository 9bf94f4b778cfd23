/* The layouts are those of Go's debug/gosym package. */
#include "object/elf_symbols.h"

#define MAGIC_GO_1_2 0xfffffffbu
#define MAGIC_GO_1_16 0xfffffffau
#define MAGIC_GO_1_18 0xfffffff0u
#define MAGIC_GO_1_20 0xfffffff1u

struct pclntab {
	uint64_t count;
	size_t field_size;
	uint64_t text_start; /* what the functions' addresses count from */

	/* Offsets in the section. */
	uint64_t index, functions, names;
};

/* Where the header leaves it to a relocation, it is known only if Go linked the program alone. */
static bool find_text_start(const struct elf_file *program, uint64_t *start)
{
	const struct elf_section *text = elf_file_section(program, ".text");

	if (!*start && text && !elf_file_section(program, ".init"))
		*start = text->address;
	return *start;
}

static bool read_header(struct cursor header, const struct elf_file *program, struct pclntab *table)
{
	uint32_t magic = cursor_u32(&header);
	size_t word = program->word_size;

	cursor_skip(&header, 4);
	*table = (struct pclntab){
		.count = cursor_uint(&header, word), .field_size = word, .index = 8 + word};
	if (magic == MAGIC_GO_1_2)
		return !header.failed;
	cursor_skip(&header, word);
	if (magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20) {
		table->field_size = 4;
		table->text_start = cursor_uint(&header, word);
		if (!find_text_start(program, &table->text_start))
			return false;
	} else if (magic != MAGIC_GO_1_16) {
		return false;
	}
	table->names = cursor_uint(&header, word);
	cursor_skip(&header, 3 * word);
	table->index = table->functions = cursor_uint(&header, word);
	return !header.failed;
}

static struct cursor cursor_from(struct cursor whole, uint64_t offset)
{
	cursor_skip(&whole, offset);
	return whole;
}

void go_add_symbols(struct symbol_table *table, struct elf_file *program)
{
	struct bytes bytes = elf_file_section_bytes(program, ".gopclntab");
	struct pclntab layout;

	if (!bytes.size)
		bytes = elf_file_section_bytes(program, ".data.rel.ro.gopclntab");
	struct cursor whole = elf_file_cursor(program, bytes);

	if (!read_header(whole, program, &layout))
		return;
	struct cursor index = cursor_from(whole, layout.index);
	uint64_t start = cursor_uint(&index, layout.field_size);

	for (uint64_t i = 0; i < layout.count; i++) {
		uint64_t offset = cursor_uint(&index, layout.field_size);
		uint64_t end = cursor_uint(&index, layout.field_size);
		struct cursor function =
			cursor_from(whole, layout.functions + offset + layout.field_size);
		struct cursor name = cursor_from(whole, layout.names + cursor_u32(&function));

		if (index.failed || function.failed || end < start)
			return;
		symbol_table_add(table, cursor_string(&name), layout.text_start + start,
				 end - start, SYMBOL_EXPORTED);
		start = end;
	}
}
