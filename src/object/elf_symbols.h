/* The names of ELF files' code. Tables borrow from the files; addresses are link-time. */
#pragma once

#include "object/elf_file.h"
#include "object/symbol_table.h"

/* A symbol table as it lies in a file. */
struct elf_symtab {
	const struct elf_file *file;
	struct bytes entries, strings, versions;
	size_t count;
};

struct elf_symbol {
	const char *name;
	uint64_t value, size;
	uint16_t section;
	uint8_t type, binding;
};

/* The value of an entry such as DT_RELA in the dynamic segment; 0 if there is none. */
uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The count is 0 if the file has no such table. */
struct elf_symtab elf_symtab_of(const struct elf_file *file, uint32_t type);

/* `index` is below the count. */
struct elf_symbol elf_symtab_at(const struct elf_symtab *symtab, size_t index);

bool elf_symtab_find(const struct elf_symtab *symtab, const char *name, uint64_t *value);

/* Whether the file defines a symbol for others to use. Most files that do not cost a page or two.
 */
bool elf_exports(const struct elf_file *file, const char *name);

/*
 * Adds the functions of `symtab`, and with `with_data` its variables. `program` is the file that
 * ran, which is not the table's own if that is a debug file.
 */
void elf_add_symbols(struct symbol_table *table, const struct elf_symtab *symtab,
		     const struct elf_file *program, bool with_data);

/* Adds the functions in a kernel module's .text, where module_text() puts them. */
void elf_add_module_symbols(struct symbol_table *table, const struct elf_symtab *symtab);

/* The file packed in .gnu_debugdata (MiniDebugInfo), for the caller to close; or NULL. */
struct elf_file *elf_open_mini_debug(struct elf_file *file);

/* In go_symbols.c: the functions in a Go program's run-time table, which stripping leaves. */
void go_add_symbols(struct symbol_table *symbols, const struct elf_file *program);
bool elf_is_go(const struct elf_file *file);

/* In stubs.c: `name@plt` for each PLT entry. `functions` is sorted, and names the indirect ones. */
void plt_add_symbols(struct symbol_table *table, const struct elf_file *program,
		     const struct symbol_table *functions);

/* In stubs.c: the name of each exported function that is only a way into unnamed code. */
void vdso_add_symbols(struct symbol_table *table, const struct elf_file *vdso,
		      const struct symbol_table *functions);
