/* `sonde script --format csv` and `tsv`: fixed columns, and then one for each tracepoint field. */
#include "output/export/folded.h"
#include "output/script/aux_text.h"
#include "output/script/script.h"
#include "source/prescan.h"

enum column {
	COLUMN_TYPE,
	COLUMN_HOST,
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_COMM,
	COLUMN_PERIOD,
	COLUMN_EVENT,
	COLUMN_IP,
	COLUMN_SYMBOL,
	COLUMN_DSO,
	COLUMN_FILE,
	COLUMN_LINE,
	COLUMN_ADDR,
	COLUMN_WEIGHT,
	COLUMN_FLAGS,
	COLUMN_TEXT,
	COLUMN_STACK,
	COLUMN_STACK_END,
	COLUMN_CAUSE,
	COLUMN_CERTAIN,
	COLUMN_AMOUNT,
	COLUMN_COUNT,
};

static const struct {
	const char *name;
	uint32_t field; /* that -F must keep for the column to be there; 0 if it always is */
} fixed_columns[COLUMN_COUNT] = {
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

struct table_printer {
	struct script_printer printer;
	struct session *session;
	const struct script_options *options;
	struct sink *sink;
	enum table_format format;
	struct table table;
	VEC(enum column) columns;
	VEC(const char *) headings;
	struct intern field_names; /* an id is the field's place among the fields' columns */
	struct buf scratch;
	struct arena arena;
};

static void add_field_names(struct table_printer *self, struct stream *stream,
			    const struct event_desc *desc)
{
	const struct trace_format *format =
		desc->class == EVENT_CLASS_TRACEPOINT
			? trace_catalog_find(stream_catalog(stream), (uint32_t)desc->config)
			: NULL;

	for (size_t i = 0; format && i < format->field_count; i++)
		if (!format->fields[i].is_common)
			intern_add_string(&self->field_names, format->fields[i].name);
}

/* A trace.dat has every format of its kernel, and only its records tell which are used. */
static void find_field_names(struct table_printer *self, struct stream *stream)
{
	const struct recording *recording = stream->recording;
	const struct prescan_result *ahead =
		stream->source->lists_events_late ||
				recording->formats.count > recording->events.count
			? prescan(stream->source)
			: NULL;

	if (ahead)
		vec_each(desc, &ahead->events)
			add_field_names(self, stream, desc);
	else
		vec_each(desc, &recording->events)
			add_field_names(self, stream, *desc);
}

static const char *field_heading(struct table_printer *self, const char *name)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (streq(name, fixed_columns[i].name))
			return arena_printf(&self->arena, "field_%s", name);
	return name;
}

static void begin(struct table_printer *self)
{
	const uint32_t of_hardware_trace = FIELD_ADDR | FIELD_WEIGHT | FIELD_FLAGS;
	uint32_t defaults = ~(FIELD_HOST | FIELD_SRCLINE | of_hardware_trace);

	if (session_stream(self->session, 0)->recording->aux_info.size)
		defaults |= of_hardware_trace;
	uint32_t fields = script_fields_apply(
		&self->options->fields, NULL,
		defaults | (session_streams(self->session)->count > 1 ? FIELD_HOST : 0));

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (fixed_columns[column].field & ~fields)
			continue;
		vec_push(&self->columns, column);
		vec_push(&self->headings, fixed_columns[column].name);
	}
	vec_each(stream, session_streams(self->session))
		if (fields & FIELD_TRACE)
			find_field_names(self, *stream);
	for (uint32_t id = 0; id < intern_count(&self->field_names); id++)
		vec_push(&self->headings,
			 field_heading(self, intern_string(&self->field_names, id)));
	table_begin(&self->table, self->sink, self->format, self->headings.items,
		    self->headings.count);
}

/* The put_ functions return false for a cell that stays empty. */
static bool put_code(struct table_printer *self, const struct resolved_event *resolved,
		     enum column column)
{
	struct locations *locations = session_locations(self->session);
	struct stack stack = locations_stack(locations, resolved->stack);
	struct table *table = &self->table;
	uint64_t limit = self->options->hide_chains ? 1 : self->options->max_stack;

	if (!stack.count)
		return false;
	if (limit && stack.count > limit)
		stack = (struct stack){stack.locations, (uint32_t)limit, STACK_END_DEPTH_LIMIT};
	struct frame innermost = locations_frames(locations, stack.locations[0]).items[0];
	const struct function *function = locations_function(
		locations, locations_real_function(locations, stack.locations[0]));

	if (column == COLUMN_IP && !is_unsampled(resolved)) {
		table_address(table, resolved->ips[0]);
	} else if (column == COLUMN_SYMBOL && function->named) {
		table_string(table, function->name);
	} else if (column == COLUMN_DSO && function->image) {
		table_string(table, function->dso_path);
	} else if (column == COLUMN_FILE) {
		table_string(table, innermost.file);
	} else if (column == COLUMN_LINE && innermost.line) {
		table_unsigned(table, innermost.line);
	} else if (column == COLUMN_STACK) {
		folded_put_stack(&self->scratch, locations, stack);
		table_string(table, buf_string(&self->scratch) + 1);
	} else if (column == COLUMN_STACK_END) {
		table_string(table, stack_end_name(stack.end));
	} else {
		return false;
	}
	return true;
}

