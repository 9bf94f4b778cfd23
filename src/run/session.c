#include "run/session.h"

#include "run/event_choice.h"
#include "run/formats.h"
#include "run/session_state.h"
#include "run/stream.h"
#include "sequence/off_cpu.h"
#include "source/open.h"
#include "stack/resolver.h"

enum verdict { VERDICT_UNKNOWN, VERDICT_PASS, VERDICT_HIDE };

struct session *session_new(const struct session_options *options)
{
	struct session *session = NEW(struct session);
	const struct filter *filter = options->filter;

	session->options = *options;
	session->window_end = UINT64_MAX;
	session->only_kind = ALL_KINDS;
	session->kind_index.keeps_cores_apart = options->keeps_cores_apart;
	session->locations = locations_new(options->symbol_detail);
	session->redactor = options->redacts ? redactor_new() : NULL;
	locations_redact(session->locations, session->redactor);
	session->empty_stack = locations_add_stack(session->locations, (struct stack){0});
	session->has_filter = filter && (filter->comms.count || filter_chooses_code(filter) ||
					 filter->pids.count || filter->tids.count ||
					 filter->cpus.count || filter->times.count);
	return session;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	vec_each(twin, &session->twins)
		session_free(*twin);
	vec_free(&session->twins);
	locations_free(session->locations);
	while (session->streams.count)
		stream_free(session->streams.items[--session->streams.count]);
	vec_free(&session->streams);
	vec_free(&session->kinds);
	intern_free(&session->names);
	stack_weights_free(&session->weights);
	vec_free(&session->location_verdicts);
	map_free(&session->event_verdicts);
	kind_index_free(&session->kind_index);
	redactor_free(session->redactor);
	free(session);
}

/* A breakpoint is named after its address, and so may a kprobe be. */
static void redact_kind(struct session *session, const struct stream *stream,
			struct event_kind *kind)
{
	SCOPED_BUF name = {0};

	buf_puts(&name, kind->name);
	redactor_rewrite(session->redactor, stream->recording, NULL, &name);
	kind->name = arena_strdup(&session->kind_index.names, buf_string(&name));
}

static void add_new_kinds(struct session *session, struct stream *stream)
{
	size_t first = stream->kinds.count;

	kind_index_extend(&session->kind_index, &session->kinds, stream->index, stream->recording,
			  &stream->kinds);
	for (size_t i = first; session->redactor && i < stream->kinds.count; i++)
		redact_kind(session, stream, &session->kinds.items[stream->kinds.items[i]]);
	for (size_t i = first; session->options.event && i < stream->kinds.count; i++)
		session->has_exact_event |=
			event_is_named(&session->kinds.items[stream->kinds.items[i]],
				       stream->recording->events.items[i], session->options.event);
}

struct stream *session_add_source(struct session *session, struct source *source)
{
	struct stream *stream = stream_new(session, source);

	vec_push(&session->streams, stream);
	add_new_kinds(session, stream);
	if (stream->index == session->current)
		stream_begin(stream, session);
	else
		source->ops->rest(source);
	return stream;
}

static bool widen_to_sample(void *context, const struct event *event)
{
	struct time_range *extent = context;

	if (event->type == EVENT_SAMPLE && event->time != TIME_UNKNOWN) {
		extent->first = MIN(extent->first, event->time);
		extent->last = MAX(extent->last, event->time);
	}
	return true;
}

/* Percentages are of the first recording. */
static bool anchor_times(struct filter *filter, const char *path, struct error *err)
{
	struct time_range extent = {.first = UINT64_MAX};

	if (!recording_scan(path, widen_to_sample, &extent))
		return error_usage(err, "--time in percent needs a file, not a pipe");
	filter_anchor_times(filter, MIN(extent.first, extent.last), extent.last);
	return true;
}

static bool any_event_has_cpu(const struct recording *recording)
{
	vec_each(desc, &recording->events)
		if ((*desc)->has_cpu)
			return true;
	return !recording->events.count;
}

bool session_add_file(struct session *session, const char *path, struct error *err)
{
	struct filter *filter = session->options.filter;
	struct source *source = recording_open(path, err);

	if (!source)
		return false;
	session_add_source(session, source);
	if (filter && filter->cpus.count && !any_event_has_cpu(&source->recording))
		return error_set(
			err,
			"%s does not say on which CPU a sample was taken, so --cpu cannot work; record with --sample-cpu",
			path);
	return !filter || !filter_has_relative_times(filter) || anchor_times(filter, path, err);
}

