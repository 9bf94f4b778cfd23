#include "record/host/file_catcher.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "object/elf_file.h"
#include "object/file_stamp.h"
#include "record/host/host.h"
#include "record/host/thread.h"

enum {
	LARGEST_SNAPSHOT = 32 << 20,
	ALL_SNAPSHOTS = 256 << 20,
};

struct request {
	uint32_t pid, file;
	struct mmap_event mmap; /* its path is in the file's key */
	uint64_t inode, stamp;  /* that the file had when it was asked for; 0 if it was not seen */
};

struct caught_file {
	bool caught;
	int fd;         /* -1 once it is taken */
	uint64_t stamp; /* of `fd` when it was caught */
	size_t waiting; /* requests */
};

typedef VEC(struct request) request_list;

struct file_catcher {
	pthread_t thread;
	size_t snapshot_bytes;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t requested, served;
	request_list requests;
	struct intern keys;
	VEC(struct caught_file) files; /* by the id of their key */
	bool stopping;
};

/* The path with its NUL, and then what tells one file of that path from another. */
static uint32_t file_id(struct file_catcher *catcher, const struct mmap_event *mmap)
{
	SCOPED_BUF key = {0};

	buf_put(&key, mmap->path, strlen(mmap->path) + 1);
	buf_put(&key, mmap->build_id.bytes, sizeof(mmap->build_id.bytes));
	buf_put(&key, &mmap->inode, sizeof(mmap->inode));
	buf_put(&key, &mmap->inode_generation, sizeof(mmap->inode_generation));
	return intern_add(&catcher->keys, key.data, key.size);
}

static uint64_t stamp_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? file_stamp(&status) : 0;
}

/* Devices are not compared: overlayfs and btrfs give a mapping another one than stat(2). */
static bool is_mapped_file(int fd, const struct request *request)
{
	const struct mmap_event *mmap = &request->mmap;
	struct stat status;

	if (fstat(fd, &status) != 0 || (request->stamp && (status.st_ino != request->inode ||
							   file_stamp(&status) != request->stamp)))
		return false;
	if (!mmap->build_id.size)
		return status.st_ino == mmap->inode;
	struct build_id id = elf_build_id_of_fd(fd);
	return build_id_equal(&id, &mmap->build_id);
}

enum way { WAY_OF_MAPPING, WAY_FROM_ROOT, WAY_OF_PROGRAM, WAY_OF_PATH };

static string_list ways_to_file(uint32_t pid, const struct mmap_event *mmap)
{
	string_list ways = {0};

	/* The first needs privileges; the third also finds a program that was deleted. */
	string_list_printf(&ways, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mmap->start,
			   mmap->start + mmap->size);
	string_list_printf(&ways, "/proc/%u/root%s", pid, mmap->path);
	string_list_printf(&ways, "/proc/%u/exe", pid);
	vec_push(&ways, xstrdup(mmap->path));
	return ways;
}

static int open_mapped_file(const struct request *request)
{
	SCOPED_STRING_LIST ways = ways_to_file(request->pid, &request->mmap);

	vec_each(way, &ways) {
		int fd = file_open_regular(*way);

		if (fd >= 0 && is_mapped_file(fd, request))
			return fd;
		close_fd(&fd);
	}
	return -1;
}

int mapped_file_open(uint32_t pid, const struct mmap_event *mmap)
{
	return open_mapped_file(&(struct request){.pid = pid, .mmap = *mmap});
}

/*
 * `cp` rewrites a file in place, which no descriptor guards against. Package managers never do, so
 * only the user's own files are worth a copy in memory. `*stamp` becomes that of the copy. Root's
 * copy keeps the owner, with whose rights the paths in it are opened.
 */
static int snapshot(struct file_catcher *catcher, int fd, const char *path, uint64_t *stamp)
{
	struct stat status;
	off_t offset = 0;

	if (starts_with(path, "/usr/") || starts_with(path, "/lib") || fstat(fd, &status) != 0 ||
	    status.st_size > LARGEST_SNAPSHOT || catcher->snapshot_bytes > ALL_SNAPSHOTS)
		return fd;
	int copy = memfd_create("sonde", MFD_CLOEXEC);
	if (copy < 0 || sendfile(copy, fd, &offset, (size_t)status.st_size) != status.st_size ||
	    stamp_of(fd) != *stamp ||
	    (fchown(copy, status.st_uid, status.st_gid) != 0 && geteuid() == 0)) {
		close_fd(&copy);
		return fd;
	}
	catcher->snapshot_bytes += (size_t)status.st_size;
	*stamp = stamp_of(copy);
	close(fd);
	return copy;
}

/* Called with the lock held; drops it for the I/O. */
static void serve(struct file_catcher *catcher, const struct request *request)
{
	if (!catcher->files.items[request->file].caught) {
		int fd;

		pthread_mutex_unlock(&catcher->lock);
		fd = open_mapped_file(request);
		uint64_t stamp = request->stamp ? request->stamp : stamp_of(fd);

		if (fd >= 0)
			fd = snapshot(catcher, fd, request->mmap.path, &stamp);
		pthread_mutex_lock(&catcher->lock);
		struct caught_file *file = &catcher->files.items[request->file];

		*file = (struct caught_file){fd >= 0, fd, stamp, file->waiting};
	}
	catcher->files.items[request->file].waiting--;
	pthread_cond_signal(&catcher->served);
}

