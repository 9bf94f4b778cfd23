#include "analysis/spans/latency.h"

#include "base/nearest.h"

enum part_id { PART_TID, PART_PID, PART_CPU, PART_COUNT };
static const char *const part_names[] = {"tid", "pid", "cpu"};

/* A part of a key is a field, or else one of the event's ids. */
struct key_part {
	const struct trace_field *field;
	enum part_id id;
};

struct key {
	VEC(struct key_part) parts;
	bool has[PART_COUNT]; /* the event's own ids */

	/* Where the key names a task, as that of a wake-up does; or NULL. */
	const struct trace_field *tid, *comm;
};

/* What one event of one recording means. */
struct role {
	const struct event_desc *desc; /* NULL until it is bound */
	bool begins, ends;
	struct key begin_key, end_key;
	const struct trace_field *flags; /* common_flags, or NULL */
};

struct latency {
	struct session *session;
	const struct latency_query *query;
	latency_fn *deliver;
	void *context;
	struct pairing *pairing;
	struct scope_check check;
	VEC(struct role) roles; /* by kind of event */
	struct intern *keys;
	size_t keys_in_use; /* when the others were last forgotten */
	struct buf text;
};

static void pass_on(void *context, struct span *span)
{
	struct latency *latency = context;

	latency->deliver(latency->context, CONTAINER_OF(span, struct latency_span, span));
}

struct latency *latency_new(struct session *session, const struct latency_query *query,
			    latency_fn *deliver, void *context)
{
	struct latency *latency = NEW(struct latency);

	*latency = (struct latency){
		.session = session, .query = query, .deliver = deliver, .context = context};
	latency->keys = NEW(struct intern);
	latency->check.wants_names = query->begin_keys.count;
	latency->pairing = pairing_new(&(struct pairing_options){
		session, sizeof(struct latency_span), !query->begin_keys.count, pass_on, latency});
	return latency;
}

static void forget_roles(struct latency *latency)
{
	vec_each(role, &latency->roles) {
		vec_free(&role->begin_key.parts);
		vec_free(&role->end_key.parts);
	}
	vec_free(&latency->roles);
}

void latency_free(struct latency *latency)
{
	forget_roles(latency);
	pairing_free(latency->pairing);
	scope_check_free(&latency->check);
	intern_free(latency->keys);
	free(latency->keys);
	buf_free(&latency->text);
	free(latency);
}

struct pairing *latency_pairing(struct latency *latency)
{
	return latency->pairing;
}

static bool check_field(const struct trace_format *format, const char *event, const char *name,
			struct error *err)
{
	SCOPED_BUF names = {0};

	if (FIND_WORD(name, part_names) >= 0 || (format && trace_format_field(format, name)))
		return true;
	for (size_t i = 0; format && i < format->field_count; i++)
		if (!format->fields[i].is_common)
			buf_printf(&names, "%s, ", format->fields[i].name);
	return error_set(err, "%s has no field '%s'; a key can be made of %stid, pid and cpu",
			 event, name, buf_string(&names));
}

bool latency_check_key(const struct trace_format *format, const char *event, const string_list *key,
		       struct error *err)
{
	vec_each(name, key)
		if (!check_field(format, event, *name, err))
			return false;
	return true;
}

/* The kernel gives a task as a pair of fields, such as next_pid and next_comm. */
static void bind_task(struct key *key, const struct trace_format *format, const char *name,
		      const char *counterpart)
{
	size_t suffix = ends_with(name, "comm") ? strlen("comm") : strlen("pid");
	int prefix = (int)(strlen(name) - MIN(suffix, strlen(name)));
	SCOPED_FREE char *tid_name = xasprintf("%.*spid", prefix, name);
	SCOPED_FREE char *comm_name = xasprintf("%.*scomm", prefix, name);
	const struct trace_field *comm = trace_format_field(format, comm_name);

	if ((streq(name, tid_name) || streq(name, comm_name)) &&
	    (comm || streq(format->system, "sched"))) {
		key->tid = trace_format_field(format, tid_name);
		key->comm = comm;
	} else if (streq(counterpart, "tid") && !streq(name, "tid")) {
		key->tid = trace_format_field(format, name);
	}
}

