/* Names for code that no symbol table lists, found by decoding the jumps that lead through it. */
#include "base/map.h"
#include "object/elf_symbols.h"

/* Instructions are little-endian on all of these, whatever the data is. */
struct stub {
	struct cursor code;
	uint64_t address;
	uint64_t got; /* where i386's %ebx points */
};

struct plt_format {
	uint16_t machine;
	uint32_t irelative;
	uint8_t alignment, longest;

	/* The address of the GOT slot that a stub here jumps through, or 0. */
	uint64_t (*decode)(struct stub stub);
};

static bool skip_bytes(struct stub *stub, const char *expected)
{
	size_t size = strlen(expected);

	if (!bytes_start_with(bytes_of(stub->code.at, cursor_left(&stub->code)), expected))
		return false;
	cursor_skip(&stub->code, size);
	stub->address += size;
	return true;
}

static uint64_t decode_x86_64(struct stub stub)
{
	skip_bytes(&stub, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip_bytes(&stub, "\x41\xbb")) {   /* mold's mov $index, %r11d */
		cursor_skip(&stub.code, 4);
		stub.address += 4;
	}
	skip_bytes(&stub, "\xf2"); /* bnd */
	if (!skip_bytes(&stub, "\xff\x25"))
		return 0;
	return stub.address + 4 + (uint64_t)sign_extend(cursor_u32(&stub.code), 32);
}

static uint64_t decode_i386(struct stub stub)
{
	skip_bytes(&stub, "\xf3\x0f\x1e\xfb"); /* endbr32 */
	if (skip_bytes(&stub, "\xff\xa3"))     /* jmp *offset(%ebx) */
		return (uint32_t)(stub.got + cursor_u32(&stub.code));
	return skip_bytes(&stub, "\xff\x25") ? cursor_u32(&stub.code) : 0;
}

