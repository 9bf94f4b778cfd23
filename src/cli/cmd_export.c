#include <sys/stat.h>
#include <unistd.h>

#include "cli/reading.h"
#include "output/folded.h"
#include "perfdata/copy.h"

static const struct usage usage = {
	.command = "export",
	.synopsis = "--format FORMAT [OPTION]... [FILE]...",
	.description = "Writes a recording in another tool's format.",
	.examples = "sonde export --format folded -o profile.folded",
};

struct export_choice {
	const struct export_format *format;
	const char *output;
	bool by_period;
};

struct export_format {
	const char *name;

	/* Opens the recordings and the output, and reads and writes. Sets reading->err if it fails.
	 */
	bool (*write)(struct reading *reading, const struct export_choice *choice);
};

static bool write_folded(struct reading *reading, const struct export_choice *choice)
{
	SCOPED(profile_free) struct profile profile = {0};
	struct resolved_event resolved;

	if (!reading_open(reading) || !sort_keys_parse(&profile.keys, "comm", &reading->err) ||
	    !sort_keys_bind(&profile.keys, reading->session, NULL, &reading->err))
		return false;
	while (reading_next(reading, &resolved))
		profile_add(&profile, &resolved);
	if (reading->failed || !reading_open_output(reading, choice->output))
		return false;
	folded_write(&profile, choice->by_period, &reading->out);
	return true;
}

static bool copy_events(struct reading *reading, struct perfdata_copy *copy)
{
	struct resolved_event resolved;

	while (reading_next(reading, &resolved))
		perfdata_copy_put(copy, resolved.event);
	return !reading->failed && perfdata_copy_finish(copy, &reading->err);
}

static bool write_perf_data(struct reading *reading, const struct export_choice *choice)
{
	struct error *err = &reading->err;

	if (reading->paths.count > 1)
		return error_usage(err, "--format perf.data copies one file at a time");
	if (!choice->output && isatty(STDOUT_FILENO))
		return error_usage(err,
				   "--format perf.data writes binary data; name a file with -o");
	reading_skip_stacks(reading);
	if (!reading_open(reading))
		return false;
	struct source *source = reading->session->streams.items[0]->source;

	if (!streq(source->recording.format, "perf.data"))
		return error_set(err, "%s is a %s; only a perf.data can be copied",
				 source->recording.path, source->recording.format);
	/* A recording holds stacks and kernel addresses: the copy is as private as the original. */
	umask(0177);
	if (!reading_open_output(reading, choice->output))
		return false;
	struct perfdata_copy *copy = perfdata_copy_new(
		source, reading->out.fd, reading->out.path ? reading->out.path : "the output", err);

	if (!copy)
		return false;
	bool copied = copy_events(reading, copy);

	perfdata_copy_free(copy);
	return copied;
}

static const struct export_format formats[] = {
	{"folded", write_folded},
	{"perf.data", write_perf_data},
};

static bool parse_format(void *format, const char *name, struct error *err)
{
	SCOPED_BUF known = {0};

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		*(const struct export_format **)format = &formats[i];
		if (streq(name, formats[i].name))
			return true;
		buf_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
	}
	return error_usage(err, "'%s' is none of %s", name, buf_string(&known));
}

static bool parse_weight(void *by_period, const char *name, struct error *err)
{
	*(bool *)by_period = streq(name, "period");
	return streq(name, "period") || streq(name, "samples") ||
	       error_usage(err, "'%s' is neither samples nor period", name);
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	struct export_choice choice = {0};
	const struct option options[] = {
		OPT_CALLBACK(0, "format", parse_format, &choice.format, "FORMAT",
			     "folded or perf.data"),
		OPT_CALLBACK(0, "weight", parse_weight, &choice.by_period, "WEIGHT",
			     "Count samples (default) or their period"),
		OPT_STRING('o', "output", &choice.output, "FILE",
			   "Write FILE, not standard output"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	if (!choice.format) {
		error_usage(&reading.err, "export needs --format; see sonde export --help");
		return cli_fail(&reading.err);
	}
	return choice.format->write(&reading, &choice) ? reading_finish(&reading)
						       : cli_fail(&reading.err);
}

const struct command command_export = {"export", "Write a recording in another tool's format", run};