static bool put_sample(struct table_printer *self, const struct resolved_event *resolved,
		       enum column column)
{
	const struct event *event = resolved->event;
	const struct sample *sample = &event->sample;
	struct table *table = &self->table;

	if (column == COLUMN_PID || column == COLUMN_TID) {
		table_id(table, column == COLUMN_PID ? event->pid : event->tid);
	} else if (column == COLUMN_COMM && knows_comm(resolved)) {
		table_string(table, session_comm(self->session, resolved->comm));
	} else if (column == COLUMN_PERIOD && sample->has & SAMPLE_PERIOD) {
		table_unsigned(table, resolved->period);
	} else if (column == COLUMN_EVENT) {
		table_string(table, event->desc->name);
	} else if (column == COLUMN_ADDR && sample->has & SAMPLE_ADDR && sample->addr) {
		table_address(table, sample->addr);
	} else if (column == COLUMN_WEIGHT && sample->has & SAMPLE_WEIGHT) {
		table_unsigned(table, sample->weight);
	} else if (column == COLUMN_FLAGS && sample->has & (SAMPLE_FLOW | SAMPLE_OPERATION)) {
		aux_text_put_flags(sample, &self->scratch);
		table_bytes(table, buf_bytes(&self->scratch));
	} else if (column == COLUMN_TEXT && resolved->format) {
		if (self->options->raw)
			trace_format_print_raw(resolved->format, sample->raw, &self->scratch);
		else
			session_print_tracepoint(self->session, resolved, &self->scratch);
		table_bytes(table, buf_bytes(&self->scratch));
	} else {
		return put_code(self, resolved, column);
	}
	return true;
}

static bool put_gap(struct table *table, const struct gap *gap, enum column column)
{
	if (column == COLUMN_CAUSE)
		table_string(table, gap_cause_name(gap->cause));
	else if (column == COLUMN_CERTAIN)
		table_bool(table, gap->certain);
	else if (column == COLUMN_AMOUNT && gap->amount)
		table_unsigned(table, gap->amount);
	else if (column == COLUMN_TEXT)
		table_string(table, gap->detail);
	else
		return false;
	return true;
}

static bool put_fixed(struct table_printer *self, const struct resolved_event *resolved,
		      enum column column)
{
	const struct event *event = resolved->event;
	bool is_sample = event->type == EVENT_SAMPLE;

	if (column == COLUMN_TYPE)
		table_string(&self->table, is_sample ? "sample" : "gap");
	else if (column == COLUMN_HOST)
		table_string(&self->table, resolved->stream->recording->hostname);
	else if (column == COLUMN_TIME && event->time != TIME_UNKNOWN)
		table_unsigned(&self->table, event->time);
	else if (column == COLUMN_CPU)
		table_id(&self->table, event->cpu);
	else
		return is_sample ? put_sample(self, resolved, column)
				 : put_gap(&self->table, &event->gap, column);
	return true;
}

static bool put_field(struct table_printer *self, const struct resolved_event *resolved,
		      const char *name)
{
	const struct trace_field *field =
		resolved->format ? trace_format_field(resolved->format, name) : NULL;
	struct trace_value value = trace_field_value(field, resolved->event->sample.raw);

	if (value.kind == TRACE_FIELD_UNKNOWN)
		return false;
	self->scratch.size = 0;
	trace_value_put(&value, ", ", &self->scratch);
	if (value.kind <= TRACE_FIELD_POINTER && field->is_signed)
		table_signed(&self->table, (int64_t)value.number);
	else
		table_bytes(&self->table, buf_bytes(&self->scratch));
	return true;
}

static void print(struct script_printer *printer, const struct resolved_event *resolved)
{
	struct table_printer *self = CONTAINER_OF(printer, struct table_printer, printer);

	if (resolved->event->type != EVENT_SAMPLE && resolved->event->type != EVENT_GAP)
		return;
	if (!self->columns.count)
		begin(self);
	vec_each(column, &self->columns) {
		self->scratch.size = 0;
		if (!put_fixed(self, resolved, *column))
			table_unknown(&self->table);
	}
	for (uint32_t id = 0; id < intern_count(&self->field_names); id++)
		if (!put_field(self, resolved, intern_string(&self->field_names, id)))
			table_unknown(&self->table);
}

static void finish(struct script_printer *printer)
{
	struct table_printer *self = CONTAINER_OF(printer, struct table_printer, printer);

	if (!self->columns.count)
		begin(self);
	table_end(&self->table);
	vec_free(&self->columns);
	vec_free(&self->headings);
	intern_free(&self->field_names);
	buf_free(&self->scratch);
	arena_free(&self->arena);
	free(self);
}

struct script_printer *script_table_new(struct session *session,
					const struct script_options *options,
					enum table_format format, struct sink *sink)
{
	struct table_printer *self = NEW(struct table_printer);

	*self = (struct table_printer){.printer = {print, finish},
				       .session = session,
				       .options = options,
				       .sink = sink,
				       .format = format};
	return &self->printer;
}
