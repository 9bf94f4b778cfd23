#include "base/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/vec.h"

enum {
	CACHE_LIMIT = 1 << 30,

	/* A small entry counts as this much, which bounds the number of entries too. */
	ENTRY_COST = 128 << 10,

	/* Trimming reads the whole folder, so only one in so many small entries starts it. */
	SMALL_ENTRY = 1 << 20,
	SMALL_ENTRIES_PER_TRIM = 16,

	USE_TIME_STEP_SECONDS = 3600
};

struct entry {
	char *name;
	uint64_t cost;
	time_t last_use;
};

/* Under sudo HOME can be another user's, who must not be left with a folder of root's. */
static int open_subfolder(int parent, const char *name, bool create)
{
	struct stat status;

	if (create && fstat(parent, &status) == 0 &&
	    (status.st_uid == geteuid() || status.st_mode & S_ISVTX))
		mkdirat(parent, name, 0700);
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_creating(const char *path, bool create)
{
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const char *name = path_basename(path);

	if (folder >= 0 || !create || name <= path + 1)
		return folder;
	SCOPED_FREE char *parent_path = xstrndup(path, (size_t)(name - path - 1));
	SCOPED_FD parent = open_creating(parent_path, true);

	return parent < 0 ? -1 : open_subfolder(parent, *name ? name : ".", true);
}

static int open_folder(bool create)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	bool has_base = base && base[0] == '/';
	struct stat status;

	if (!has_base && (!home || home[0] != '/'))
		return -1;
	SCOPED_FREE char *path =
		has_base ? xasprintf("%s/sonde", base) : xasprintf("%s/.cache/sonde", home);
	int folder = open_creating(path, create);

	if (folder >= 0 && (fstat(folder, &status) != 0 || status.st_uid != geteuid() ||
			    status.st_mode & (S_IWGRP | S_IWOTH)))
		close_fd(&folder);
	return folder;
}

static time_t last_use(const struct stat *status)
{
	return MAX(status->st_atime, status->st_mtime);
}

/* In its atime: to a run that has the entry mapped, a new mtime says it was overwritten. */
static void note_use(int fd)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && last_use(&status) < time(NULL) - USE_TIME_STEP_SECONDS)
		futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
}

int cache_open(const char *name)
{
	SCOPED_FD folder = open_folder(false);

	if (folder < 0) {
		errno = errno == EMFILE || errno == ENFILE ? errno : ENOENT;
		return -1;
	}
	int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0)
		note_use(fd);
	return fd;
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->last_use, a->last_use);
}

static void make_room(int folder, uint64_t wanted)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	VEC(struct entry) entries = {0};
	struct stat status;

	if (!listing)
		return;
	for (const struct dirent *item; (item = readdir(listing));) {
		if (fstatat(folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    !S_ISDIR(status.st_mode))
			vec_push(&entries, (struct entry){xstrdup(item->d_name),
							  (uint64_t)MAX(status.st_size, ENTRY_COST),
							  last_use(&status)});
	}
	closedir(listing);
	vec_sort(&entries, compare_newest_first);
	vec_each(entry, &entries) {
		wanted += entry->cost;
		if (wanted > CACHE_LIMIT)
			unlinkat(folder, entry->name, 0);
		free(entry->name);
	}
	vec_free(&entries);
}

static char *draft_of(const char *name)
{
	return xasprintf("%s.%d.new", name, (int)gettid());
}

static bool put(const char *name, struct bytes contents, struct bytes trailer)
{
	SCOPED_FD folder = contents.size <= CACHE_ENTRY_LIMIT ? open_folder(true) : -1;

	if (folder < 0)
		return false;
	if (contents.size >= SMALL_ENTRY ||
	    hash_bytes(name, strlen(name)) % SMALL_ENTRIES_PER_TRIM == 0)
		make_room(folder, contents.size);

	SCOPED_FREE char *draft = draft_of(name);
	SCOPED_FD fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return false;
	if (file_write_all(fd, contents.data, contents.size) &&
	    file_write_all(fd, trailer.data, trailer.size) &&
	    renameat(folder, draft, folder, name) == 0)
		return true;
	unlinkat(folder, draft, 0);
	return false;
}

bool cache_put_plain(const char *name, struct bytes contents)
{
	return put(name, contents, (struct bytes){0});
}

/* With the name, so that one entry cannot pass for another. */
static uint64_t seal(const char *name, uint64_t digest)
{
	return digest_add(digest, bytes_of_string(name));
}

bool cache_put(const char *name, struct bytes contents)
{
	uint64_t digest = seal(name, digest_of_memory(contents));

	return put(name, contents, bytes_of(&digest, sizeof(digest)));
}

bool cache_get(const char *name, struct cache_entry *entry)
{
	SCOPED_FD fd = cache_open(name);
	uint64_t digest;

	if (fd >= 0 && file_map(fd, &entry->mapping) && entry->mapping.size > sizeof(digest)) {
		entry->contents = entry->mapping;
		entry->contents.size -= sizeof(digest);
		memcpy(&digest, entry->contents.data + entry->contents.size, sizeof(digest));
		if (digest == seal(name, digest_of_mapping(entry->contents)))
			return true;
	}
	cache_entry_free(entry);
	return false;
}

bool cache_read(const char *name, struct buf *out)
{
	struct cache_entry entry = {0};

	if (!cache_get(name, &entry))
		return false;
	buf_put_bytes(out, entry.contents);
	cache_entry_free(&entry);
	return true;
}

void cache_entry_free(struct cache_entry *entry)
{
	file_unmap(&entry->mapping);
	entry->contents = entry->mapping;
}

void cache_remove(const char *name)
{
	SCOPED_FD folder = open_folder(false);

	if (folder >= 0)
		unlinkat(folder, name, 0);
}

void cache_link(const char *name, const char *target)
{
	SCOPED_FD folder = open_folder(true);
	SCOPED_FREE char *draft = draft_of(name);

	if (folder >= 0 && symlinkat(target, folder, draft) == 0 &&
	    renameat(folder, draft, folder, name) != 0)
		unlinkat(folder, draft, 0);
}

char *cache_read_link(const char *name)
{
	SCOPED_FD folder = open_folder(false);
	char target[NAME_MAX];
	ssize_t size = folder < 0 ? -1 : readlinkat(folder, name, target, sizeof(target));

	if (size < 0)
		return NULL;
	utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW);
	return xstrndup(target, (size_t)size);
}
