/* The layouts are those of Go's debug/gosym package. */
#include "object/elf_symbols.h"
#include "object/go_module.h"

#define MAGIC_GO_1_2 0xfffffffbu
#define MAGIC_GO_1_16 0xfffffffau
#define MAGIC_GO_1_18 0xfffffff0u
#define MAGIC_GO_1_20 0xfffffff1u

/* Each costs a search of the data. A program may well hold other Go programs, as an installer. */
enum { MOST_HEADERS_TRIED = 64 };

struct pclntab {
	uint32_t magic;
	uint64_t address;
	struct cursor whole;
	uint64_t count;
	size_t field_size;
	bool counts_from_text; /* otherwise a function's start is a pointer */
	struct go_text text;

	/* Offsets in the table. */
	uint64_t index, functions, names;
};

static bool holds(struct bytes bytes, const char *mark, size_t size)
{
	return bytes.size && memmem(bytes.data, bytes.size, mark, size);
}

bool elf_is_go(const struct elf_file *file)
{
	static const char build_info[] = "\xff Go buildinf:";

	if (file->sections.count)
		return elf_file_section(file, ".go.buildinfo") ||
		       elf_file_section(file, ".noptrdata") || elf_file_section(file, ".gopclntab");
	vec_each(segment, &file->segments) {
		struct bytes bytes = elf_file_bytes_at(file, segment->address);

		bytes.size = MIN(bytes.size, segment->file_size);
		if ((segment->type == PT_NOTE && holds(bytes, "Go\0", 4)) ||
		    (segment->type == PT_LOAD && segment->flags & PF_W &&
		     holds(bytes, build_info, strlen(build_info))))
			return true;
	}
	return false;
}

static bool read_header(struct pclntab *table, const struct elf_file *program, uint64_t address)
{
	struct cursor whole = elf_file_cursor_at(program, address);
	struct cursor header = whole;
	size_t word = program->word_size;

	*table = (struct pclntab){.magic = cursor_u32(&header),
				  .address = address,
				  .whole = whole,
				  .field_size = word,
				  .index = 8 + word};
	uint16_t padding = cursor_u16(&header);
	uint8_t shortest_instruction = cursor_u8(&header);

	if (padding || !shortest_instruction || shortest_instruction > 4 ||
	    cursor_u8(&header) != word)
		return false;
	table->count = cursor_uint(&header, word);
	if (table->magic == MAGIC_GO_1_18 || table->magic == MAGIC_GO_1_20) {
		table->counts_from_text = true;
		table->field_size = 4;
		cursor_skip(&header, word); /* the text's start, which Go 1.26 leaves out */
	} else if (table->magic != MAGIC_GO_1_16 && table->magic != MAGIC_GO_1_2) {
		return false;
	}
	if (table->magic != MAGIC_GO_1_2) {
		cursor_skip(&header, word);
		table->names = cursor_uint(&header, word);
		cursor_skip(&header, 3 * word);
		table->index = table->functions = cursor_uint(&header, word);
	}
	return !header.failed && table->count && table->count < cursor_left(&whole) / 8;
}

static struct cursor cursor_from(struct cursor whole, uint64_t offset)
{
	cursor_skip(&whole, offset);
	return whole;
}

/* The index has each function's start and where its record is, and then the last one's end. */
static uint64_t index_field(const struct pclntab *table, uint64_t number)
{
	struct cursor field = cursor_from(table->whole, table->index + number * table->field_size);

	return cursor_uint(&field, table->field_size);
}

static uint64_t start_of(const struct pclntab *table, struct go_memory *memory, uint64_t function)
{
	if (table->counts_from_text)
		return go_text_address(&table->text, index_field(table, 2 * function));
	return go_pointer_at(memory,
			     table->address + table->index + 2 * function * table->field_size);
}

/* A table is the program's own if its run time points to it. */
static bool is_in_use(struct pclntab *table, struct go_memory *memory)
{
	uint64_t address = table->address;

	if (table->magic == MAGIC_GO_1_2)
		return go_find_module(memory, address, 3, address + table->index);
	uint64_t module = go_find_module(memory, address, 1, address + table->names);

	return module &&
	       (!table->counts_from_text ||
		go_text_read(&table->text, memory, module, index_field(table, 2 * table->count)));
}

/* In a position-independent program, the system's linker merges the table into other data. */
static bool search(struct pclntab *table, struct go_memory *memory)
{
	const struct elf_file *program = memory->file;
	size_t tried = 0;

	for (size_t i = program->segments.count; i--;) {
		const struct elf_segment *segment = &program->segments.items[i];

		if (segment->type != PT_LOAD)
			continue;
		uint64_t start = ALIGN_UP(segment->address, 4);
		struct bytes bytes = elf_file_bytes_at(program, start);

		for (size_t at = 0; at + 8 <= bytes.size && tried < MOST_HEADERS_TRIED; at += 4) {
			if (load_u32(bytes.data + at, program->big_endian) < MAGIC_GO_1_18 ||
			    bytes.data[at + 7] != program->word_size ||
			    !read_header(table, program, start + at))
				continue;
			if (is_in_use(table, memory))
				return true;
			go_text_free(&table->text);
			tried++;
		}
	}
	return false;
}

static bool find_table(struct pclntab *table, struct go_memory *memory)
{
	const struct elf_section *section = elf_file_section(memory->file, ".gopclntab");

	if (!section)
		section = elf_file_section(memory->file, ".data.rel.ro.gopclntab");
	if (!section)
		return search(table, memory);
	return read_header(table, memory->file, section->address) &&
	       (!table->counts_from_text || is_in_use(table, memory));
}

static bool has_go_names(const struct symbol_table *symbols)
{
	vec_each(symbol, &symbols->symbols)
		if (streq(symbol->name, "runtime.main"))
			return true;
	return false;
}

void go_add_symbols(struct symbol_table *symbols, const struct elf_file *program)
{
	SCOPED(go_memory_free) struct go_memory memory = {.file = program};
	struct pclntab table = {0};
	bool is_found = elf_is_go(program) && !has_go_names(symbols) && find_table(&table, &memory);

	for (uint64_t i = 0; is_found && i < table.count; i++) {
		uint64_t start = start_of(&table, &memory, i),
			 end = start_of(&table, &memory, i + 1);
		struct cursor function =
			cursor_from(table.whole, table.functions + index_field(&table, 2 * i + 1) +
							 table.field_size);
		struct cursor name = cursor_from(table.whole, table.names + cursor_u32(&function));

		if (function.failed || !start || end < start)
			break;
		symbol_table_add(symbols, cursor_string(&name), start, end - start,
				 SYMBOL_EXPORTED);
	}
	go_text_free(&table.text);
}
