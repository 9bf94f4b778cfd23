#include "object/elf_symbols.h"

#include <libelf.h>

enum { VERSION_HIDDEN = 0x8000, MINI_DEBUG_LIMIT = 256 << 20 };

static size_t entry_size(const struct elf_file *file)
{
	return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag)
{
	const struct elf_segment *dynamic = elf_file_segment(file, PT_DYNAMIC);

	if (!dynamic)
		return 0;
	struct cursor entries =
		cursor_within(file->bytes, dynamic->offset, dynamic->file_size, file->big_endian);

	for (uint64_t found; (found = cursor_uint(&entries, file->word_size)) != DT_NULL;) {
		uint64_t value = cursor_uint(&entries, file->word_size);

		if (found == tag)
			return value;
	}
	return 0;
}

static struct bytes dynamic_table(const struct elf_file *file, uint64_t tag)
{
	uint64_t address = elf_dynamic_value(file, tag);

	return address ? elf_file_bytes_at(file, address) : (struct bytes){0};
}

/* Without section headers, only the hash tables tell how many dynamic symbols there are. */
static size_t count_hashed_symbols(const struct elf_file *file)
{
	struct cursor hash = elf_file_cursor(file, dynamic_table(file, DT_HASH));

	cursor_skip(&hash, 4);
	if (!hash.failed)
		return cursor_u32(&hash);
	hash = elf_file_cursor(file, dynamic_table(file, DT_GNU_HASH));
	uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash);
	uint32_t filter_words = cursor_u32(&hash);
	size_t last = 0;

	cursor_skip(&hash, 4);
	cursor_array(&hash, filter_words, file->word_size);
	for (uint32_t i = 0; i < buckets && !hash.failed; i++) {
		uint32_t chain = cursor_u32(&hash);

		last = MAX(last, chain);
	}
	cursor_array(&hash, last - first, 4);
	while (!(cursor_u32(&hash) & 1) && !hash.failed)
		last++;
	return hash.failed ? 0 : last + 1;
}

struct elf_symtab elf_symtab_of(const struct elf_file *file, uint32_t type)
{
	struct elf_symtab symtab = {.file = file, .count = SIZE_MAX};

	vec_each(section, &file->sections) {
		if (section->type == type && section->link < file->sections.count) {
			symtab.entries = section->stored;
			symtab.strings = file->sections.items[section->link].stored;
		} else if (section->type == SHT_GNU_versym && type == SHT_DYNSYM) {
			symtab.versions = section->stored;
		}
	}
	if (!symtab.entries.size && type == SHT_DYNSYM) {
		symtab.entries = dynamic_table(file, DT_SYMTAB);
		symtab.strings = dynamic_table(file, DT_STRTAB);
		symtab.versions = dynamic_table(file, DT_VERSYM);
		symtab.count = count_hashed_symbols(file);
	}
	while (symtab.strings.size && symtab.strings.data[symtab.strings.size - 1])
		symtab.strings.size--;
	symtab.count = MIN(symtab.count, symtab.entries.size / entry_size(file));
	return symtab;
}

struct elf_symbol elf_symtab_at(const struct elf_symtab *symtab, size_t index)
{
	size_t size = entry_size(symtab->file);
	struct cursor entry =
		elf_file_cursor(symtab->file, bytes_of(symtab->entries.data + index * size, size));
	uint32_t name = cursor_u32(&entry);
	struct elf_symbol symbol = {.name = name < symtab->strings.size
						    ? (const char *)symtab->strings.data + name
						    : ""};

	if (size == sizeof(Elf32_Sym)) {
		symbol.value = cursor_u32(&entry);
		symbol.size = cursor_u32(&entry);
	}
	uint8_t info = cursor_u8(&entry);

	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	cursor_skip(&entry, 1);
	symbol.section = cursor_u16(&entry);
	if (size == sizeof(Elf64_Sym)) {
		symbol.value = cursor_u64(&entry);
		symbol.size = cursor_u64(&entry);
	}
	return symbol;
}

