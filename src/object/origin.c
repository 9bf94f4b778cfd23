#include "object/origin.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/digest.h"
#include "base/file.h"
#include "object/elf_file.h"
#include "object/file_stamp.h"

bool origin_is_this_host(const struct image_search *search)
{
	struct utsname host;

	return search->is_live || !search->hostname || !*search->hostname ||
	       (uname(&host) == 0 && streq(host.nodename, search->hostname));
}

bool origin_is_this_release(const struct image_search *search)
{
	struct utsname host;

	return search->is_live ||
	       (search->os_release && uname(&host) == 0 &&
		streq(host.release, search->os_release) && origin_is_this_host(search));
}

/* `perf inject --jit` gives the files that it writes the generation 1, whatever they have. */
static bool knows_generation(const struct image_key *key)
{
	return key->inode_generation > (starts_with(path_basename(key->path), "jitted-") ? 1 : 0);
}

/* Devices are not compared: overlayfs and btrfs tell stat() other numbers than they tell perf. */
bool origin_is_recorded_inode(const struct image_key *key, int fd)
{
	struct stat status;
	union {
		long room;
		uint32_t value;
	} generation = {0};

	if (fstat(fd, &status) != 0 || status.st_ino != key->inode)
		return false;
	if (is_file_stamp(key->inode_generation))
		return file_stamp(&status) == key->inode_generation;
	return !knows_generation(key) || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
	       generation.value == (uint32_t)key->inode_generation;
}

uint32_t origin_tag(const struct image_key *key)
{
	if (key->build_id.size)
		return key->inode ? 0 : (uint32_t)key->inode_generation;
	return is_file_stamp(key->inode_generation)
		       ? file_tag(digest_add_number(key->inode, key->inode_generation))
		       : 0;
}

bool origin_is_tagged_file(const struct image_key *key, const struct stat *status)
{
	if (key->build_id.size)
		return origin_tag(key) == file_tag(file_status_digest(status));
	return key->inode == status->st_ino && key->inode_generation == file_stamp(status);
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool origin_was_rewritten(const struct image_search *search, const struct image_key *key, int fd)
{
	struct stat status, recording;

	return !is_file_stamp(key->inode_generation) && !search->is_live &&
	       search->recording_path && stat(search->recording_path, &recording) == 0 &&
	       S_ISREG(recording.st_mode) && fstat(fd, &status) == 0 &&
	       is_later(status.st_mtim, recording.st_mtim);
}

/* overlayfs puts a layer's number in the high bits of the inode that stat() tells. */
static bool ran_in_another_view(const struct image_search *search, const struct image_key *key,
				const struct stat *status)
{
	return search->ids_read_after_exit && origin_is_this_release(search) &&
	       (uint32_t)status->st_ino != (uint32_t)key->inode;
}

const char *origin_doubt_build_id(const struct image_search *search, const struct image_key *key)
{
	struct stat status, recording;

	if (!key->inode || !key->build_id.size || !origin_is_this_host(search) ||
	    !search->recording_path || stat(search->recording_path, &recording) != 0)
		return NULL;
	SCOPED_FD fd = file_open_regular(key->path);

	if (fd < 0 || fstat(fd, &status) != 0 || origin_is_recorded_inode(key, fd) ||
	    is_later(status.st_ctim, recording.st_mtim))
		return NULL;
	struct build_id id = elf_build_id_of_fd(fd);

	if (!build_id_equal(&id, &key->build_id))
		return NULL;
	if (key->device == status.st_dev)
		return "was replaced during the recording, which has the new file's build id";
	return ran_in_another_view(search, key, &status)
		       ? "ran from another mount, and perf took the build id of the file outside"
		       : NULL;
}

enum origin_age origin_age(const struct image_search *search, const char *path)
{
	struct stat status, recording;

	if (!search->recording_path || stat(search->recording_path, &recording) != 0 ||
	    stat(path, &status) != 0)
		return ORIGIN_IS_ABSENT;
	if (is_later(status.st_mtim, recording.st_mtim))
		return ORIGIN_WAS_WRITTEN;
	return is_later(status.st_ctim, recording.st_mtim) ? ORIGIN_WAS_TOUCHED : ORIGIN_IS_OLDER;
}
