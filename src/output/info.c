#include "output/info.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/format.h"
#include "output/aux_list.h"
#include "output/json.h"

enum { NAME_WIDTH = 18 };

static PRINTF_LIKE(2, 3) void put_line(struct buf *out, const char *format, ...)
{
	size_t start = out->size;
	va_list args;

	va_start(args, format);
	buf_vprintf(out, format, args);
	va_end(args);
	escape_text_in_place(out, start);
	buf_putc(out, '\n');
}

static void put_fact(struct buf *out, const char *prefix, const char *name, const char *value)
{
	if (value)
		put_line(out, "%s%-*s : %s", prefix, NAME_WIDTH, name, value);
}

static const char *byte_order(const struct recording *recording)
{
	return recording->big_endian ? "big" : "little";
}

static void put_header(struct buf *out, const char *prefix, const struct recording *recording)
{
	put_fact(out, prefix, "file", recording->path);
	put_fact(out, prefix, "format", recording->format);
	put_fact(out, prefix, "recorder", recording->recorder);
	put_fact(out, prefix, "hostname", recording->hostname);
	put_fact(out, prefix, "os release", recording->os_release);
	put_fact(out, prefix, "arch", recording->arch);
	put_fact(out, prefix, "byte order", byte_order(recording));
	vec_each(fact, &recording->facts)
		put_fact(out, prefix, fact->name, fact->value);
}

