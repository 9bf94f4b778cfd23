#include "object/kept_programs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/mapping_guard.h"
#include "object/twins.h"

/* Where the link points once two programs have had the id: at nothing. */
#define SHARED_ID "twins"

static char *name_of_copy(const struct build_id *id, uint64_t digest)
{
	char text[BUILD_ID_TEXT_SIZE];

	return xasprintf("%s-%016" PRIx64 ".elf", build_id_text(id, text), digest);
}

static char *name_of_link(const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	return xasprintf("%s.elf", build_id_text(id, text));
}

static struct elf_file *open_entry(const char *name, size_t least_size)
{
	SCOPED_FD fd = cache_open(name);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size < least_size) {
		close_fd(&fd);
		errno = ENOENT;
	}
	return fd < 0 ? NULL : elf_file_from_fd(fd, NULL);
}

struct elf_file *kept_program_open(const struct build_id *id, uint64_t digest, size_t least_size)
{
	SCOPED_FREE char *name = name_of_copy(id, digest);
	struct elf_file *file = open_entry(name, least_size);

	if (file ? digest_of_mapping(file->bytes) == digest : errno != ENOEXEC)
		return file;
	elf_file_close(file);
	cache_remove(name);
	errno = ENOENT;
	return NULL;
}

static struct elf_file *open_target(const struct build_id *id, const char *target,
				    size_t least_size)
{
	const char *dash = strchr(target, '-');

	errno = ENOENT;
	return dash ? kept_program_open(id, strtoull(dash + 1, NULL, 16), least_size) : NULL;
}

struct elf_file *kept_program_open_any(const struct build_id *id, bool unchecked_too,
				       size_t least_size)
{
	SCOPED_FREE char *link = name_of_link(id);
	SCOPED_FREE char *target = cache_read_link(link);

	errno = ENOENT;
	if (target)
		return open_target(id, target, least_size);
	return unchecked_too ? open_entry(link, least_size) : NULL;
}

static void link_id(struct elf_file *file, const char *name)
{
	SCOPED_FREE char *link = name_of_link(&file->build_id);
	SCOPED_FREE char *target = cache_read_link(link);

	if (target && (streq(target, name) || streq(target, SHARED_ID)))
		return;
	struct elf_file *other = target ? open_target(&file->build_id, target, 0) : NULL;
	struct fingerprint known = other ? twins_fingerprint(other, NULL) : (struct fingerprint){0};

	/* A stripped program has the id of the whole one, which is worth more. */
	if (twins_differ(&known, file) || twins_are_certain(file))
		cache_link(link, SHARED_ID);
	else if (!other || other->bytes.size <= file->bytes.size)
		cache_link(link, name);
	elf_file_close(other);
}

/* The copy takes the original's place in memory, so that what points there stays good. */
static bool switch_to_copy(struct elf_file *file, const char *name)
{
	SCOPED_FD fd = cache_open(name);
	SCOPED(file_unmap) struct bytes copy = {0};

	return fd >= 0 && file_map(fd, &copy) && mappings_are_equal(copy, file->bytes) &&
	       mapping_guard_is_intact(file->bytes.data) &&
	       mapping_guard_map(fd, copy.size, file->bytes.data);
}

static void keep(struct program_to_keep program)
{
	struct elf_file *file = program.file;
	SCOPED_FREE char *name = name_of_copy(&file->build_id, program.digest);

	if (!switch_to_copy(file, name) &&
	    !(cache_put_plain(name, file->bytes) && switch_to_copy(file, name)))
		cache_remove(name);
	else if (program.is_trusted)
		link_id(file, name);
}

static bool take_waiting(struct program_keeper *keeper, struct program_to_keep *program)
{
	HOLD(&keeper->lock);
	keeper->is_working = keeper->waiting.count;
	if (keeper->is_working)
		*program = keeper->waiting.items[--keeper->waiting.count];
	return keeper->is_working;
}

static void *keep_all(void *keeper)
{
	for (struct program_to_keep program; take_waiting(keeper, &program);)
		keep(program);
	return NULL;
}

/* Whether a thread is at work, and so will come to it. */
static bool add_waiting(struct program_keeper *keeper, struct program_to_keep program)
{
	HOLD(&keeper->lock);
	bool was_working = keeper->is_working;

	vec_push(&keeper->waiting, program);
	keeper->is_working = true;
	return was_working;
}

static void join(struct program_keeper *keeper)
{
	if (keeper->has_thread)
		pthread_join(keeper->thread, NULL);
	keeper->has_thread = false;
}

uint64_t program_keeper_add(struct program_keeper *keeper, struct elf_file *file, bool is_trusted)
{
	if (!file->is_mapped || !file->build_id.size || file->bytes.size > CACHE_ENTRY_LIMIT)
		return 0;
	uint64_t digest = digest_of_mapping(file->bytes);

	if (!add_waiting(keeper, (struct program_to_keep){file, digest, is_trusted})) {
		join(keeper);
		keeper->has_thread = pthread_create(&keeper->thread, NULL, keep_all, keeper) == 0;
		if (!keeper->has_thread)
			keep_all(keeper);
	}
	return digest;
}

void program_keeper_finish(struct program_keeper *keeper)
{
	join(keeper);
	vec_free(&keeper->waiting);
}
