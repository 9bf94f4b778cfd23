/* The rows that assets/python/runner.py reads. Locations, stacks and formats are sent once each. */
#include "base/file.h"
#include "output/script/field_json.h"
#include "output/script/python.h"
#include "stack/frames.h"

extern const char asset_python_perf_trace_context_py[], asset_python_Core_py[],
	asset_python_Util_py[], asset_python_EventClass_py[];

struct python_printer {
	struct script_printer printer;
	struct session *session;
	struct sink *sink;
	VEC(bool) sent_locations, sent_stacks;
	struct intern sent_formats, sent_words;
	struct buf scratch;
};

static struct buf *begin_row(struct python_printer *self, const char *method)
{
	buf_putc(&self->sink->buf, '[');
	json_string(&self->sink->buf, NULL, method);
	return &self->sink->buf;
}

static void end_row(struct python_printer *self)
{
	buf_puts(&self->sink->buf, "]\n");
	sink_commit(self->sink);
}

static void put_string_or_null(struct buf *out, const char *text)
{
	json_key(out, NULL);
	if (text)
		escape_json(out, bytes_of_string(text));
	else
		buf_puts(out, "null");
}

static void put_signed(struct buf *out, const char *key, int64_t value)
{
	json_key(out, key);
	buf_put_signed(out, value);
}

static void put_hex(struct buf *out, const char *key, struct bytes bytes)
{
	json_open(out, key, '"');
	buf_put_hex_bytes(out, bytes);
	buf_putc(out, '"');
}

static void send_location(struct python_printer *self, uint32_t id)
{
	struct locations *locations = session_locations(self->session);
	const struct location *location = locations_get(locations, id);
	struct frames frames = locations_frames(locations, id);
	uint64_t start = location_language_function(location)
				 ? 0
				 : location_offset(location) - frames.distance;
	const struct image *image = location->code.image;
	struct buf *out = begin_row(self, "location");
	char build_id[BUILD_ID_TEXT_SIZE];

	json_unsigned(out, NULL, id);
	put_string_or_null(out, image ? image->key.path : NULL);
	put_string_or_null(out, image ? build_id_text(&image->key.build_id, build_id) : NULL);
	json_open(out, NULL, '[');
	vec_each(frame, &frames) {
		const struct function *function = locations_function(locations, frame->function);
		SCOPED_FREE char *source =
			frame->file ? xasprintf("%s:%u", path_basename(frame->file), frame->line)
				    : NULL;
		const struct function *real = own_function(locations, id);

		json_open(out, NULL, '[');
		put_string_or_null(out, function->named ? function->name : NULL);
		json_unsigned(out, NULL, start);
		json_unsigned(out, NULL, start + real->size);
		json_unsigned(out, NULL, frames.distance);
		put_string_or_null(out, source);
		put_string_or_null(out, function->language);
		put_string_or_null(out, function->file);
		json_unsigned(out, NULL, frame->line);
		buf_putc(out, ']');
	}
	buf_putc(out, ']');
	end_row(self);
}

static void send_stack(struct python_printer *self, uint32_t id, struct stack stack)
{
	for (uint32_t i = 0; i < stack.count; i++) {
		if (!*vec_slot(&self->sent_locations, stack.locations[i]))
			send_location(self, stack.locations[i]);
		self->sent_locations.items[stack.locations[i]] = true;
	}
	struct buf *out = begin_row(self, "stack");

	json_unsigned(out, NULL, id);
	json_open(out, NULL, '[');
	for (uint32_t i = 0; i < stack.count; i++)
		json_unsigned(out, NULL, stack.locations[i]);
	buf_putc(out, ']');
	json_string(out, NULL, stack_end_name(stack.end));
	end_row(self);
}

static uint32_t send_format(struct python_printer *self, const struct trace_format *format)
{
	uint32_t known = intern_count(&self->sent_formats);
	uint32_t number = intern_add(&self->sent_formats, &format, sizeof(format));

	if (number < known)
		return number;
	struct buf *out = begin_row(self, "tracepoint");

	json_unsigned(out, NULL, number);
	json_string(out, NULL, format->system);
	json_string(out, NULL, format->name);
	json_open(out, NULL, '[');
	for (size_t i = 0; i < format->field_count; i++)
		if (!format->fields[i].is_common)
			json_string(out, NULL, format->fields[i].name);
	buf_putc(out, ']');
	end_row(self);
	return number;
}

