#include <fnmatch.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/nearest.h"
#include "base/sink.h"
#include "cli/command.h"
#include "cli/options.h"
#include "record/events/catalog.h"

enum { NAME_WIDTH = 52 };

static const struct {
	const char *word, *other_word, *label;
} categories[CATEGORY_COUNT] = {
	[CATEGORY_HARDWARE] = {"hw", "hardware", "Hardware event"},
	[CATEGORY_SOFTWARE] = {"sw", "software", "Software event"},
	[CATEGORY_TOOL] = {"tool", "sw", "Tool event"},
	[CATEGORY_CACHE] = {"cache", "hwcache", "Hardware cache event"},
	[CATEGORY_PMU] = {"pmu", "pmu", "Kernel PMU event"},
	[CATEGORY_TRACEPOINT] = {"tracepoint", "tracepoints", "Tracepoint event"},
};

struct listing {
	struct catalog catalog;
	bool details, names_only;
	bool wanted[CATEGORY_COUNT];
	string_list patterns;
	string_list notes; /* why some events are not there */
	struct sink out;
};

static void listing_free(struct listing *listing)
{
	catalog_free(&listing->catalog);
	string_list_free(&listing->patterns);
	string_list_free(&listing->notes);
	buf_free(&listing->out.buf);
}

/* Category words choose where to look, and the other words what to look for. */
static void take_words(struct listing *listing, const struct operands *operands)
{
	for (char **word = operands->words; *word; word++) {
		bool is_category = false;

		for (size_t i = 0; i < CATEGORY_COUNT; i++)
			if (streq(*word, categories[i].word) ||
			    streq(*word, categories[i].other_word))
				is_category = listing->wanted[i] = true;
		if (!is_category)
			vec_push(&listing->patterns, xstrdup(*word));
	}
	if (listing->patterns.count == operands->count)
		for (size_t i = 0; i < CATEGORY_COUNT; i++)
			listing->wanted[i] = true;
}

/* A plain word is looked for anywhere in a name, unless it is a whole tracepoint's. */
static char *glob_for(const struct catalog *catalog, const char *pattern)
{
	vec_each(entry, &catalog->entries)
		if (entry->category == CATEGORY_TRACEPOINT && streq(entry->name, pattern))
			return xstrdup(pattern);
	return strpbrk(pattern, "*?[") ? xstrdup(pattern) : xasprintf("*%s*", pattern);
}

static bool matches(const struct catalog_entry *entry, const string_list *globs)
{
	vec_each(glob, globs)
		if (fnmatch(*glob, entry->name, FNM_CASEFOLD) == 0 ||
		    (entry->other_name && fnmatch(*glob, entry->other_name, FNM_CASEFOLD) == 0))
			return true;
	return !globs->count;
}

static void put_details(struct listing *listing, const struct catalog_entry *entry)
{
	SCOPED_STRING_LIST lines = {0};
	struct error err;

	if (entry->terms)
		vec_push(&lines, xstrdup(entry->terms));
	if (entry->category == CATEGORY_TRACEPOINT &&
	    !catalog_fields(&listing->catalog, entry->name, &lines, &err))
		cli_say("warning: %s", err.message);
	vec_each(line, &lines) {
		buf_fill(&listing->out.buf, ' ', 6);
		escape_text(&listing->out.buf, bytes_of_string(*line));
		buf_putc(&listing->out.buf, '\n');
	}
}

static void put_entry(struct listing *listing, const struct catalog_entry *entry)
{
	struct buf *out = &listing->out.buf;
	size_t start = out->size;

	if (listing->names_only) {
		if (!entry->is_form)
			buf_printf(out, "%s\n", entry->name);
		return;
	}
	buf_printf(out, "  %s", entry->name);
	if (entry->other_name)
		buf_printf(out, " OR %s", entry->other_name);
	buf_align_left(out, start, NAME_WIDTH);
	buf_printf(out, " [%s]",
		   entry->is_form ? "Event syntax" : categories[entry->category].label);
	if (entry->unit)
		buf_printf(out, " (in %s)", entry->unit);
	if (entry->needs_all_cpus)
		buf_puts(out, " (needs -a)");
	if (entry->needs_privilege)
		buf_puts(out, " (needs privilege)");
	escape_text_in_place(out, start);
	buf_putc(out, '\n');
	if (listing->details)
		put_details(listing, entry);
}

static bool refuse_pattern(const struct listing *listing, struct error *err)
{
	const char *pattern = listing->patterns.items[0];
	SCOPED_STRING_LIST names = {0};

	vec_each(entry, &listing->catalog.entries)
		vec_push(&names, xstrdup(entry->name));
	SCOPED_FREE char *nearest = nearest_names(pattern, &names);
	if (nearest)
		return error_set(err, "no event here matches '%s'; did you mean %s?", pattern,
				 nearest);
	return error_set(err, "no event here matches '%s'", pattern);
}

static bool list_events(struct listing *listing, struct error *err)
{
	SCOPED_STRING_LIST globs = {0};
	bool any = false;

	for (enum event_category i = 0; i < CATEGORY_COUNT; i++)
		if (listing->wanted[i] && !catalog_load(&listing->catalog, i, err) &&
		    !string_list_has(&listing->notes, err->message))
			vec_push(&listing->notes, xstrdup(err->message));
	vec_each(pattern, &listing->patterns)
		vec_push(&globs, glob_for(&listing->catalog, *pattern));
	vec_each(entry, &listing->catalog.entries) {
		if (matches(entry, &globs)) {
			put_entry(listing, entry);
			any = true;
		}
	}
	if (!sink_close(&listing->out, err))
		return false;
	if (!any || (!listing->patterns.count && !listing->names_only))
		vec_each(note, &listing->notes)
			cli_say("%s", *note);
	return any || !listing->patterns.count || refuse_pattern(listing, err);
}

static int run(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "list",
		.synopsis = "[OPTION]... [hw|sw|cache|pmu|tracepoint]... [PATTERN]...",
		.description =
			"Lists the events that this machine offers, for -e. A pattern is a part of a\n"
			"name, or a glob for all of it.",
		.examples = "sonde list sw\n"
			    "sonde list 'sched:*'\n"
			    "sonde list --fields kmem:mm_page_alloc",
	};
	SCOPED(listing_free) struct listing listing = {0};
	const struct option options[] = {
		OPT_FLAG('v', "fields", &listing.details,
			 "Also a tracepoint's fields, and the terms of a PMU's event"),
		OPT_FLAG(0, "details", &listing.details, NULL),
		OPT_FLAG(0, "long-desc", &listing.details, NULL),
		OPT_FLAG(0, "raw-dump", &listing.names_only, "Only the names, one a line"),
		OPT_END,
	};
	struct operands operands;
	struct error err;

	catalog_init(&listing.catalog);
	if (!options_parse(&usage, options, argc, argv, &operands, &err))
		return cli_fail(&err);
	take_words(&listing, &operands);
	listing.out = sink_for_fd(STDOUT_FILENO);
	return list_events(&listing, &err) ? EXIT_DONE : cli_fail(&err);
}

const struct command command_list = {"list", "List the events of this machine", run};
