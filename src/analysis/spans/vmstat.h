/* The kernel's counters of /proc/vmstat, which a recording has from its start and its end. */
#pragma once

#include "run/session.h"

#define ATTACHMENT_VMSTAT_START "vmstat-start"
#define ATTACHMENT_VMSTAT_END "vmstat-end"

/* Summed over the zones and the recordings; UINT64_MAX unless every recording tells it. */
uint64_t vmstat_growth(const struct session *session, const char *counter);
