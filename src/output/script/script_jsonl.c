/* `sonde script --format jsonl`. */
#include "output/json.h"
#include "output/script/aux_text.h"
#include "output/script/field_json.h"
#include "output/script/script.h"

#define DEFAULT_FIELDS (~(uint32_t)FIELD_HOST)

static const char *const wait_states[WAIT_KIND_COUNT] = {
	[WAIT_ASLEEP] = "asleep",
	[WAIT_RUNNABLE] = "runnable",
	[WAIT_UNKNOWN] = "unknown",
};

struct jsonl_printer {
	struct script_printer printer;
	struct session *session;
	const struct script_options *options;
	struct sink *sink;
	VEC(const struct bytes *)
	frame_texts; /* by location: for each frame, what follows its address */
	struct buf scratch;
	struct arena arena;
};

static const struct bytes *render_frames(struct jsonl_printer *self, uint32_t location)
{
	struct frames frames = locations_frames(session_locations(self->session), location);
	struct bytes *texts = arena_alloc(&self->arena, frames.count * sizeof(*texts));
	struct buf *out = &self->scratch;

	for (uint32_t i = 0; i < frames.count; i++) {
		const struct frame *frame = &frames.items[i];
		const struct function *function =
			locations_function(session_locations(self->session), frame->function);

		out->size = 0;
		buf_putc(out, '"');
		json_string(out, "symbol", function->named ? function->name : NULL);
		json_string(out, "dso", function->image ? function->dso_path : NULL);
		json_bool(out, "inlined", function->inlined);
		if (locations_get(session_locations(self->session), location)->flags &
		    LOCATION_TAIL_CALL)
			json_bool(out, "tail_call", true);
		json_string(out, "file", frame->file);
		if (frame->line)
			json_unsigned(out, "line", frame->line);
		buf_putc(out, '}');
		texts[i] = bytes_of(arena_copy(&self->arena, out->data, out->size), out->size);
	}
	return texts;
}

static void put_stack(struct jsonl_printer *self, const struct resolved_event *resolved)
{
	const struct script_options *options = self->options;
	struct stack stack = locations_stack(session_locations(self->session), resolved->stack);
	uint64_t limit = options->hide_chains ? 1 : options->max_stack;
	struct buf *out = &self->sink->buf;

	if (!stack.count && !stack_end_is_cut(stack.end))
		return;
	if (limit && stack.count > limit)
		stack = (struct stack){stack.locations, (uint32_t)limit, STACK_END_DEPTH_LIMIT};
	json_open(out, "stack", '[');
	if (UNLIKELY(is_unsampled(resolved))) {
		buf_puts(out, "{\"symbol\": \"" UNSAMPLED_NAME "\", \"inlined\": false}");
		stack.count = 0;
	}
	for (uint32_t i = 0; i < stack.count; i++) {
		struct frames frames =
			locations_frames(session_locations(self->session), stack.locations[i]);
		const struct bytes **texts = vec_slot(&self->frame_texts, stack.locations[i]);

		if (!*texts)
			*texts = render_frames(self, stack.locations[i]);
		for (uint32_t j = 0; j < frames.count; j++) {
			json_key(out, NULL);
			buf_puts(out, "{\"ip\": \"0x");
			buf_put_hex(out, resolved->ips[i]);
			buf_put_bytes(out, (*texts)[j]);
		}
	}
	buf_putc(out, ']');
	json_string(out, "stack_end", stack_end_name(stack.end));
}

static void put_tracepoint(struct jsonl_printer *self, const struct resolved_event *resolved)
{
	const struct trace_format *format = resolved->format;
	struct bytes record = resolved->event->sample.raw;
	struct buf *out = &self->sink->buf, *text = &self->scratch;

	json_open(out, "fields", '{');
	for (const struct trace_field *field = format->fields;
	     field < format->fields + format->field_count; field++) {
		struct trace_value value = trace_field_value(field, record);

		if (field->is_common || value.kind == TRACE_FIELD_UNKNOWN)
			continue;
		json_string(out, NULL, field->name);
		buf_puts(out, ": ");
		field_put_json(out, &value);
	}
	buf_putc(out, '}');
	text->size = 0;
	if (self->options->raw)
		trace_format_print_raw(format, record, text);
	else
		session_print_tracepoint(self->session, resolved, text);
	json_key(out, "text");
	escape_json(out, buf_bytes(text));
}

