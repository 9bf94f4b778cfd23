#include "output/spans/lock.h"

#include "output/spans/span_rows.h"

/* Sets of columns, after those of enum lock_key. */
enum {
	SHOW_TYPE = LOCK_BY_THREAD << 1,
	SHOW_ACQUIRED = SHOW_TYPE << 1,
	SHOW_CONTENDED = SHOW_TYPE << 2,
	SHOW_WAIT = SHOW_TYPE << 3,
	SHOW_HOLD = SHOW_WAIT << PHASE_HOLD,
	SHOW_WAIT_AND_HOLD = SHOW_WAIT << PHASE_WAIT_AND_HOLD,
	SHOW_INCOMPLETE = SHOW_WAIT << PHASE_COUNT,
	SHOW_HOST = SHOW_INCOMPLETE << 1,
	SHOW_FIGURES = SHOW_HOST - SHOW_TYPE - SHOW_WAIT_AND_HOLD,
};

/* In the order of put_figures() and put_site(). Text has no column without a name. */
static const struct column {
	unsigned set;
	const char *for_programs, *for_people;
} all_columns[] = {
	{SHOW_ACQUIRED, "acquired", "acquired"},
	{SHOW_CONTENDED, "contended", "contended"},
	{SHOW_WAIT, "waits", NULL},
	{SHOW_WAIT, "wait_min_ns", NULL},
	{SHOW_WAIT, "wait_total_ns", "wait_total_us"},
	{SHOW_WAIT, "wait_avg_ns", "wait_avg_us"},
	{SHOW_WAIT, "wait_max_ns", "wait_max_us"},
	{SHOW_HOLD, "holds", NULL},
	{SHOW_HOLD, "hold_min_ns", NULL},
	{SHOW_HOLD, "hold_total_ns", "hold_total_us"},
	{SHOW_HOLD, "hold_avg_ns", "hold_avg_us"},
	{SHOW_HOLD, "hold_max_ns", "hold_max_us"},
	{SHOW_WAIT_AND_HOLD, "wait_and_holds", NULL},
	{SHOW_WAIT_AND_HOLD, "wait_and_hold_min_ns", NULL},
	{SHOW_WAIT_AND_HOLD, "wait_and_hold_total_ns", "wait+hold_total_us"},
	{SHOW_WAIT_AND_HOLD, "wait_and_hold_avg_ns", "wait+hold_avg_us"},
	{SHOW_WAIT_AND_HOLD, "wait_and_hold_max_ns", "wait+hold_max_us"},
	{SHOW_INCOMPLETE, "incomplete", "incomplete"},
	{SHOW_HOST, "host", "host"},
	{SHOW_TYPE, "type", "type"},
	{LOCK_BY_THREAD, "tid", "tid"},
	{LOCK_BY_THREAD, "comm", "comm"},
	{LOCK_BY_ADDRESS, "address", "address"},
	{LOCK_BY_LOCK, "lock", "lock"},
	{LOCK_BY_CALLER, "caller", "caller"},
};

bool lock_order_parse(void *order, const char *name, struct error *err)
{
	static const char *const names[LOCK_ORDER_COUNT] = {"wait_total", "wait_max",   "wait_avg",
							    "contended",  "hold_total", "hold_max",
							    "hold_avg",   "acquired"};
	int found = FIND_WORD(name, names);

	*(enum lock_order *)order = (enum lock_order)MAX(found, 0);
	return found >= 0 ||
	       error_usage(err,
			   "'%s' is none of acquired, contended, wait_total, wait_avg, "
			   "wait_max, hold_total, hold_avg and hold_max",
			   name);
}

static uint64_t average(const struct lock_times *times)
{
	return times->count ? times->total / times->count : 0;
}

static uint64_t measure(const struct lock_row *row, enum lock_order order)
{
	const struct lock_times *wait = &row->times[PHASE_WAIT];
	const struct lock_times *exact = &row->times[PHASE_HOLD];
	const struct lock_times *rest = &row->times[PHASE_WAIT_AND_HOLD];
	const struct lock_times hold = {exact->count + rest->count, exact->total + rest->total,
					.max = MAX(exact->max, rest->max)};
	const uint64_t measures[LOCK_ORDER_COUNT] = {wait->total,    wait->max,    average(wait),
						     row->contended, hold.total,   hold.max,
						     average(&hold), row->acquired};

	return measures[order];
}

