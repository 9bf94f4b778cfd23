#include "analysis/spans/span_survey.h"

#include <sys/stat.h>

#include "source/open.h"
#include "tracedat/reader.h"

struct survey {
	struct source *source;
	bool has_listed;
};

struct loss_search {
	struct loss_windows *losses;
	const struct recording *recording;
};

struct survey *survey_new(struct source *source)
{
	struct survey *survey = NEW(struct survey);

	survey->source = source;
	return survey;
}

void survey_free(struct survey *survey)
{
	free(survey);
}

static bool can_be_read_again(const struct source *source)
{
	const char *path = source->recording.path;
	struct stat status;

	return source->bytes_total && !streq(path, "-") && stat(path, &status) == 0 &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* Counting the records takes a fraction of the time that ordering and decoding them does. */
static bool may_have_losses(const char *path)
{
	struct error err; /* the first reading reports it */
	struct source *source = recording_open(path, &err);
	enum source_status status = SOURCE_MORE;
	record_refs refs = {0};
	uint64_t settled = 0;

	if (!source)
		return true;
	for (; status == SOURCE_MORE; refs.count = 0)
		status = source->ops->read(source, &refs, &settled, &err);
	bool has_any = status == SOURCE_FAILED || source->recording.incomplete;

	vec_each(records, &source->recording.record_counts)
		has_any |= starts_with(records->name, "LOST") || streq(records->name, "THROTTLE");
	vec_free(&refs);
	source->ops->close(source);
	return has_any;
}

static bool note_event(void *context, const struct event *event)
{
	struct loss_search *search = context;

	loss_windows_observe(search->losses, event, search->recording);
	return true;
}

bool survey_find_losses(const struct survey *survey, struct loss_windows *losses)
{
	struct loss_search search = {losses, &survey->source->recording};
	const char *path = search.recording->path;
	/* A trace.dat's damage shows only when it is decoded. */
	bool must_scan = streq(search.recording->format, "trace.dat");

	if (!can_be_read_again(survey->source) ||
	    ((must_scan || may_have_losses(path)) && !recording_scan(path, note_event, &search)))
		return false;
	loss_windows_close(losses);
	return true;
}

/* Tracepoints fire in the kernel, so with :u one is open and never fires. */
static bool lists_event(const struct recording *recording, const char *name)
{
	vec_each(desc, &recording->events)
		if (streq((*desc)->name, name) && !(*desc)->excludes_kernel)
			return true;
	return false;
}

bool survey_has_event(struct survey *survey, const char *name)
{
	if (!survey->has_listed && !lists_event(&survey->source->recording, name)) {
		tracedat_list_events(survey->source);
		survey->has_listed = true;
	}
	return lists_event(&survey->source->recording, name);
}

bool streams_have_events(const struct session *session, bool (*is_wanted)(const char *name),
			 const char *topic, bool has_ended, struct error *err)
{
	vec_each(stream, session_streams(session)) {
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
