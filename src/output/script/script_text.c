/* `sonde script` in perf's text layout. */
#include <linux/perf_event.h>

#include "base/escape.h"
#include "base/format.h"
#include "output/gap_text.h"
#include "output/script/aux_text.h"
#include "output/script/event_text.h"
#include "output/script/frame_lines.h"
#include "output/script/task_text.h"
#include "stack/frames.h"

enum {
	FIELDS_OF_TASK = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME,
	FIELDS_OF_CODE = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO,
	FIELDS_OF_DATA = FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT,
	FIELDS_OF_DETAIL = FIELD_IREGS | FIELD_UREGS | FIELD_BRSTACK | FIELD_BRSTACKSYM |
			   FIELD_BRSTACKOFF | FIELD_PHYS_ADDR | FIELD_DATA_PAGE_SIZE |
			   FIELD_CODE_PAGE_SIZE | FIELD_CGROUP | FIELD_FLAGS,
	COMM_WIDTH = 16,
};

/* How the samples of one kind of event are printed. */
struct kind_layout {
	struct buf label; /* with BUF_SLACK */
	uint32_t fields;
	bool has_chains;
	size_t label_width;
};

struct text_printer {
	struct script_printer printer;
	struct session *session;
	const struct script_options *options;
	struct sink *sink;
	struct frame_lines *lines; /* shared with its forks */
	bool is_fork;
	VEC(struct kind_layout) kinds;
	size_t kinds_measured, label_width; /* it can grow when a trace.dat shows a new event */
	struct task_texts tasks;
	uint64_t time_origin;
};

static uint32_t default_fields(const struct text_printer *self, const struct event_desc *desc,
			       bool has_chains)
{
	uint32_t fields = FIELDS_OF_TASK | FIELD_EVENT |
			  (session_streams(self->session)->count > 1 ? FIELD_HOST : 0);

	if (desc->class == EVENT_CLASS_TRACEPOINT)
		return fields | FIELD_TRACE | (has_chains ? FIELDS_OF_CODE : 0);
	if (desc->type == PERF_TYPE_BREAKPOINT || desc->sample_fields & SAMPLE_WEIGHT)
		fields |= FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT;
	if (desc->sample_fields & (SAMPLE_FLOW | SAMPLE_OPERATION))
		fields |= desc->sample_fields & SAMPLE_FLOW ? FIELD_ADDR : FIELD_FLAGS;
	return fields | FIELD_PERIOD | FIELDS_OF_CODE;
}

static void measure_new_kinds(struct text_printer *self)
{
	while (UNLIKELY(self->kinds_measured < session_kinds(self->session)->count)) {
		const struct event_kind *kind = session_kind(self->session, self->kinds_measured++);

		if (kind->desc->class != EVENT_CLASS_DUMMY)
			self->label_width = MAX(self->label_width, strlen(kind->name));
	}
}

static void lay_out(struct text_printer *self, const struct event_kind *kind, bool has_chains,
		    struct kind_layout *layout)
{
	layout->label.size = 0;
	escape_text(&layout->label, bytes_of_string(kind->name));
	buf_align_right(&layout->label, 0, self->label_width);
	buf_puts(&layout->label, ": ");
	buf_reserve(&layout->label, BUF_SLACK);
	layout->fields = script_fields_apply(&self->options->fields, kind->desc,
					     default_fields(self, kind->desc, has_chains));
	layout->has_chains = has_chains;
	layout->label_width = self->label_width;
}

static void put_id(struct buf *out, int32_t id, void (*align)(struct buf *, size_t, size_t))
{
	size_t start = out->size;

	buf_put_signed(out, id);
	align(out, start, 5);
}

/* The style is the fields, and above them the width of the command. */
static void render_task(const struct script_printer *printer, const struct resolved_event *resolved,
			uint64_t style, struct buf *out)
{
	const struct text_printer *self = CONTAINER_OF(printer, struct text_printer, printer);
	const struct event *event = resolved->event;
	uint32_t fields = (uint32_t)style;

	if (fields & FIELD_COMM) {
		escape_text(out, bytes_of_string(session_comm(self->session, resolved->comm)));
		buf_align_right(out, 0, style >> 32);
		buf_putc(out, ' ');
	}
	if (fields & (FIELD_PID | FIELD_TID)) {
		put_id(out, fields & FIELD_PID ? event->pid : event->tid, buf_align_right);
		if (fields & FIELD_PID && fields & FIELD_TID) {
			buf_putc(out, '/');
			put_id(out, event->tid, buf_align_left);
		}
		buf_putc(out, ' ');
	}
	if (fields & FIELD_CPU && event->cpu != ID_UNKNOWN) {
		buf_putc(out, '[');
		buf_put_dec_padded(out, (uint32_t)event->cpu, 3, '0');
		buf_puts(out, "] ");
	}
}

static void put_time(struct text_printer *self, uint64_t time)
{
	const struct script_options *options = self->options;
	struct buf *out = &self->sink->buf;
	uint64_t shown = time;

	if (UNLIKELY(options->relative_time || options->delta_time) && time) {
		shown = self->time_origin ? time - MIN(self->time_origin, time) : 0;
		if (options->delta_time || !self->time_origin)
			self->time_origin = time;
	}
	format_seconds(out, shown, 5, options->nanoseconds ? TO_NANOSECONDS : TO_MICROSECONDS);
	buf_puts(out, ": ");
}

