#include <inttypes.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/nearest.h"
#include "cli/annotate_flags.h"
#include "cli/reading.h"
#include "output/report/annotate_text.h"

static const struct usage usage = {
	.command = "annotate",
	.synopsis = "[OPTION]... [SYMBOL] [FILE]...",
	.description =
		"Shows a function's source lines and instructions with their share of its samples.\n"
		"Without SYMBOL it shows every function that has 1% of the samples.",
	.examples = "sonde annotate main\n"
		    "sonde annotate -n -M intel geo::load -i old.data\n"
		    "sonde annotate --vmlinux vmlinux --format csv shrink_node",
};

enum { MOST_SUGGESTIONS = 3 };

struct job {
	struct reading *reading;
	const char *symbol;
	struct annotate_options options;
	bool source, counts, stdio;
	double percent_limit; /* negative for the default */
	enum table_format format;

	struct profile profile;
	struct symbolizer *symbolizer;
	struct table table;
	string_list notes; /* for standard error */
	size_t shown;
};

static void add_note(struct job *job, char *note)
{
	if (string_list_has(&job->notes, note))
		free(note);
	else
		vec_push(&job->notes, note);
}

static void put_preface(struct job *job, const char *event, const struct annotation *annotation)
{
	struct buf *out = &job->reading->out.buf;

	buf_printf(out, "%s# %" PRIu64 " own samples", job->shown ? "\n" : "",
		   annotation->self.samples);
	if (annotation->calls.samples)
		buf_printf(out, " and %" PRIu64 " in calls", annotation->calls.samples);
	buf_puts(out, ", of event '");
	escape_text(out, bytes_of_string(event));
	buf_puts(out, "'\n");
}

static void show(struct job *job, const char *event, const struct sampled_function *sampled,
		 struct weight whole, enum name_match match)
{
	SCOPED(annotation_free) struct annotation annotation;

	annotation_build(&annotation, sampled, job->symbolizer, &job->options);
	if (match == NAME_INLINED)
		vec_push(&annotation.notes,
			 xasprintf("%s is inlined in %s", job->symbol, annotation.name));
	if (job->format == TABLE_TEXT) {
		SCOPED(listing_free) struct listing listing;

		listing_build(&listing, &annotation, whole,
			      (struct listing_style){!job->source, job->counts});
		put_preface(job, event, &annotation);
		listing_print(&listing, &job->reading->out);
	} else {
		annotation_table_add(&job->table, event, &annotation);
		vec_each(note, &annotation.notes)
			add_note(job, xstrdup(*note));
	}
	job->shown++;
}

static void show_kind(struct job *job, uint32_t kind)
{
	const struct event_kind *event = session_kind(job->reading->session, kind);
	struct weight whole = {event->samples, event->period};
	double limit = job->percent_limit >= 0 ? job->percent_limit : !job->symbol;
	SCOPED(sampled_functions_free) struct sampled_functions all;

	sampled_functions_collect(&all, &job->profile, &(struct histogram_options){.kind = kind});
	vec_each(sampled, &all.functions) {
		enum name_match match = job->symbol
						? sampled_function_match(&all, sampled, job->symbol)
						: NAME_MATCHES;

		if (match != NAME_DIFFERS && sampled->function->kind != FUNCTION_LABEL &&
		    weight_percent(sampled->self, whole) >= limit && !job->reading->out.write_error)
			show(job, event->name, sampled, whole, match);
	}
}

/* Names that contain the symbol come first: it may only lack its namespace. */
static char *suggest(const struct locations *locations, const char *symbol)
{
	SCOPED_STRING_LIST names = {0};
	SCOPED(intern_free) struct intern seen = {0};
	size_t containing = 0;
	SCOPED_BUF text = {0};

	for (uint32_t id = 0; id < locations_function_count(locations); id++) {
		const struct function *function = locations_function(locations, id);

		if (!function->named || function->kind == FUNCTION_LABEL ||
		    intern_add_string(&seen, function->name) < names.count)
			continue;
		vec_push(&names, xstrdup(function->name));
		if (strcasestr(function->name, symbol) && containing++ < MOST_SUGGESTIONS)
			buf_printf(&text, "%s%s", text.size ? " or " : "", function->name);
	}
	return text.size ? xstrdup(buf_string(&text)) : nearest_names(symbol, &names);
}