static void put_branches(const struct sample *sample, struct buf *out)
{
	json_open(out, "branches", '[');
	for (const struct branch *branch = sample->branches;
	     branch < sample->branches + sample->branch_count; branch++) {
		json_open(out, NULL, '{');
		json_address(out, "from", branch->from);
		json_address(out, "to", branch->to);
		if (branch->mispredicted || branch->predicted)
			json_bool(out, "mispredicted", branch->mispredicted);
		if (branch->cycles)
			json_unsigned(out, "cycles", branch->cycles);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

static void put_extras(const struct resolved_event *resolved, uint32_t fields, struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;

	/* The kernel gives 0 for an address that it does not know. */
	if (fields & FIELD_ADDR && sample->has & SAMPLE_ADDR && sample->addr)
		json_address(out, "addr", sample->addr);
	if (fields & FIELD_PHYS_ADDR && sample->has & SAMPLE_PHYS_ADDR && sample->phys_addr)
		json_address(out, "phys_addr", sample->phys_addr);
	if (fields & FIELD_WEIGHT && sample->has & SAMPLE_WEIGHT)
		json_unsigned(out, "weight", sample->weight);
	if (fields & FIELD_DATA_SRC && sample->has & SAMPLE_DATA_SOURCE)
		json_address(out, "data_src", sample->data_source);
	if (fields & FIELD_CGROUP && sample->has & SAMPLE_CGROUP)
		json_string(out, "cgroup",
			    machine_cgroup_path(resolved->stream->machine, sample->cgroup_id));
	if (fields & FIELD_BRSTACK && sample->has & SAMPLE_BRANCHES && sample->branch_count)
		put_branches(sample, out);
}

static void put_sample(struct jsonl_printer *self, const struct resolved_event *resolved,
		       uint32_t fields)
{
	const struct event *event = resolved->event;
	struct buf *out = &self->sink->buf;

	if (fields & FIELD_PID)
		json_id(out, "pid", event->pid);
	if (fields & FIELD_TID)
		json_id(out, "tid", event->tid);
	if (fields & FIELD_COMM && knows_comm(resolved))
		json_string(out, "comm", session_comm(self->session, resolved->comm));
	if (fields & FIELD_PERIOD && event->sample.has & SAMPLE_PERIOD)
		json_unsigned(out, "period", resolved->period);
	if (fields & FIELD_PERIOD && event->sample.has & SAMPLE_WAIT) {
		json_string(out, "state", wait_states[event->sample.wait]);
		json_unsigned(out, "start_ns", event->time - resolved->period);
		json_unsigned(out, "duration_ns", resolved->period);
	}
	if (UNLIKELY(is_unsampled(resolved)))
		json_bool(out, "unsampled", true);
	if (fields & FIELD_EVENT)
		json_string(out, "event", event->desc->name);
	if (fields & FIELD_TRACE && resolved->format)
		put_tracepoint(self, resolved);
	put_extras(resolved, fields, out);
	if (UNLIKELY(event->sample.has & (SAMPLE_FLOW | SAMPLE_OPERATION)))
		aux_text_put_json(session_locations(self->session), resolved, out);
	if (fields & (FIELD_IP | FIELD_SYM))
		put_stack(self, resolved);
}

static void put_gap(const struct gap *gap, struct buf *out)
{
	json_string(out, "cause", gap_cause_name(gap->cause));
	json_bool(out, "certain", gap->certain);
	if (gap->amount)
		json_unsigned(out, "amount", gap->amount);
	if (gap->has_offset)
		json_unsigned(out, "offset", gap->offset);
	json_string(out, "detail", gap->detail);
}

static void print(struct script_printer *printer, const struct resolved_event *resolved)
{
	struct jsonl_printer *self = CONTAINER_OF(printer, struct jsonl_printer, printer);
	const struct event *event = resolved->event;
	bool is_sample = event->type == EVENT_SAMPLE;
	uint32_t defaults =
		DEFAULT_FIELDS | (session_streams(self->session)->count > 1 ? FIELD_HOST : 0);
	uint32_t fields = script_fields_apply(&self->options->fields, event->desc, defaults);
	struct buf *out = &self->sink->buf;

	if (!is_sample && event->type != EVENT_GAP)
		return;
	buf_puts(out, is_sample ? "{\"type\": \"sample\"" : "{\"type\": \"gap\"");
	if (fields & FIELD_HOST)
		json_string(out, "host", resolved->stream->recording->hostname);
	if ((fields & FIELD_TIME || !is_sample) && event->time != TIME_UNKNOWN)
		json_unsigned(out, "time_ns", event->time);
	else if (fields & FIELD_TIME && is_sample && event->desc->has_ticks)
		json_unsigned(out, "ticks", event->sample.ticks);
	if (fields & FIELD_CPU || !is_sample)
		json_id(out, "cpu", event->cpu);
	if (is_sample)
		put_sample(self, resolved, fields);
	else
		put_gap(&event->gap, out);
	buf_puts(out, "}\n");
	sink_commit(self->sink);
}

static void finish(struct script_printer *printer)
{
	struct jsonl_printer *self = CONTAINER_OF(printer, struct jsonl_printer, printer);

	vec_free(&self->frame_texts);
	buf_free(&self->scratch);
	arena_free(&self->arena);
	free(self);
}

struct script_printer *script_jsonl_new(struct session *session,
					const struct script_options *options, struct sink *sink)
{
	struct jsonl_printer *self = NEW(struct jsonl_printer);

	*self = (struct jsonl_printer){
		.printer = {print, finish}, .session = session, .options = options, .sink = sink};
	return &self->printer;
}