static void put_head(struct text_printer *self, const struct resolved_event *resolved,
		     uint32_t fields, bool is_padded)
{
	static const char *const modes[] = {"", "K", "U", "H", "G", "g"};
	const struct event *event = resolved->event;
	struct buf *out = &self->sink->buf;

	if (UNLIKELY(fields & FIELD_HOST)) {
		const char *host = resolved->stream->recording->hostname;

		escape_text(out, bytes_of_string(host ? host : "?"));
		buf_putc(out, ' ');
	}
	task_texts_put(&self->tasks, render_task, &self->printer, resolved,
		       map_key_pair(is_padded ? COMM_WIDTH : 0, fields), out);
	if (UNLIKELY(fields & FIELD_MISC))
		buf_printf(out, "%-6s", event->mode < COUNT_OF(modes) ? modes[event->mode] : "?");
	if (fields & FIELD_TIME && event->time != TIME_UNKNOWN)
		put_time(self, event->time);
	else if (fields & FIELD_TIME && event->type == EVENT_SAMPLE && event->desc->has_ticks)
		event_text_put_ticks(event, out);
}

static void print_sample(struct text_printer *self, const struct resolved_event *resolved)
{
	const struct script_options *options = self->options;
	struct kind_layout *layout = vec_slot(&self->kinds, resolved->kind);
	struct stack stack = locations_stack(session_locations(self->session), resolved->stack);
	bool has_chain = !options->hide_chains &&
			 (resolved->event->sample.has & SAMPLE_CALLCHAIN || stack.count > 1);
	struct buf *out = &self->sink->buf;

	measure_new_kinds(self);
	if (UNLIKELY(!layout->label.size || layout->label_width != self->label_width ||
		     layout->has_chains != has_chain))
		lay_out(self, session_kind(self->session, resolved->kind), has_chain, layout);
	uint32_t fields = layout->fields;

	has_chain &= (fields & FIELD_IP) != 0;
	put_head(self, resolved, fields, !has_chain);
	if (fields & FIELD_PERIOD) {
		buf_put_dec_padded(out, resolved->period, 10, ' ');
		buf_putc(out, ' ');
	}
	if (fields & FIELD_EVENT)
		buf_put_slack(out, buf_bytes(&layout->label));
	if (UNLIKELY(resolved->event->sample.has & SAMPLE_FLOW)) {
		aux_text_put_branch(self->lines, session_locations(self->session), resolved, fields,
				    out);
		return;
	}
	if (fields & FIELD_TRACE && resolved->format)
		event_text_put_message(resolved, options->raw, out);
	if (UNLIKELY(resolved->event->sample.has & SAMPLE_WAIT) && fields & FIELD_PERIOD)
		event_text_put_wait(self->session, resolved, out);
	if (UNLIKELY(fields & FIELDS_OF_DATA))
		event_text_put_data_access(resolved, fields, out);
	if (has_chain) {
		buf_putc(out, '\n');
		frame_lines_put_stack(self->lines, stack_limited(stack, options->max_stack),
				      resolved->ips, fields, out);
	} else if (fields & FIELD_IP && stack.count) {
		frame_lines_put_location(self->lines, stack.locations[0], resolved->ips[0], fields,
					 out);
	}
	if (UNLIKELY(fields & FIELDS_OF_DETAIL))
		event_text_put_details(session_locations(self->session), resolved, fields, out);
	buf_putc(out, '\n');
}

static void print(struct script_printer *printer, const struct resolved_event *resolved)
{
	struct text_printer *self = CONTAINER_OF(printer, struct text_printer, printer);
	const struct event *event = resolved->event;

	if (LIKELY(event->type == EVENT_SAMPLE)) {
		print_sample(self, resolved);
	} else if (event_text_is_shown(self->options, event)) {
		put_head(self, resolved,
			 script_fields_apply(&self->options->fields, event->desc, FIELDS_OF_TASK),
			 true);
		event_text_put_record(event, &self->sink->buf);
		buf_putc(&self->sink->buf, '\n');
	} else if (event->type == EVENT_GAP) {
		gap_text_put(event, &self->sink->buf);
	}
	sink_commit(self->sink);
}

static void finish(struct script_printer *printer)
{
	struct text_printer *self = CONTAINER_OF(printer, struct text_printer, printer);

	task_texts_free(&self->tasks);
	vec_each(layout, &self->kinds)
		buf_free(&layout->label);
	if (!self->is_fork)
		frame_lines_free(self->lines);
	vec_free(&self->kinds);
	free(self);
}

static struct script_printer *fork_printer(struct script_printer *printer, struct sink *sink)
{
	const struct text_printer *first = CONTAINER_OF(printer, struct text_printer, printer);
	struct text_printer *self = NEW(struct text_printer);

	*self = (struct text_printer){*printer, first->session, first->options,
				      sink,     first->lines,   .is_fork = true};
	return &self->printer;
}

struct script_printer *script_text_new(struct session *session,
				       const struct script_options *options, struct sink *sink)
{
	struct text_printer *self = NEW(struct text_printer);
	bool lines_stand_alone = !options->relative_time && !options->delta_time;

	*self = (struct text_printer){
		{print, finish, .fork = lines_stand_alone ? fork_printer : NULL},
		session,
		options,
		sink,
		.lines = frame_lines_new(session_locations(session))};
	return &self->printer;
}
