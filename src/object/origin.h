/* Whether this machine and its files are the recorded ones, where no build id settles it. */
#pragma once

#include <sys/stat.h>

#include "object/image.h"

/* Also true of a recording that names no host. */
bool origin_is_this_host(const struct image_search *search);

/* Whether the recording was made on this host, with the kernel release that runs now. */
bool origin_is_this_release(const struct image_search *search);

bool origin_is_recorded_inode(const struct image_key *key, int fd);

/* The tag (object/file_stamp.h) that the image's mappings have in a file of sonde's, or 0. */
uint32_t origin_tag(const struct image_key *key);

/* Whether this is the very file that sonde record saw mapped, and untouched since. */
bool origin_is_tagged_file(const struct image_key *key, const struct stat *status);

/* `cp` keeps the inode. Where no stamp tells, a file newer than the recording is another. */
bool origin_was_rewritten(const struct image_search *search, const struct image_key *key, int fd);

/*
 * perf reads build ids by path when a recording ends. If another file with the recorded id was at
 * the path by then, the id is that file's, and says nothing of the one that ran. Returns NULL, or
 * what became of that one.
 */
const char *origin_doubt_build_id(const struct image_search *search, const struct image_key *key);

/* How the file at a recorded path stands to the recording's time, as the above see it. */
enum origin_age {
	ORIGIN_IS_OLDER,
	ORIGIN_WAS_TOUCHED, /* moved or linked there since, say */
	ORIGIN_WAS_WRITTEN,
	ORIGIN_IS_ABSENT,
};

enum origin_age origin_age(const struct image_search *search, const char *path);