void info_put_origin(struct buf *out, const struct session *session)
{
	const struct recording *first = session_stream(session, 0)->recording;
	const char *facts[] = {first->hostname, first->arch, first->os_release};

	buf_puts(out, path_basename(first->path));
	if (session_streams(session)->count > 1) {
		buf_printf(out, " and %zu more", session_streams(session)->count - 1);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		if (facts[i])
			buf_printf(out, " · %s", facts[i]);
}

void info_put_comments(struct buf *out, const struct recording *recording)
{
	put_header(out, "# ", recording);
	vec_each(desc, &recording->events)
		put_fact(out, "# ", "event", (*desc)->name);
	buf_puts(out, "#\n");
}

static void put_number(struct buf *out, const char *name, uint64_t value)
{
	put_line(out, "%-*s : %" PRIu64, NAME_WIDTH, name, value);
}

/* False for a recording that does not tell. `*why_not` is NULL with BPF, or else in new memory. */
static bool find_bpf_mode(const struct recording *recording, char **why_not)
{
	struct bytes text = recording_attachment(recording, ATTACHMENT_WITHOUT_BPF);

	*why_not = text.size ? xstrndup((const char *)text.data, text.size) : NULL;
	return *why_not || recording_attachment(recording, ATTACHMENT_BPF).size;
}

static void put_bpf_mode(struct buf *out, const struct recording *recording,
			 const struct inventory *inventory)
{
	uint64_t in_kernel = inventory->unwound_in_kernel, others = inventory->unwound_by_recorder;
	SCOPED_FREE char *why_not = NULL;

	if (!find_bpf_mode(recording, &why_not))
		return;
	put_line(out, "%-*s : %s%s", NAME_WIDTH, "BPF", why_not ? "no, because " : "yes",
		 why_not ? why_not : "");
	if (in_kernel + others)
		put_line(out,
			 "%-*s : %" PRIu64 " in the kernel (%.1f%%), %" PRIu64 " by the recorder",
			 NAME_WIDTH, "stacks unwound", in_kernel,
			 percent_of(in_kernel, in_kernel + others), others);
}

static void put_json_bpf_mode(struct buf *out, const struct recording *recording,
			      const struct inventory *inventory)
{
	SCOPED_FREE char *why_not = NULL;

	if (!find_bpf_mode(recording, &why_not))
		return;
	json_open(out, "bpf", '{');
	json_bool(out, "used", !why_not);
	json_string(out, "unused_because", why_not);
	json_unsigned(out, "unwound_in_kernel", inventory->unwound_in_kernel);
	json_unsigned(out, "unwound_by_recorder", inventory->unwound_by_recorder);
	buf_putc(out, '}');
}

static void put_languages(struct buf *out, const struct recording *recording,
			  const struct language_census *census)
{
	SCOPED_STRING_LIST troubles = {0};

	vec_each(language, &census->languages) {
		put_line(out, "%-*s : %s in %" PRIu64 " sample%s, %" PRIu64 " with gaps",
			 NAME_WIDTH, "language", language->all.name, language->all.samples,
			 plural(language->all.samples), language->with_gaps.samples);
		vec_each(gap, &language->gaps)
			put_line(out, "%-*s : in %" PRIu64 ": %s", NAME_WIDTH, "  gap",
				 gap->samples, gap->name);
	}
	language_troubles_list(recording, &troubles);
	vec_each(trouble, &troubles)
		put_fact(out, "", "language trouble", *trouble);
}

static void put_json_language(struct buf *out, const struct language_tally *language)
{
	json_open(out, NULL, '{');
	json_string(out, "name", language->all.name);
	json_unsigned(out, "samples", language->all.samples);
	json_unsigned(out, "samples_with_gaps", language->with_gaps.samples);
	json_open(out, "gaps", '[');
	vec_each(gap, &language->gaps) {
		json_open(out, NULL, '{');
		json_string(out, "reason", gap->name);
		json_unsigned(out, "samples", gap->samples);
		buf_putc(out, '}');
	}
	buf_puts(out, "]}");
}

static void put_json_languages(struct buf *out, const struct recording *recording,
			       const struct language_census *census)
{
	SCOPED_STRING_LIST troubles = {0};

	json_open(out, "languages", '[');
	vec_each(language, &census->languages)
		put_json_language(out, language);
	buf_putc(out, ']');
	language_troubles_list(recording, &troubles);
	json_open(out, "language_troubles", '[');
	vec_each(trouble, &troubles)
		json_string(out, NULL, *trouble);
	buf_putc(out, ']');
}

static void put_totals(struct buf *out, const struct recording *recording,
		       const struct inventory *inventory)
{
	const struct aux_counts *aux = &inventory->aux;

	put_line(out, "%-*s : %s%s", NAME_WIDTH, "complete", recording->incomplete ? "no, " : "yes",
		 recording->incomplete ? recording->incomplete : "");
	put_number(out, "samples", inventory->samples);
	if (inventory->last_time)
		put_line(out, "%-*s : %.6f s, from %" PRIu64 ".%09" PRIu64, NAME_WIDTH,
			 "sampled for",
			 (double)(inventory->last_time - inventory->first_time) / NS_PER_SEC,
			 inventory->first_time / NS_PER_SEC, inventory->first_time % NS_PER_SEC);
	if (inventory->cpu_ns)
		put_line(out, "%-*s : %.6f s", NAME_WIDTH, "CPU time",
			 (double)inventory->cpu_ns / NS_PER_SEC);
	put_bpf_mode(out, recording, inventory);
	put_languages(out, recording, &inventory->languages);
	put_number(out, "lost records", inventory->gaps[GAP_LOST_RECORDS].amount);
	put_number(out, "lost samples", inventory->gaps[GAP_LOST_SAMPLES].amount);
	put_number(out, "times throttled", inventory->gaps[GAP_THROTTLED].count);
	if (recording->unknown_features)
		put_number(out, "unknown features", recording->unknown_features);
	if (aux->records)
		put_line(out,
			 "%-*s : %" PRIu64 " (%" PRIu64 " truncated, %" PRIu64 " partial, %" PRIu64
			 " collision, %" PRIu64 " overwrite)",
			 NAME_WIDTH, "AUX records", aux->records, aux->truncated, aux->partial,
			 aux->collision, aux->overwrite);
}

static void put_events(struct buf *out, const struct recording *recording,
		       const struct inventory *inventory, unsigned parts)
{
	bool is_alone = !(parts & ~(INFO_EVENTS | INFO_ATTRIBUTES));

	buf_puts(out, is_alone ? "" : "\nEvents:\n");
	vec_each(each, &recording->events) {
		const struct event_desc *desc = *each;
		struct weight weight = inventory->by_event.items[desc->index];

		if (is_alone)
			put_line(out, "%s", desc->name);
		else
			put_line(out, "  %s: %" PRIu64 " samples, period sum %" PRIu64 "%s%s",
				 desc->name, weight.samples, weight.period,
				 desc->group_leader ? ", in the group of " : "",
				 desc->group_leader ? desc->group_leader->name : "");
		if (parts & INFO_ATTRIBUTES && desc->attributes)
			put_line(out, "    %s", desc->attributes);
	}
}

void info_put_text(struct buf *out, const struct recording *recording,
		   const struct inventory *inventory, unsigned parts)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (parts & INFO_HEADER) {
		put_header(out, "", recording);
		put_totals(out, recording, inventory);
	}
	if (parts & INFO_EVENTS)
		put_events(out, recording, inventory, parts);
	if (parts & INFO_RECORDS && recording->record_counts.count) {
		buf_puts(out, parts == INFO_RECORDS ? "" : "\nRecords:\n");
		vec_each(count, &recording->record_counts)
			put_line(out, "  %-24s %10" PRIu64, count->name, count->count);
	}
	if (parts & INFO_BUILD_IDS && inventory->build_ids.count) {
		buf_puts(out, parts == INFO_BUILD_IDS ? "" : "\nBuild ids:\n");
		vec_each(entry, &inventory->build_ids)
			put_line(out, "%s%s %s", parts == INFO_BUILD_IDS ? "" : "  ",
				 build_id_text(&entry->id, id), entry->path);
	}
}

