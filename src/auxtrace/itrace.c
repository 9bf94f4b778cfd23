#include "auxtrace/itrace.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/parse.h"

enum { DEFAULT_CHAIN_SIZE = 16, DEFAULT_HISTORY_SIZE = 64, LARGEST_SIZE = 1024 };

static bool take_number(const char **text, uint64_t *value)
{
	size_t length = strspn(*text, "0123456789");
	SCOPED_FREE char *digits = xstrndup(*text, length);

	if (!length || !parse_u64(digits, value))
		return false;
	*text += length;
	return true;
}

static bool take_period(struct itrace_options *options, const char **text, struct error *err)
{
	static const struct {
		const char *name;
		enum period_unit unit;
		uint64_t factor;
	} units[] = {{"i", PERIOD_INSTRUCTIONS, 1},
		     {"ms", PERIOD_NANOSECONDS, NS_PER_MS},
		     {"us", PERIOD_NANOSECONDS, NS_PER_US},
		     {"ns", PERIOD_NANOSECONDS, 1},
		     {"", PERIOD_OF_TRACE, 1}};
	size_t unit = 0;

	if (!take_number(text, &options->period))
		return true;
	if (**text == 't')
		return error_usage(err, "sonde has no period in ticks; use i, ms, us or ns");
	while (!starts_with(*text, units[unit].name))
		unit++;
	*text += strlen(units[unit].name);
	options->has_period = true;
	options->period_unit = units[unit].unit;
	return !__builtin_mul_overflow(options->period, units[unit].factor, &options->period) ||
	       error_usage(err, "the period is too long");
}

static bool take_size(const char **text, uint64_t *size, uint64_t usual, struct error *err)
{
	if (!take_number(text, size))
		*size = usual;
	return (*size && *size <= LARGEST_SIZE) ||
	       error_usage(err, "the size after g or l must be from 1 to %d", LARGEST_SIZE);
}

static bool take_letter(struct itrace_options *options, const char **text, struct error *err)
{
	static const char wants[] = "ibcrfmtaMZT"; /* in the order of the bits */
	char letter = *(*text)++;
	const char *want = strchr(wants, letter);

	if (want) {
		options->wanted |= 1U << (want - wants);
		return letter != 'i' || take_period(options, text, err);
	}
	if (letter == 'g')
		return take_size(text, &options->chain_size, DEFAULT_CHAIN_SIZE, err);
	if (letter == 'l')
		return take_size(text, &options->history_size, DEFAULT_HISTORY_SIZE, err);
	if (letter == 's')
		return take_number(text, &options->skip) ||
		       error_usage(err, "s needs the number of samples to skip");
	if (letter == 'e' && **text == '-')
		return error_usage(err, "sonde has no 'e-': it always shows gaps");
	if (letter == 'e' || letter == ',' || letter == ' ')
		return true;
	return error_usage(err, "sonde has no trace option '%c'; it has those in %segls",
			   isprint((uint8_t)letter) ? letter : '?', wants);
}

bool itrace_parse(void *options, const char *text, struct error *err)
{
	struct itrace_options *itrace = options;
	const uint32_t modifiers = ITRACE_TIMELESS | ITRACE_TRUST_TIME;

	for (const char *at = text; at && *at;)
		if (!take_letter(itrace, &at, err))
			return false;
	itrace->is_chosen |= itrace->wanted & ~modifiers || (text && strchr(text, 'e'));
	return true;
}
