/* `sonde script --format csv` and `tsv`: fixed columns, and then one for each tracepoint field. */
#include "base/escape.h"
#include "output/export/folded.h"
#include "output/script/aux_text.h"
#include "output/script/event_text.h"
#include "output/script/rows.h"
#include "source/prescan.h"
#include "stack/frames.h"

/* In the order in which print() fills them. */
static const struct column {
	const char *name;
	uint32_t field; /* that -F must keep for the column to be there; 0 if it always is */
} fixed_columns[] = {
	{"type", 0},
	{"host", FIELD_HOST},
	{"time_ns", FIELD_TIME},
	{"cpu", FIELD_CPU},
	{"pid", FIELD_PID},
	{"tid", FIELD_TID},
	{"comm", FIELD_COMM},
	{"period", FIELD_PERIOD},
	{"event", FIELD_EVENT},
	{"ip", FIELD_IP},
	{"symbol", FIELD_SYM},
	{"dso", FIELD_DSO},
	{"file", FIELD_SRCLINE},
	{"line", FIELD_SRCLINE},
	{"addr", FIELD_ADDR},
	{"weight", FIELD_WEIGHT},
	{"itrace_flags", FIELD_FLAGS},
	{"text", FIELD_TRACE},
	{"stack", FIELD_SYM},
	{"stack_end", FIELD_SYM},
	{"cause", 0},
	{"certain", 0},
	{"amount", 0},
};

static void add_field_names(struct intern *names, struct stream *stream,
			    const struct event_desc *desc)
{
	const struct trace_format *format =
		desc->class == EVENT_CLASS_TRACEPOINT
			? trace_catalog_find(stream_catalog(stream), (uint32_t)desc->config)
			: NULL;

	for (size_t i = 0; format && i < format->field_count; i++)
		if (!format->fields[i].is_common)
			intern_add_string(names, format->fields[i].name);
}

/* A trace.dat has every format of its kernel, and only its records tell which are used. */
static void find_field_names(struct intern *names, struct stream *stream)
{
	const struct recording *recording = stream->recording;
	const struct prescan_result *ahead =
		stream->source->lists_events_late ||
				recording->formats.count > recording->events.count
			? prescan(stream->source)
			: NULL;

	if (ahead)
		vec_each(desc, &ahead->events)
			add_field_names(names, stream, desc);
	else
		vec_each(desc, &recording->events)
			add_field_names(names, stream, *desc);
}

/* At the first row, as a pipe tells its events late. */
static void settle_columns(struct rows *rows)
{
	const uint32_t of_hardware_trace = FIELD_ADDR | FIELD_WEIGHT | FIELD_FLAGS;
	uint32_t defaults = ~(FIELD_HOST | FIELD_SRCLINE | of_hardware_trace);
	struct rows_shared *shared = rows->shared;

	if (session_stream(rows->session, 0)->recording->aux_info.size)
		defaults |= of_hardware_trace;
	uint32_t fields = script_fields_apply(
		&rows->options->fields, NULL,
		defaults | (session_streams(rows->session)->count > 1 ? FIELD_HOST : 0));

	pthread_mutex_lock(&shared->lock);
	if (!shared->has_columns) {
		shared->fields = fields;
		vec_each(stream, session_streams(rows->session))
			if (fields & FIELD_TRACE)
				find_field_names(&shared->field_names, *stream);
	}
	shared->has_columns = true;
	pthread_mutex_unlock(&shared->lock);
}

/* Cells are put with a separator after them, unless -F has dropped their `field`. */
struct row {
	struct buf *out;
	uint32_t fields;
	char separator;
};

static inline struct row row_in(const struct rows *rows, struct buf *out)
{
	return (struct row){out, rows->shared->fields, rows->separator};
}

static inline void put_bytes(struct row row, uint32_t field, struct bytes text)
{
	if (field & ~row.fields)
		return;
	if (text.size)
		escape_cell(row.out, text, row.separator);
	buf_putc(row.out, row.separator);
}

static inline void put_string(struct row row, uint32_t field, const char *text)
{
	if (!(field & ~row.fields))
		put_bytes(row, field, text ? bytes_of_string(text) : (struct bytes){0});
}

static inline void put_number(struct row row, uint32_t field, bool is_known, uint64_t value)
{
	if (field & ~row.fields)
		return;
	if (is_known && field & (FIELD_IP | FIELD_ADDR)) {
		buf_puts(row.out, "0x");
		buf_put_hex(row.out, value);
	} else if (is_known) {
		buf_put_dec(row.out, value);
	}
	buf_putc(row.out, row.separator);
}

