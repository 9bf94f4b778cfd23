/*
 * A persistent ring buffer survives a crash, and trace-cmd extracts it in the next boot. Its events
 * then have the addresses of one boot, and the file has the symbols and strings of the other.
 */
#pragma once

#include "tracedat/header.h"

/*
 * Moves the recording's kallsyms and printk formats to where they were in the boot of its events,
 * and drops what cannot be placed there. Does nothing if all events are of the current boot.
 */
void last_boot_apply(const struct tracedat_header *header, struct recording *recording);
