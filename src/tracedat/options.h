/* A trace.dat's options. Those that say where things are in the file are the header's business. */
#pragma once

#include "tracedat/header.h"

/* In version 7, a section has the id of the option that points to it. */
enum option_id {
	OPTION_DONE,
	OPTION_DATE,
	OPTION_CPU_STATS,
	OPTION_BUFFER,
	OPTION_TRACE_CLOCK,
	OPTION_UNAME,
	OPTION_HOOK,
	OPTION_OFFSET,
	OPTION_CPU_COUNT,
	OPTION_VERSION,
	OPTION_PROC_MAPS,
	OPTION_TRACE_ID,
	OPTION_TIME_SHIFT,
	OPTION_GUEST,
	OPTION_TSC_TO_NS,
	OPTION_STRINGS,
	OPTION_HEADERS,
	OPTION_FTRACE_FORMATS,
	OPTION_EVENT_FORMATS,
	OPTION_KALLSYMS,
	OPTION_PRINTK,
	OPTION_CMDLINES,
	OPTION_BUFFER_TEXT,
	OPTION_BTF,
	OPTION_LAST_BOOT_INFO,
	OPTION_MODULES,
};

/* The chosen one in a list such as "local [global] counter"; "" if there is none. */
const char *tracedat_clock_name(struct recording *recording, struct cursor *list);

/* Takes in an option about the clock, the machine or the recorder, and counts an unknown one. */
void tracedat_option_apply(struct tracedat_header *header, struct recording *recording, uint16_t id,
			   struct cursor *option);