/* A pointer is a number like any other, and an array is a list of its bytes in hexadecimal. */
static void put_field(struct buf *out, const struct trace_field *field, struct bytes record)
{
	struct trace_value value = trace_field_value(field, record);

	json_key(out, NULL);
	if (value.kind == TRACE_FIELD_POINTER)
		value.kind = TRACE_FIELD_NUMBER;
	if (value.kind == TRACE_FIELD_UNKNOWN) {
		buf_puts(out, "null");
	} else if (value.kind == TRACE_FIELD_ARRAY) {
		buf_putc(out, '[');
		put_hex(out, NULL, value.bytes);
		buf_putc(out, ']');
	} else {
		field_put_json(out, &value);
	}
}

/* For flag_str() and symbol_str(): the values that the kernel prints as names. */
static void send_words(struct python_printer *self, const struct resolved_event *resolved,
		       uint32_t number)
{
	const struct trace_format *format = resolved->format;
	struct bytes record = resolved->event->sample.raw;
	struct buf *text = &self->scratch;

	for (size_t i = 0; i < format->field_count; i++) {
		const struct trace_field *field = &format->fields[i];
		uint64_t key[] = {number, i, 0};

		text->size = 0;
		if (field->kind != TRACE_FIELD_NUMBER ||
		    !trace_field_number(field, record, &key[2]) ||
		    intern_find(&self->sent_words, key, sizeof(key)) != NO_ID ||
		    !trace_format_print_field(stream_catalog(resolved->stream), format, field,
					      record, text) ||
		    strspn(buf_string(text), "-0123456789abcdefx") == text->size)
			continue;
		intern_add(&self->sent_words, key, sizeof(key));
		struct buf *out = begin_row(self, "words");

		json_unsigned(out, NULL, number);
		json_string(out, NULL, field->name);
		put_field(out, field, record);
		json_string(out, NULL, buf_string(text));
		end_row(self);
	}
}

static void put_fields(struct buf *out, const struct trace_format *format, struct bytes record)
{
	const struct trace_field *end = format->fields + format->field_count;
	uint64_t number;

	json_open(out, "fields", '[');
	for (const struct trace_field *field = format->fields; field < end; field++)
		if (!field->is_common)
			put_field(out, field, record);
	buf_putc(out, ']');
	json_open(out, "common", '{');
	for (const struct trace_field *field = format->fields; field < end; field++) {
		if (field->is_common && trace_field_number(field, record, &number)) {
			json_string(out, NULL, field->name);
			buf_puts(out, ": ");
			buf_put_signed(out, (int64_t)number);
		}
	}
	buf_putc(out, '}');
}

/* perf's scripts expect all of these keys, with 0 for what was not recorded. */
static void put_sample_values(struct buf *out, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct sample *sample = &event->sample;

	json_open(out, "sample", '{');
	put_signed(out, "pid", event->pid);
	put_signed(out, "tid", event->tid);
	json_id(out, "cpu", event->cpu);
	json_unsigned(out, "ip", sample->has & SAMPLE_IP ? sample->ip : 0);
	json_unsigned(out, "time", event->time == TIME_UNKNOWN ? 0 : event->time);
	json_unsigned(out, "period", resolved->period);
	json_unsigned(out, "addr", sample->has & SAMPLE_ADDR ? sample->addr : 0);
	json_unsigned(out, "phys_addr", sample->has & SAMPLE_PHYS_ADDR ? sample->phys_addr : 0);
	json_unsigned(out, "weight", sample->has & SAMPLE_WEIGHT ? sample->weight : 0);
	json_unsigned(out, "datasrc", sample->has & SAMPLE_DATA_SOURCE ? sample->data_source : 0);
	json_unsigned(out, "transaction",
		      sample->has & SAMPLE_TRANSACTION ? sample->transaction : 0);
	json_unsigned(out, "cpumode", event->mode);
	json_nonzero(out, "short_waits", sample->has & SAMPLE_WAIT ? sample->wait_facts.count : 0);
	buf_putc(out, '}');
}

