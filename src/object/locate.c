#include "object/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "object/debuginfod.h"
#include "object/hunt.h"
#include "object/kept_programs.h"
#include "object/origin.h"

enum { PACKED_MODULE_LIMIT = 1 << 30 };

static bool has_symfs(const struct hunt *hunt)
{
	return hunt->search->symfs && *hunt->search->symfs;
}

static struct elf_file *end_hunt(struct hunt *hunt)
{
	if (!hunt->found && hunt->trouble.size)
		vec_push(&hunt->clues->troubles,
			 xasprintf("%s" MAY_BE_MISSING, buf_string(&hunt->trouble)));
	buf_free(&hunt->trouble);
	return hunt->found;
}

static void reject(struct hunt *hunt, const char *problem)
{
	if (!hunt->problem)
		hunt->problem = problem;
}

/* For a file that could not be opened or mapped, with errno set. */
static void note_failure(struct hunt *hunt, const char *path)
{
	int cause = errno;

	if (cause == ENOEXEC)
		reject(hunt, "is not an ELF file");
	if (cause == ENOEXEC || cause == ENOENT || cause == ENOTDIR || cause == EISDIR ||
	    cause == EINVAL || cause == ENAMETOOLONG || cause == ELOOP)
		return;
	reject(hunt, cause == EACCES   ? "may not be read by this user"
		     : cause == ENOMEM ? "could not be mapped for lack of memory"
				       : "could not be read");

	/* Most places are guesses, and a closed folder need not hold the file. */
	if (!hunt->trouble.size && (cause != EACCES || access(path, F_OK) == 0 ||
				    (hunt->key && streq(path, hunt->key->path))))
		buf_printf(&hunt->trouble, "%s could not be read (%s)", path, strerror(cause));
}

static void consider(struct hunt *hunt, struct elf_file *file, int fd)
{
	const char *problem = file ? hunt->judge(hunt, file, fd) : "is not an ELF file";

	if (problem == verdict_of_twin && file->path && !hunt->trouble.size)
		buf_printf(&hunt->trouble, "%s has the recorded build id but other contents",
			   file->path);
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

	if (!file_map(fd, &packed))
		return NULL;
	if (!decompress_all(codec_detect(packed), packed, &unpacked, PACKED_MODULE_LIMIT))
		unpacked.size = 0;
	return elf_file_from_copy(buf_bytes(&unpacked));
}

/* A user's own file is no secret from them, as in an archive that root unpacked at home. */
static int open_for(const user_list *authors, const char *path)
{
	int fd = rights_open(authors, AT_FDCWD, path, 0);
	struct stat status;

	if (fd >= 0 || errno != EACCES || authors->count > 1 || (fd = file_open_regular(path)) < 0)
		return fd;
	if (fstat(fd, &status) != 0 || status.st_uid != authors->items[0].uid)
		close_fd(&fd);
	errno = EACCES;
	return fd;
}

static void try_path(struct hunt *hunt, const char *path)
{
	if (hunt->found || !path)
		return;
	SCOPED_FD fd = hunt->authors.count && !hunt->in_symfs ? open_for(&hunt->authors, path)
							      : file_open_regular(path);
	struct elf_file *file = fd < 0 ? NULL : elf_file_from_fd(fd, path);

	if (fd >= 0 && !file && strstr(path_basename(path), ".ko."))
		file = open_packed_module(fd);
	if (file)
		consider(hunt, file, fd);
	else
		note_failure(hunt, path);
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

	if (!has_symfs(hunt))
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

char *locate_in_perf_cache(const struct build_id *id, const char *path, const char *part)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char text[BUILD_ID_TEXT_SIZE];
	SCOPED_BUF full = {0};

	if (!id->size || (!folder && !home))
		return NULL;
	build_id_text(id, text);
	buf_printf(&full, "%s%s", folder ? folder : home, folder ? "" : "/.debug");
	if (path) {
		put_confined(&full, path);
		buf_printf(&full, "/%s", text);
	} else {
		buf_printf(&full, "/.build-id/%.2s/%s", text, text + 2);
	}
	return xasprintf("%s%s%s", buf_string(&full), *part ? "/" : "", part);
}

/* Anyone's twin may be in there, and a recorder would make its names the recording's. */
static void try_perf_cache(struct hunt *hunt, const char *part)
{
	if (hunt->found || hunt->search->is_live)
		return;
	SCOPED_FREE char *by_path = locate_in_perf_cache(hunt->id, hunt->key->path, part);
	SCOPED_FREE char *by_id = locate_in_perf_cache(hunt->id, NULL, part);

	try_path(hunt, by_path);
	try_path(hunt, by_id);
	if (hunt->found)
		hunt->found->is_kept_copy = true;
}

static void try_kept(struct hunt *hunt, struct elf_file *file)
{
	if (file) {
		file->is_kept_copy = true;
		consider(hunt, file, -1);
	} else if (errno != ENOEXEC) {
		note_failure(hunt, "a program in sonde's cache");
	}
}

