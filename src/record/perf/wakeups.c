#include "record/perf/wakeups.h"

#include "record/perf/raw_record.h"
#include "tracefmt/tracefmt.h"

enum { STALE_NUMBERS = 1024 };

/* 0 unless it is there with that size. */
static size_t place_of(const struct trace_format *format, const char *name, size_t size)
{
	const struct trace_field *field = trace_format_field(format, name);

	return field && field->size == size ? field->offset : 0;
}

static bool find_fields(struct wakeups *wakeups, const struct event_list *events,
			const struct event_spec *spec)
{
	const uint64_t before_raw = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	struct trace_catalog *catalog =
		trace_catalog_new(&(struct trace_target){.word_size = sizeof(long)});
	const struct trace_format *format;
	SCOPED_BUF text = {0};
	struct error ignored;

	if (tracepoints_read_format(events->tracepoints, spec->name, &text, &ignored) &&
	    (format = trace_catalog_add(catalog, "sched", buf_bytes(&text), &ignored))) {
		const struct trace_field *last = &format->fields[format->field_count - 1];

		wakeups->woken_at = place_of(format, "pid", sizeof(uint32_t));
		wakeups->actor_at = place_of(format, "common_pid", sizeof(uint32_t));
		wakeups->comm_at = place_of(format, "comm", sizeof((struct wakeup){0}.comm));
		wakeups->priority_at = place_of(format, "prio", sizeof(uint32_t));
		wakeups->cpu_at = place_of(format, "target_cpu", sizeof(uint32_t));
		wakeups->raw_size = last->offset + last->size;
		wakeups->type = (uint16_t)format->id;
	}
	wakeups->raw_at = sizeof(struct perf_event_header) + sizeof(uint32_t) +
			  8 * (size_t)__builtin_popcountll(spec->attr.sample_type & before_raw);
	trace_catalog_free(catalog);
	return wakeups->woken_at && wakeups->actor_at;
}

void wakeups_init(struct wakeups *wakeups, const struct event_list *events,
		  const struct counter_set *counters, const struct target *target)
{
	*wakeups = (struct wakeups){.event = UINT32_MAX, .follows_threads = events->is_off_cpu};
	vec_each(counter, &counters->counters)
		if (events->specs.items[counter->event].takes_all_wakeups && !counter->twin)
			wakeups->event = counter->event;
	if (!wakeups_are_recorded(wakeups))
		return;
	const struct event_spec *spec = &events->specs.items[wakeups->event];

	wakeups->renumbers = spec->twin == TWIN_NUMBERING;
	wakeups->keeps_all =
		find_fields(wakeups, events, spec) &&
		(spec->has_moves || (target->all_cpus && !target->cgroup && !wakeups->renumbers));
}

void wakeups_free(struct wakeups *wakeups)
{
	map_free(&wakeups->threads);
	map_free(&wakeups->tids);
	vec_free(&wakeups->exits);
	vec_free(&wakeups->older_exits);
	buf_free(&wakeups->fresh);
	buf_free(&wakeups->held);
}

/* Only a thread that has left its CPU can be woken, and only a recorded one tells of that. */
void wakeups_note_record(struct wakeups *wakeups, struct bytes record)
{
	uint32_t type = header_of(record).type;

	if (!wakeups->follows_threads)
		return;
	/* These have the CPU and the id in their trailer. */
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		map_slot(&wakeups->threads, trailer_of(record, 2).tid);
	else if (type == PERF_RECORD_EXIT)
		vec_push(&wakeups->exits, READ_AT(struct task_head, record.data).tid);
}

bool wakeups_take_sample(struct wakeups *wakeups, const struct counter *counter,
			 struct bytes record)
{
	if (counter->event != wakeups->event || wakeups->keeps_all)
		return false;
	if (counter->twin)
		map_slot(&wakeups->tids,
			 READ_AT(uint32_t, record.data + wakeups->raw_at + wakeups->actor_at))
			->number = READ_AT(struct sample_head, record.data).tid;
	else if (wakeups->woken_at)
		buf_put_bytes(&wakeups->fresh, record);
	return true;
}

static void set_field(char *data, size_t place, const void *value, size_t size)
{
	if (place)
		memcpy(data + place, value, size);
}

void wakeups_put_data(const struct wakeups *wakeups, uint32_t tid, const struct wakeup *wakeup,
		      struct buf *out)
{
	size_t size = MAX(wakeups->raw_size, sizeof(wakeups->type));
	char *data = memset(buf_extend(out, size), 0, size);

	memcpy(data, &wakeups->type, sizeof(wakeups->type));
	set_field(data, wakeups->actor_at, &wakeup->waker.tid, sizeof(uint32_t));
	set_field(data, wakeups->comm_at, wakeup->comm,
		  strnlen(wakeup->comm, sizeof(wakeup->comm)));
	set_field(data, wakeups->woken_at, &tid, sizeof(tid));
	set_field(data, wakeups->priority_at, &wakeup->priority, sizeof(uint32_t));
	set_field(data, wakeups->cpu_at, &wakeup->target_cpu, sizeof(uint32_t));
}

/* 0 for another's thread. */
static uint32_t recorded_tid(const struct wakeups *wakeups, uint32_t number)
{
	const union map_value *renumbered = map_find(&wakeups->tids, number);
	uint32_t tid = !wakeups->renumbers ? number : renumbered ? (uint32_t)renumbered->number : 0;

	return map_find(&wakeups->threads, tid) ? tid : 0;
}

static void sift(struct wakeups *wakeups, struct buf *samples, struct buf *out, struct buf *rest)
{
	struct perf_event_header header;

	for (size_t at = 0; at < samples->size; at += header.size) {
		char *sample = samples->data + at,
		     *woken = sample + wakeups->raw_at + wakeups->woken_at;
		uint32_t tid = recorded_tid(wakeups, READ_AT(uint32_t, woken));

		memcpy(&header, sample, sizeof(header));
		if (tid)
			memcpy(woken, &tid, sizeof(tid));
		if (tid || rest)
			buf_put(tid ? out : rest, sample, header.size);
	}
	samples->size = 0;
}

static void forget_stale_numbers(struct wakeups *wakeups)
{
	struct map kept = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(&wakeups->tids, entry));)
		if (map_find(&wakeups->threads, entry->value.number))
			*map_slot(&kept, entry->key) = entry->value;
	map_free(&wakeups->tids);
	wakeups->tids = kept;
}

/* A record may reach one ring just after that was emptied, so each gets a second pass. */
void wakeups_release(struct wakeups *wakeups, struct buf *out)
{
	number_list ended = wakeups->older_exits;

	sift(wakeups, &wakeups->held, out, NULL);
	sift(wakeups, &wakeups->fresh, out, &wakeups->held);
	vec_each(tid, &ended)
		map_remove(&wakeups->threads, *tid);
	ended.count = 0;
	wakeups->older_exits = wakeups->exits;
	wakeups->exits = ended;
	if (wakeups->tids.count > 2 * wakeups->threads.count + STALE_NUMBERS)
		forget_stale_numbers(wakeups);
}
