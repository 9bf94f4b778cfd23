#include "object/locate.h"

#include <errno.h>
#include <sys/auxv.h>
#include <zlib.h>

#include "base/cache.h"
#include "base/decompress.h"
#include "base/file.h"
#include "object/debuginfod.h"
#include "object/elf_symbols.h"
#include "object/origin.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum { PACKED_MODULE_LIMIT = 1 << 30 };

/* One search. Once `found` is set, further tries do nothing. */
struct hunt {
	const struct image_search *search;
	const struct image_key *key;
	const struct build_id *id;

	/* NULL to take the file, or why not. `fd` is -1 for a file in memory. */
	const char *(*judge)(const struct hunt *hunt, const struct elf_file *file, int fd);
	bool in_symfs;
	const struct elf_file *program;
	uint32_t debuglink_crc;

	struct elf_file *found;
	const char *problem; /* with the first file that was there */
};

static void reject(struct hunt *hunt, const char *problem)
{
	if (!hunt->problem)
		hunt->problem = problem;
}

static void consider(struct hunt *hunt, struct elf_file *file, int fd)
{
	const char *problem = file ? hunt->judge(hunt, file, fd) : "is not an ELF file";

	if (problem) {
		reject(hunt, problem);
		elf_file_close(file);
	} else {
		hunt->found = file;
	}
}

static struct elf_file *open_packed_module(int fd)
{
	SCOPED(file_unmap) struct bytes packed = {0};
	SCOPED_BUF unpacked = {0};

	if (!file_map(fd, &packed) ||
	    !decompress_all(codec_detect(packed), packed, &unpacked, PACKED_MODULE_LIMIT))
		return NULL;
	return elf_file_from_copy(buf_bytes(&unpacked));
}

static void try_path(struct hunt *hunt, const char *path)
{
	if (hunt->found || !path)
		return;
	SCOPED_FD fd = file_open_regular(path);

	if (fd < 0) {
		if (errno == EACCES)
			reject(hunt, "may not be read by this user");
		return;
	}
	struct elf_file *file = elf_file_from_fd(fd, path);

	if (!file && strstr(path_basename(path), ".ko."))
		file = open_packed_module(fd);
	consider(hunt, file, fd);
}

/* Appends `path` as if `out` were the root folder, which ".." cannot leave. */
static void put_confined(struct buf *out, const char *path)
{
	size_t root_size = out->size;

	for (size_t size; *path; path += size + (path[size] == '/')) {
		size = strcspn(path, "/");
		if (size == 2 && starts_with(path, "..")) {
			while (out->size > root_size && out->data[--out->size] != '/')
				continue;
		} else if (size && !(size == 1 && *path == '.')) {
			buf_putc(out, '/');
			buf_put(out, path, size);
		}
	}
}

static void try_in_symfs(struct hunt *hunt, const char *path)
{
	SCOPED_BUF full = {0};

	if (!hunt->search->symfs || !*hunt->search->symfs)
		return;
	buf_puts(&full, hunt->search->symfs);
	put_confined(&full, path);
	hunt->in_symfs = true;
	try_path(hunt, buf_string(&full));
	hunt->in_symfs = false;
}

/* Tries a path of the recorded machine's: under --symfs, then here. */
static PRINTF_LIKE(2, 3) void try_rooted(struct hunt *hunt, const char *format, ...)
{
	SCOPED_BUF path = {0};
	va_list args;

	va_start(args, format);
	buf_vprintf(&path, format, args);
	va_end(args);
	try_in_symfs(hunt, buf_string(&path));
	try_path(hunt, buf_string(&path));
}

static void try_build_id_folder(struct hunt *hunt, const char *suffix)
{
	char text[BUILD_ID_TEXT_SIZE];

	if (hunt->found || !hunt->id->size)
		return;
	build_id_text(hunt->id, text);
	SCOPED_FREE char *name = xasprintf(".build-id/%.2s/%s%s", text, text + 2, suffix);

	try_in_symfs(hunt, name);
	try_rooted(hunt, DEBUG_FOLDER "/%s", name);
}

char *locate_cache_name(const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	return xasprintf("%s.elf", build_id_text(id, text));
}

char *locate_in_perf_cache(const struct build_id *id, const char *part)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char text[BUILD_ID_TEXT_SIZE];

	if (!id->size || (!folder && !home))
		return NULL;
	build_id_text(id, text);
	return xasprintf("%s%s/.build-id/%.2s/%s%s%s", folder ? folder : home,
			 folder ? "" : "/.debug", text, text + 2, *part ? "/" : "", part);
}

static void try_perf_cache(struct hunt *hunt, const char *part)
{
	SCOPED_FREE char *path = locate_in_perf_cache(hunt->id, part);

	try_path(hunt, path);
}

