#include "record/events/uprobe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/vec.h"
#include "object/elf_file.h"
#include "symbol/demangle.h"

enum { EVENT_NAME_MAX = 63 }; /* the kernel's limit */

typedef VEC(uint64_t) offset_list;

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

/*
 * Appends the file offset of each function of that name. A C++ or Rust name may be mangled or not;
 * without its parameters it stands for all overloads.
 */
static bool uprobe_find_sites(const char *path, const char *function, offset_list *offsets,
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

/* A name without a slash is a file here, or else a command. */
static char *locate_program(const char *program)
{
	const char *path = getenv("PATH");
	SCOPED_STRING_LIST folders = {0};

	if (path && !strchr(program, '/') && access(program, F_OK) != 0)
		string_list_split(&folders, path, ":");
	vec_each(folder, &folders) {
		char *candidate = xasprintf("%s/%s", *folder, program);

		if (access(candidate, X_OK) == 0)
			return candidate;
		free(candidate);
	}
	return xstrdup(program);
}

/* The kernel takes only C identifiers: "ns::f(int)" becomes "ns_f_int". */
static char *event_name_for(const char *function)
{
	struct buf name = {0};
	bool separate = isdigit((unsigned char)*function);

	for (const char *at = function; *at && name.size + 2 <= EVENT_NAME_MAX; at++) {
		if (!isalnum((unsigned char)*at) && *at != '_') {
			separate = true;
			continue;
		}
		if (separate)
			buf_putc(&name, '_');
		separate = false;
		buf_putc(&name, *at);
	}
	return buf_string(&name);
}

static bool undefine(int tracefs, const char *command)
{
	return tracefs_append(tracefs, "uprobe_events", command) || errno != EBUSY;
}

/* The program is named by a descriptor, because a definition cannot hold spaces. */
static bool define(int tracefs, const char *event, bool on_return, const char *path,
		   const offset_list *offsets, struct error *err)
{
	SCOPED_FD program = file_open_regular(path);

	if (program < 0)
		return error_errno(err, "cannot open %s", path);
	vec_each(offset, offsets) {
		SCOPED_FREE char *definition =
			xasprintf("%c:%s /proc/self/fd/%d:0x%" PRIx64 "%s\n", on_return ? 'r' : 'p',
				  event, program, *offset, on_return ? " retval=$retval" : "");

		if (tracefs_append(tracefs, "uprobe_events", definition))
			continue;
		if (errno == EACCES || errno == EPERM)
			return error_set(err, "a uprobe needs root");
		if (errno == ENOENT)
			return error_set(err, "this kernel lacks CONFIG_UPROBE_EVENTS");
		return error_errno(err, "the kernel refused a uprobe in %s", path);
	}
	return true;
}

static struct uprobe *install(int tracefs, bool on_return, const char *path, const char *function,
			      const offset_list *offsets, struct error *err)
{
	SCOPED_FREE char *system = tracefs_unique_name("");
	SCOPED_FREE char *name = event_name_for(function);
	SCOPED_FREE char *event = xasprintf("%s/%s", system, name);
	SCOPED_FREE char *removal = xasprintf("-:%s\n", event);
	struct tracefs_janitor janitor;

	if (!tracefs_janitor_start(&janitor, tracefs, undefine, removal)) {
		error_errno(err, "cannot start a process");
		return NULL;
	}
	if (!define(tracefs, event, on_return, path, offsets, err)) {
		tracefs_janitor_dismiss(&janitor);
		return NULL;
	}

	struct uprobe *uprobe = NEW(struct uprobe);

	uprobe->name = xasprintf("%s:%s", on_return ? "uretprobe" : "uprobe", name);
	uprobe->kernel_name = xasprintf("%s:%s", system, name);
	uprobe->janitor = janitor;
	return uprobe;
}

struct uprobe *uprobe_add(int tracefs, const char *spec, struct error *err)
{
	const char *program = strchr(spec, ':') + 1, *colon = strchr(program, ':');

	if (!colon || colon == program || !colon[1]) {
		error_usage(err, "a uprobe is written uprobe:PROGRAM:FUNCTION");
		return NULL;
	}

	SCOPED_FREE char *name = xstrndup(program, (size_t)(colon - program));
	SCOPED_FREE char *path = locate_program(name);
	SCOPED_VEC offset_list offsets = {0};
	struct uprobe *uprobe = NULL;

	if (uprobe_find_sites(path, colon + 1, &offsets, err))
		uprobe = install(tracefs, starts_with(spec, "uretprobe:"), path, colon + 1,
				 &offsets, err);
	return uprobe;
}

void uprobe_remove(struct uprobe *uprobe)
{
	tracefs_janitor_dismiss(&uprobe->janitor);
	free(uprobe->name);
	free(uprobe->kernel_name);
	free(uprobe);
}
