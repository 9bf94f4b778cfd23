#include "analysis/spans/latency.h"

#include "base/nearest.h"

/* A part of a key is a field, or else one of the event's ids. */
struct key_part {
	const struct trace_field *field;
	enum { PART_TID, PART_PID, PART_CPU } id;
};

typedef VEC(struct key_part) key_parts;

/* What one event of one recording means. */
struct role {
	const struct event_desc *desc; /* NULL until it is bound */
	bool begins, ends;
	key_parts begin_key, end_key;
};

struct latency {
	const struct session *session;
	const struct latency_query *query;
	latency_fn *deliver;
	void *context;
	struct pairing *pairing;
	VEC(struct role) roles; /* by kind of event */
	struct intern keys;
	struct buf text;
};

static void pass_on(void *context, struct span *span)
{
	struct latency *latency = context;

	latency->deliver(latency->context, CONTAINER_OF(span, struct latency_span, span));
}

struct latency *latency_new(const struct session *session, const struct latency_query *query,
			    latency_fn *deliver, void *context)
{
	struct latency *latency = NEW(struct latency);

	*latency = (struct latency){
		.session = session, .query = query, .deliver = deliver, .context = context};
	latency->pairing = pairing_new(&(struct pairing_options){
		session, sizeof(struct latency_span), !query->begin_keys.count, pass_on, latency});
	return latency;
}

void latency_free(struct latency *latency)
{
	vec_each(role, &latency->roles) {
		vec_free(&role->begin_key);
		vec_free(&role->end_key);
	}
	vec_free(&latency->roles);
	pairing_free(latency->pairing);
	intern_free(&latency->keys);
	buf_free(&latency->text);
	free(latency);
}

static bool is_named(const char *event, const char *wanted)
{
	const char *colon = strchr(event, ':');

	return streq(event, wanted) || (colon && streq(colon + 1, wanted));
}

static bool refuse_field(const struct resolved_event *resolved, const char *name, struct error *err)
{
	const struct trace_format *format = resolved->format;
	SCOPED_BUF names = {0};

	for (size_t i = 0; format && i < format->field_count; i++)
		if (!format->fields[i].is_common)
			buf_printf(&names, "%s, ", format->fields[i].name);
	return error_set(err, "%s: %s has no field '%s'; a key can be made of %stid, pid and cpu",
			 resolved->stream->recording->path, resolved->event->desc->name, name,
			 buf_string(&names));
}

static bool bind_key(key_parts *parts, const string_list *names,
		     const struct resolved_event *resolved, struct error *err)
{
	parts->count = 0;
	vec_each(name, names) {
		struct key_part part = {
			resolved->format ? trace_format_field(resolved->format, *name) : NULL,
			streq(*name, "cpu")   ? PART_CPU
			: streq(*name, "pid") ? PART_PID
					      : PART_TID};

		if (!part.field && part.id == PART_TID && !streq(*name, "tid"))
			return refuse_field(resolved, *name, err);
		if (!part.field && part.id == PART_CPU && !resolved->event->desc->has_cpu)
			return error_set(err, "%s: %s has no CPUs; record it with --sample-cpu",
					 resolved->stream->recording->path,
					 resolved->event->desc->name);
		vec_push(parts, part);
	}
	return true;
}

static bool bind_role(struct role *role, const struct latency_query *query,
		      const struct resolved_event *resolved, struct error *err)
{
	role->desc = resolved->event->desc;
	role->begins = is_named(role->desc->name, query->begin);
	role->ends = is_named(role->desc->name, query->end);
	return (!role->begins || bind_key(&role->begin_key, &query->begin_keys, resolved, err)) &&
	       (!role->ends || bind_key(&role->end_key, &query->end_keys, resolved, err));
}

