/*
 * What tells the builds of a file without a build id apart, since `cp` keeps the inode. sonde
 * record stores it in place of a mapping's inode generation, which has only 32 bits.
 */
#pragma once

#include <sys/stat.h>

#include "base/build_id.h"

static inline bool is_file_stamp(uint64_t inode_generation)
{
	return inode_generation >> 63;
}

uint64_t file_stamp(const struct stat *status);

/* The id that the file's names are carried under. */
struct build_id file_stamp_as_id(uint64_t stamp);

/*
 * A mapping with a build id has no inode, and 24 bits to spare. They hold this tag, which tells the
 * twins at one path apart. 0 is no tag.
 */
enum { FILE_TAG_TOO_LATE = 0xffffff }; /* the file was replaced before it could be looked at */

uint32_t file_tag(uint64_t digest);

/* Of the inode, the size and the times. Any change to a file changes it. */
uint64_t file_status_digest(const struct stat *status);