bool session_add_twin(struct session *session)
{
	if ((session->twins.count + 2) * session->streams.count > SESSION_MOST_FILES)
		return false;
	struct session *twin = session_new(&session->options);
	struct error ignored;

	vec_each(stream, &session->streams) {
		struct source *source = recording_open((*stream)->recording->path, &ignored);

		if (!source || session_add_source(twin, source)->source->bytes_total !=
				       (*stream)->source->bytes_total) {
			session_free(twin);
			return false;
		}
	}
	vec_push(&session->twins, twin);
	return true;
}

void session_set_window(struct session *session, uint64_t start, uint64_t end)
{
	session->window_start = start;
	session->window_end = end;
}

static bool passes_code(struct session *session, uint32_t stack_id)
{
	const struct filter *filter = session->options.filter;
	struct stack stack = locations_stack(session->locations, stack_id);

	if (!filter_chooses_code(filter))
		return true;
	if (!stack.count)
		return false;
	uint8_t *verdict = vec_slot(&session->location_verdicts, stack.locations[0]);

	if (*verdict == VERDICT_UNKNOWN)
		*verdict = filter_passes_code(filter, session->locations, stack.locations[0])
				   ? VERDICT_PASS
				   : VERDICT_HIDE;
	return *verdict == VERDICT_PASS;
}

static bool passes_task(const struct session *session, const struct resolved_event *resolved)
{
	return !session->has_filter || filter_passes_task(session->options.filter, resolved->event,
							  session_comm(session, resolved->comm));
}

/* Asked at an event's first sample, as a pipe may tell its events late. */
static bool passes_event(struct session *session, const struct resolved_event *resolved)
{
	const struct event_desc *desc = resolved->event->desc;

	if (LIKELY(!session->options.event))
		return true;
	union map_value *verdict = map_slot(&session->event_verdicts, (uintptr_t)desc);

	if (verdict->number == VERDICT_UNKNOWN)
		verdict->number = event_is_chosen(session, resolved->kind, desc) ? VERDICT_PASS
										 : VERDICT_HIDE;
	return verdict->number == VERDICT_PASS;
}

void session_show_only(struct session *session, uint32_t kind)
{
	session->only_kind = kind;
}

void session_forget_stacks(struct session *session)
{
	stack_weights_free(&session->weights);
}

uint32_t session_unsampled_stack(struct session *session)
{
	uint32_t label = locations_add_label(session->locations, UNSAMPLED_NAME);

	return locations_add_stack(session->locations, (struct stack){&label, 1, STACK_END_ROOT});
}

static bool resolve_sample(struct session *session, struct resolved_event *resolved)
{
	static const uint64_t no_address;
	const struct event *event = resolved->event;
	struct stream *stream = resolved->stream;
	struct resolved_stack stacked = {.stack = session->empty_stack};

	resolved->kind = stream->kinds.items[event->desc->index];
	resolved->period = event->sample.has & SAMPLE_PERIOD ? event->sample.period : 1;
	struct weight weight = weight_of_sample(resolved);

	event_kind_add(&session->kinds.items[resolved->kind], weight);
	if (!passes_event(session, resolved) || !passes_task(session, resolved))
		return false;
	if (UNLIKELY(event->sample.has & SAMPLE_WAIT))
		stacked = off_cpu_stack(stream->off_cpu);
	else if (UNLIKELY(event->sample.has & SAMPLE_UNSAMPLED))
		stacked = (struct resolved_stack){session_unsampled_stack(session), &no_address};
	else if (!session->options.without_stacks &&
		 (!session->options.only_chains || event->sample.has & SAMPLE_CALLCHAIN))
		stacked = resolver_run(stream->resolver, resolved->thread->process, event);
	if (session->has_filter && !passes_code(session, stacked.stack))
		return false;
	resolved->stack = stacked.stack;
	resolved->ips = stacked.ips;
	resolved->format = event->desc->class == EVENT_CLASS_TRACEPOINT
				   ? formats_admit(stream->formats, event)
				   : NULL;
	weight_add(stack_weights_slot(&session->weights, resolved->kind, stacked.stack), weight);
	return true;
}

/* What must be known later, whether or not this event is delivered. */
static void follow(struct session *session, struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	/* Unsampled time is told late, when its thread's number may be another process's. */
	bool is_late = event->type == EVENT_SAMPLE && event->sample.has & SAMPLE_UNSAMPLED;

	resolved->thread = machine_thread(resolved->stream->machine,
					  is_late ? ID_UNKNOWN : event->pid, event->tid);
	resolved->comm = UNLIKELY(is_late) ? intern_add_string(&session->names, event->sample.comm)
					   : resolved->thread->comm;
	if (event->type != EVENT_SAMPLE)
		return;
	if (event->mode == MODE_USER)
		resolved->thread->process->in_exec = false;
	if (UNLIKELY(event->desc->index >= resolved->stream->kinds.count))
		add_new_kinds(session, resolved->stream);
}

