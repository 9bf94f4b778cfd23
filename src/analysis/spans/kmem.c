#include "analysis/spans/kmem.h"

#include <inttypes.h>

#include "analysis/caller.h"
#include "analysis/spans/kmem_pages.h"
#include "analysis/spans/span.h"
#include "analysis/spans/span_events.h"
#include "event/page_events.h"
#include "event/scope.h"

/* The fields of one kind of event in the current recording. */
struct binding {
	bool is_bound, is_alloc, is_free;
	const struct trace_field *pfn, *order, *migrate_type, *gfp_flags;
};

struct kmem {
	struct kmem_report report;
	struct session *session;
	const struct filter *filter;
	struct callers callers;
	struct intern groups; /* a value for each key; the id is the row's index */
	struct intern texts;

	/* Of the current recording. */
	const struct stream *stream;
	VEC(struct binding) bindings; /* by kind */
	struct page_blocks live;      /* each loss begins an era */
	uint64_t blind_until;         /* the end of the latest loss, or 0 once that has passed */
	struct map gfp_texts, migrate_texts; /* from a value to its id in `texts` */
};

const char *const kmem_key_names[KMEM_KEY_COUNT] = {"caller",    "order", "migratetype",
						    "gfp_flags", "comm",  "tid"};

bool kmem_keys_parse(void *value, const char *text, struct error *err)
{
	struct kmem_keys *keys = value;
	unsigned seen = 0;
	SCOPED_STRING_LIST names = {0};

	*keys = (struct kmem_keys){0};
	string_list_split(&names, text, ", ");
	vec_each(name, &names) {
		int key = FIND_WORD(*name, kmem_key_names);

		if (key < 0)
			return error_usage(err,
					   "no key %s; the keys are caller, order, migratetype, "
					   "gfp_flags, comm and tid",
					   *name);
		if (!(seen >> key & 1))
			keys->items[keys->count++] = (enum kmem_key)key;
		seen |= 1U << key;
	}
	return true;
}

struct kmem *kmem_new(struct session *session, const struct filter *filter,
		      const struct kmem_keys *keys, const string_list *skipped)
{
	struct kmem *kmem = NEW(struct kmem);

	kmem->report.keys = *keys;
	kmem->session = session;
	kmem->filter = filter;
	kmem->callers = (struct callers){session_locations(session), .patterns = skipped};
	return kmem;
}

static void forget_recording(struct kmem *kmem)
{
	vec_free(&kmem->bindings);
	page_blocks_free(&kmem->live);
	map_free(&kmem->gfp_texts);
	map_free(&kmem->migrate_texts);
}

void kmem_free(struct kmem *kmem)
{
	forget_recording(kmem);
	callers_free(&kmem->callers);
	intern_free(&kmem->groups);
	intern_free(&kmem->texts);
	vec_free(&kmem->report.rows);
	free(kmem);
}

struct ending {
	struct kmem_report *report;
	enum page_fate fate;
};

/* The row is NO_ID for the pages of an allocation that the filter hid. */
static void count_fate(void *context, uint32_t row, uint64_t pages)
{
	const struct ending *ending = context;

	if (row == NO_ID)
		return;
	ending->report->rows.items[row].counts.fates[ending->fate] += pages;
	ending->report->total.fates[ending->fate] += pages;
}

/* Any task may free a page on any CPU, so it is live only if all their frees were recorded. */
static void leave_recording(struct kmem *kmem)
{
	if (!kmem->stream)
		return;
	struct scope scope = scope_of(kmem->stream->recording);
	bool has_all = scope_is_whole(&scope) ||
		       recording_attachment(kmem->stream->recording, ATTACHMENT_ALL_FREES).size;
	const struct filter *filter = session_options(kmem->session)->filter;
	bool is_cut = filter && filter->times.count > 1;
	bool doubts_all = !has_all || is_cut || kmem->blind_until || kmem->live.era == PAGE_ERA_MAX;

	kmem->report.lacks_others_frees |= !has_all;
	page_blocks_visit_older(&kmem->live, kmem->live.era + doubts_all, count_fate,
				&(struct ending){&kmem->report, MAYBE_FREED});
}

static void enter_recording(struct kmem *kmem, const struct stream *stream)
{
	uint32_t page_size = stream->recording->page_size;

	leave_recording(kmem);
	forget_recording(kmem);
	kmem->blind_until = 0;
	kmem->report.page_size =
		!kmem->stream || kmem->report.page_size == page_size ? page_size : 0;
	kmem->stream = stream;
}

static struct binding bind(const char *name, const struct trace_format *format)
{
	return (struct binding){
		.is_bound = true,
		.is_alloc = streq(name, PAGE_ALLOC_EVENT),
		.is_free = streq(name, PAGE_FREE_EVENT),
		.pfn = trace_format_field(format, "pfn"),
		.order = trace_format_field(format, "order"),
		.migrate_type = trace_format_field(format, "migratetype"),
		.gfp_flags = trace_format_field(format, "gfp_flags"),
	};
}

