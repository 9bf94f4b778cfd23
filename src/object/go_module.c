#include "object/go_module.h"

#include "object/elf_symbols.h"

/* Words of runtime.moduledata. */
enum {
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_WORDS = 64, /* textsectmap moves between versions, but is among these */
};

enum { MOST_TEXT_PIECES = 1024 };

struct go_text_piece {
	uint64_t offset, end, address;
};

void go_memory_free(struct go_memory *memory)
{
	map_free(&memory->relocations);
}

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

uint64_t go_pointer_at(struct go_memory *memory, uint64_t address)
{
	uint64_t value = elf_file_word_at(memory->file, address);
	const union map_value *relocated = value ? NULL : map_find(relocations_of(memory), address);

	return relocated ? relocated->number : value;
}

static uint64_t word_of(struct go_memory *memory, uint64_t address, size_t index)
{
	return go_pointer_at(memory, address + index * memory->file->word_size);
}

uint64_t go_find_module(struct go_memory *memory, uint64_t first, size_t index, uint64_t other)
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

/* Whether a word and the next two are the slice of the text's pieces. */
static bool read_pieces(struct go_text *text, struct go_memory *memory, uint64_t module,
			size_t index)
{
	uint64_t pieces = word_of(memory, module, index),
		 count = word_of(memory, module, index + 1);

	if (!count || count > MOST_TEXT_PIECES || word_of(memory, module, index + 2) != count ||
	    word_of(memory, pieces, 2) != text->start)
		return false;
	for (size_t i = 0; i < 3 * count; i += 3)
		vec_push(&text->pieces, (struct go_text_piece){word_of(memory, pieces, i),
							       word_of(memory, pieces, i + 1),
							       word_of(memory, pieces, i + 2)});
	return true;
}

bool go_text_read(struct go_text *text, struct go_memory *memory, uint64_t module, uint64_t size)
{
	uint64_t end = word_of(memory, module, MODULE_MAX_PC);

	text->start = word_of(memory, module, MODULE_TEXT);
	/* Where calls have a short reach, the system's linker puts stubs between the pieces. */
	for (size_t i = MODULE_TEXT; text->start + size != end && i < MODULE_WORDS; i++)
		if (read_pieces(text, memory, module, i))
			break;
	return text->start && go_text_address(text, size) == end;
}

uint64_t go_text_address(const struct go_text *text, uint64_t offset)
{
	vec_each(piece, &text->pieces)
		if (offset < piece->end || piece == vec_last(&text->pieces))
			return piece->address + offset - piece->offset;
	return text->start + offset;
}

void go_text_free(struct go_text *text)
{
	vec_free(&text->pieces);
}