static uint64_t decode_arm64(struct stub stub)
{
	skip_bytes(&stub, "\x5f\x24\x03\xd5"); /* bti c */
	uint32_t adrp = cursor_u32(&stub.code), ldr = cursor_u32(&stub.code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	int64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	return (stub.address & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

static uint64_t decode_riscv(struct stub stub)
{
	uint32_t auipc = cursor_u32(&stub.code), load = cursor_u32(&stub.code);

	if ((auipc & 0xfff) != 0xe17 || (load & 0xf8fff) != 0xe0e03)
		return 0;
	return stub.address +
	       (uint64_t)(sign_extend(auipc & 0xfffff000, 32) + sign_extend(load >> 20, 12));
}

static uint64_t decode_arm(struct stub stub)
{
	uint32_t high = cursor_u32(&stub.code), middle = cursor_u32(&stub.code);
	uint32_t load = cursor_u32(&stub.code);

	if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || load >> 12 != 0xe5bcf)
		return 0;
	return stub.address + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (load & 0xfff));
}

static const struct plt_format plt_formats[] = {
	{EM_X86_64, R_X86_64_IRELATIVE, 8, 16, decode_x86_64},
	{EM_386, R_386_IRELATIVE, 8, 16, decode_i386},
	{EM_AARCH64, R_AARCH64_IRELATIVE, 8, 24, decode_arm64},
	{EM_RISCV, R_RISCV_IRELATIVE, 16, 16, decode_riscv},
	{EM_ARM, R_ARM_IRELATIVE, 4, 12, decode_arm},
};

/* Maps each GOT slot that `relocations` fill with a function to the function's name. */
static void name_slots(struct map *slots, const struct elf_section *relocations,
		       const struct elf_symtab *dynamic, const struct symbol_table *functions,
		       uint32_t irelative)
{
	const struct elf_file *file = dynamic->file;
	struct cursor entries = elf_file_cursor(file, relocations->stored);
	size_t word = file->word_size;
	unsigned type_bits = word == 8 ? 32 : 8;

	while (cursor_left(&entries)) {
		uint64_t slot = cursor_uint(&entries, word), info = cursor_uint(&entries, word);
		uint64_t addend = relocations->type == SHT_RELA ? cursor_uint(&entries, word) : 0;
		uint64_t index = info >> type_bits;
		const char *name = NULL;

		if (index && index < dynamic->count) {
			name = elf_symtab_at(dynamic, index).name;
		} else if (info == irelative) {
			const struct symbol *resolver = symbol_table_find(
				functions, addend ? addend : elf_file_word_at(file, slot));

			name = resolver ? resolver->name : NULL;
		}
		if (name && *name)
			map_slot(slots, slot)->pointer = (void *)name;
	}
}

static void name_stubs(struct symbol_table *table, const struct elf_section *plt, uint64_t got,
		       const struct plt_format *format, const struct map *slots)
{
	for (size_t at = 0; at < plt->stored.size; at += format->alignment) {
		size_t left = plt->stored.size - at;
		struct stub stub = {cursor_within(plt->stored, at, left, false), plt->address + at,
				    got};
		uint64_t slot = format->decode(stub);
		const char *name = slot ? map_get(slots, slot) : NULL;

		/* A stub without a name still ends the one before it. */
		if (slot && table->symbols.count) {
			struct symbol *previous = vec_last(&table->symbols);

			previous->size = MIN(previous->size, stub.address - previous->start);
		}
		if (name)
			symbol_table_add(table, arena_printf(&table->names, "%s@plt", name),
					 stub.address, MIN(left, format->longest), 0);
	}
}

void plt_add_symbols(struct symbol_table *table, const struct elf_file *program,
		     const struct symbol_table *functions)
{
	const struct plt_format *format = plt_formats;
	struct elf_symtab dynamic = elf_symtab_of(program, SHT_DYNSYM);
	const struct elf_section *got = elf_file_section(program, ".got.plt");
	struct map slots = {0};

	while (format->machine != program->machine)
		if (++format == plt_formats + COUNT_OF(plt_formats))
			return;
	if (!got)
		got = elf_file_section(program, ".got");
	vec_each(section, &program->sections)
		if ((section->type == SHT_RELA || section->type == SHT_REL) &&
		    section->flags & SHF_ALLOC)
			name_slots(&slots, section, &dynamic, functions, format->irelative);
	vec_each(section, &program->sections)
		if (starts_with(section->name, ".plt") || streq(section->name, ".iplt"))
			name_stubs(table, section, got ? got->address : 0, format, &slots);
	map_free(&slots);
}

/* Where the jump that ends a function leads, or 0. */
static uint64_t final_jump_target(const struct elf_file *file, const struct symbol *function)
{
	bool is_x86 = file->machine == EM_X86_64 || file->machine == EM_386;
	size_t size = is_x86 ? 5 : 4;
	uint64_t address = function->start + function->size - size;
	struct cursor code = cursor_over(elf_file_bytes_at(file, address), false);

	if (function->size < size || (is_x86 && cursor_u8(&code) != 0xe9))
		return 0;
	uint32_t word = cursor_u32(&code);

	if (is_x86)
		return address + size + (uint64_t)sign_extend(word, 32);
	if (file->machine == EM_AARCH64 && word >> 26 == 5)
		return address + (uint64_t)sign_extend(word, 26) * 4;
	return 0;
}

/* The length of the function that starts at `address`, by the vdso's own unwind table; or 0. */
static uint64_t described_size(const struct elf_file *file, uint64_t address)
{
	static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
	const struct elf_segment *header = elf_file_segment(file, PT_GNU_EH_FRAME);

	if (!header)
		return 0;
	struct cursor index = elf_file_cursor_at(file, header->address);

	if (!bytes_equal(cursor_bytes(&index, 4), bytes_of(usual_encodings, 4)))
		return 0;
	cursor_skip(&index, 4);
	for (uint32_t count = cursor_u32(&index); count && !index.failed; count--) {
		uint64_t start = header->address + (uint64_t)sign_extend(cursor_u32(&index), 32);
		uint64_t entry = header->address + (uint64_t)sign_extend(cursor_u32(&index), 32);
		struct cursor size = elf_file_cursor_at(file, entry + 12);

		if (start == address)
			return cursor_u32(&size);
	}
	return 0;
}

void vdso_add_symbols(struct symbol_table *table, const struct elf_file *vdso,
		      const struct symbol_table *functions)
{
	struct map callers = {0};

	vec_each(function, &functions->symbols)
		map_slot(&callers, final_jump_target(vdso, function))->number++;
	vec_each(function, &functions->symbols) {
		uint64_t target = final_jump_target(vdso, function);

		if (target && map_find(&callers, target)->number == 1)
			symbol_table_add(table, function->name, target,
					 described_size(vdso, target), 0);
	}
	map_free(&callers);
}
