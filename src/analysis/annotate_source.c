#include "analysis/annotate_source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "object/elf_file.h"
#include "object/image_users.h"

enum source_state {
	SOURCE_USED,
	SOURCE_MISSING,
	SOURCE_FORBIDDEN,
	SOURCE_UNMAPPED,
	SOURCE_NEWER,
	SOURCE_SHORTER,
	SOURCE_STATE_COUNT
};

struct source_file {
	enum source_state state;
	struct bytes mapping;
	VEC(struct bytes) lines;
};

static uint64_t changed_at(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return UINT64_MAX;
	return (uint64_t)status.st_mtim.tv_sec * NS_PER_SEC + (uint64_t)status.st_mtim.tv_nsec;
}

/* The age of the oldest copy: one in a cache is younger than the build. */
static uint64_t built_at(struct image *image)
{
	const struct elf_file *file = image_file(image), *debug = image_debug_file(image);
	const char *paths[] = {file->path, debug ? debug->path : NULL, image->key.path};
	uint64_t oldest = UINT64_MAX;

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		SCOPED_FD fd = paths[i] ? file_open_regular(paths[i]) : -1;
		struct build_id id = fd >= 0 ? elf_build_id_of_fd(fd) : (struct build_id){0};

		if (fd >= 0 && build_id_equal(&id, &file->build_id))
			oldest = MIN(oldest, changed_at(fd));
	}
	return oldest == UINT64_MAX ? 0 : oldest;
}

struct opening {
	user_list users; /* who may have chosen the path */
	bool was_denied;
};

static int open_below(struct opening *opening, const char *folder, const char *path,
		      bool is_trusted)
{
	SCOPED_FD top = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (top < 0)
		return -1;
	int fd = rights_open(&opening->users, top, path + strspn(path, "/"), 0);

	if (fd >= 0 || errno != EACCES)
		return fd;
	opening->was_denied = true;
	return is_trusted ? rights_open_below(top, path) : -1;
}

static int open_source(struct opening *opening, const struct source_search *search,
		       const char *path)
{
	const char *tail = path;

	for (uint64_t i = 0; i < search->prefix_strip && *tail && strchr(tail + 1, '/'); i++)
		tail = strchr(tail + 1, '/');
	/* Whoever names a folder of sources means all that is in it to be shown. */
	int fd = open_below(opening, search->prefix, tail, true);

	/* A relative path is below a folder that the compiler was told to conceal. */
	if (fd >= 0 || path[0] != '/')
		return fd;
	fd = open_below(opening, search->symfs, path, false);
	return fd >= 0 ? fd : open_below(opening, "/", path, false);
}

static struct source_file load(const struct source_files *sources, const char *path)
{
	struct opening opening = {0};

	image_list_users(sources->image, &opening.users);
	SCOPED_FD fd = open_source(&opening, sources->search, path);
	struct source_file file = {.state = opening.was_denied ? SOURCE_FORBIDDEN : SOURCE_MISSING};

	vec_free(&opening.users);
	if (fd < 0)
		return file;
	if (!file_map(fd, &file.mapping))
		return (struct source_file){.state = SOURCE_UNMAPPED};
	bool is_newer = !sources->search->trusts_newer && changed_at(fd) > built_at(sources->image);
	struct cursor cursor = cursor_over(file.mapping, false);

	file.state = is_newer ? SOURCE_NEWER : SOURCE_USED;
	for (struct bytes line; !is_newer && cursor_line(&cursor, &line);)
		vec_push(&file.lines, line);
	return file;
}

void source_files_expect(struct source_files *sources, const char *path, uint32_t line)
{
	uint32_t id = intern_add_string(&sources->paths, path);

	if (id == sources->files.count)
		vec_push(&sources->files, load(sources, path));
	struct source_file *file = &sources->files.items[id];

	if (file->state == SOURCE_USED && line > file->lines.count)
		file->state = SOURCE_SHORTER;
}

struct bytes source_files_line(const struct source_files *sources, const char *path, uint32_t line)
{
	const struct source_file *file =
		&sources->files.items[intern_find(&sources->paths, path, strlen(path))];

	return file->state == SOURCE_USED && line ? file->lines.items[line - 1] : (struct bytes){0};
}

void source_files_describe(const struct source_files *sources, string_list *notes)
{
	static const char *const reasons[SOURCE_STATE_COUNT] = {
		[SOURCE_MISSING] = "not found; say where it is with --prefix and --prefix-strip",
		[SOURCE_FORBIDDEN] =
			"not shown, as you or the program's user may not read it; --prefix names a folder to read with your own rights",
		[SOURCE_UNMAPPED] =
			"there, but could not be mapped; ulimit -v and vm.max_map_count set limits",
		[SOURCE_NEWER] = "newer than the build; --trust-source shows it all the same",
		[SOURCE_SHORTER] = "another version, with fewer lines than the build had",
	};

	for (enum source_state state = SOURCE_MISSING; state < SOURCE_STATE_COUNT; state++) {
		const char *first = NULL;
		size_t count = 0;

		for (uint32_t id = 0; id < sources->files.count; id++)
			if (sources->files.items[id].state == state && count++ == 0)
				first = intern_string(&sources->paths, id);
		if (count == 1)
			vec_push(notes, xasprintf("the source %s is %s", first, reasons[state]));
		else if (count)
			vec_push(notes, xasprintf("the source %s (like %zu more) is %s", first,
						  count - 1, reasons[state]));
	}
}

void source_files_free(struct source_files *sources)
{
	vec_each(file, &sources->files) {
		file_unmap(&file->mapping);
		vec_free(&file->lines);
	}
	vec_free(&sources->files);
	intern_free(&sources->paths);
}