/* `counterparts` are the names at the span's other end. */
static bool bind_key(struct key *key, const string_list *names, const string_list *counterparts,
		     const struct resolved_event *resolved, struct error *err)
{
	const struct recording *recording = resolved->stream->recording;
	const struct trace_format *format = resolved->format;
	SCOPED_FREE char *event = xasprintf("%s: %s", recording->path, resolved->event->desc->name);

	if (!latency_check_key(format, event, names, err))
		return false;
	vec_free(&key->parts);
	*key = (struct key){.has[PART_TID] = !names->count};
	vec_each(name, names) {
		int id = FIND_WORD(*name, part_names);
		struct key_part part = {format ? trace_format_field(format, *name) : NULL,
					(enum part_id)MAX(id, 0)};

		if (!part.field && part.id == PART_CPU && !resolved->event->desc->has_cpu)
			return error_set(err, "%s: %s has no CPUs; record it with --sample-cpu",
					 recording->path, resolved->event->desc->name);
		if (!part.field && part.id == PART_PID && recording->lacks_pids)
			return error_set(err,
					 "%s does not say to which process a thread belongs; "
					 "pair by tid",
					 recording->path);
		if (part.field && !key->tid)
			bind_task(key, format, *name, counterparts->items[key->parts.count]);
		key->has[part.id] |= !part.field;
		vec_push(&key->parts, part);
	}
	return true;
}

static bool bind_role(struct role *role, const struct latency *latency,
		      const struct resolved_event *resolved, struct error *err)
{
	const struct latency_query *query = latency->query;
	const struct event_kind *kind = session_kind(latency->session, resolved->kind);

	role->desc = resolved->event->desc;
	role->begins = event_is_chosen(latency->session, query->begin, kind, role->desc);
	role->ends = event_is_chosen(latency->session, query->end, kind, role->desc);
	role->flags =
		resolved->format ? trace_format_field(resolved->format, "common_flags") : NULL;
	return (!role->begins ||
		bind_key(&role->begin_key, &query->begin_keys, &query->end_keys, resolved, err)) &&
	       (!role->ends ||
		bind_key(&role->end_key, &query->end_keys, &query->begin_keys, resolved, err));
}

static bool put_field(struct buf *out, const struct trace_field *field, struct bytes record)
{
	struct trace_value value = trace_field_value(field, record);

	if (value.kind == TRACE_FIELD_ARRAY)
		buf_put_hex_bytes(out, value.bytes);
	else
		trace_value_put(&value, "", out);
	return value.kind != TRACE_FIELD_UNKNOWN;
}

/* False if the record is too short to hold the key. */
static bool read_key(struct latency *latency, const struct key *form, const struct event *event,
		     struct span_key *key)
{
	const __typeof__(form->parts) *parts = &form->parts;
	const int32_t ids[] = {event->tid, event->pid, event->cpu};
	struct buf *text = &latency->text;

	text->size = 0;
	vec_each(part, parts) {
		if (part > parts->items)
			buf_putc(text, ',');
		if (!part->field)
			buf_put_signed(text, ids[part->id]);
		else if (!put_field(text, part->field, event->sample.raw))
			return false;
	}
	*key = (struct span_key){
		.owner = parts->count ? intern_add(latency->keys, buf_string(text), text->size)
				      : span_thread(event)};
	return true;
}

/* The task that the key names, or else the one that fired the event. */
static int32_t task_of(const struct key *form, const struct event *event)
{
	uint64_t tid;

	return trace_field_number(form->tid, event->sample.raw, &tid) ? (int32_t)tid : event->tid;
}