static void send_sample(struct python_printer *self, const struct resolved_event *resolved)
{
	const struct sample *sample = &resolved->event->sample;
	struct stack stack = session_stack(self->session, resolved->stack);
	uint32_t tracepoint = resolved->format ? send_format(self, resolved->format) : 0;

	if (resolved->format)
		send_words(self, resolved, tracepoint);
	if (!*vec_slot(&self->sent_stacks, resolved->stack))
		send_stack(self, resolved->stack, stack);
	self->sent_stacks.items[resolved->stack] = true;
	struct buf *out = begin_row(self, "sample");

	json_open(out, NULL, '{');
	json_string(out, "event", resolved->event->desc->name);
	json_string(out, "comm", session_comm(self->session, resolved->comm));
	put_sample_values(out, resolved);
	json_unsigned(out, "stack", resolved->stack);
	if (is_unsampled(resolved))
		json_bool(out, "unsampled", true);
	if (sample->has & SAMPLE_CALLCHAIN) {
		json_open(out, "ips", '[');
		for (uint32_t i = 0; i < stack.count; i++)
			json_unsigned(out, NULL, resolved->ips[i]);
		buf_putc(out, ']');
		json_bool(out, "unwound", sample->has & SAMPLE_USER_STACK);
	}
	if (sample->has & SAMPLE_RAW)
		put_hex(out, "raw", sample->raw);
	if (resolved->format) {
		json_unsigned(out, "tracepoint", tracepoint);
		put_fields(out, resolved->format, sample->raw);
	}
	buf_putc(out, '}');
	end_row(self);
}

static void send_gap(struct python_printer *self, const struct event *event)
{
	struct buf *out = begin_row(self, "gap");

	json_open(out, NULL, '{');
	if (event->time != TIME_UNKNOWN)
		json_unsigned(out, "time", event->time);
	json_id(out, "cpu", event->cpu);
	json_string(out, "cause", gap_cause_name(event->gap.cause));
	json_bool(out, "certain", event->gap.certain);
	json_nonzero(out, "amount", event->gap.amount);
	buf_putc(out, '}');
	end_row(self);
}

static void send_switch(struct python_printer *self, const struct event *event)
{
	const struct switch_event *change = &event->context_switch;
	const int32_t ids[] = {event->cpu, event->pid, event->tid, change->other_pid,
			       change->other_tid};
	struct buf *out = begin_row(self, "switch");

	json_unsigned(out, NULL, event->time);
	for (size_t i = 0; i < COUNT_OF(ids); i++)
		put_signed(out, NULL, ids[i]);
	json_bool(out, NULL, change->out);
	json_bool(out, NULL, change->preempted);
	end_row(self);
}

static void print(struct script_printer *printer, const struct resolved_event *resolved)
{
	struct python_printer *self = CONTAINER_OF(printer, struct python_printer, printer);

	if (resolved->event->type == EVENT_SAMPLE)
		send_sample(self, resolved);
	else if (resolved->event->type == EVENT_GAP)
		send_gap(self, resolved->event);
	else if (resolved->event->type == EVENT_SWITCH)
		send_switch(self, resolved->event);
}

static void finish(struct script_printer *printer)
{
	struct python_printer *self = CONTAINER_OF(printer, struct python_printer, printer);

	begin_row(self, "end");
	end_row(self);
	vec_free(&self->sent_locations);
	vec_free(&self->sent_stacks);
	intern_free(&self->sent_formats);
	intern_free(&self->sent_words);
	buf_free(&self->scratch);
	free(self);
}

struct script_printer *script_python_new(struct session *session, struct sink *sink)
{
	static const char *const modules[][2] = {
		{"perf_trace_context", asset_python_perf_trace_context_py},
		{"Core", asset_python_Core_py},
		{"Util", asset_python_Util_py},
		{"EventClass", asset_python_EventClass_py},
	};
	struct python_printer *self = NEW(struct python_printer);

	*self = (struct python_printer){
		.printer = {print, finish}, .session = session, .sink = sink};
	for (size_t i = 0; i < COUNT_OF(modules); i++) {
		json_string(begin_row(self, "module"), NULL, modules[i][0]);
		json_string(&sink->buf, NULL, modules[i][1]);
		end_row(self);
	}
	put_string_or_null(begin_row(self, "begin"), session_stream(session, 0)->recording->arch);
	end_row(self);
	return &self->printer;
}
