#include "record/file/name_claim.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

enum { TRIES = 8, LONGEST_PAUSE_US = 10000 };

/* Each name has one byte of the folder. A folder takes only shared locks, so: lock, then look. */
static bool is_ours_alone(int folder, const char *name)
{
	struct flock lock = {.l_type = F_RDLCK,
			     .l_start = (off_t)(hash_bytes(name, strlen(name)) >> 2),
			     .l_len = 1};

	fcntl(folder, F_OFD_SETLK, &lock);
	lock.l_type = F_WRLCK;
	return fcntl(folder, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK;
}

bool name_claim(const char *path, int *fd, struct error *err)
{
	const char *name = path_basename(path);
	SCOPED_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
	SCOPED_FREE char *old = xasprintf("%s.old", name);
	bool has_name = false;

	/* Two that come in the same instant both step back, each for a time of its own. */
	for (uint32_t try = 0; try < TRIES; try++) {
		*fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		has_name = is_ours_alone(*fd, name);
		if (has_name && is_ours_alone(*fd, old))
			return true;
		close_fd(fd);
		usleep((unsigned)hash_u64(clock_now_ns()) % LONGEST_PAUSE_US);
	}
	return error_set(err, "another recorder is using %s%s; choose another file with -o", path,
			 has_name ? ".old" : "");
}