static void put_gfp_flags(const struct resolved_event *resolved, const struct trace_field *field,
			  uint64_t value, struct buf *out)
{
	if (!trace_format_print_field(stream_catalog(resolved->stream), resolved->format, field,
				      resolved->event->sample.raw, out))
		buf_printf(out, "0x%" PRIx64, value);
}

/* Linux 4.4 swapped two of the first three, and the others depend on the configuration. */
static void put_migrate_type(const struct resolved_event *resolved, const struct trace_field *field,
			     uint64_t value, struct buf *out)
{
	static const char *const names[] = {"unmovable", "movable", "reclaimable"};
	const char *release = resolved->stream->recording->os_release;
	bool is_known = value == 0 ||
			(value < COUNT_OF(names) && release && strverscmp(release, "4.4") >= 0);

	(void)field;
	if (is_known)
		buf_puts(out, names[value]);
	else
		buf_put_signed(out, (int64_t)value);
}

/* The id of the words for a field's value, which are made once for each value. */
static uint32_t text_of(struct kmem *kmem, struct map *known, const struct trace_field *field,
			const struct resolved_event *resolved, __typeof__(put_gfp_flags) *put)
{
	uint64_t value;

	if (!trace_field_number(field, resolved->event->sample.raw, &value))
		return NO_ID;
	if (!map_find(known, value)) {
		SCOPED_BUF text = {0};

		put(resolved, field, value, &text);
		map_slot(known, value)->number = intern_add_string(&kmem->texts, buf_string(&text));
	}
	return (uint32_t)map_find(known, value)->number;
}

/* Without a call chain a stack holds only the allocator itself. */
static uint32_t caller_of(struct kmem *kmem, const struct resolved_event *resolved)
{
	struct locations *locations = session_locations(kmem->session);

	if (locations_stack(locations, resolved->stack).count < 2)
		return NO_ID;

	uint32_t function = callers_find(&kmem->callers, resolved->stack);

	return intern_add_string(&kmem->texts, locations_function(locations, function)->name);
}

static uint32_t key_value(struct kmem *kmem, enum kmem_key key, const struct binding *binding,
			  const struct resolved_event *resolved, unsigned order)
{
	switch (key) {
	case KMEM_CALLER:
		return caller_of(kmem, resolved);
	case KMEM_MIGRATE_TYPE:
		return text_of(kmem, &kmem->migrate_texts, binding->migrate_type, resolved,
			       put_migrate_type);
	case KMEM_GFP_FLAGS:
		return text_of(kmem, &kmem->gfp_texts, binding->gfp_flags, resolved, put_gfp_flags);
	case KMEM_COMM:
		return intern_add_string(&kmem->texts, session_comm(kmem->session, resolved->comm));
	case KMEM_TID:
		return (uint32_t)resolved->event->tid;
	default:
		return order;
	}
}

static uint32_t row_of(struct kmem *kmem, const struct binding *binding,
		       const struct resolved_event *resolved, unsigned order)
{
	const struct kmem_keys *keys = &kmem->report.keys;
	uint32_t values[KMEM_KEY_COUNT];

	memset(values, 0xff, sizeof(values)); /* NO_ID */
	for (size_t i = 0; i < keys->count; i++)
		values[keys->items[i]] = key_value(kmem, keys->items[i], binding, resolved, order);

	uint32_t row = intern_add(&kmem->groups, values, sizeof(values));

	if (row < kmem->report.rows.count)
		return row;
	struct kmem_row added = {.order = values[KMEM_ORDER], .tid = (int32_t)values[KMEM_TID]};

	for (enum kmem_key key = 0; key < KMEM_TID; key++)
		if (key != KMEM_ORDER && values[key] != NO_ID)
			added.texts[key] = intern_string(&kmem->texts, values[key]);
	vec_push(&kmem->report.rows, added);
	return row;
}

static void count_allocation(struct kmem_counts *counts, unsigned order)
{
	counts->allocations++;
	counts->allocated += UINT64_C(1) << order;
	counts->peak_unfreed = MAX(counts->peak_unfreed, kmem_unfreed(counts));
}

