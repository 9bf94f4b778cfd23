/* What tells one boot of the running kernel, and so its addresses, from the next. */
#pragma once

#include "base/alloc.h"
#include "base/file.h"

/* In new memory, or NULL. */
static inline char *boot_id_read(void)
{
	return file_read_line("/proc/sys/kernel/random/boot_id");
}

static inline bool boot_id_is_current(struct bytes recorded)
{
	SCOPED_FREE char *boot = boot_id_read();

	return boot && bytes_equal(recorded, bytes_of_string(boot));
}
