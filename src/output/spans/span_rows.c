#include "output/spans/span_rows.h"

#include "base/escape.h"
#include "base/format.h"
#include "output/export/folded.h"
#include "stack/frames.h"

void span_rows_begin(struct span_rows *rows, const struct session *session, struct sink *sink,
		     enum table_format format, const char *const *columns, size_t column_count)
{
	*rows = (struct span_rows){.session = session,
				   .sink = sink,
				   .names_origin = session_streams(session)->count > 1 ||
						   format == TABLE_JSONL};
	if (format != TABLE_TEXT)
		table_begin(&rows->table, sink, format, columns,
			    column_count - (rows->names_origin ? 0 : 2));
}

void span_rows_end(struct span_rows *rows)
{
	table_end(&rows->table);
	buf_free(&rows->scratch);
}

void span_put_identity(struct span_rows *rows, const struct span *span)
{
	table_count(&rows->table, span->start);
	table_count(&rows->table, span_duration(span));
	table_id(&rows->table, span->cpu);
	table_id(&rows->table, span->pid);
	table_id(&rows->table, span->tid);
	table_string(&rows->table, session_comm(rows->session, span->comm));
}

void span_put_origin(struct span_rows *rows, const struct span *span)
{
	const struct recording *recording = session_stream(rows->session, span->stream)->recording;

	table_count(&rows->table, span->end);
	rows->scratch.size = 0;
	if (span->stack != NO_ID)
		folded_put_stack(&rows->scratch, session_locations(rows->session),
				 session_stack(rows->session, span->stack));
	table_string(&rows->table, rows->scratch.size ? buf_string(&rows->scratch) + 1 : NULL);
	if (rows->names_origin) {
		table_string(&rows->table, recording->hostname);
		table_string(&rows->table, recording->path);
	}
}

static void put_task(struct buf *out, const struct session *session, const struct span *span)
{
	const char *host = session_stream(session, span->stream)->recording->hostname;

	if (session_streams(session)->count > 1) {
		escape_text(out, bytes_of_string(host ? host : "?"));
		buf_putc(out, ' ');
	}
	size_t start = out->size;

	escape_text(out, bytes_of_string(session_comm(session, span->comm)));
	buf_align_right(out, start, 16);
	buf_putc(out, ' ');
	start = out->size;
	buf_put_signed(out, span->tid);
	buf_align_right(out, start, 5);
	if (span->cpu != ID_UNKNOWN) {
		buf_puts(out, " [");
		buf_put_dec_padded(out, (uint32_t)span->cpu, 3, '0');
		buf_putc(out, ']');
	}
	buf_putc(out, ' ');
}

void span_start_line(struct span_rows *rows, const struct span *span, const char *label)
{
	struct buf *out = &rows->sink->buf;

	put_task(out, rows->session, span);
	size_t start = out->size;

	if (span->listed_at == TIME_UNKNOWN)
		buf_putc(out, '?');
	else
		format_seconds(out, span->listed_at, 0, TO_NANOSECONDS);
	buf_align_right(out, start, 15);
	buf_puts(out, ": ");
	buf_puts(out, label);
	if (span->status == SPAN_OK) {
		buf_puts(out, ": latency=");
		format_milliseconds(out, span_duration(span));
		buf_puts(out, "ms");
	} else {
		buf_puts(out, ": status=");
		buf_puts(out, span_status_names[span->status]);
	}
	if (span->start != TIME_UNKNOWN) {
		buf_puts(out, " start=");
		format_seconds(out, span->start, 0, TO_NANOSECONDS);
	}
}

static void put_name(struct buf *out, const char *name)
{
	buf_putc(out, ' ');
	buf_puts(out, name);
	buf_putc(out, '=');
}

void span_put_number(struct buf *out, const char *name, uint64_t value)
{
	if (value != UINT64_MAX) {
		put_name(out, name);
		buf_put_dec(out, value);
	}
}

void span_put_text(struct buf *out, const char *name, const char *value)
{
	if (value) {
		put_name(out, name);
		escape_text(out, bytes_of_string(value));
	}
}

static void put_stack(struct buf *out, struct locations *locations, struct stack stack)
{
	for (struct frame_walk at = walk_frames(locations, stack, WITHOUT_CUT); frame_next(&at);) {
		const struct function *function = frame_function(&at);

		buf_putc(out, '\t');
		escape_text(out, bytes_of_string(function->name));
		if (function->file) {
			buf_puts(out, " (");
			escape_text(out, bytes_of_string(function->file));
			buf_printf(out, at.frame.line ? ":%u)" : ")", at.frame.line);
		}
		buf_puts(out, frame_is_inlined(&at) ? " (inlined)\n" : "\n");
	}
	if (stack_end_is_cut(stack.end))
		buf_printf(out, "\t[cut: %s]\n", stack_end_name(stack.end));
}

void span_end_line(struct span_rows *rows, const struct span *span)
{
	struct locations *locations = session_locations(rows->session);

	buf_putc(&rows->sink->buf, '\n');
	if (span->stack != NO_ID)
		put_stack(&rows->sink->buf, locations, locations_stack(locations, span->stack));
	sink_commit(rows->sink);
}
