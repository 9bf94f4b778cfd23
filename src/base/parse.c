#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

/* No list of CPUs, and none of ids that a user types, is longer. */
enum { LONGEST_RANGE = 1 << 16 };

/* Reads a number at *text and moves past it. */
static bool take_u64(const char **text, uint64_t *value)
{
	bool hex = starts_with(*text, "0x") || starts_with(*text, "0X");
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, hex ? 16 : 10);
	*text = end;
	return errno == 0;
}

bool parse_u64(const char *text, uint64_t *value)
{
	return take_u64(&text, value) && !*text;
}

bool parse_double(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end != text && !*end && isfinite(*value);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char units[] = "BKMG";

	if (!take_u64(&text, bytes))
		return false;
	if (!*text)
		return true;
	const char *unit = strchr(units, toupper((unsigned char)*text));

	return unit && !text[1] &&
	       !__builtin_mul_overflow(*bytes, UINT64_C(1) << (10 * (unit - units)), bytes);
}

static uint64_t unit_in_ns(const char *name)
{
	static const char *const names[] = {"ns", "us", "ms", "s", "m", "h", "d"};
	static const uint64_t ns[] = {1,
				      NS_PER_US,
				      NS_PER_MS,
				      NS_PER_SEC,
				      60 * NS_PER_SEC,
				      3600 * NS_PER_SEC,
				      86400 * NS_PER_SEC};
	int unit = FIND_WORD(name, names);

	return unit < 0 ? 0 : ns[unit];
}

bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *ns)
{
	uint64_t whole = 0, fraction = 0, scale = 1;

	if (*text != '.' && !take_u64(&text, &whole))
		return false;
	/* In integers: a double cannot hold a timestamp to the nanosecond. */
	if (*text == '.') {
		for (text++; isdigit((unsigned char)*text) && scale < NS_PER_SEC; scale *= 10)
			fraction = fraction * 10 + (uint64_t)(*text++ - '0');
	}
	uint64_t unit = *text ? unit_in_ns(text) : default_unit_ns;

	return unit && !__builtin_mul_overflow(whole, unit, ns) &&
	       !__builtin_add_overflow(*ns, (uint64_t)((__uint128_t)fraction * unit / scale), ns);
}

int find_word(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] && streq(word, words[i]))
			return (int)i;
	return -1;
}

bool parse_number_list(const char *text, number_list *numbers)
{
	for (;; text++) {
		uint64_t first, last;

		if (!take_u64(&text, &first))
			return false;
		last = first;
		if (*text == '-' && (text++, !take_u64(&text, &last)))
			return false;
		if (last < first || last > UINT32_MAX || last - first > LONGEST_RANGE)
			return false;
		for (uint64_t number = first; number <= last; number++)
			vec_push(numbers, (uint32_t)number);
		if (*text != ',')
			return !*text;
	}
}

bool number_list_has(const number_list *list, uint32_t number)
{
	vec_each(item, list)
		if (*item == number)
			return true;
	return false;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void number_list_sort(number_list *list)
{
	vec_sort(list, compare_numbers);
}

void string_list_split(string_list *list, const char *text, const char *separators)
{
	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);

		vec_push(list, xstrndup(text, length));
		text += length;
	}
}

bool string_list_has(const string_list *list, const char *string)
{
	vec_each(item, list)
		if (streq(*item, string))
			return true;
	return false;
}

void string_list_free(string_list *list)
{
	vec_each(item, list)
		free(*item);
	vec_free(list);
}
