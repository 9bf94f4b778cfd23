#include <math.h>

#include "analysis/diff_gate.h"
#include "analysis/quality.h"
#include "cli/reading.h"
#include "output/report/diff.h"

static const struct usage usage = {
	.command = "diff",
	.synopsis = "[OPTION]... [OLD [NEW]]",
	.description =
		"Shows how each function's share changed, and marks what is only sampling noise.\n"
		"Functions are matched by name. The default files are perf.data.old and perf.data.",
	.examples = "sonde diff old.data new.data\n"
		    "sonde diff --svg change.svg old.data new.data\n"
		    "sonde diff --absolute --fail-above 2 main.data branch.data",
};

struct job {
	struct reading *reading;
	enum table_format format;
	const char *svg;
	bool absolute;
	double percent_limit, fail_above;

	struct diff_profile profiles[2];
	struct diff_names naming;
	VEC(struct diff) diffs;
	string_list warnings;
};

static bool parse_threshold(void *threshold, const char *text, struct error *err)
{
	SCOPED_FREE char *number = xstrndup(text, strlen(text) - ends_with(text, "%"));

	return (parse_double(number, threshold) && *(double *)threshold >= 0) ||
	       error_usage(err, "'%s' is not a percentage such as 2.5", text);
}

static bool choose_files(struct job *job)
{
	struct reading *reading = job->reading;

	if (!reading->paths.count)
		vec_push(&reading->paths, "perf.data.old");
	if (reading->paths.count == 1)
		vec_push(&reading->paths, "perf.data");
	if (job->svg && job->absolute)
		return error_usage(&reading->err, "--svg shows shares; leave out --absolute");
	if (job->svg && (job->format != TABLE_TEXT || job->percent_limit > 0))
		return error_usage(&reading->err, "--svg writes no table; leave out --format and "
						  "--percent-limit");
	return reading->paths.count == 2 ||
	       error_usage(&reading->err, "give two files, the old one and the new one");
}

/* Appends the kinds that have samples. */
static void list_kinds(const struct job *job, enum flame_side side, number_list *kinds)
{
	for (uint32_t kind = 0; kind < session_kinds(job->reading->session)->count; kind++)
		if (diff_profile_has_kind(&job->profiles[side], kind))
			vec_push(kinds, kind);
}

static void add_diff(struct job *job, uint32_t old, uint32_t new)
{
	size_t index = job->diffs.count;

	diff_build(vec_slot(&job->diffs, index),
		   &(struct diff_input){job->reading->session,
					&job->naming,
					{&job->profiles[0], &job->profiles[1]},
					{[FLAME_OLD] = old, [FLAME_NEW] = new},
					job->absolute});
}

static const char *path_of(const struct job *job, enum flame_side side)
{
	return job->reading->paths.items[side == FLAME_NEW];
}

static bool pair_kinds(struct job *job, const number_list kinds[2])
{
	const struct event_kind *events = session_kinds(job->reading->session)->items;
	struct error *err = &job->reading->err;

	for (enum flame_side side = 0; side < 2; side++)
		if (!kinds[side].count)
			return error_set(err, "%s has no samples to compare", path_of(job, side));
	uint32_t old = kinds[FLAME_OLD].items[0], new = kinds[FLAME_NEW].items[0];

	if (kinds[0].count == 1 && kinds[1].count == 1 && old != new && !job->absolute) {
		vec_push(&job->warnings, xasprintf("different events are compared: %s with %s",
						   events[old].name, events[new].name));
		add_diff(job, old, new);
		return true;
	}
	for (enum flame_side side = 0; side < 2; side++)
		vec_each(kind, &kinds[side])
			if (!diff_profile_has_kind(&job->profiles[!side], *kind))
				vec_push(&job->warnings,
					 xasprintf("%s is left out: only %s has samples of it",
						   events[*kind].name, path_of(job, side)));
			else if (side == FLAME_NEW)
				add_diff(job, *kind, *kind);
	return job->diffs.count ||
	       error_set(err, "%s and %s have no event in common; record both with the same -e",
			 path_of(job, FLAME_OLD), path_of(job, FLAME_NEW));
}

static bool compare(struct job *job)
{
	struct reading *reading = job->reading;
	struct resolved_event resolved;
	number_list kinds[2] = {0};

	while (reading_next(reading, &resolved))
		diff_profile_add(&job->profiles[resolved.stream->index ? FLAME_NEW : FLAME_OLD],
				 &resolved);
	session_name_all(reading->session);
	diff_names_init(&job->naming, session_locations(reading->session));
	list_kinds(job, 0, &kinds[0]);
	list_kinds(job, 1, &kinds[1]);
	bool ok = !reading->failed && pair_kinds(job, kinds);

	vec_free(&kinds[0]);
	vec_free(&kinds[1]);
	return ok;
}

static void write_result(struct job *job)
{
	struct sink *out = &job->reading->out;
	SCOPED_STRING_LIST notes = {0};
	struct table table;

	if (job->svg) {
		quality_describe(job->reading->session, &notes);
		diff_write_flame(job->diffs.items, &notes, out);
	} else if (job->format == TABLE_TEXT) {
		vec_each(diff, &job->diffs)
			diff_print(diff, job->percent_limit, out);
	} else {
		diff_table_begin(&table, out, job->format);
		vec_each(diff, &job->diffs)
			diff_table_add(&table, diff, job->percent_limit);
		table_end(&table);
	}
}

static bool passes(const struct job *job)
{
	SCOPED_STRING_LIST verdicts = {0};
	bool ok = isinf(job->fail_above) ||
		  diff_gate(job->diffs.items, job->diffs.count, job->fail_above, &verdicts);

	vec_each(verdict, &verdicts)
		cli_say("%s", *verdict);
	return ok;
}

static int diff(struct job *job)
{
	struct reading *reading = job->reading;

	reading->options.redacts = job->svg != NULL;
	if (!choose_files(job) || !reading_open(reading) || !compare(job) ||
	    (job->svg && !reading_open_output(reading, job->svg)))
		return cli_fail(&reading->err);
	write_result(job);
	int status = reading_finish(reading);

	vec_each(warning, &job->warnings)
		cli_say("warning: %s", *warning);
	return passes(job) ? status : EXIT_FAILED;
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	struct job job = {.reading = &reading, .fail_above = (double)INFINITY};
	const struct option options[] = {
		OPT_FLAG(0, "absolute", &job.absolute,
			 "Compare event counts, not shares: for runs that did the same work"),
		OPT_CALLBACK(
			0, "fail-above", parse_threshold, &job.fail_above, "PERCENT",
			"Exit with 1 if a function grew beyond noise by more than this much of the total, or if samples are too few to tell"),
		OPT_DECIMAL(0, "percent-limit", &job.percent_limit, "PERCENT",
			    "Leave out rows that are smaller in both files"),
		OPT_CALLBACK(0, "format", table_format_parse, &job.format, "FORMAT",
			     "text (default), csv, tsv or jsonl"),
		OPT_STRING(0, "svg", &job.svg, "FILE",
			   "Write a differential flame graph in place of the table"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	int status = reading_parse(&reading, &usage, options, argc, argv) ? diff(&job)
									  : cli_fail(&reading.err);

	vec_each(each, &job.diffs)
		diff_free(each);
	vec_free(&job.diffs);
	diff_names_free(&job.naming);
	diff_profile_free(&job.profiles[0]);
	diff_profile_free(&job.profiles[1]);
	string_list_free(&job.warnings);
	return status;
}

const struct command command_diff = {"diff", "Compare two profiles", run};
