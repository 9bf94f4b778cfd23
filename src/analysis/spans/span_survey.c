#include "analysis/spans/span_survey.h"
#include "base/map.h"

#include "pipeline/open.h"
#include "tracedat/reader.h"

/* From a CPU's last sample before a loss to its report of it. */
struct loss {
	int32_t cpu;
	uint64_t after, until;
};

struct survey {
	struct source *source;
	bool has_looked;
	VEC(struct loss) losses; /* by CPU, then time */
	struct intern names;     /* of the events that occur */

	/* While looking. */
	struct map latest;  /* the time of each CPU's latest sample */
	VEC(bool) is_named; /* by event_desc.index */
};

bool event_loses_samples(const struct event *event)
{
	return event->type == EVENT_GAP &&
	       (event->gap.cause == GAP_LOST_RECORDS || event->gap.cause == GAP_LOST_SAMPLES ||
		event->gap.cause == GAP_THROTTLED || event->gap.cause == GAP_DAMAGED ||
		event->gap.cause == GAP_UNRECORDED_CPU);
}

struct survey *survey_new(struct source *source)
{
	struct survey *survey = NEW(struct survey);

	survey->source = source;
	return survey;
}

void survey_free(struct survey *survey)
{
	if (!survey)
		return;
	vec_free(&survey->losses);
	intern_free(&survey->names);
	free(survey);
}

static bool note_event(void *context, const struct event *event)
{
	struct survey *survey = context;

	if (event->type == EVENT_SAMPLE) {
		bool *is_named = vec_slot(&survey->is_named, event->desc->index);

		if (!*is_named)
			intern_add_string(&survey->names, event->desc->name);
		*is_named = true;
		map_slot(&survey->latest, (uint32_t)event->cpu)->number = event->time;
	} else if (event_loses_samples(event) && event->time != TIME_UNKNOWN) {
		uint64_t after = map_slot(&survey->latest, (uint32_t)event->cpu)->number;

		vec_push(&survey->losses, (struct loss){event->cpu, after, event->time});
	}
	return true;
}

static int by_cpu_and_time(const void *a, const void *b)
{
	const struct loss *left = a, *right = b;

	return left->cpu != right->cpu ? COMPARE(left->cpu, right->cpu)
				       : COMPARE(left->until, right->until);
}

static void look_ahead(struct survey *survey)
{
	if (survey->has_looked)
		return;
	survey->has_looked = true;
	if (!survey->source->bytes_total ||
	    !recording_scan(survey->source->recording.path, note_event, survey)) {
		tracedat_list_events(survey->source);
		vec_each(desc, &survey->source->recording.events)
			intern_add_string(&survey->names, (*desc)->name);
	}
	vec_sort(&survey->losses, by_cpu_and_time);
	map_free(&survey->latest);
	vec_free(&survey->is_named);
}

bool survey_is_losing(struct survey *survey, int32_t cpu, uint64_t time)
{
	const struct loss moment = {.cpu = cpu, .until = time};
	size_t first = 0;

	look_ahead(survey);
	for (size_t end = survey->losses.count; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (by_cpu_and_time(&survey->losses.items[middle], &moment) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	return first < survey->losses.count && survey->losses.items[first].cpu == cpu &&
	       survey->losses.items[first].after < time;
}

bool survey_has_event(struct survey *survey, const char *name)
{
	const struct recording *recording = &survey->source->recording;

	vec_each(desc, &recording->events)
		if (streq((*desc)->name, name))
			return true;
	if (!streq(recording->format, "trace.dat"))
		return false;
	look_ahead(survey);
	return intern_find(&survey->names, name, strlen(name)) != NO_ID;
}

bool streams_have_events(const struct session *session, bool (*is_wanted)(const char *name),
			 const char *topic, bool has_ended, struct error *err)
{
	vec_each(stream, &session->streams) {
		const struct recording *recording = (*stream)->recording;
		bool has_any = !has_ended && !stream_lists_events(*stream);

		vec_each(desc, &recording->events)
			has_any |= is_wanted((*desc)->name);
		if (!has_any)
			return error_set(err,
					 "%s has no %s events; record them with sonde %s record",
					 recording->path, topic, topic);
	}
	return true;
}
