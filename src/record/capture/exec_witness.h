/*
 * At the exec of a program that is set-uid or unreadable, the kernel detaches all events in
 * silence, and they read 0. No program runs without a page fault, so a count of those tells.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* `command` has yet to exec. NULL, which the others take, if it cannot be watched. */
struct exec_witness *exec_witness_new(pid_t command);
void exec_witness_free(struct exec_witness *witness);

bool exec_witness_saw_detachment(const struct exec_witness *witness);
