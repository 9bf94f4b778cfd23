/* Whether the programs may run on a kernel that has not compiled them. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* Call it with a loaded program, before any has run. */
bool interpreter_check(const struct bpf_program *program, struct error *err);
