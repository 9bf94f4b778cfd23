/* Reads any bytes as a trace.dat, and touches all that its events point to. */
#include "base/hash.h"
#include "tracedat/reader.h"

static uint64_t touch(const struct event *event)
{
	const struct sample *sample = &event->sample;

	if (event->type == EVENT_COMM)
		return strlen(event->comm.name);
	if (event->type != EVENT_SAMPLE)
		return 0;
	if (sample->has & SAMPLE_CALLCHAIN)
		return hash_bytes(sample->callchain.data, 8 * (size_t)sample->callchain.count);
	return hash_bytes(sample->raw.data, sample->raw.size) + strlen(event->desc->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {.path = "fuzz", .whole = bytes_of(data, size)};
	struct error err;
	struct source *source = tracedat_open(&input, &err);
	enum source_status status = SOURCE_MORE;
	record_refs refs = {0};
	uint64_t settled = 0;
	volatile uint64_t sum = 0;

	if (!source)
		return 0;
	while (status == SOURCE_MORE) {
		uint64_t promised = settled;

		refs.count = 0;
		status = source->ops->read(source, &refs, &settled, &err);
		vec_each(ref, &refs) {
			struct event event;

			if (ref->time < promised)
				abort();
			source->ops->decode(source, *ref, &event);
			sum += touch(&event);
		}
	}
	vec_free(&refs);
	source->ops->close(source);
	return 0;
}
