#include "output/report/report_columns.h"

bool report_columns_has(const struct report_columns *columns, unsigned column)
{
	return memchr(columns->items, (int)column, columns->count) != NULL;
}

void report_columns_add(struct report_columns *columns, unsigned column)
{
	if (!report_columns_has(columns, column))
		columns->items[columns->count++] = (uint8_t)column;
}

bool report_columns_parse(struct report_columns *columns, struct sort_keys *keys, const char *names,
			  struct error *err)
{
	static const char *const measures[] = {"overhead_children", "overhead", "sample", "period"};
	SCOPED_STRING_LIST list = {0};

	string_list_split(&list, names, ", ");
	if (!list.count)
		return error_usage(err, "--sort and --fields need at least one name");
	vec_each(name, &list) {
		int measure = FIND_WORD(*name, measures);
		size_t column = COLUMN_CHILDREN + measure;

		if (measure < 0 && !sort_keys_add(keys, *name, &column, err))
			return false;
		report_columns_add(columns, (unsigned)column);
	}
	return true;
}

const char *report_default_keys(const struct session *session, bool branches)
{
	if (branches)
		return "comm,dso_from,symbol_from,symbol_to,cycles";
	vec_each(kind, session_kinds(session)) {
		const struct event_desc *desc = kind->desc;

		if (desc->class != EVENT_CLASS_DUMMY && (desc->class != EVENT_CLASS_TRACEPOINT ||
							 desc->sample_fields & SAMPLE_CALLCHAIN))
			return "comm,dso,symbol";
	}
	return "trace";
}

bool report_has_branches(const struct session *session)
{
	vec_each(kind, session_kinds(session))
		if (kind->desc->sample_fields & SAMPLE_BRANCHES)
			return true;
	return false;
}
