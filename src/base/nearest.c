#include "base/nearest.h"

#include <ctype.h>

#include "base/buf.h"

/* The number of letters to add, remove or change, whatever their case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	SCOPED_FREE size_t *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed =
				diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

static size_t name_distance(const char *name, const char *candidate)
{
	const char *colon = strchr(candidate, ':');

	/* A tracepoint is often typed without its system. */
	return edit_distance(name, colon && !strchr(name, ':') ? colon + 1 : candidate);
}

char *nearest_names(const char *name, const string_list *candidates)
{
	const char *nearest[3];
	size_t count = 0, best = MAX(strlen(name) / 3, 2);
	struct buf text = {0};

	vec_each(candidate, candidates) {
		size_t distance = name_distance(name, *candidate);

		if (distance < best) {
			best = distance;
			count = 0;
		}
		if (distance == best && count < COUNT_OF(nearest))
			nearest[count++] = *candidate;
	}
	for (size_t i = 0; i < count; i++)
		buf_printf(&text, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", nearest[i]);
	return count ? buf_string(&text) : NULL;
}
