#include "analysis/spans/span_events.h"

#include "source/prescan.h"

/* Tracepoints fire in the kernel, so with :u one is open and never fires. */
bool stream_has_event(const struct stream *stream, const char *name)
{
	vec_each(desc, &stream->recording->events)
		if (streq((*desc)->name, name) && !(*desc)->excludes_kernel)
			return true;
	const struct prescan_result *ahead =
		stream->source->lists_events_late ? prescan(stream->source) : NULL;

	for (size_t i = 0; ahead && i < ahead->events.count; i++)
		if (streq(ahead->events.items[i].name, name))
			return true;
	return false;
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
