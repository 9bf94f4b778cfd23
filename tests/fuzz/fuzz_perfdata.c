/*
 * Reads any bytes as a perf.data, from memory and as a stream, and copies what it finds. Blocks of
 * a stream are freed as promised, so a record that is used too late shows.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "perfdata/copy.h"
#include "perfdata/reader.h"
#include "source/order.h"

/* A pipe that gives odd amounts. */
static ssize_t read_in_sips(void *context, void *into, size_t size)
{
	struct cursor *rest = context;
	size_t amount = MIN(cursor_left(rest), 1 + cursor_left(rest) % 4093);
	struct bytes sip = cursor_bytes(rest, MIN(size, amount));

	memcpy(into, sip.data, sip.size);
	return (ssize_t)sip.size;
}

static uint64_t touch_words(struct words words)
{
	return hash_bytes(words.data, 8 * (size_t)words.count);
}

static uint64_t touch_sample(const struct sample *sample)
{
	uint64_t sum = 0;

	if (sample->has & SAMPLE_CALLCHAIN)
		sum += touch_words(sample->callchain);
	if (sample->has & SAMPLE_RAW)
		sum += hash_bytes(sample->raw.data, sample->raw.size);
	if (sample->has & SAMPLE_USER_STACK)
		sum += hash_bytes(sample->user_stack.data, sample->user_stack.size);
	if (sample->has & SAMPLE_USER_REGS) {
		if (sample->user_regs.values.count !=
		    (uint32_t)__builtin_popcountll(sample->user_regs.mask))
			abort();
		sum += touch_words(sample->user_regs.values);
	}
	return sum;
}

/* Reads all that the event points to, for the sanitizer to check. */
static uint64_t touch(const struct event *event)
{
	switch (event->type) {
	case EVENT_SAMPLE:
		return strlen(event->desc->name) + touch_sample(&event->sample);
	case EVENT_MMAP:
		return strlen(event->mmap.path);
	case EVENT_COMM:
		return strlen(event->comm.name);
	case EVENT_CGROUP:
		return strlen(event->cgroup.path);
	case EVENT_CODE_SYMBOL:
		return strlen(event->code_symbol.name);
	case EVENT_IMAGE_SYMBOL:
		return strlen(event->image_symbol.path) + strlen(event->image_symbol.name);
	case EVENT_DEFERRED_CHAIN:
		return touch_words(event->deferred_chain.chain);
	case EVENT_NAMESPACES:
		return touch_words(event->namespaces.ids);
	default:
		return 0;
	}
}

static void read_and_copy(struct input input, int sink)
{
	struct error err = {0};
	struct source *source = perfdata_open(&input, &err);

	if (!source)
		return;
	struct perfdata_copy *copy = perfdata_copy_new(source, sink, "the copy", &err);
	struct order order = {0};
	uint64_t settled = 0;
	volatile uint64_t touched = 0;

	for (enum source_status status = SOURCE_MORE; status == SOURCE_MORE;) {
		status = source->ops->read(source, &order.refs, &settled, &err);
		order_admit(&order);
		for (struct record_ref ref;
		     order_pop(&order, status == SOURCE_MORE ? settled : UINT64_MAX, &ref);) {
			struct event event;

			source->ops->decode(source, ref, &event);
			touched += touch(&event);
			perfdata_copy_put(copy, &event);
		}
	}
	perfdata_copy_finish(copy, &err);
	perfdata_copy_free(copy);
	order_free(&order);
	source->ops->close(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor rest = cursor_over(bytes_of(data, size), false);
	int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);

	/* A path where no directory's data.N can be. */
	read_and_copy((struct input){.path = "/dev/null/data", .whole = bytes_of(data, size)},
		      sink);
	if (size >= 16 && (data[8] == 16 || data[15] == 16))
		read_and_copy((struct input){.path = "/dev/null/data",
					     .read = read_in_sips,
					     .context = &rest},
			      sink);
	close(sink);
	return 0;
}
