/* The fields of `sonde script -F`, by perf's names. */
#pragma once

#include "base/error.h"
#include "event/recording.h"

enum script_field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_TIME = 1 << 4,
	FIELD_PERIOD = 1 << 5,
	FIELD_EVENT = 1 << 6,
	FIELD_TRACE = 1 << 7,
	FIELD_IP = 1 << 8,
	FIELD_SYM = 1 << 9,
	FIELD_SYMOFF = 1 << 10,
	FIELD_DSO = 1 << 11,
	FIELD_DSOFF = 1 << 12,
	FIELD_SRCLINE = 1 << 13,
	FIELD_ADDR = 1 << 14,
	FIELD_DATA_SRC = 1 << 15,
	FIELD_WEIGHT = 1 << 16,
	FIELD_INS_LAT = 1 << 17,
	FIELD_PHYS_ADDR = 1 << 18,
	FIELD_DATA_PAGE_SIZE = 1 << 19,
	FIELD_CODE_PAGE_SIZE = 1 << 20,
	FIELD_BRSTACK = 1 << 21,
	FIELD_BRSTACKSYM = 1 << 22,
	FIELD_BRSTACKOFF = 1 << 23,
	FIELD_UREGS = 1 << 24,
	FIELD_IREGS = 1 << 25,
	FIELD_MISC = 1 << 26,
	FIELD_CGROUP = 1 << 27,
	FIELD_HOST = 1 << 28,
	FIELD_FLAGS = 1 << 29,
	FIELD_CALLINDENT = 1 << 30,
};

/* How the user changed the default fields of one type of event. */
struct field_choice {
	bool replaces;
	uint32_t added, removed;
};

enum field_scope { SCOPE_HARDWARE, SCOPE_SOFTWARE, SCOPE_TRACEPOINT, SCOPE_COUNT };

/* All zeroes is the defaults. */
struct script_fields {
	struct field_choice by_scope[SCOPE_COUNT];
	bool changed, differ_by_scope;
};

/* "[hw:|sw:|trace:]NAME,..." or "+NAME,-NAME". Fits OPT_CALLBACK. */
bool script_fields_parse(void *fields, const char *text, struct error *err);

/* Whether the user named any of these fields. */
bool script_fields_ask_for(const struct script_fields *fields, uint32_t wanted);

/* `defaults`, as the user changed them for this event; `desc` may be NULL. */
uint32_t script_fields_apply(const struct script_fields *fields, const struct event_desc *desc,
			     uint32_t defaults);

const char *script_field_name(enum script_field field);

/* The fields that were not recorded for this event. */
uint32_t script_fields_lacking(const struct event_desc *desc);

/* Refuses what JSON rows, or with `has_columns` those of CSV and TSV, have no place for. */
bool script_fields_fit_rows(const struct script_fields *fields, bool has_columns,
			    struct error *err);
