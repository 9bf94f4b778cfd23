#include "output/script/aux_text.h"

#include "event/flow.h"
#include "output/json.h"
#include "stack/frames.h"

enum {
	FLAGS_WIDTH = 21,
	INDENT_WIDTH = 4,
};

void aux_text_put_flags(const struct sample *sample, struct buf *out)
{
	if (sample->has & SAMPLE_FLOW)
		flow_flags_put(out, sample->flow_flags);
	else if (sample->has & SAMPLE_OPERATION)
		operation_events_put(out, sample->operation_events, '|');
}

static uint64_t branch_source(const struct sample *sample)
{
	return sample->flow_flags & FLOW_TRACE_BEGIN ? 0 : sample->ip;
}

static const struct function *function_at(struct locations *locations,
					  const struct resolved_event *resolved, uint64_t address)
{
	return own_function(locations, session_location(resolved, address));
}

/* A call is named by the function it enters, and any other branch by the one that it leaves. */
static void put_call(struct locations *locations, const struct resolved_event *resolved,
		     uint32_t fields, struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;
	bool is_call = sample->flow_flags & FLOW_CALL;
	const struct function *function = function_at(
		locations, resolved, is_call && sample->addr ? sample->addr : sample->ip);

	if (fields & FIELD_DSO && !(fields & (FIELD_IP | FIELD_ADDR))) {
		buf_putc(out, '(');
		escape_text(out, bytes_of_string(function->dso_path));
		buf_puts(out, ")\t");
	}
	buf_fill(out, ' ', (size_t)sample->call_depth * INDENT_WIDTH);
	escape_text(out,
		    bytes_of_string(is_call && !sample->addr ? "[not traced]" : function->name));
}

void aux_text_put_branch(struct frame_lines *lines, struct locations *locations,
			 const struct resolved_event *resolved, uint32_t fields, struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;
	uint64_t from = branch_source(sample);

	if (fields & FIELD_FLAGS) {
		buf_puts(out, "  ");
		size_t start = out->size;

		aux_text_put_flags(sample, out);
		buf_align_left(out, start, FLAGS_WIDTH);
		buf_putc(out, ' ');
	}
	if (fields & FIELD_CALLINDENT)
		put_call(locations, resolved, fields, out);
	if (fields & FIELD_IP)
		frame_lines_put_location(lines, session_location(resolved, from), from, fields,
					 out);
	if (fields & FIELD_ADDR) {
		buf_puts(out, " =>");
		frame_lines_put_location(lines, session_location(resolved, sample->addr),
					 sample->addr, fields, out);
	}
	buf_putc(out, '\n');
}

void aux_text_put_operation(const struct sample *sample, struct buf *out)
{
	buf_putc(out, ' ');
	aux_text_put_flags(sample, out);
	if (sample->instruction_latency)
		buf_printf(out, " issue=%u", sample->instruction_latency);
	if (sample->translation_latency)
		buf_printf(out, " translation=%u", sample->translation_latency);
}

static void put_json_branch(struct locations *locations, const struct resolved_event *resolved,
			    struct buf *out)
{
	const struct sample *sample = &resolved->event->sample;

	if (branch_source(sample))
		json_address(out, "from", sample->ip);
	if (sample->addr) {
		const struct function *target = function_at(locations, resolved, sample->addr);

		json_address(out, "to", sample->addr);
		json_string(out, "to_symbol", target->named ? target->name : NULL);
	}
	json_open(out, "flags", '"');
	aux_text_put_flags(sample, out);
	buf_putc(out, '"');
	json_unsigned(out, "depth", sample->call_depth);
}

static void put_json_operation(const struct sample *sample, struct buf *out)
{
	json_open(out, "events", '[');
	for (uint32_t rest = sample->operation_events; rest; rest &= rest - 1) {
		json_open(out, NULL, '"');
		operation_events_put(out, rest & -rest, ' ');
		buf_putc(out, '"');
	}
	buf_putc(out, ']');
	json_nonzero(out, "issue_latency", sample->instruction_latency);
	json_nonzero(out, "translation_latency", sample->translation_latency);
}

void aux_text_put_json(struct locations *locations, const struct resolved_event *resolved,
		       struct buf *out)
{
	if (resolved->event->sample.has & SAMPLE_FLOW)
		put_json_branch(locations, resolved, out);
	else
		put_json_operation(&resolved->event->sample, out);
}
