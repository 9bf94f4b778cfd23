#include "output/report/annotate.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/nearest.h"

enum { MOST_SUGGESTIONS = 3 };

struct job {
	struct annotate_choice choice;
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct sink *sink;
	string_list *notes;
	struct table table;
	size_t shown;
};

static const char *const columns[] = {
	"event",   "symbol",  "dso",          "address", "instruction", "target", "target_symbol",
	"samples", "percent", "call_samples", "file",    "line",        "source"};

static void add_rows(struct table *table, const char *event, const struct annotation *annotation)
{
	vec_each(each, &annotation->instructions) {
		struct annotated_line line = each->line == NO_ID
						     ? (struct annotated_line){0}
						     : annotation->lines.items[each->line];

		table_string(table, event);
		table_string(table, annotation->name);
		table_string(table, annotation->dso_path);
		if (annotation->is_source)
			table_unknown(table);
		else
			table_address(table, each->address);
		table_string(table, each->text);
		if (each->has_target)
			table_address(table, each->target);
		else
			table_unknown(table);
		table_string(table, each->target_name);
		table_unsigned(table, each->self.samples);
		table_decimal(table, weight_percent(each->self, annotation->self), 2);
		table_unsigned(table, each->calls.samples);
		table_string(table, line.file);
		table_id(table, line.number ? (int32_t)line.number : -1);
		table_string(table, line.text);
	}
}

static void put_preface(struct job *job, const char *event, const struct annotation *annotation)
{
	struct buf *out = &job->sink->buf;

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

	annotation_build(&annotation, sampled, job->symbolizer, &job->choice.options);
	if (match == NAME_INLINED)
		string_list_printf(&annotation.notes, "%s is inlined in %s", job->choice.symbol,
				   annotation.name);
	if (job->choice.format == TABLE_TEXT) {
		SCOPED(listing_free) struct listing listing;

		listing_build(&listing, &annotation, whole, job->choice.style);
		put_preface(job, event, &annotation);
		vec_each(line, &listing.lines) {
			colour_begin(job->sink, line->colour);
			buf_puts(&job->sink->buf, line->text);
			colour_end(job->sink, line->colour);
			buf_putc(&job->sink->buf, '\n');
			sink_commit(job->sink);
		}
	} else {
		add_rows(&job->table, event, &annotation);
		vec_each(note, &annotation.notes)
			if (!string_list_has(job->notes, *note))
				vec_push(job->notes, xstrdup(*note));
	}
	job->shown++;
}

static void show_kind(struct job *job, uint32_t kind)
{
	const struct event_kind *event = session_kind(job->profile->keys.session, kind);
	struct weight whole = {event->samples, event->period};
	double limit =
		job->choice.percent_limit >= 0 ? job->choice.percent_limit : !job->choice.symbol;
	SCOPED(sampled_functions_free) struct sampled_functions all;

	sampled_functions_collect(&all, job->profile, &(struct histogram_options){.kind = kind});
	vec_each(sampled, &all.functions) {
		enum name_match match =
			job->choice.symbol
				? sampled_function_match(&all, sampled, job->choice.symbol)
				: NAME_MATCHES;

		if (match != NAME_DIFFERS && function_is_code(sampled->function) &&
		    weight_percent(sampled->self, whole) >= limit && !job->sink->write_error)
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

		if (!function->named || !function_is_code(function) ||
		    intern_add_string(&seen, function->name) < names.count)
			continue;
		vec_push(&names, xstrdup(function->name));
		if (strcasestr(function->name, symbol) && containing++ < MOST_SUGGESTIONS)
			buf_printf(&text, "%s%s", text.size ? " or " : "", function->name);
	}
	return text.size ? xstrdup(buf_string(&text)) : nearest_names(symbol, &names);
}

static bool explain_absence(const struct job *job, struct error *err)
{
	if (!profile_row_count(job->profile))
		return error_set(err, "there are no samples to annotate");
	if (!job->choice.symbol || job->choice.percent_limit > 0)
		return error_set(
			err, "no function has enough samples; name one, or lower --percent-limit");
	SCOPED_FREE char *nearest =
		suggest(session_locations(job->profile->keys.session), job->choice.symbol);

	if (nearest)
		return error_set(err, "no sample has a function '%s'; did you mean %s?",
				 job->choice.symbol, nearest);
	return error_set(err, "no sample has a function '%s'; sonde report lists the names",
			 job->choice.symbol);
}

bool annotate_print(struct profile *profile, const struct annotate_choice *choice,
		    struct sink *sink, string_list *notes, struct error *err)
{
	const struct session *session = profile->keys.session;
	struct job job = {*choice, profile, annotation_symbolizer(session), sink, .notes = notes};

	if (choice->format != TABLE_TEXT)
		table_begin(&job.table, sink, choice->format, columns, COUNT_OF(columns));
	for (uint32_t kind = 0; kind < session_kinds(session)->count; kind++)
		show_kind(&job, kind);
	table_end(&job.table);
	symbolizer_free(job.symbolizer);
	return job.shown || explain_absence(&job, err);
}
