#include "record/bpf/mapped_files.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/bpf/skeleton.h"
#include "record/host/host.h"

/* A file's time of change moves by ticks, so until one has passed a write may leave no trace. */
#define SETTLING_NS (20 * NS_PER_MS)

enum { MOST_OPEN_FILES = 64 };

/* FILE_NONE if the programs find no code there. */
static uint64_t file_at(const struct mapped_files *files, const void *code)
{
	uint64_t address = (uintptr_t)code;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));

	if (bpf_prog_test_run_opts(bpf_program__fd(files->bpf->progs.find_own_mapping), &run) !=
		    0 ||
	    !run.retval)
		return FILE_NONE;
	return files->bpf->bss->own_search.found.file;
}

static uint64_t file_of(const struct mapped_files *files, int fd)
{
	void *code = mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (code == MAP_FAILED)
		return FILE_NONE;
	uint64_t file = file_at(files, code);

	munmap(code, 1);
	return file;
}

static bool has_settled(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       clock_read_ns(CLOCK_REALTIME) - timespec_ns(status.st_ctim) > SETTLING_NS;
}

/* Empty if the task has no such mapping any more. */
static void read_path(const char *link, char path[PATH_MAX])
{
	ssize_t length = readlink(link, path, PATH_MAX - 1);

	path[MAX(length, 0)] = '\0';
}

static struct image *add_image(struct mapped_files *files, uint64_t file, const char *path)
{
	struct image_key key = {file == FILE_VDSO ? IMAGE_VDSO : IMAGE_FILE, path, .inode = file};

	/* The tables stay. A file is opened again if more of it is asked for. */
	if (!files->store || files->images.count >= MOST_OPEN_FILES) {
		mapped_files_free(files);
		files->store = image_store_new(
			&(struct image_search){.vdso = host_vdso(), .is_live = true});
	}
	return map_slot(&files->images, file)->pointer = image_store_get(files->store, &key);
}

/* -1 with errno set. */
static int open_mapped(const struct chunk_request *request, char path[PATH_MAX])
{
	SCOPED_FREE char *link = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, request->tid,
					   request->start, request->end);

	read_path(link, path);
	if (!*path) {
		errno = ENOENT;
		return -1;
	}
	/* Following the link takes more privilege than BPF does. */
	SCOPED_FREE char *from_root = xasprintf("/proc/%u/root%s", request->tid, path);
	int fd = file_open_regular(link);

	return fd < 0 ? file_open_regular(from_root) : fd;
}

bool mapped_files_identify(const struct mapped_files *files, struct chunk_request *request)
{
	char path[PATH_MAX];
	SCOPED_FD fd = open_mapped(request, path);

	return fd >= 0 && (request->key.file = file_of(files, fd)) != FILE_NONE;
}

/* As mapped_files_find(). */
static bool open_image(struct mapped_files *files, const struct chunk_request *request,
		       struct image **image)
{
	char path[PATH_MAX];
	int fd = open_mapped(request, path);

	if (fd < 0)
		return errno == EACCES;
	if (file_of(files, fd) != request->key.file || !has_settled(fd)) {
		close(fd);
		return false;
	}
	*image = add_image(files, request->key.file, path);
	/* What is no ELF file would be looked for by its path. */
	if (!image_adopt_file(*image, fd)) {
		map_remove(&files->images, request->key.file);
		*image = NULL;
	}
	return true;
}

bool mapped_files_find(struct mapped_files *files, const struct chunk_request *request,
		       struct binary **binary)
{
	struct image *image = map_get(&files->images, request->key.file);

	if (!image && request->key.file == FILE_VDSO)
		image = add_image(files, FILE_VDSO, "[vdso]");
	else if (!image && !open_image(files, request, &image))
		return false;
	*binary = image ? binary_of(image) : NULL;
	if (*binary && (!(*binary)->file || (*binary)->arch != host_arch()))
		*binary = NULL;
	return true;
}

bool mapped_files_init(struct mapped_files *files, struct sonde_bpf *bpf, struct error *err)
{
	*files = (struct mapped_files){.bpf = bpf};
	return file_at(files, __builtin_return_address(0)) > FILE_VDSO ||
	       error_set(err, "sonde's BPF programs cannot read this kernel's tree of mappings");
}

void mapped_files_free(struct mapped_files *files)
{
	if (files->store)
		image_store_free(files->store);
	files->store = NULL;
	map_free(&files->images);
}
