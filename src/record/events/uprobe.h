/*
 * A tracepoint on the entry or the return of a program's function.
 *
 * It is defined in tracefs. The uprobe PMU needs no cleaning up, but cannot follow a process: the
 * kernel reads its path again from the memory of each task that forks, and fails that fork.
 */
#pragma once

#include "record/host/tracefs.h"

struct uprobe {
	char *name;        /* "uprobe:function" or "uretprobe:function" */
	char *kernel_name; /* "system:event" in tracefs */
	struct tracefs_janitor janitor;
};

/* `spec` is "uprobe:PROGRAM:FUNCTION" or "uretprobe:...". */
struct uprobe *uprobe_add(int tracefs, const char *spec, struct error *err);

/* Also frees it. */
void uprobe_remove(struct uprobe *uprobe);
