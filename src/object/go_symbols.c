/*
 * The names in Go's function table, whose layouts are those of the debug/gosym package. Its
 * runtime.moduledata says where the table and the code are, but no symbol or section leads there.
 */
#include "base/map.h"
#include "object/elf_symbols.h"

/* A Go program's data as the loader would leave it. Zero all but `file`. */
struct go_memory {
	const struct elf_file *file;
	bool has_relocations;
	struct map relocations; /* from an address to the pointer that is put there */
};

struct go_text_piece {
	uint64_t offset, end, address;
};

/* Since Go 1.18 a function's address is an offset in the text, which may be in several pieces. */
struct go_text {
	uint64_t start;
	VEC(struct go_text_piece) pieces; /* none if it is whole */
};

/* Words of runtime.moduledata. */
enum {
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_WORDS = 64, /* textsectmap moves between versions, but is among these */
};

enum { MOST_TEXT_PIECES = 1024 };

/* lld and Go's own linker leave a pointer 0 in the file if a relocation has its value. */
static const struct map *relocations_of(struct go_memory *memory)
{
	const struct elf_file *file = memory->file;
	size_t word = file->word_size;

	if (memory->has_relocations)
		return &memory->relocations;
	memory->has_relocations = true;
	struct elf_symtab symbols = elf_symtab_of(file, SHT_DYNSYM);
	struct bytes table = elf_file_bytes_at(file, elf_dynamic_value(file, DT_RELA));
	struct cursor entries =
		cursor_within(table, 0, elf_dynamic_value(file, DT_RELASZ), file->big_endian);

	while (cursor_left(&entries) >= 3 * word) {
		uint64_t address = cursor_uint(&entries, word);
		uint64_t symbol = cursor_uint(&entries, word) >> (word == 8 ? 32 : 8);
		uint64_t value = cursor_uint(&entries, word);

		if (symbol && symbol < symbols.count)
			value += elf_symtab_at(&symbols, symbol).value;
		map_slot(&memory->relocations, address)->number = value;
	}
	return &memory->relocations;
}

/* The pointer at a link-time address; 0 if there is none. */
static uint64_t go_pointer_at(struct go_memory *memory, uint64_t address)
{
	uint64_t value = elf_file_word_at(memory->file, address);
	const union map_value *relocated = value ? NULL : map_find(relocations_of(memory), address);

	return relocated ? relocated->number : value;
}

static uint64_t word_of(struct go_memory *memory, uint64_t address, size_t index)
{
	return go_pointer_at(memory, address + index * memory->file->word_size);
}

/* The address of data whose first word is `first` and whose word `index` is `other`; or 0. */
static uint64_t go_find_module(struct go_memory *memory, uint64_t first, size_t index,
			       uint64_t other)
{
	const struct elf_file *file = memory->file;
	size_t word = file->word_size;

	for (size_t i = file->segments.count; i--;) {
		const struct elf_segment *segment = &file->segments.items[i];

		if (segment->type != PT_LOAD || !(segment->flags & PF_W))
			continue;
		uint64_t address = ALIGN_UP(segment->address, word);
		struct cursor data = elf_file_cursor_at(file, address);

		for (; cursor_left(&data) >= word; address += word)
			if (cursor_uint(&data, word) == first &&
			    word_of(memory, address, index) == other)
				return address;
	}
	const struct map *relocations = relocations_of(memory);

	for (const struct map_entry *entry = NULL; (entry = map_next(relocations, entry));)
		if (entry->value.number == first && word_of(memory, entry->key, index) == other)
			return entry->key;
	return 0;
}

static uint64_t go_text_address(const struct go_text *text, uint64_t offset)
{
	vec_each(piece, &text->pieces)
		if (offset < piece->end || piece == vec_last(&text->pieces))
			return piece->address + offset - piece->offset;
	return text->start + offset;
}

/* Whether a word and the next two are the slice of the text's pieces. */
static bool read_pieces(struct go_text *text, struct go_memory *memory, uint64_t module,
			size_t index)
{
	uint64_t pieces = word_of(memory, module, index);
	uint64_t count = word_of(memory, module, index + 1);

	if (!count || count > MOST_TEXT_PIECES || word_of(memory, module, index + 2) != count ||
	    word_of(memory, pieces, 2) != text->start)
		return false;
	for (size_t i = 0; i < 3 * count; i += 3)
		vec_push(&text->pieces, (struct go_text_piece){word_of(memory, pieces, i),
							       word_of(memory, pieces, i + 1),
							       word_of(memory, pieces, i + 2)});
	return true;
}

/* `size` is the offset of the last function's end. False if the module disagrees. */
static bool go_text_read(struct go_text *text, struct go_memory *memory, uint64_t module,
			 uint64_t size)
{
	uint64_t end = word_of(memory, module, MODULE_MAX_PC);

	text->start = word_of(memory, module, MODULE_TEXT);
	/* Where calls have a short reach, the system's linker puts stubs between the pieces. */
	for (size_t i = MODULE_TEXT; text->start + size != end && i < MODULE_WORDS; i++)
		if (read_pieces(text, memory, module, i))
			break;
	return text->start && go_text_address(text, size) == end;
}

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

static struct cursor table_at(const struct pclntab *table, uint64_t offset)
{
	struct cursor at = table->whole;

	cursor_skip(&at, offset);
	return at;
}

/* The index has each function's start and where its record is, and then the last one's end. */
static uint64_t index_field(const struct pclntab *table, uint64_t number)
{
	struct cursor field = table_at(table, table->index + number * table->field_size);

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
			vec_free(&table->text.pieces);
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
	struct go_memory memory = {.file = program};
	struct pclntab table = {0};
	bool is_found = elf_is_go(program) && !has_go_names(symbols) && find_table(&table, &memory);

	for (uint64_t i = 0; is_found && i < table.count; i++) {
		uint64_t start = start_of(&table, &memory, i),
			 end = start_of(&table, &memory, i + 1);
		uint64_t record = table.functions + index_field(&table, 2 * i + 1);
		struct cursor function = table_at(&table, record + table.field_size);
		struct cursor name = table_at(&table, table.names + cursor_u32(&function));

		if (function.failed || !start || end < start)
			break;
		symbol_table_add(symbols, cursor_string(&name), start, end - start,
				 SYMBOL_EXPORTED);
	}
	vec_free(&table.text.pieces);
	map_free(&memory.relocations);
}