/* Unsampled time of no known CPU is that of them all, which must not be added to a few. */
static bool passes_moment(const struct filter *filter, const struct resolved_event *resolved)
{
	if (filter->cpus.count && is_unsampled(resolved) && resolved->event->cpu == ID_UNKNOWN)
		return false;
	return filter_passes_moment(filter, resolved->event);
}

/* In a copy, the samples of an account that a filter leaves out would seem never to be taken. */
static bool keeps_its_samples(const struct session *session, const struct resolved_event *account)
{
	const struct filter *filter = session->options.filter;
	const struct event *event = account->event;

	if (session->options.event || !session->has_filter)
		return !session->options.event;
	if (filter_chooses_code(filter) || filter->cpus.count ||
	    (event->tid != ID_UNKNOWN && !passes_task(session, account)))
		return false;
	vec_each(range, &filter->times)
		if (event->account.since >= range->first && event->time <= range->last)
			return true;
	return !filter->times.count;
}

/* False if the event is hidden. A copy of the file needs all that is no sample. */
static bool resolve(struct session *session, struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	bool is_kept = session->options.as_recorded && event->type != EVENT_SAMPLE;
	bool is_in_window = session->position++ >= session->window_start;

	follow(session, resolved);
	if (session->has_filter && !is_kept && !passes_moment(session->options.filter, resolved))
		return false;
	if (LIKELY(event->type == EVENT_SAMPLE))
		return is_in_window && resolve_sample(session, resolved);
	if (event->type == EVENT_ACCOUNT && !keeps_its_samples(session, resolved))
		return false;
	resolved->stack = session->empty_stack;
	resolved->format = NULL;
	if (event->type == EVENT_GAP)
		gap_total_add(&session->gaps[event->gap.cause], &event->gap);
	/* A gap belongs to no task: what was lost may have been anyone's. */
	return is_in_window &&
	       (is_kept || event->type == EVENT_GAP || passes_task(session, resolved));
}

static void end_stream(struct session *session)
{
	struct stream **ended = &session->streams.items[session->current++];

	if (session_has_ended(session))
		return;
	stream_retire(ended[0]);
	stream_begin(ended[1], session);
}

enum step session_next(struct session *session, struct resolved_event *resolved, struct error *err)
{
	while (!session_has_ended(session) && session->position < session->window_end) {
		resolved->stream = session->streams.items[session->current];
		enum step step = stage_next(resolved->stream->stages, &resolved->event, err);

		if (step == STEP_END)
			end_stream(session);
		else if (step != STEP_EVENT || resolve(session, resolved))
			return step;
	}
	return STEP_END;
}

uint32_t session_location(const struct resolved_event *resolved, uint64_t address)
{
	return resolver_location(resolved->stream->resolver, resolved->thread->process, address);
}

void session_print_tracepoint(struct session *session, const struct resolved_event *resolved,
			      struct buf *out)
{
	if (!formats_print(resolved->stream->formats, resolved->event, out))
		session->samples_with_unknown_values++;
}

void session_redact(const struct session *session, const struct resolved_event *resolved,
		    struct buf *text)
{
	const struct stream *stream = resolved->stream;

	if (session->redactor)
		redactor_rewrite(session->redactor, stream->recording,
				 machine_kernel(stream->machine), text);
}

bool session_has_ended(const struct session *session)
{
	return session->current == session->streams.count;
}

const struct session_options *session_options(const struct session *session)
{
	return &session->options;
}

const stream_list *session_streams(const struct session *session)
{
	return &session->streams;
}

const event_kind_list *session_kinds(const struct session *session)
{
	return &session->kinds;
}

struct locations *session_locations(const struct session *session)
{
	return session->locations;
}

struct redactor *session_redactor(const struct session *session)
{
	return session->redactor;
}

bool session_has_filter(const struct session *session)
{
	return session->has_filter;
}

uint32_t session_only_kind(const struct session *session)
{
	return session->only_kind;
}

const struct gap_total *session_gaps(const struct session *session)
{
	return session->gaps;
}

void session_name_all(const struct session *session)
{
	locations_name_all(session->locations, session->options.jobs);
}

const char *session_comm(const struct session *session, uint32_t comm)
{
	return intern_string(&session->names, comm);
}

uint32_t session_add_comm(struct session *session, struct bytes name)
{
	return intern_add(&session->names, name.data, name.size);
}