static void end_row(struct sink *sink)
{
	sink->buf.data[sink->buf.size - 1] = '\n';
	sink_commit(sink);
}

static void put_heading(struct script_printer *printer)
{
	struct rows *rows = rows_of(printer);

	if (rows->has_heading)
		return;
	rows->has_heading = true;
	settle_columns(rows);
	struct row row = row_in(rows, &rows->sink->buf);

	for (size_t i = 0; i < COUNT_OF(fixed_columns); i++)
		put_string(row, fixed_columns[i].field, fixed_columns[i].name);
	for (uint32_t id = 0; id < intern_count(&rows->shared->field_names); id++) {
		const char *name = intern_string(&rows->shared->field_names, id);

		for (size_t i = 0; i < COUNT_OF(fixed_columns); i++)
			if (streq(name, fixed_columns[i].name))
				buf_puts(row.out, "field_");
		put_string(row, 0, name);
	}
	end_row(rows->sink);
}

enum { PART_CELLS, PART_FOLDED };

static void render_location(struct rows *rows, uint32_t location, uint32_t part)
{
	struct locations *locations = session_locations(rows->session);
	struct row row = row_in(rows, &rows->scratch);
	struct function function = {0};
	struct frame innermost = {0};

	if (part == PART_FOLDED) {
		folded_put_stack(row.out, locations, (struct stack){&location, 1, STACK_END_ROOT});
		return;
	}
	if (location != NO_ID) {
		function = *own_function(locations, location);
		innermost = locations_frames(locations, location).items[0];
	}
	put_string(row, FIELD_SYM, function.named ? function.name : NULL);
	put_string(row, FIELD_DSO, function.image ? function.dso_path : NULL);
	put_string(row, FIELD_SRCLINE, innermost.file);
	put_number(row, FIELD_SRCLINE, innermost.line, innermost.line);
}

static void put_stack(struct rows *rows, struct row row, struct stack stack)
{
	struct buf *folded = &rows->folded;

	folded->size = 0;
	if (stack_end_is_cut(stack.end))
		folded_put_stack(folded, session_locations(rows->session),
				 (struct stack){.end = stack.end});
	for (uint32_t i = stack.count; i--;)
		buf_put_slack(folded, rows_location_text(rows, stack.locations[i], PART_FOLDED,
							 render_location));
	put_bytes(row, 0, bytes_of(folded->data + 1, folded->size - 1));
	buf_puts(row.out, stack_end_name(stack.end));
	buf_putc(row.out, row.separator);
}

/* Between its fields are the separators of the columns that the event lacks. */
static void lay_out(struct rows *rows, struct row_layout *layout)
{
	const struct intern *names = &rows->shared->field_names;

	put_string(row_in(rows, &rows->scratch), FIELD_EVENT, layout->desc->name);
	rows_add_part(rows, layout, NULL);
	for (uint32_t id = 0; id < intern_count(names); id++) {
		const struct trace_field *field =
			layout->format
				? trace_format_field(layout->format, intern_string(names, id))
				: NULL;

		if (field)
			rows_add_part(rows, layout, field);
		buf_putc(&rows->scratch, rows->separator);
	}
	rows_add_part(rows, layout, NULL);
}

static void put_field(struct rows *rows, struct row row, const struct trace_field *field,
		      struct bytes record)
{
	struct trace_value value = trace_field_value(field, record);

	if (value.kind == TRACE_FIELD_STRING) {
		escape_cell(row.out, value.bytes, row.separator);
	} else if (value.kind == TRACE_FIELD_ARRAY) {
		trace_value_put(&value, ", ", &rows->scratch);
		escape_cell(row.out, rows_take_scratch(rows), row.separator);
	} else if (value.kind != TRACE_FIELD_UNKNOWN) {
		value.kind = value.field->is_signed ? TRACE_FIELD_NUMBER : value.kind;
		trace_value_put(&value, "", row.out);
	}
}

static void render_task(const struct script_printer *printer, const struct resolved_event *resolved,
			uint64_t has_comm, struct buf *text)
{
	const struct event *event = resolved->event;
	struct row row = row_in(rows_of(printer), text);

	put_number(row, FIELD_CPU, event->cpu >= 0, (uint64_t)event->cpu);
	put_number(row, FIELD_PID, event->pid >= 0, (uint64_t)event->pid);
	put_number(row, FIELD_TID, event->tid >= 0, (uint64_t)event->tid);
	put_string(row, FIELD_COMM,
		   has_comm ? session_comm(rows_of(printer)->session, resolved->comm) : NULL);
}

