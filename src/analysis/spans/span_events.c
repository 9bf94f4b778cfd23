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

/* Some kernels keep a counter for each zone, such as pgscan_direct_normal. */
static bool is_part_of(const char *name, const char *counter)
{
	return starts_with(name, counter) &&
	       MATCHES_ANY(streq, name + strlen(counter), "", "_dma", "_dma32", "_normal", "_high",
			   "_movable", "_device");
}

static uint64_t read_counter(const struct recording *recording, const char *attachment,
			     const char *counter)
{
	struct bytes bytes = recording_attachment(recording, attachment);
	SCOPED_FREE char *text = xstrndup(bytes.size ? (const char *)bytes.data : "", bytes.size);
	SCOPED_STRING_LIST words = {0};
	uint64_t sum = UINT64_MAX, value;

	string_list_split(&words, text, " \n");
	for (size_t i = 0; i + 1 < words.count; i++)
		if (is_part_of(words.items[i], counter) && parse_u64(words.items[i + 1], &value))
			sum = sum == UINT64_MAX ? value : sum + value;
	return sum;
}

uint64_t vmstat_growth(const struct session *session, const char *counter)
{
	uint64_t growth = 0;

	vec_each(stream, session_streams(session)) {
		uint64_t start =
			read_counter((*stream)->recording, ATTACHMENT_VMSTAT_START, counter);
		uint64_t end = read_counter((*stream)->recording, ATTACHMENT_VMSTAT_END, counter);

		if (end == UINT64_MAX || start > end)
			return UINT64_MAX;
		growth += end - start;
	}
	return growth;
}
