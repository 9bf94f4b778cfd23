/*
 * A kernel module's file is not linked yet. This links its .text as if the module started at
 * MODULE_LINK_START; its other code, whose place only the kernel knows, stays far below.
 */
#include "object/elf_symbols.h"

/* The kernel lays out the code that stays loaded in the order of the section headers. */
const struct elf_section *module_text(const struct elf_file *module, uint64_t *start)
{
	*start = MODULE_LINK_START;
	vec_each(section, &module->sections) {
		if (!(section->flags & SHF_EXECINSTR) || starts_with(section->name, ".init"))
			continue;
		*start = ALIGN_UP(*start, MAX(section->alignment, 1));
		if (streq(section->name, ".text"))
			return section;

		/* It sizes these while it loads the module, so what follows is anywhere. */
		if (strstr(section->name, "plt") || strstr(section->name, "stubs") ||
		    strstr(section->name, "trampoline"))
			return NULL;
		*start += section->size;
	}
	return NULL;
}

/* The size of what a relocation fills with a plain address, or 0 if it is another kind. */
static size_t absolute_size(uint16_t machine, uint32_t type)
{
	static const struct {
		uint16_t machine, type_32, type_64;
	} types[] = {
		{EM_X86_64, R_X86_64_32, R_X86_64_64},
		{EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64},
		{EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64},
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (types[i].machine == machine)
			return type == types[i].type_32 ? 4 : type == types[i].type_64 ? 8 : 0;
	return 0;
}

static bool apply_relocations(const struct elf_file *module, struct cursor entries,
			      struct buf *contents)
{
	struct elf_symtab symtab = elf_symtab_of(module, SHT_SYMTAB);
	uint64_t text_start;
	const struct elf_section *text = module_text(module, &text_start);
	SCOPED_BUF field = {0};

	while (text && cursor_left(&entries)) {
		uint64_t offset = cursor_u64(&entries), info = cursor_u64(&entries);
		uint64_t value = cursor_u64(&entries);
		size_t size = absolute_size(module->machine, ELF64_R_TYPE(info));

		if (!size || ELF64_R_SYM(info) >= symtab.count ||
		    cursor_within(buf_bytes(contents), offset, size, false).failed)
			return false;
		struct elf_symbol symbol = elf_symtab_at(&symtab, ELF64_R_SYM(info));

		if (symbol.section == text - module->sections.items)
			value += text_start;
		field.size = 0;
		buf_put_uint(&field, symbol.value + value, size, module->big_endian);
		memcpy(contents->data + offset, field.data, size);
	}
	return text;
}

bool module_relocate(const struct elf_file *module, const struct elf_section *section,
		     struct buf *contents)
{
	vec_each(entries, &module->sections) {
		if (entries->type != SHT_RELA && entries->type != SHT_REL)
			continue;
		if (entries->info == section - module->sections.items)
			return entries->type == SHT_RELA && module->word_size == 8 &&
			       apply_relocations(module, elf_file_cursor(module, entries->stored),
						 contents);
	}
	return true;
}