/* A span belongs to the task that waits, and not to the one that woke it. */
static void give_to_task(struct latency *latency, struct span *span, const struct key *form,
			 const struct event *event)
{
	int32_t tid = task_of(form, event);
	struct bytes comm;

	if (tid == span->tid)
		return;
	const struct sighting *seen = scope_check_find(&latency->check, tid);

	span->tid = tid;
	span->pid = seen ? seen->pid : ID_UNKNOWN;
	if (form->comm && trace_field_bytes(form->comm, event->sample.raw, &comm)) {
		span->comm = session_add_comm(latency->session, comm);
	} else if (seen) {
		span->comm = seen->comm;
	} else {
		SCOPED_FREE char *placeholder = xasprintf(":%d", tid);

		span->comm = session_add_comm(latency->session, bytes_of_string(placeholder));
	}
}

static bool is_in_interrupt(const struct role *role, const struct event *event)
{
	enum { HARD_IRQ = 0x08, SOFT_IRQ = 0x10, NMI = 0x40 };
	uint64_t flags;

	return trace_field_number(role->flags, event->sample.raw, &flags) &&
	       flags & (HARD_IRQ | SOFT_IRQ | NMI);
}

static struct firing firing_of(const struct role *role, const struct event *event)
{
	return (struct firing){event->cpu, event->pid, event->tid, event->mode == MODE_USER,
			       is_in_interrupt(role, event)};
}

static struct latency_span *start_span(struct latency *latency, struct span *span,
				       struct span_key key, const struct key *form,
				       const struct event *event)
{
	struct latency_span *row = CONTAINER_OF(span, struct latency_span, span);

	row->key = form->parts.count ? intern_string(latency->keys, (uint32_t)key.owner) : NULL;
	give_to_task(latency, span, form, event);
	return row;
}

static void begin_span(struct latency *latency, const struct role *role, struct span_key key,
		       const struct resolved_event *resolved)
{
	const struct scope *scope = &latency->check.scope;
	const struct key *form = &role->begin_key;

	if (!latency->query->nests)
		pairing_abandon(latency->pairing, key);
	struct span *span = pairing_begin(latency->pairing, resolved, key);

	start_span(latency, span, key, form, resolved->event)->begin =
		firing_of(role, resolved->event);
	/* This stands if no end comes. */
	span->leaves_scope = !scope->all_cpus || (!scope->all_tasks && !form->has[PART_TID]);
}

static void end_span(struct latency *latency, const struct role *role, struct span_key key,
		     const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct key *form = &role->end_key;
	struct span *span = pairing_find(latency->pairing, key);

	if (!span) {
		span = pairing_join(latency->pairing, resolved, key);
		start_span(latency, span, key, form, event);
	} else if (!scope_is_whole(&latency->check.scope)) {
		const struct pair pair = {
			.begin = CONTAINER_OF(span, struct latency_span, span)->begin,
			.end = firing_of(role, event),
			.start = span->start,
			.end_name = event->desc->name,
			.task = task_of(form, event),
			.is_by_task = form->tid || form->has[PART_TID],
			.is_by_process = form->has[PART_PID],
			.is_by_cpu = form->has[PART_CPU],
		};

		span->leaves_scope = !scope_check_pair(&latency->check, &pair);
	}
	pairing_end(latency->pairing, span, resolved);
}

static bool feed_sample(struct latency *latency, const struct resolved_event *resolved,
			struct error *err)
{
	const struct event *event = resolved->event;
	struct span_key key;
	struct role *role = vec_slot(&latency->roles, resolved->kind);

	if (UNLIKELY(role->desc != event->desc) && !bind_role(role, latency, resolved, err))
		return false;
	/* One event may be both: it ends a span and begins the next. */
	if (role->ends && !(event->sample.has & SAMPLE_ONLY_BEGINS) &&
	    read_key(latency, &role->end_key, event, &key))
		end_span(latency, role, key, resolved);
	if (role->begins && !(event->sample.has & SAMPLE_ONLY_ENDS) &&
	    read_key(latency, &role->begin_key, event, &key))
		begin_span(latency, role, key, resolved);
	return true;
}

bool latency_feed(struct latency *latency, const struct resolved_event *resolved, struct error *err)
{
	if (UNLIKELY(resolved->stream != latency->check.stream))
		scope_check_start(&latency->check, resolved->stream);
	bool ok =
		!pairing_observe(latency->pairing, resolved) || feed_sample(latency, resolved, err);

	scope_check_observe(&latency->check, resolved);
	return ok;
}

