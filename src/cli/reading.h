/*
 * What every command that reads recordings does: the shared options, opening, progress, the
 * pager, and the quality note with the exit status at the end.
 *
 *	SCOPED_READING reading;
 *	reading_init(&reading);
 *	... options with READING_OPTIONS(&reading); reading_open() ...
 *	while (reading_next(&reading, &resolved)) ...
 *	return reading_finish(&reading);
 */
#pragma once

#include "base/sink.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/pager.h"
#include "cli/progress.h"
#include "run/session.h"

struct reading {
	struct session_options options; /* a command may change these before it opens */
	struct filter filter;
	struct filter after_pairing; /* see reading_defer_filters() */
	VEC(const char *) paths;
	bool inlines, demangle, strict, force;
	bool pages;
	enum colour_choice colour;
	uint64_t jobs;
	struct option table[32];

	struct session *session;
	struct sink out; /* standard output, unless the command opens it on a file */
	struct error err;
	bool failed;
	struct progress progress;
	struct pager pager;
};

#define READING_OPTIONS(reading) OPT_GROUP((reading)->table, "Input and filters")
#define SCOPED_READING SCOPED(reading_free) struct reading

void reading_init(struct reading *reading);
void reading_free(struct reading *reading);

void reading_add_files(struct reading *reading, struct operands operands);

/* Parses the command line, whose operands are more files. False: return cli_fail(&reading->err). */
bool reading_parse(struct reading *reading, const struct usage *usage, const struct option *options,
		   int argc, char **argv);

/* The session's, with what the flags add. */
unsigned reading_symbol_detail(const struct reading *reading);

/* Opens the files, or perf.data if none was named. False as above. */
bool reading_open(struct reading *reading);

/* For a command that wants each record as it is and shows no stack. Call it before opening. */
void reading_skip_stacks(struct reading *reading);

/*
 * For a command that pairs events, which a filter would part. All filters but --time move to
 * `after_pairing`, for the command to apply. Call it before opening.
 */
void reading_defer_filters(struct reading *reading);

/* Sends `out` to a file, unless that is one of the inputs. NULL and "-" are standard output. */
bool reading_open_output(struct reading *reading, const char *path);

/* False at the end, when reading fails, or when the output does. */
bool reading_next(struct reading *reading, struct resolved_event *resolved);
bool reading_next_batch(struct reading *reading, struct resolved_events *events);

/* Gives the printer every event, and finishes it. */
void reading_print_all(struct reading *reading, struct script_printer *printer);

/* Closes the output, prints the error or the quality note, and returns the exit status. */
int reading_finish(struct reading *reading);
