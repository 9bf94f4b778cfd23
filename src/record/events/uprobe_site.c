#include "record/events/uprobe_site.h"

#include <gelf.h>

#include "base/file.h"
#include "object/elf_file.h"
#include "symbol/demangle.h"

struct search {
	struct elf_file *file;
	const char *function;
	offset_list *offsets;
	bool found_resolver;
};

static bool demangles_to(const char *symbol, const char *function)
{
	SCOPED_BUF name = {0};

	return demangle(&name, symbol,
			strchr(function, '(') ? DEMANGLE_SIGNATURE : DEMANGLE_NAME) &&
	       streq(buf_string(&name), function);
}

static bool names_function(const char *symbol, const char *function)
{
	/* A symbol table may append the version, as in "malloc@@GLIBC_2.2.5". */
	if (bytes_equal(bytes_of(symbol, strcspn(symbol, "@")), bytes_of_string(function)))
		return true;
	/* A clone such as ".cold" is a part of a function, not its entry. */
	return symbol[0] == '_' && !strstr(symbol, ".cold") && demangles_to(symbol, function);
}

/* The first instruction that every call runs. */
static uint64_t entry_address(const struct elf_file *file, const GElf_Sym *symbol)
{
	if (file->machine != EM_PPC64)
		return symbol->st_value;
	if ((file->flags & EF_PPC64_ABI) == 2)
		return symbol->st_value + (uint64_t)PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other);

	struct cursor descriptor = elf_file_cursor(file, elf_file_bytes_at(file, symbol->st_value));

	return cursor_u64(&descriptor);
}

static void add_site(struct search *search, const GElf_Sym *symbol)
{
	uint64_t offset;

	if (!elf_file_offset_of(search->file, entry_address(search->file, symbol), &offset))
		return;
	vec_each(known, search->offsets)
		if (*known == offset)
			return;
	vec_push(search->offsets, offset);
}

static void search_table(struct search *search, Elf_Scn *section, size_t names)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(search->file->elf, names, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !name || !names_function(name, search->function))
			continue;
		if (type == STT_FUNC)
			add_site(search, &symbol);
		else
			search->found_resolver = true;
	}
}

bool uprobe_find_sites(const char *path, const char *function, offset_list *offsets,
		       struct error *err)
{
	SCOPED_FD fd = file_open_regular(path);

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);

	struct search search = {elf_file_from_fd(fd, path), function, offsets, false};
	GElf_Shdr header;

	if (!search.file)
		return error_set(err, "%s is no ELF program or library, so it takes no uprobe",
				 path);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(search.file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			search_table(&search, section, header.sh_link);
	elf_file_close(search.file);
	if (search.found_resolver)
		return error_set(err,
				 "%s picks one of several versions of %s when it is loaded; "
				 "name the version that this CPU uses",
				 path, function);
	if (!offsets->count)
		return error_set(err,
				 "%s has no function %s: it may be inlined, stripped or in a "
				 "library; `nm -C` shows the names",
				 path, function);
	return true;
}