bool elf_symtab_find(const struct elf_symtab *symtab, const char *name, uint64_t *value)
{
	for (size_t i = 0; i < symtab->count; i++) {
		struct elf_symbol symbol = elf_symtab_at(symtab, i);

		if (symbol.section != SHN_UNDEF && streq(symbol.name, name)) {
			*value = symbol.value;
			return true;
		}
	}
	return false;
}

/* By the Bloom filter of the dynamic linker's hash table. */
static bool may_export(const struct elf_file *file, const char *name)
{
	struct cursor table = elf_file_cursor(file, dynamic_table(file, DT_GNU_HASH));
	const uint32_t hash = (uint32_t)elf_gnu_hash(name), bits = 8U * file->word_size;

	cursor_skip(&table, 8);
	uint32_t words = cursor_u32(&table), shift = cursor_u32(&table) % 32;

	cursor_array(&table, words ? hash / bits % words : 0, file->word_size);
	uint64_t word = cursor_uint(&table, file->word_size);

	return table.failed || word >> hash % bits & word >> (hash >> shift) % bits & 1;
}

bool elf_exports(const struct elf_file *file, const char *name)
{
	if (!may_export(file, name))
		return false;
	struct elf_symtab symtab = elf_symtab_of(file, SHT_DYNSYM);
	uint64_t value;

	return elf_symtab_find(&symtab, name, &value);
}

