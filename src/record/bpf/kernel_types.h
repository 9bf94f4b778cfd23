/*
 * For each type that the programs read, libbpf searches all of the kernel's, which takes longer
 * than a short recording. So it is given just those types, from the cache.
 */
#pragma once

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;

/* Makes the empty file `fd` hold as much of the kernel's BTF as the programs' own `local` names. */
bool kernel_types_write(int fd, const struct btf *local, struct error *err);