static void put_sample(struct rows *rows, struct row row, const struct resolved_event *resolved)
{
	const struct sample *sample = &resolved->event->sample;
	struct stack stack = rows_stack(rows, resolved);
	const struct row_layout *layout = rows_layout(rows, resolved, lay_out);
	bool has_ip = stack.count && !is_unsampled(resolved);
	const struct row_part *part = layout->parts.items, *last = vec_last(&layout->parts);

	task_texts_put(&rows->tasks, render_task, &rows->printer, resolved, knows_comm(resolved),
		       row.out);
	put_number(row, FIELD_PERIOD, sample->has & SAMPLE_PERIOD, resolved->period);
	buf_put_slack(row.out, buf_bytes(&part->text));
	put_number(row, FIELD_IP, has_ip, has_ip ? resolved->ips[0] : 0);
	buf_put_slack(row.out, rows_location_text(rows, stack.count ? stack.locations[0] : NO_ID,
						  PART_CELLS, render_location));
	put_number(row, FIELD_ADDR, sample->has & SAMPLE_ADDR && sample->addr, sample->addr);
	put_number(row, FIELD_WEIGHT, sample->has & SAMPLE_WEIGHT, sample->weight);
	if (sample->has & (SAMPLE_FLOW | SAMPLE_OPERATION))
		aux_text_put_flags(sample, &rows->scratch);
	put_bytes(row, FIELD_FLAGS, rows_take_scratch(rows));
	if (sample->has & SAMPLE_WAIT && row.fields & FIELD_TRACE)
		event_text_put_wait(rows->session, resolved, &rows->scratch);
	if (row.fields & FIELD_TRACE)
		put_bytes(row, 0,
			  resolved->format ? rows_message(rows, resolved)
					   : rows_take_scratch(rows));
	if (stack.count && row.fields & FIELD_SYM)
		put_stack(rows, row, stack);
	else if (row.fields & FIELD_SYM)
		memset(buf_extend(row.out, 2), row.separator, 2);
	memset(buf_extend(row.out, 3), row.separator, 3); /* a gap's columns */
	while (++part < last) {
		buf_put_slack(row.out, buf_bytes(&part->text));
		put_field(rows, row, part->field, sample->raw);
	}
	buf_put_slack(row.out, buf_bytes(&last->text));
}

static void put_gap(struct rows *rows, struct row row, const struct event *event)
{
	enum { PID_COLUMN = 4 };

	assert(fixed_columns[PID_COLUMN].field == FIELD_PID);
	put_number(row, FIELD_CPU, event->cpu >= 0, (uint64_t)event->cpu);
	for (const struct column *column = fixed_columns + PID_COLUMN; column->field; column++)
		put_string(row, column->field,
			   column->field == FIELD_TRACE ? event->gap.detail : NULL);
	put_string(row, 0, gap_cause_name(event->gap.cause));
	put_string(row, 0, event->gap.certain ? "true" : "false");
	put_number(row, 0, event->gap.amount, event->gap.amount);
	buf_fill(row.out, row.separator, intern_count(&rows->shared->field_names));
}

static void print(struct script_printer *printer, const struct resolved_event *resolved)
{
	struct rows *rows = rows_of(printer);
	const struct event *event = resolved->event;

	if (event->type != EVENT_SAMPLE && event->type != EVENT_GAP)
		return;
	if (UNLIKELY(!rows->shared->has_columns))
		settle_columns(rows);
	struct row row = row_in(rows, &rows->sink->buf);

	if (event->type == EVENT_SAMPLE)
		buf_puts(row.out, "sample");
	else
		buf_puts(row.out, "gap");
	buf_putc(row.out, row.separator);
	put_string(row, FIELD_HOST, resolved->stream->recording->hostname);
	put_number(row, FIELD_TIME, event->time != TIME_UNKNOWN, event->time);
	if (event->type == EVENT_SAMPLE)
		put_sample(rows, row, resolved);
	else
		put_gap(rows, row, event);
	end_row(rows->sink);
}

static void finish(struct script_printer *printer)
{
	if (!rows_of(printer)->is_fork)
		put_heading(printer);
	rows_free(printer);
}

struct script_printer *script_table_new(struct session *session,
					const struct script_options *options,
					enum table_format format, struct sink *sink)
{
	struct rows *rows = rows_new((struct script_printer){print, finish, rows_fork, put_heading},
				     session, options, sink);

	rows->separator = format == TABLE_TSV ? '\t' : ',';
	return &rows->printer;
}