void info_put_record_counts(struct buf *out, const struct recording *recording)
{
	uint64_t total = 0;

	vec_each(count, &recording->record_counts)
		total += count->count;
	buf_printf(out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", total);
	vec_each(count, &recording->record_counts)
		put_line(out, "%16s events: %10" PRIu64 "  (%4.1f%%)", count->name, count->count,
			 percent_of(count->count, total));
}

static void put_json_events(struct buf *out, const struct recording *recording,
			    const struct inventory *inventory)
{
	json_open(out, "events", '[');
	vec_each(each, &recording->events) {
		const struct event_desc *desc = *each;

		json_open(out, NULL, '{');
		json_string(out, "name", desc->name);
		json_unsigned(out, "samples", inventory->by_event.items[desc->index].samples);
		json_unsigned(out, "period", inventory->by_event.items[desc->index].period);
		json_string(out, "group", desc->group_leader ? desc->group_leader->name : NULL);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

static void put_json_lists(struct buf *out, const struct recording *recording,
			   const struct inventory *inventory)
{
	char id[BUILD_ID_TEXT_SIZE];

	json_open(out, "records", '{');
	vec_each(count, &recording->record_counts)
		json_unsigned(out, count->name, count->count);
	buf_putc(out, '}');
	json_open(out, "build_ids", '[');
	vec_each(entry, &inventory->build_ids) {
		json_open(out, NULL, '{');
		json_string(out, "path", entry->path);
		json_string(out, "build_id", build_id_text(&entry->id, id));
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	json_open(out, "header", '[');
	vec_each(fact, &recording->facts) {
		json_open(out, NULL, '{');
		json_string(out, "name", fact->name);
		json_string(out, "value", fact->value);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

void info_put_json(struct buf *out, const struct recording *recording,
		   const struct inventory *inventory)
{
	uint64_t period = 0;

	vec_each(weight, &inventory->by_event)
		period += weight->period;
	buf_putc(out, '{');
	json_string(out, "format", recording->format);
	json_string(out, "arch", recording->arch ? recording->arch : "unknown");
	json_string(out, "byte_order", byte_order(recording));
	json_bool(out, "complete", !recording->incomplete);
	json_string(out, "incomplete_because", recording->incomplete);
	json_string(out, "hostname", recording->hostname);
	json_string(out, "os_release", recording->os_release);
	json_string(out, "recorder", recording->recorder);
	json_unsigned(out, "samples", inventory->samples);
	json_unsigned(out, "period", period);
	if (inventory->last_time) {
		json_unsigned(out, "first_time_ns", inventory->first_time);
		json_unsigned(out, "last_time_ns", inventory->last_time);
	}
	if (inventory->cpu_ns)
		json_unsigned(out, "cpu_time_ns", inventory->cpu_ns);
	put_json_events(out, recording, inventory);
	put_json_bpf_mode(out, recording, inventory);
	put_json_languages(out, recording, &inventory->languages);
	json_unsigned(out, "lost_records", inventory->gaps[GAP_LOST_RECORDS].amount);
	json_unsigned(out, "lost_samples", inventory->gaps[GAP_LOST_SAMPLES].amount);
	json_unsigned(out, "throttled", inventory->gaps[GAP_THROTTLED].count);
	json_unsigned(out, "unknown_records", recording->unknown_records);
	json_unsigned(out, "unknown_features", recording->unknown_features);
	json_open(out, "aux", '{');
	json_unsigned(out, "records", inventory->aux.records);
	json_unsigned(out, "truncated", inventory->aux.truncated);
	json_unsigned(out, "partial", inventory->aux.partial);
	json_unsigned(out, "collision", inventory->aux.collision);
	json_unsigned(out, "overwrite", inventory->aux.overwrite);
	buf_putc(out, '}');
	if (inventory->trace)
		aux_list_put_json(out, inventory->trace);
	put_json_lists(out, recording, inventory);
	buf_puts(out, "}\n");
}