static bool put_field(struct buf *out, const struct trace_field *field, struct bytes record)
{
	struct bytes bytes;
	uint64_t number;

	if (field->kind == TRACE_FIELD_STRING || field->kind == TRACE_FIELD_ARRAY) {
		if (!trace_field_bytes(field, record, &bytes))
			return false;
		if (field->kind == TRACE_FIELD_STRING)
			buf_put_bytes(out, bytes);
		for (size_t i = 0; field->kind == TRACE_FIELD_ARRAY && i < bytes.size; i++)
			buf_put_hex_padded(out, bytes.data[i], 2, '0');
	} else if (!trace_field_number(field, record, &number)) {
		return false;
	} else if (field->kind == TRACE_FIELD_POINTER) {
		buf_puts(out, "0x");
		buf_put_hex(out, number);
	} else if (field->is_signed) {
		buf_put_signed(out, (int64_t)number);
	} else {
		buf_put_dec(out, number);
	}
	return true;
}

/* False if the record is too short to hold the key. */
static bool read_key(struct latency *latency, const key_parts *parts, const struct event *event,
		     struct span_key *key)
{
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
		.owner = parts->count ? intern_add(&latency->keys, buf_string(text), text->size)
				      : span_thread(event)};
	return true;
}

static struct span *with_key(const struct latency *latency, struct span *span, struct span_key key)
{
	CONTAINER_OF(span, struct latency_span, span)->key =
		latency->query->begin_keys.count
			? intern_string(&latency->keys, (uint32_t)key.owner)
			: NULL;
	return span;
}

bool latency_feed(struct latency *latency, const struct resolved_event *resolved, struct error *err)
{
	struct pairing *pairing = latency->pairing;
	struct span_key key;

	if (!pairing_observe(pairing, resolved))
		return true;
	struct role *role = vec_slot(&latency->roles, resolved->kind);

	if (UNLIKELY(role->desc != resolved->event->desc) &&
	    !bind_role(role, latency->query, resolved, err))
		return false;
	/* One event may be both: it ends a span and begins the next. */
	if (role->ends && read_key(latency, &role->end_key, resolved->event, &key)) {
		struct span *span = pairing_find(pairing, key);

		if (!span)
			span = with_key(latency, pairing_join(pairing, resolved, key), key);
		pairing_end(pairing, span, resolved);
	}
	if (role->begins && read_key(latency, &role->begin_key, resolved->event, &key)) {
		if (!latency->query->nests)
			pairing_abandon(pairing, key);
		with_key(latency, pairing_begin(pairing, resolved, key), key);
	}
	return true;
}

void latency_finish(struct latency *latency)
{
	pairing_finish(latency->pairing);
}

static bool check_event(const struct session *session, const char *wanted, struct error *err)
{
	const char *path = session->streams.items[0]->recording->path;
	SCOPED_BUF names = {0};
	SCOPED_STRING_LIST known = {0};
	SCOPED_FREE char *nearest = NULL;

	vec_each(kind, &session->kinds) {
		if (is_named(kind->name, wanted))
			return kind->desc->has_time ||
			       error_set(err, "%s: %s has no times; record it with -T", path,
					 wanted);
		if (kind->desc->class == EVENT_CLASS_DUMMY)
			continue;
		buf_printf(&names, "%s%s", names.size ? ", " : "", kind->name);
		vec_push(&known, xstrdup(kind->name));
	}
	nearest = nearest_names(wanted, &known);
	if (nearest)
		return error_set(err, "%s has no event '%s'; did you mean %s?", path, wanted,
				 nearest);
	return error_set(err, "%s has no event '%s'; record it with -e, or choose from: %s", path,
			 wanted, buf_string(&names));
}

bool latency_check(const struct latency *latency, bool has_ended, struct error *err)
{
	vec_each(stream, &latency->session->streams)
		if (!has_ended && !stream_lists_events(*stream))
			return true;
	return check_event(latency->session, latency->query->begin, err) &&
	       check_event(latency->session, latency->query->end, err);
}
