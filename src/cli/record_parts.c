#include "cli/record_parts.h"

#define SHORTEST_PART_NS (100 * NS_PER_MS)

enum { DEFAULT_FLIGHT_BYTES = 32 << 20 };

static bool add_trigger(struct part_flags *flags, const char *word)
{
	char unit = word[strlen(word) - 1];

	if (streq(word, "signal"))
		return true;
	if (strchr("BKMG", unit))
		return parse_size(word, &flags->part_bytes) && flags->part_bytes;
	return strchr("smhd", unit) && parse_duration(word, NS_PER_SEC, &flags->part_ns) &&
	       flags->part_ns >= SHORTEST_PART_NS;
}

static bool set_switch_output(void *value, const char *text, struct error *err)
{
	struct part_flags *flags = value;
	SCOPED_STRING_LIST words = {0};

	flags->switches = true;
	string_list_split(&words, text ? text : "", ",");
	vec_each(word, &words)
		if (!add_trigger(flags, *word))
			return error_usage(err,
					   "'%s' is not signal, a size such as 100M, or a time of "
					   "100ms or more such as 30s, 5m or 1h",
					   *word);
	return true;
}

static bool set_overwrite(void *bytes, const char *text, struct error *err)
{
	*(uint64_t *)bytes = DEFAULT_FLIGHT_BYTES;
	return !text || option_set_size(bytes, text, err);
}

void part_flags_init(struct part_flags *flags)
{
	*flags = (struct part_flags){
		.compact_bytes = LIVE_COMPACT_BYTES,
		.table = {
			OPT_CALLBACK(
				0, "switch-output", set_switch_output, flags, "[=WHEN]",
				"Begin a new file at SIGUSR2, and at a size or time: 100M, 30s"),
			OPT_NUMBER(0, "switch-max-files", &flags->most_parts, "N",
				   "Keep only the latest N of those files"),
			OPT_CALLBACK(
				0, "overwrite", set_overwrite, &flags->flight_bytes, "[=SIZE]",
				"Keep the latest 32M in memory; write it at SIGUSR2 and the end"),
			OPT_FLAG(0, "timestamp-filename", &flags->is_dated,
				 "Add the time to the file's name"),
			OPT_CALLBACK(0, "renew-after", option_set_size, &flags->compact_bytes,
				     "SIZE",
				     "Forget old stacks and files at this much (default: 8M)"),
			OPT_END,
		}};
}

bool part_flags_apply(const struct part_flags *flags, struct recorder_options *options,
		      struct error *err)
{
	options->compact_bytes = flags->compact_bytes;
	options->capture.takes_marks = flags->switches || flags->flight_bytes;
	options->capture.mark_every_ns = flags->part_ns;
	options->rotation.is_dated = flags->is_dated || flags->switches;
	options->rotation.part_bytes = flags->part_bytes;
	options->rotation.most_parts = flags->most_parts;
	options->rotation.flight_bytes = flags->flight_bytes;
	if (flags->most_parts && !options->capture.takes_marks)
		return error_usage(err, "--switch-max-files needs --switch-output or --overwrite");
	return !flags->flight_bytes || !flags->part_bytes ||
	       error_usage(err, "with --overwrite no file grows, so --switch-output takes no size; "
				"give it to --overwrite=SIZE");
}
