#include "analysis/quality.h"

#include <inttypes.h>

#include "analysis/off_cpu_notes.h"
#include "analysis/stack_flaws.h"
#include "base/format.h"
#include "run/formats.h"

static void describe_file(const struct stream *stream, string_list *notes)
{
	const struct recording *recording = stream->recording;

	formats_describe(stream->formats, notes);
	if (recording->incomplete)
		vec_push(notes, xasprintf("%s is incomplete: %s; every whole sample in it is shown",
					  recording->path, recording->incomplete));
	off_cpu_describe(stream, notes);
	if (recording->unknown_records)
		vec_push(
			notes,
			xasprintf(
				"%s has %" PRIu64
				" record%s of unknown types, which were skipped; sonde info lists them",
				recording->path, recording->unknown_records,
				plural(recording->unknown_records)));
}

static void describe_loss(const struct session *session, enum gap_cause cause, const char *why,
			  string_list *notes)
{
	const struct gap_total *total = &session_gaps(session)[cause];
	SCOPED_BUF note = {0};

	if (!total->count)
		return;
	if (total->amount)
		buf_printf(&note, "%" PRIu64 " ", total->amount);
	buf_printf(&note, "%s were lost in %" PRIu64 " gap%s: %s", gap_amount_unit(cause),
		   total->count, plural(total->count), why);
	vec_push(notes, xstrdup(buf_string(&note)));
}

static void describe_gaps(const struct session *session, string_list *notes)
{
	uint64_t throttles = session_gaps(session)[GAP_THROTTLED].count;

	describe_loss(session, GAP_LOST_RECORDS,
		      "the recorder's buffer was full; record with a larger -m, or fewer events",
		      notes);
	describe_loss(session, GAP_LOST_SAMPLES,
		      "they could not be stored in time; record with a larger -m, or a lower -F",
		      notes);
	describe_loss(session, GAP_UNRECORDED_CPU,
		      "a CPU came online, and was not recorded at once", notes);
	if (throttles)
		vec_push(
			notes,
			xasprintf(
				"the kernel throttled sampling %" PRIu64
				" time%s, so samples are missing; record with a lower -F or a larger -c",
				throttles, plural(throttles)));
}

static void describe_losses(const struct session *session, string_list *notes)
{
	vec_each(stream, session_streams(session))
		describe_file(*stream, notes);
	describe_gaps(session, notes);
	vec_each(stream, session_streams(session))
		aux_stats_describe(&(*stream)->sequencer.trace, notes);
}

static void describe_unknown_values(const struct session *session, string_list *notes)
{
	uint64_t count = session_unknown_values(session);

	if (count)
		vec_push(
			notes,
			xasprintf(
				"%" PRIu64
				" tracepoint message%s had a value that the recording cannot give, shown as ? or as a formula; --btf and --kallsyms may supply it",
				count, plural(count)));
}

/* Ask when all is named: only then have all files been looked for. */
static void describe_file_troubles(const struct session *session, string_list *notes)
{
	vec_each(stream, session_streams(session))
		image_store_describe_troubles((*stream)->images, notes);
}

static struct stack_flaws *flaws_of_delivered(struct session *session)
{
	const struct stack_weights *weights = session_weights(session);
	struct stack_flaws *flaws = stack_flaws_new(session, 0);

	if (weights->first.count)
		stack_flaws_add(flaws, weights->first.items[0]);
	vec_each(stack, &weights->met)
		stack_flaws_add(flaws, weights->first.items[*stack]);
	vec_each(row, &weights->others)
		stack_flaws_add(flaws, *row);
	return flaws;
}

/* Frees the flaws. */
static void describe(const struct session *session, struct stack_flaws *flaws, uint32_t kind,
		     string_list *notes)
{
	describe_losses(session, notes);
	stack_flaws_describe(flaws, kind, notes);
	describe_file_troubles(session, notes);
	describe_unknown_values(session, notes);
	stack_flaws_free(flaws);
}

void quality_describe(struct session *session, string_list *notes)
{
	describe(session, flaws_of_delivered(session), session_only_kind(session), notes);
}

void quality_describe_rows(const struct profile *profile, const struct histogram_options *rows,
			   string_list *notes)
{
	struct stack_flaws *flaws = stack_flaws_new(profile->keys.session, profile->scale);

	for (uint32_t i = 0; i < profile_row_count(profile); i++) {
		struct profile_row row = profile_row(profile, i);

		if (histogram_takes_row(rows, row))
			stack_flaws_add(flaws,
					(struct stack_weight){row.kind, row.stack, row.weight});
	}
	describe(profile->keys.session, flaws, rows->kind, notes);
}

void quality_describe_by_kind(struct session *session, string_list *shared, string_list *by_kind)
{
	struct stack_flaws *flaws = flaws_of_delivered(session);

	describe_losses(session, shared);
	describe_file_troubles(session, shared);
	describe_unknown_values(session, shared);
	for (uint32_t kind = 0; kind < session_kinds(session)->count; kind++)
		stack_flaws_describe(flaws, kind, &by_kind[kind]);
	stack_flaws_free(flaws);
}

void quality_describe_choice(const struct session *session, string_list *notes)
{
	const struct filter *filter = session_options(session)->filter;
	bool has_ticks = false;

	vec_each(kind, session_kinds(session)) {
		const struct filter_need *need =
			filter ? filter_unmet_need(filter, kind->desc) : NULL;

		has_ticks |= kind->samples && kind->desc->has_ticks;
		if (kind->samples && need)
			vec_push(notes,
				 xasprintf("%s does not say %s, so %s lets all of it pass; "
					   "record with %s",
					   kind->name, need->fact, need->flag, need->record_flag));
	}
	if (has_ticks)
		vec_push(
			notes,
			xstrdup("the trace's clock counts ticks of an unknown length, so times are "
				"unknown; record with trace-cmd's -C local or --tsc2nsec"));
	if (session_has_filter(session) && session_has_ended(session) &&
	    !session_has_samples(session))
		vec_push(notes, xstrdup("there are no samples to show with these filters"));
}

bool quality_has_loss(const struct session *session)
{
	for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		if (session_gaps(session)[cause].count)
			return true;
	vec_each(stream, session_streams(session))
		if ((*stream)->recording->incomplete || formats_are_lacking((*stream)->formats))
			return true;
	return false;
}