static int by_measure(const void *a, const void *b, void *context)
{
	enum lock_order first = *(const enum lock_order *)context;
	int order = COMPARE(measure(b, first), measure(a, first));

	for (enum lock_order next = 0; !order && next < LOCK_ORDER_COUNT; next++)
		order = COMPARE(measure(b, next), measure(a, next));
	return order;
}

static unsigned known_sets(const struct lock_table *locks)
{
	unsigned sets = 0;

	vec_each(row, &locks->rows)
		sets |= (row->site.type ? SHOW_TYPE : 0) |
			(row->knows_acquired ? SHOW_ACQUIRED : 0) |
			(row->knows_contended ? SHOW_CONTENDED : 0) |
			(row->times[PHASE_WAIT].count ? SHOW_WAIT : 0) |
			(row->times[PHASE_HOLD].count ? SHOW_HOLD : 0) |
			(row->times[PHASE_WAIT_AND_HOLD].count ? SHOW_WAIT_AND_HOLD : 0) |
			(row->incomplete ? SHOW_INCOMPLETE : 0);
	return sets;
}

static void put_times(struct table *table, const struct lock_times *times)
{
	const uint64_t values[] = {times->total, average(times), times->max};

	if (table->format != TABLE_TEXT) {
		table_unsigned(table, times->count);
		table_count(table, times->count ? times->min : UINT64_MAX);
	}
	for (size_t i = 0; i < COUNT_OF(values); i++) {
		if (!times->count)
			table_string(table, table->format == TABLE_TEXT ? "-" : NULL);
		else if (table->format == TABLE_TEXT)
			table_decimal(table, (double)values[i] / (double)NS_PER_US, 3);
		else
			table_unsigned(table, values[i]);
	}
}

static void put_figures(struct table *table, const struct lock_row *row, unsigned sets)
{
	if (sets & SHOW_ACQUIRED)
		table_count(table, row->knows_acquired ? row->acquired : UINT64_MAX);
	if (sets & SHOW_CONTENDED)
		table_count(table, row->knows_contended ? row->contended : UINT64_MAX);
	for (enum lock_phase phase = 0; phase < PHASE_COUNT; phase++)
		if (sets & SHOW_WAIT << phase)
			put_times(table, &row->times[phase]);
	if (sets & SHOW_INCOMPLETE)
		table_unsigned(table, row->incomplete);
}

static void put_site(struct table *table, const struct session *session,
		     const struct lock_site *site, unsigned sets)
{
	const struct locations *locations = session_locations(session);

	if (sets & SHOW_HOST)
		table_string(table, stream_host(session_stream(session, site->stream)));
	if (sets & SHOW_TYPE)
		table_string(table, site->type);
	if (sets & LOCK_BY_THREAD) {
		table_id(table, site->tid);
		table_string(table, session_comm(session, site->comm));
	}
	if (sets & LOCK_BY_ADDRESS)
		table_address(table, site->address);
	if (sets & LOCK_BY_LOCK)
		table_string(table, site->lock);
	if (sets & LOCK_BY_CALLER)
		table_string(table, site->caller == NO_ID
					    ? NULL
					    : locations_function(locations, site->caller)->name);
}

void lock_table_write(struct lock_table *locks, const struct session *session,
		      const struct lock_layout *layout, struct sink *sink)
{
	bool is_text = layout->format == TABLE_TEXT;
	unsigned sets = locks->keys | known_sets(locks) | (is_text ? 0 : SHOW_FIGURES) |
			(session_streams(session)->count > 1 ? SHOW_HOST : 0);
	size_t count = 0, shown = MIN(layout->limit ? layout->limit : SIZE_MAX, locks->rows.count);
	const char *columns[COUNT_OF(all_columns)];
	enum lock_order order = layout->order;
	struct table table;

	for (size_t i = 0; i < COUNT_OF(all_columns); i++) {
		columns[count] = is_text ? all_columns[i].for_people : all_columns[i].for_programs;
		count += all_columns[i].set & sets && columns[count];
	}
	if (locks->rows.count)
		qsort_r(locks->rows.items, locks->rows.count, sizeof(struct lock_row), by_measure,
			&order);
	table_begin(&table, sink, layout->format, columns, count);
	for (size_t i = 0; i < shown; i++) {
		put_figures(&table, &locks->rows.items[i], sets);
		put_site(&table, session, &locks->rows.items[i].site, sets);
	}
	table_end(&table);
	if (is_text && shown < locks->rows.count)
		buf_printf(&sink->buf, "and %zu more; -E 0 shows all\n", locks->rows.count - shown);
}