void latency_carry(struct latency *latency, struct compaction *compaction)
{
	pairing_carry(latency->pairing, compaction);
	scope_check_carry(&latency->check, compaction);
	/* These point into formats, which do not outlast a compaction. */
	forget_roles(latency);
}

static uint64_t keep_key(void *keys, struct span *span)
{
	struct latency_span *row = CONTAINER_OF(span, struct latency_span, span);
	uint32_t id = intern_add_string(keys, row->key);

	row->key = intern_string(keys, id);
	return id;
}

void latency_forget_keys(struct latency *latency)
{
	enum { FEW_KEYS = 1 << 16 };
	struct intern *old = latency->keys;

	if (intern_count(old) < FEW_KEYS + 2 * latency->keys_in_use)
		return;
	latency->keys = NEW(struct intern);
	pairing_renew(latency->pairing, keep_key, latency->keys);
	latency->keys_in_use = intern_count(latency->keys);
	intern_free(old);
	free(old);
}

static bool has_word(const string_list *words, const char *word)
{
	vec_each(each, words)
		if (streq(*each, word))
			return true;
	return false;
}

/* Among some tasks only, scope_check.h may need events of the spans left out, or their flags. */
static bool needs_every_event(const struct latency_query *query)
{
	const char *end = query->end;

	if (scope_event_is_foreign(query->begin) || scope_event_is_foreign(end))
		return true;
	return query->end_keys.count &&
	       !MATCHES_ANY(starts_with, end, "syscalls:", "raw_syscalls:") &&
	       (starts_with(end, "sched:") || !has_word(&query->end_keys, "tid"));
}

void latency_plan(struct span_plan *plan, const struct latency_query *query, uint64_t min_latency,
		  bool has_all_tasks)
{
	bool is_keyed = query->begin_keys.count;

	if (!has_all_tasks && needs_every_event(query))
		plan->refusal = "these spans may end in other tasks, so it needs -a";
	vec_each(rule, &plan->rules)
		*rule = (struct span_rule){
			.event = rule->event,
			.roles = (streq(rule->event, query->begin) ? SPAN_BEGINS : 0) |
				 (streq(rule->event, query->end) ? SPAN_ENDS : 0),
			.repeat = query->nests ? REPEAT_NESTS : REPEAT_REPLACES,
			.shortest = min_latency,
			.needs_stack = true,
			.begin_keys = is_keyed ? &query->begin_keys : NULL,
			.end_keys = is_keyed ? &query->end_keys : NULL,
		};
}

static bool check_event(const struct session *session, const char *wanted, struct error *err)
{
	const char *path = session_stream(session, 0)->recording->path;
	SCOPED_BUF names = {0};
	SCOPED_STRING_LIST known = {0};

	vec_each(kind, session_kinds(session)) {
		if (event_is_chosen(session, wanted, kind, kind->desc))
			return kind->desc->has_time || kind->desc->has_ticks ||
			       error_set(err, "%s: %s has no times; record it with -T", path,
					 wanted);
		if (kind->desc->class == EVENT_CLASS_DUMMY)
			continue;
		buf_printf(&names, "%s%s", names.size ? ", " : "", kind->name);
		vec_push(&known, xstrdup(kind->name));
	}
	SCOPED_FREE char *nearest = nearest_names(wanted, &known);
	if (nearest)
		return error_set(err, "%s has no event '%s'; did you mean %s?", path, wanted,
				 nearest);
	return error_set(err, "%s has no event '%s'; record it with -e, or choose from: %s", path,
			 wanted, buf_string(&names));
}

bool latency_check(const struct latency *latency, bool has_ended, struct error *err)
{
	vec_each(stream, session_streams(latency->session))
		if (!has_ended && !stream_lists_events(*stream))
			return true;
	return check_event(latency->session, latency->query->begin, err) &&
	       check_event(latency->session, latency->query->end, err);
}