static void try_own_cache(struct hunt *hunt)
{
	if (hunt->found || !hunt->id->size)
		return;
	SCOPED_FREE char *name = locate_cache_name(hunt->id);
	SCOPED_FD fd = cache_open(name);

	if (fd >= 0)
		consider(hunt, elf_file_from_fd(fd, NULL), fd);
}

static void try_debuginfod(struct hunt *hunt, enum debuginfod_part part)
{
	/* A recorder cannot wait for the network. */
	if (hunt->found || hunt->search->is_live)
		return;
	SCOPED_FREE char *path = debuginfod_fetch(hunt->id, part);

	try_path(hunt, path);
}

static bool runs_on(uint16_t kernel_machine, uint16_t machine)
{
	return !kernel_machine || machine == kernel_machine ||
	       (kernel_machine == EM_X86_64 && machine == EM_386) ||
	       (kernel_machine == EM_AARCH64 && machine == EM_ARM) ||
	       (kernel_machine == EM_PPC64 && machine == EM_PPC);
}

static const char *judge_by_id(const struct hunt *hunt, const struct elf_file *file, int fd)
{
	(void)fd;
	if (hunt->id->size && !build_id_equal(hunt->id, &file->build_id))
		return "is another build than the recorded one";
	return NULL;
}

/* For a file that the user named or the recording holds. */
static const char *judge_given(const struct hunt *hunt, const struct elf_file *file, int fd)
{
	if (!hunt->id->size && !runs_on(hunt->search->elf_machine, file->machine))
		return "is for another architecture";
	return judge_by_id(hunt, file, fd);
}

static const char *judge_program(const struct hunt *hunt, const struct elf_file *file, int fd)
{
	const char *problem = judge_given(hunt, file, fd);

	if (problem)
		return problem;

	if (hunt->key->kind == IMAGE_FILE && file->lacks_code)
		return "holds only debug information";
	if (hunt->id->size || hunt->in_symfs)
		return NULL;
	if (hunt->key->inode && origin_is_recorded_inode(hunt->key, fd) &&
	    !origin_was_rewritten(hunt->search, hunt->key, fd))
		return NULL;
	if (!origin_is_this_host(hunt->search))
		return "was recorded on another host without a build id";
	return hunt->key->inode ? "was replaced after it was recorded without a build id" : NULL;
}

static bool has_symfs(const struct hunt *hunt)
{
	return hunt->search->symfs && *hunt->search->symfs;
}

static void try_recorded_path(struct hunt *hunt)
{
	static const char deleted[] = " (deleted)";
	const char *recorded = hunt->key->path;
	bool was_deleted = ends_with(recorded, deleted);
	SCOPED_FREE char *path =
		xstrndup(recorded, strlen(recorded) - (was_deleted ? strlen(deleted) : 0));

	if (*path == '[')
		return;
	try_in_symfs(hunt, path);
	if (hunt->id->size)
		try_in_symfs(hunt, path_basename(path));

	/* Without an id, this host's file is no stand-in for one deleted or elsewhere. */
	if (hunt->id->size || (!has_symfs(hunt) && (!was_deleted || hunt->key->inode)))
		try_path(hunt, path);
	if (was_deleted)
		reject(hunt, "was deleted");
}

