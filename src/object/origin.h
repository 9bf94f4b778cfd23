/* Whether this machine and its files are the recorded ones, where no build id settles it. */
#pragma once

#include "object/image.h"

/* Also true of a recording that names no host. */
bool origin_is_this_host(const struct image_search *search);

/* Whether the recording was made on this host, with the kernel release that runs now. */
bool origin_is_this_release(const struct image_search *search);

bool origin_is_recorded_inode(const struct image_key *key, int fd);

/* `cp` keeps the inode. Where no stamp tells, a file newer than the recording is another. */
bool origin_was_rewritten(const struct image_search *search, const struct image_key *key, int fd);

/*
 * perf reads build ids by path when a recording ends. If another file with the recorded id was at
 * the path by then, the id is that file's, and says nothing of the one that ran. Returns NULL, or
 * what became of that one.
 */
const char *origin_doubt_build_id(const struct image_search *search, const struct image_key *key);