static bool is_function(const struct elf_symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* Mapping symbols such as $x and $d, local labels, and the marks of the annobin plug-in. */
static bool is_assembler_mark(const struct elf_symbol *symbol)
{
	return symbol->type == STT_NOTYPE && (symbol->name[0] == '$' || symbol->name[0] == '.');
}

static bool is_wanted(const struct elf_symbol *symbol, const struct elf_section *section,
		      bool with_data)
{
	if (symbol->section == SHN_UNDEF || symbol->section >= SHN_LORESERVE)
		return false;
	if (!section)
		return is_function(symbol);

	/* mold names PLT entries in a way of its own. */
	if (!(section->flags & SHF_ALLOC) || starts_with(section->name, ".plt"))
		return false;
	if (symbol->type == STT_NOTYPE)
		return !is_assembler_mark(symbol) && (with_data || section->flags & SHF_EXECINSTR);
	return is_function(symbol) || (with_data && symbol->type == STT_OBJECT);
}

static uint32_t flags_of(const struct elf_symtab *symtab, size_t index,
			 const struct elf_symbol *symbol)
{
	struct cursor version =
		cursor_within(symtab->versions, 2 * index, 2, symtab->file->big_endian);

	return (symbol->binding != STB_LOCAL ? SYMBOL_EXPORTED : 0) |
	       (symbol->binding == STB_WEAK ? SYMBOL_WEAK : 0) |
	       (symbol->type == STT_GNU_IFUNC ? SYMBOL_INDIRECT : 0) |
	       (cursor_u16(&version) & VERSION_HIDDEN ? SYMBOL_OLD_VERSION : 0);
}

/* "name@@V" is today's version of a function, and "name@V" one that is kept for old programs. */
static void strip_version(struct symbol_table *table, struct elf_symbol *symbol, uint32_t *flags)
{
	const char *at = strchr(symbol->name, '@');

	if (!at)
		return;
	if (at[1] != '@')
		*flags |= SYMBOL_OLD_VERSION;
	symbol->name = arena_copy(&table->names, symbol->name, (size_t)(at - symbol->name));
}

/* ELFv1 symbols name a descriptor that points to the code; the linker names its call stubs. */
static void adapt_powerpc64(struct symbol_table *table, struct elf_symbol *symbol,
			    const struct elf_section *section, const struct elf_file *program)
{
	const char *stub = strstr(symbol->name, ".plt_call.");

	if (section && streq(section->name, ".opd")) {
		symbol->value = elf_file_word_at(program, symbol->value);
		if (!symbol->value)
			symbol->name = "";
	} else if (stub) {
		symbol->name = arena_printf(&table->names, "%s@plt", stub + strlen(".plt_call."));
	} else if (symbol->name[0] == '.') {
		symbol->name++;
	}
}

static uint64_t distance_to_section_end(const struct elf_file *file, uint64_t address)
{
	vec_each(section, &file->sections)
		if (section->flags & SHF_ALLOC && !(section->flags & SHF_TLS) &&
		    elf_section_holds(section, address))
			return section->size - (address - section->address);
	return 0;
}

/* Assembly has no such name. */
static bool is_compiled_file(const char *name)
{
	return !ends_with(name, ".o") && !ends_with(name, ".s") && !ends_with(name, ".S");
}

static size_t find_last_file(const struct elf_symtab *symtab)
{
	size_t end = symtab->count;

	while (end && elf_symtab_at(symtab, end - 1).type != STT_FILE)
		end--;
	return end - 1;
}

void elf_add_symbols(struct symbol_table *table, const struct elf_symtab *symtab,
		     const struct elf_file *program, bool with_data)
{
	const struct elf_file *file = symtab->file;
	bool in_source_file = false;
	size_t last_file = 0;
	/* This also brings the names into the CPU's cache, far faster than one by one. */
	bool has_versions =
		symtab->strings.size && memchr(symtab->strings.data, '@', symtab->strings.size);

	for (size_t i = 0; i < symtab->count; i++) {
		struct elf_symbol symbol = elf_symtab_at(symtab, i);
		const struct elf_section *section = symbol.section < file->sections.count
							    ? &file->sections.items[symbol.section]
							    : NULL;

		/* gcc's LTO units have no name, nor has GNU ld's last: what it made local. */
		if (symbol.type == STT_FILE && !last_file)
			last_file = find_last_file(symtab);
		if (symbol.type == STT_FILE)
			in_source_file =
				*symbol.name ? is_compiled_file(symbol.name) : i != last_file;
		if (!is_wanted(&symbol, section, with_data))
			continue;
		uint32_t flags = flags_of(symtab, i, &symbol);

		if (in_source_file && symbol.binding == STB_LOCAL)
			flags |= SYMBOL_STATIC;
		/* A mark at the end of a section, such as _etext, names nothing. */
		if (section && symbol.value - section->address >= section->size)
			continue;
		if (has_versions)
			strip_version(table, &symbol, &flags);
		if (file->machine == EM_PPC64)
			adapt_powerpc64(table, &symbol, section, program);
		if (file->machine == EM_ARM && is_function(&symbol))
			symbol.value &= ~UINT64_C(1); /* the Thumb bit */
		if (!symbol.size) {
			flags |= SYMBOL_LABEL;
			symbol.size = distance_to_section_end(file, symbol.value);
		}
		symbol_table_add(table, symbol.name, symbol.value, symbol.size, flags);
	}
}

void elf_add_module_symbols(struct symbol_table *table, const struct elf_symtab *symtab)
{
	uint64_t start;
	const struct elf_section *text = module_text(symtab->file, &start);

	for (size_t i = 0; text && i < symtab->count; i++) {
		struct elf_symbol symbol = elf_symtab_at(symtab, i);

		if (symbol.section == text - symtab->file->sections.items && is_function(&symbol))
			symbol_table_add(table, symbol.name + (symbol.name[0] == '.'),
					 start + symbol.value, symbol.size,
					 flags_of(symtab, i, &symbol));
	}
}

struct elf_file *elf_open_mini_debug(struct elf_file *file)
{
	struct bytes packed = elf_file_section_bytes(file, ".gnu_debugdata");
	SCOPED_BUF unpacked = {0};

	if (!packed.size || !decompress_all(CODEC_XZ, packed, &unpacked, MINI_DEBUG_LIMIT))
		return NULL;
	return elf_file_from_copy(buf_bytes(&unpacked));
}