static struct bytes own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return (struct bytes){0};
	return bytes_of(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static void try_vdso_bytes(struct hunt *hunt, struct bytes bytes)
{
	if (!hunt->found && bytes.size)
		consider(hunt, elf_file_from_copy(bytes), -1);
}

static void try_vdsos(struct hunt *hunt)
{
	/* Where no id tells, a 32-bit task's vdso must not be taken for the usual one. */
	if (!hunt->id->size && !streq(hunt->key->path, "[vdso]"))
		return;
	hunt->judge = judge_given;
	try_vdso_bytes(hunt, hunt->search->vdso);
	try_in_symfs(hunt, "vdso.so");
	try_in_symfs(hunt, "[vdso]");
	if (hunt->id->size || origin_is_this_release(hunt->search))
		try_vdso_bytes(hunt, own_vdso());
	try_perf_cache(hunt, "vdso");
	hunt->problem = NULL;
}

static void try_kernels(struct hunt *hunt)
{
	static const char *const places[] = {
		"/boot/vmlinux-%s",
		DEBUG_FOLDER "/boot/vmlinux-%s",
		DEBUG_FOLDER "/lib/modules/%s/vmlinux",
		"/lib/modules/%s/build/vmlinux",
	};
	const char *release = hunt->search->os_release;

	hunt->judge = judge_given;
	try_path(hunt, hunt->search->vmlinux_path);
	const char *problem = hunt->problem;

	try_in_symfs(hunt, "vmlinux");
	for (size_t i = 0; hunt->id->size && release && i < COUNT_OF(places); i++)
		try_rooted(hunt, places[i], path_basename(release));
	hunt->problem = problem;
}

/* The last resort: it gives names and lines, but has no code and no .eh_frame. */
static void try_debug_file_alone(struct hunt *hunt)
{
	if (hunt->found || hunt->key->kind != IMAGE_FILE || !hunt->id->size ||
	    hunt->search->is_live)
		return;
	hunt->judge = judge_by_id;
	try_recorded_path(hunt);
	try_rooted(hunt, "%s.debug", hunt->key->path);
	try_rooted(hunt, DEBUG_FOLDER "%s.debug", hunt->key->path);
	try_build_id_folder(hunt, ".debug");
	try_perf_cache(hunt, "debug");
	try_debuginfod(hunt, DEBUGINFOD_DEBUG_FILE);
	if (hunt->found && hunt->found->lacks_code && !elf_file_restore_offsets(hunt->found)) {
		elf_file_close(hunt->found);
		hunt->found = NULL;
	}
}

struct elf_file *locate_image(const struct image_search *search, const struct image_key *key,
			      const char **problem)
{
	struct hunt hunt = {
		.search = search, .key = key, .id = &key->build_id, .judge = judge_program};
	bool is_in_kernel = key->kind == IMAGE_KERNEL || key->kind == IMAGE_MODULE;

	*problem = has_symfs(&hunt) ? NULL : origin_doubt_build_id(search, key);
	if (*problem)
		return NULL;
	if (key->kind == IMAGE_VDSO)
		try_vdsos(&hunt);
	else if (key->kind == IMAGE_KERNEL)
		try_kernels(&hunt);
	else
		try_recorded_path(&hunt);
	*problem = hunt.problem ? hunt.problem : "was not found";

	try_own_cache(&hunt);
	try_perf_cache(&hunt, "elf");
	try_perf_cache(&hunt, "");
	try_build_id_folder(&hunt, "");
	try_build_id_folder(&hunt, ".debug");
	try_debuginfod(&hunt, is_in_kernel ? DEBUGINFOD_DEBUG_FILE : DEBUGINFOD_EXECUTABLE);
	try_debug_file_alone(&hunt);
	if (hunt.found)
		*problem = NULL;
	return hunt.found;
}

static const char *judge_debug_file(const struct hunt *hunt, const struct elf_file *file, int fd)
{
	bool adds_symbols = elf_symtab_of(file, SHT_SYMTAB).count >
			    elf_symtab_of(hunt->program, SHT_SYMTAB).count;

	if (!adds_symbols && !elf_file_section(file, ".debug_info") &&
	    !elf_file_section(file, ".debug_line") && !elf_file_section(file, ".debug_frame"))
		return "adds nothing";
	if (!hunt->id->size &&
	    crc32_z(0, file->bytes.data, file->bytes.size) != hunt->debuglink_crc)
		return "has another checksum";
	return judge_by_id(hunt, file, fd);
}

static void try_debuglink(struct hunt *hunt, struct elf_file *program, const char *path)
{
	struct cursor link =
		elf_file_cursor(program, elf_file_section_bytes(program, ".gnu_debuglink"));
	const char *name = cursor_string(&link);
	int folder_size = (int)(path_basename(path) - path);

	cursor_skip(&link, -(strlen(name) + 1) % 4);
	hunt->debuglink_crc = cursor_u32(&link);
	if (link.failed)
		return;
	name = path_basename(name);
	try_rooted(hunt, "%.*s%s", folder_size, path, name);
	try_rooted(hunt, "%.*s.debug/%s", folder_size, path, name);
	try_rooted(hunt, DEBUG_FOLDER "%.*s%s", folder_size, path, name);
}

struct elf_file *locate_debug_file(const struct image_search *search, const struct image_key *key,
				   struct elf_file *program)
{
	struct hunt hunt = {.search = search,
			    .key = key,
			    .id = &program->build_id,
			    .judge = judge_debug_file,
			    .program = program};

	try_build_id_folder(&hunt, ".debug");
	try_debuglink(&hunt, program, key->path);
	if (program->path && !streq(program->path, key->path))
		try_debuglink(&hunt, program, program->path);
	if (hunt.id->size) {
		try_rooted(&hunt, "%s.debug", key->path);
		try_rooted(&hunt, DEBUG_FOLDER "%s.debug", key->path);
		try_rooted(&hunt, DEBUG_FOLDER "%s", key->path);
	}
	try_perf_cache(&hunt, "debug");

	/* The program may have been stripped since it was recorded. */
	if (!hunt.found && !elf_file_section(program, ".debug_frame")) {
		try_own_cache(&hunt);
		try_perf_cache(&hunt, "elf");
	}
	try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
	return hunt.found;
}

struct elf_file *locate_companion(const struct image_search *search, const char *path,
				  const struct build_id *id)
{
	struct hunt hunt = {.search = search, .id = id, .judge = judge_by_id};

	try_rooted(&hunt, "%s", path);
	try_build_id_folder(&hunt, ".debug");
	try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
	return hunt.found;
}
