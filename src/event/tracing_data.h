/*
 * The description of a kernel's tracepoints, which is perf.data's TRACING_DATA and also how a
 * trace.dat starts. Nothing is copied: the bytes must outlive the recording.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "event/recording.h"

#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"

/*
 * Fills the recording's formats, page size, word size, and kallsyms and printk attachments. The
 * data names its own byte order. What came before any damage is kept.
 */
bool tracing_data_parse(struct recording *recording, struct cursor *cursor, struct error *err);

/* From the first two lines of a format. False if they are not there. */
bool tracepoint_format_identify(struct bytes text, struct bytes *name, uint32_t *id);

/* "system:event", in the recording's arena, or NULL if no format has that id. */
const char *tracing_data_event_name(struct recording *recording, uint64_t id);

/* The format of that id, or NULL. */
const struct tracepoint_format *tracing_data_format(struct recording *recording, uint64_t id);

/* Where a format, or the description of a ring buffer's page, puts a field. */
bool tracepoint_format_locate(struct bytes text, const char *field, uint32_t *offset,
			      uint32_t *size);

/*
 * The parts, in their order. Version 7 of trace.dat has each in a section of its own. A part that
 * is cut or makes no sense fails the cursor.
 */

struct tracing_preamble {
	const char *version;
	uint8_t word_size; /* of the recorder, which need not be the kernel's */
	uint32_t page_size;
};

/* Sets the cursor's byte order. */
struct tracing_preamble tracing_data_read_preamble(struct cursor *cursor);

/* Returns the description of a ring buffer's page, and takes the kernel's word size from it. */
struct bytes tracing_data_read_headers(struct recording *recording, struct cursor *cursor);

enum tracing_part {
	TRACING_FTRACE_FORMATS,
	TRACING_EVENT_FORMATS,
	TRACING_KALLSYMS,
	TRACING_PRINTK_FORMATS
};

void tracing_data_read_part(struct recording *recording, struct cursor *cursor,
			    enum tracing_part part);