static bool explain_absence(struct job *job)
{
	struct error *err = &job->reading->err;

	if (!profile_row_count(&job->profile))
		return error_set(err, "there are no samples to annotate");
	if (!job->symbol || job->percent_limit > 0)
		return error_set(
			err, "no function has enough samples; name one, or lower --percent-limit");
	SCOPED_FREE char *nearest = suggest(session_locations(job->reading->session), job->symbol);

	if (nearest)
		return error_set(err, "no sample has a function '%s'; did you mean %s?",
				 job->symbol, nearest);
	return error_set(err, "no sample has a function '%s'; sonde report lists the names",
			 job->symbol);
}

static bool annotate(struct job *job)
{
	struct reading *reading = job->reading;
	struct resolved_event resolved;

	job->options.sources.symfs = reading->options.symfs;
	job->profile.keys.session = reading->session;
	job->symbolizer = annotation_symbolizer(reading->session);
	while (reading_next(reading, &resolved))
		profile_add(&job->profile, &resolved);
	if (reading->failed)
		return false;
	if (job->format != TABLE_TEXT)
		annotation_table_begin(&job->table, &reading->out, job->format);
	for (uint32_t kind = 0; kind < session_kinds(reading->session)->count; kind++)
		show_kind(job, kind);
	if (job->format != TABLE_TEXT)
		table_end(&job->table);
	return job->shown || explain_absence(job);
}

static bool is_recording(const char *word)
{
	return streq(word, "-") || (strpbrk(word, "./") && access(word, F_OK) == 0);
}

static bool parse(struct job *job, int argc, char **argv)
{
	struct reading *reading = job->reading;
	struct operands operands;
	const struct option options[] = {
		OPT_STRING('s', "symbol", &job->symbol, "SYMBOL", "The function to show"),
		OPT_FLAG(0, "source", &job->source,
			 "Put source lines between the instructions (default)"),
		OPT_FLAG('n', "show-nr-samples", &job->counts,
			 "Show sample counts, not percentages"),
		OPT_DECIMAL(0, "percent-limit", &job->percent_limit, "PERCENT",
			    "Leave out functions with less"),
		OPT_CALLBACK(0, "format", table_format_parse, &job->format, "FORMAT",
			     "text (default), csv, tsv or jsonl"),
		ANNOTATE_OPTIONS(&job->options),
		/* These ask for what sonde does anyway. */
		OPT_FLAG(0, "stdio", &job->stdio, NULL),
		OPT_FLAG(0, "stdio2", &job->stdio, NULL),
		OPT_FLAG('l', "print-line", &job->stdio, NULL),
		READING_OPTIONS(reading),
		OPT_END,
	};

	if (!options_parse(&usage, options, argc, argv, &operands, &reading->err))
		return false;
	for (size_t i = 0; i < operands.count; i++)
		if (job->symbol || is_recording(operands.words[i]))
			vec_push(&reading->paths, operands.words[i]);
		else
			job->symbol = operands.words[i];
	return true;
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	struct job job = {.reading = &reading, .source = true, .percent_limit = -1};

	reading_init(&reading);
	if (!parse(&job, argc, argv) || !reading_open(&reading))
		return cli_fail(&reading.err);
	bool ok = annotate(&job);

	/* The quality note may tell why a name is unknown, so it is printed in that case too. */
	int status = reading_finish(&reading);

	vec_each(note, &job.notes)
		cli_say("warning: %s", *note);
	string_list_free(&job.notes);
	symbolizer_free(job.symbolizer);
	profile_free(&job.profile);
	return ok || reading.failed ? status : cli_fail(&reading.err);
}

const struct command command_annotate = {"annotate", "Show a function's lines and instructions",
					 run};