static void *catch_files(void *context)
{
	struct file_catcher *catcher = context;

	host_make_thread_prompt();
	HOLD(&catcher->lock);
	while (!catcher->stopping) {
		request_list batch = catcher->requests;

		if (!batch.count) {
			pthread_cond_wait(&catcher->requested, &catcher->lock);
			continue;
		}
		catcher->requests = (request_list){0};
		vec_each(request, &batch)
			serve(catcher, request);
		vec_free(&batch);
	}
	return NULL;
}

struct file_catcher *file_catcher_new(struct error *err)
{
	struct file_catcher *catcher = NEW(struct file_catcher);

	pthread_mutex_init(&catcher->lock, NULL);
	pthread_cond_init(&catcher->requested, NULL);
	pthread_cond_init(&catcher->served, NULL);
	if (thread_start(&catcher->thread, catch_files, catcher, err))
		return catcher;
	free(catcher);
	return NULL;
}

void file_catcher_free(struct file_catcher *catcher)
{
	if (!catcher)
		return;
	pthread_mutex_lock(&catcher->lock);
	catcher->stopping = true;
	pthread_cond_signal(&catcher->requested);
	pthread_mutex_unlock(&catcher->lock);
	pthread_join(catcher->thread, NULL);
	vec_each(file, &catcher->files)
		if (file->caught)
			close_fd(&file->fd);
	vec_free(&catcher->files);
	vec_free(&catcher->requests);
	intern_free(&catcher->keys);
	free(catcher);
}

bool mapping_is_code_from_file(const struct mmap_event *mmap)
{
	return mmap->executable && mmap->path[0] == '/' && mmap->path[1] != '/';
}

static bool links_to_name(const char *link, const char *path)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       starts_with(path_basename(target), path_basename(path));
}

/* A file that was written since, or put at a path since, is not the one that was mapped. */
static bool is_successor(enum way way, const struct stat *status, uint64_t date)
{
	bool is_by_path = way == WAY_FROM_ROOT || way == WAY_OF_PATH;
	uint64_t changed = timespec_ns(is_by_path ? status->st_ctim : status->st_mtim);

	/* A time in the future is that of another machine's clock. */
	return date && changed > date && changed <= clock_read_ns(CLOCK_REALTIME);
}

static void identify(struct request *request, uint64_t date)
{
	struct mmap_event *mmap = &request->mmap;
	SCOPED_STRING_LIST ways = ways_to_file(request->pid, mmap);
	bool has_id = mmap->build_id.size;
	struct stat status;

	for (enum way way = 0; way < ways.count; way++) {
		if (stat(ways.items[way], &status) != 0 ||
		    (has_id ? way == WAY_OF_PROGRAM && !links_to_name(ways.items[way], mmap->path)
			    : status.st_ino != mmap->inode))
			continue;
		if (has_id && is_successor(way, &status, date)) {
			mmap->inode_generation = FILE_TAG_TOO_LATE;
			continue;
		}
		request->inode = status.st_ino;
		request->stamp = file_stamp(&status);
		mmap->inode_generation =
			has_id ? file_tag(file_status_digest(&status)) : request->stamp;
		return;
	}
}

void file_catcher_request(struct file_catcher *catcher, uint32_t pid, uint64_t date,
			  struct mmap_event *mmap)
{
	struct request request = {.pid = pid, .mmap = *mmap};

	if (!mapping_is_code_from_file(mmap))
		return;
	identify(&request, date);
	*mmap = request.mmap;
	if (mmap->build_id.size && mmap->inode_generation == FILE_TAG_TOO_LATE)
		return;
	HOLD(&catcher->lock);
	request.file = file_id(catcher, mmap);
	request.mmap.path = intern_string(&catcher->keys, request.file);
	struct caught_file *file = vec_slot(&catcher->files, request.file);
	if (!file->caught) {
		file->waiting++;
		vec_push(&catcher->requests, request);
		pthread_cond_signal(&catcher->requested);
	}
}

int file_catcher_take(struct file_catcher *catcher, const struct mmap_event *mmap)
{
	struct caught_file *file;

	if (!mapping_is_code_from_file(mmap))
		return -1;
	HOLD(&catcher->lock);
	uint32_t id = file_id(catcher, mmap);
	while (file = vec_slot(&catcher->files, id), !file->caught && file->waiting)
		pthread_cond_wait(&catcher->served, &catcher->lock);
	int fd = file->caught ? file->fd : -1;
	file->fd = -1;
	if (fd >= 0 && stamp_of(fd) != file->stamp)
		close_fd(&fd);
	return fd;
}

static bool has_waiting_request(const struct file_catcher *catcher)
{
	vec_each(file, &catcher->files)
		if (file->waiting)
			return true;
	return false;
}

void file_catcher_forget(struct file_catcher *catcher)
{
	struct intern kept = {0};

	HOLD(&catcher->lock);
	/* Requests hold ids, which are about to change. */
	while (has_waiting_request(catcher))
		pthread_cond_wait(&catcher->served, &catcher->lock);
	for (uint32_t id = 0; id < catcher->files.count; id++) {
		struct caught_file file = catcher->files.items[id];
		struct bytes key = intern_key(&catcher->keys, id);

		if (file.caught && file.fd >= 0)
			catcher->files.items[intern_add(&kept, key.data, key.size)] = file;
	}
	catcher->files.count = intern_count(&kept);
	intern_free(&catcher->keys);
	catcher->keys = kept;
	catcher->snapshot_bytes = 0;
}