/* False if the event makes no sense. */
static bool add_event(struct kmem *kmem, const struct binding *binding,
		      const struct resolved_event *resolved)
{
	bool is_chosen = sample_passes(resolved, kmem->filter, kmem->session);
	struct kmem_report *report = &kmem->report;
	uint64_t pfn, order;

	if (!trace_field_number(binding->pfn, resolved->event->sample.raw, &pfn) ||
	    !trace_field_number(binding->order, resolved->event->sample.raw, &order))
		return false;
	if (binding->is_alloc && pfn == (binding->pfn->size == 4 ? UINT32_MAX : UINT64_MAX)) {
		if (!is_chosen)
			return true;
		uint32_t row = row_of(kmem, binding, resolved, (unsigned)order);

		kmem->report.rows.items[row].counts.failures++;
		kmem->report.total.failures++;
		return true;
	}
	if (order > PAGE_ORDER_MAX || pfn % (UINT64_C(1) << order))
		return false;
	struct ending ending = {report, binding->is_alloc ? FREED_UNSEEN : FREED};
	uint64_t pages =
		page_blocks_release(&kmem->live, pfn, (unsigned)order, count_fate, &ending);

	if (!binding->is_alloc) {
		report->freed_unmatched += is_chosen ? (UINT64_C(1) << order) - pages : 0;
		return true;
	}
	uint32_t row = is_chosen ? row_of(kmem, binding, resolved, (unsigned)order) : NO_ID;

	page_blocks_hold(&kmem->live, pfn, (unsigned)order, row);
	if (is_chosen) {
		count_allocation(&report->rows.items[row].counts, (unsigned)order);
		count_allocation(&report->total, (unsigned)order);
	}
	return true;
}

static void follow_losses(struct kmem *kmem, const struct event *event)
{
	if (event_loses_samples(event)) {
		uint64_t last = loss_last_moment(event, kmem->stream->recording);

		kmem->blind_until = MAX(kmem->blind_until, MAX(last, 1));
	} else if (kmem->blind_until && event->type == EVENT_SAMPLE &&
		   event->time >= kmem->blind_until) {
		kmem->live.era += kmem->live.era < PAGE_ERA_MAX;
		kmem->blind_until = 0;
	}
}

void kmem_add(struct kmem *kmem, const struct resolved_event *resolved)
{
	if (resolved->stream != kmem->stream)
		enter_recording(kmem, resolved->stream);
	follow_losses(kmem, resolved->event);
	if (resolved->event->type != EVENT_SAMPLE || !resolved->format)
		return;

	struct binding *binding = vec_slot(&kmem->bindings, resolved->kind);

	if (!binding->is_bound)
		*binding =
			bind(session_kind(kmem->session, resolved->kind)->name, resolved->format);
	if (!binding->is_alloc && !binding->is_free)
		return;
	kmem->report.is_sampled |= event_is_sampled(resolved->event->desc, resolved->period);
	kmem->report.unreadable += !add_event(kmem, binding, resolved);
}

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int by_allocated(const void *a, const void *b)
{
	const struct kmem_row *first = a, *second = b;
	int order = COMPARE(second->counts.allocated, first->counts.allocated);

	for (enum kmem_key key = 0; !order && key < KMEM_TID; key++)
		order = key == KMEM_ORDER ? COMPARE(first->order, second->order)
					  : compare_texts(first->texts[key], second->texts[key]);
	return order ? order : COMPARE(first->tid, second->tid);
}

static int by_live(const void *a, const void *b)
{
	const struct kmem_row *first = a, *second = b;
	int order = COMPARE(kmem_unfreed(&second->counts), kmem_unfreed(&first->counts));

	return order ? order : by_allocated(a, b);
}

bool kmem_reads_event(const char *name)
{
	return streq(name, PAGE_ALLOC_EVENT);
}

static bool records_frees(const struct recording *recording)
{
	vec_each(desc, &recording->events)
		if (streq((*desc)->name, PAGE_FREE_EVENT))
			return true;
	return false;
}

static uint64_t allocated_by_vmstat(const struct kmem *kmem)
{
	const struct filter *filter = kmem->filter;

	vec_each(stream, session_streams(kmem->session)) {
		struct scope scope = scope_of((*stream)->recording);

		if (!scope_is_whole(&scope))
			return UINT64_MAX;
	}
	if (session_has_filter(kmem->session) || filter_chooses_code(filter) ||
	    filter->comms.count || filter->pids.count || filter->tids.count || filter->cpus.count)
		return UINT64_MAX;
	return vmstat_growth(kmem->session, "pgalloc");
}

const struct kmem_report *kmem_finish(struct kmem *kmem, bool live_only)
{
	struct kmem_report *report = &kmem->report;

	leave_recording(kmem);
	report->vmstat_allocated = allocated_by_vmstat(kmem);
	report->has_frees = !report->is_sampled;
	vec_each(stream, session_streams(kmem->session))
		report->has_frees &= records_frees((*stream)->recording);
	vec_sort(&report->rows, live_only ? by_live : by_allocated);
	while (live_only && report->rows.count && !kmem_unfreed(&vec_last(&report->rows)->counts))
		report->rows.count--;
	return report;
}
