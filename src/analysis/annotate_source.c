/* The text of source lines, but only from files that can be the ones that were compiled. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/annotate.h"
#include "base/clock.h"
#include "base/file.h"
#include "object/elf_file.h"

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
	const char *path;
	struct bytes mapping;
	VEC(struct bytes) lines;
};

typedef VEC(struct source_file) source_list;

static uint64_t changed_at(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? timespec_ns(status.st_mtim) : UINT64_MAX;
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

static struct source_file load(const struct sampled_function *sampled,
			       const struct source_search *search, const char *path)
{
	struct opening opening = {0};

	image_list_users(sampled->image, &opening.users);
	SCOPED_FD fd = open_source(&opening, search, path);
	struct source_file file = {opening.was_denied ? SOURCE_FORBIDDEN : SOURCE_MISSING,
				   .path = path};

	vec_free(&opening.users);
	if (fd < 0)
		return file;
	if (!file_map(fd, &file.mapping))
		return (struct source_file){SOURCE_UNMAPPED, .path = path};
	uint64_t read_at =
		sampled->function->language ? sampled->recorded_at : built_at(sampled->image);
	bool is_newer = !search->trusts_newer && changed_at(fd) > read_at;
	struct cursor cursor = cursor_over(file.mapping, false);

	file.state = is_newer ? SOURCE_NEWER : SOURCE_USED;
	for (struct bytes line; !is_newer && cursor_line(&cursor, &line);)
		vec_push(&file.lines, line);
	return file;
}

static void describe(const source_list *files, bool is_built, string_list *notes)
{
	const char *const reasons[SOURCE_STATE_COUNT] = {
		[SOURCE_MISSING] = "not found; say where it is with --prefix and --prefix-strip",
		[SOURCE_FORBIDDEN] =
			"not shown, as you or the program's user may not read it; --prefix names a folder to read with your own rights",
		[SOURCE_UNMAPPED] =
			"there, but could not be mapped; ulimit -v and vm.max_map_count set limits",
		[SOURCE_NEWER] =
			is_built ? "newer than the build; --trust-source shows it all the same"
				 : "newer than the recording; --trust-source shows it all the same",
		[SOURCE_SHORTER] =
			is_built ? "another version, with fewer lines than the build had"
				 : "another version, with fewer lines than the one that ran",
	};

	for (enum source_state state = SOURCE_MISSING; state < SOURCE_STATE_COUNT; state++) {
		const char *first = NULL;
		size_t count = 0;

		vec_each(file, files)
			if (file->state == state && count++ == 0)
				first = file->path;
		if (count == 1)
			string_list_printf(notes, "the source %s is %s", first, reasons[state]);
		else if (count)
			string_list_printf(notes, "the source %s (like %zu more) is %s", first,
					   count - 1, reasons[state]);
	}
}

void annotation_read_sources(struct annotation *annotation, const struct sampled_function *sampled,
			     const struct source_search *search)
{
	SCOPED(intern_free) struct intern paths = {0};
	SCOPED_VEC source_list files = {0};

	/* First every line, as a file that lacks one is not used at all. */
	vec_each(line, &annotation->lines) {
		uint32_t id = intern_add_string(&paths, line->file);

		if (id == files.count)
			vec_push(&files, load(sampled, search, line->file));
		if (files.items[id].state == SOURCE_USED &&
		    line->number > files.items[id].lines.count)
			files.items[id].state = SOURCE_SHORTER;
	}
	vec_each(line, &annotation->lines) {
		const struct source_file *file =
			&files.items[intern_add_string(&paths, line->file)];

		if (file->state != SOURCE_USED || !line->number)
			continue;
		struct bytes text = file->lines.items[line->number - 1];

		line->text = arena_copy(&annotation->arena, text.data, text.size);
	}
	describe(&files, !sampled->function->language, &annotation->notes);
	vec_each(file, &files) {
		file_unmap(&file->mapping);
		vec_free(&file->lines);
	}
}
