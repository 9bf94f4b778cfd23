/* What tells one boot of the running kernel, and so its addresses, from the next. */
#pragma once

#include "base/file.h"

/* In new memory, or NULL. */
static inline char *boot_id_read(void)
{
	return file_read_line("/proc/sys/kernel/random/boot_id");
}
