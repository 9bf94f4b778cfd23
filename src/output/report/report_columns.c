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

static bool find_measure(const char *name, size_t *column)
{
	static const char *const names[] = {"overhead_children", "overhead", "sample", "period"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		*column = COLUMN_CHILDREN + i;
		if (streq(name, names[i]))
			return true;
	}
	return false;
}

bool report_columns_parse(struct report_columns *columns, struct sort_keys *keys, const char *names,
			  struct error *err)
{
	SCOPED_STRING_LIST list = {0};
	size_t column;

	string_list_split(&list, names, ", ");
	if (!list.count)
		return error_usage(err, "--sort and --fields need at least one name");
	vec_each(name, &list) {
		if (!find_measure(*name, &column) && !sort_keys_add(keys, *name, &column, err))
			return false;
		report_columns_add(columns, (unsigned)column);
	}
	return true;
}