static void try_own_cache(struct hunt *hunt)
{
	uint64_t digest = hunt->clues->fingerprint.whole;
	/* To check a copy is dear, and one of the same size has no more than the program. */
	size_t least_size = hunt->program ? hunt->program->bytes.size + 1 : 0;

	if (!hunt->found && hunt->id->size && digest)
		try_kept(hunt, kept_program_open(hunt->id, digest, least_size));

	/* A recorder takes only debug information from there, for a program that it can compare. */
	if (!hunt->found && hunt->id->size && (hunt->program || !hunt->search->is_live))
		try_kept(hunt, kept_program_open_any(hunt->id, !origin_tag(hunt->key), least_size));
}

static void try_debuginfod(struct hunt *hunt, enum debuginfod_part part)
{
	/* A recorder cannot wait for the network. */
	if (hunt->found || hunt->search->is_live)
		return;
	SCOPED_FREE char *path = debuginfod_fetch(hunt->id, part, &hunt->clues->troubles);

	try_path(hunt, path);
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
	hunt->judge = judge_debug_file_alone;
	try_recorded_path(hunt);
	try_rooted(hunt, "%s.debug", hunt->key->path);
	try_rooted(hunt, DEBUG_FOLDER "%s.debug", hunt->key->path);
	try_build_id_folder(hunt, ".debug");
	try_perf_cache(hunt, "debug");
	try_debuginfod(hunt, DEBUGINFOD_DEBUG_FILE);
}

struct elf_file *locate_image(struct clues *clues, const struct image_key *key,
			      const char **problem)
{
	static const char absent[] = "was not found";
	struct hunt hunt = {clues, clues->search, key, &key->build_id, .judge = judge_program};
	bool is_in_kernel = key->kind == IMAGE_KERNEL || key->kind == IMAGE_MODULE;

	*problem = has_symfs(&hunt) ? NULL : origin_doubt_build_id(hunt.search, key);
	if (*problem)
		return NULL;
	if (key->kind == IMAGE_VDSO)
		try_vdsos(&hunt);
	else if (key->kind == IMAGE_KERNEL)
		try_kernels(&hunt);
	else
		try_recorded_path(&hunt);
	*problem = hunt.problem ? hunt.problem : absent;

	/* Each recorder's own copy comes first. */
	if (hunt.search->by_sonde)
		try_own_cache(&hunt);
	try_perf_cache(&hunt, "elf");
	try_perf_cache(&hunt, "");
	if (!hunt.search->by_sonde)
		try_own_cache(&hunt);
	try_build_id_folder(&hunt, "");
	try_build_id_folder(&hunt, ".debug");
	try_debuginfod(&hunt, is_in_kernel ? DEBUGINFOD_DEBUG_FILE : DEBUGINFOD_EXECUTABLE);
	try_debug_file_alone(&hunt);
	if (hunt.found)
		*problem = NULL;
	else if (*problem == absent && hunt.id->size && debuginfod_has_failed())
		*problem = "is not here, and a debuginfod server failed";
	return end_hunt(&hunt);
}

/* Returns the name that the program gives its debug file, or NULL. */
static const char *read_debuglink(struct hunt *hunt)
{
	struct cursor link = elf_file_cursor(
		hunt->program, elf_file_section_bytes(hunt->program, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	cursor_skip(&link, -(strlen(name) + 1) % 4);
	hunt->debuglink_crc = cursor_u32(&link);
	hunt->has_debuglink = !link.failed;
	return link.failed ? NULL : path_basename(name);
}

static void try_debuglink(struct hunt *hunt, const char *name, const char *path)
{
	int folder_size = (int)(path_basename(path) - path);

	try_rooted(hunt, "%.*s%s", folder_size, path, name);
	try_rooted(hunt, "%.*s.debug/%s", folder_size, path, name);
	try_rooted(hunt, DEBUG_FOLDER "%.*s%s", folder_size, path, name);
}

struct elf_file *locate_debug_file(struct clues *clues, const user_list *authors,
				   const struct image_key *key, struct elf_file *program)
{
	struct hunt hunt = {clues,
			    clues->search,
			    key,
			    &program->build_id,
			    .judge = judge_debug_file,
			    .program = program};
	const char *link = read_debuglink(&hunt);

	try_build_id_folder(&hunt, ".debug");
	user_list_add_all(&hunt.authors, authors);
	if (link)
		try_debuglink(&hunt, link, key->path);
	if (link && program->path && !streq(program->path, key->path))
		try_debuglink(&hunt, link, program->path);
	if (hunt.id->size) {
		try_rooted(&hunt, "%s.debug", key->path);
		try_rooted(&hunt, DEBUG_FOLDER "%s.debug", key->path);
		try_rooted(&hunt, DEBUG_FOLDER "%s", key->path);
	}
	vec_free(&hunt.authors);
	try_perf_cache(&hunt, "debug");

	/* The program may have been stripped since it was recorded. */
	if (!hunt.found && !elf_file_section(program, ".debug_frame")) {
		try_own_cache(&hunt);
		try_perf_cache(&hunt, "elf");
	}
	try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
	return end_hunt(&hunt);
}

struct elf_file *locate_companion(struct clues *clues, const user_list *authors, const char *path,
				  const struct build_id *id)
{
	struct hunt hunt = {clues, clues->search, NULL, id, .judge = judge_by_id};

	user_list_add_all(&hunt.authors, authors);

	try_rooted(&hunt, "%s", path);
	vec_free(&hunt.authors);
	try_build_id_folder(&hunt, ".debug");
	try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
	return end_hunt(&hunt);
}
