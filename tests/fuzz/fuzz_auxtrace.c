/*
 * Plays any bytes as hardware trace. The first byte says how many 8-byte words of AUXTRACE_INFO
 * follow, and the second how many AUX records; the rest is the trace.
 */
#include "auxtrace/queues.h"
#include "base/hash.h"

static void ignore_title(struct packet_listener *listener, const char *text)
{
	(void)listener;
	(void)text;
}

static void touch_packet(struct packet_listener *listener, uint64_t offset, struct bytes bytes,
			 const char *text)
{
	volatile uint64_t sum = offset + hash_bytes(bytes.data, bytes.size) + strlen(text);

	(void)listener;
	(void)sum;
}

static void decode_until(struct aux_queues *queues, const struct event *next, uint64_t *time)
{
	for (const struct event *event; (event = aux_queues_next(queues, next));) {
		if (event->time != TIME_UNKNOWN && event->time < *time)
			abort();
		*time = event->time == TIME_UNKNOWN ? *time : event->time;
	}
}

static void decode(struct recording *recording, const struct event *records, size_t count,
		   const struct itrace_options *options)
{
	struct intern names = {0};
	struct image_store *images =
		image_store_new(&(struct image_search){.symfs = "/nonexistent"});
	struct machine *machine = machine_new(&(struct machine_options){
		.recording = recording, .images = images, .names = &names});
	struct aux_stats stats = {0};
	struct aux_queues *queues = aux_queues_new(recording, machine, options, &stats);
	SCOPED_STRING_LIST notes = {0};
	uint64_t time = 0;

	for (size_t i = 0; i <= count; i++)
		aux_queues_announce(queues, i < count ? &records[i] : NULL);
	for (size_t i = 0; i <= count; i++)
		decode_until(queues, i < count ? &records[i] : NULL, &time);
	if (stats.fragments.count < count)
		abort();
	aux_stats_describe(&stats, &notes);
	aux_queues_free(queues);
	aux_stats_free(&stats);
	machine_free(machine);
	image_store_free(images);
	intern_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(bytes_of(data, size), false);
	struct recording recording = {.word_size = 8,
				      .time_conversion = {.known = true, .multiplier = 1}};
	struct packet_listener listener = {ignore_title, touch_packet};
	size_t words = cursor_u8(&input), count = cursor_u8(&input) % 8;
	struct event records[8];

	recording.aux_info = cursor_array(&input, words, 8);
	for (size_t i = 0; i < count; i++) {
		records[i] = (struct event){EVENT_AUX, .time = 1000 * (i + 1), .pid = 1, .tid = 1};
		records[i].cpu = cursor_u8(&input) % 2;
		records[i].aux.offset = cursor_u16(&input);
		records[i].aux.size = cursor_u16(&input);
		records[i].aux.flags = cursor_u16(&input);
	}
	while (cursor_left(&input)) {
		struct aux_buffer buffer = {.cpu = cursor_u8(&input) % 2, .tid = 1};
		size_t length = cursor_u16(&input);

		buffer.offset = cursor_u16(&input);
		buffer.data = cursor_bytes(&input, MIN(length, cursor_left(&input)));
		vec_push(&recording.aux_buffers, buffer);
	}
	decode(&recording, records, count,
	       &(struct itrace_options){.lists_gaps = true, .chain_size = 4});
	decode(&recording, records, count, &(struct itrace_options){.listener = &listener});
	recording_free(&recording);
	return 0;
}
