#include "output/script/aux_dump.h"

#include <inttypes.h>

#include "base/escape.h"
#include "output/aux_list.h"
#include "output/gap_text.h"
#include "output/script/event_text.h"
#include "perfdata/record_kind.h"

enum { BYTES_PER_LINE = 16 };

/* `text` goes beside the first line, and may be NULL. */
static void put_bytes(struct sink *sink, uint64_t offset, struct bytes bytes, const char *text)
{
	struct buf *out = &sink->buf;

	for (size_t at = 0; at < bytes.size; at += BYTES_PER_LINE) {
		buf_puts(out, ".  ");
		buf_put_hex_padded(out, offset + at, 8, '0');
		buf_puts(out, ": ");
		size_t start = out->size;

		for (size_t i = at; i < MIN(at + BYTES_PER_LINE, bytes.size); i++) {
			buf_putc(out, ' ');
			buf_put_hex_padded(out, bytes.data[i], 2, '0');
		}
		if (text && !at) {
			buf_align_left(out, start, 3 * BYTES_PER_LINE + 1);
			escape_text(out, bytes_of_string(text));
		}
		buf_putc(out, '\n');
		sink_commit(sink);
	}
}

static void put_title(struct packet_listener *listener, const char *text)
{
	buf_printf(&CONTAINER_OF(listener, struct dump, listener)->sink->buf, "\n. ... %s\n", text);
}

static void put_packet(struct packet_listener *listener, uint64_t offset, struct bytes bytes,
		       const char *text)
{
	put_bytes(CONTAINER_OF(listener, struct dump, listener)->sink, offset, bytes, text);
}

static void put_name(const struct resolved_event *resolved, struct buf *out)
{
	const struct recording *recording = resolved->stream->recording;
	struct bytes record = resolved->event->record;

	if (!resolved->stream->source->has_perf_records || record.size < sizeof(uint32_t)) {
		buf_puts(out, resolved->event->type == EVENT_SAMPLE ? "event" : "metadata");
		return;
	}
	uint32_t type = load_u32(record.data, recording->big_endian);

	if (record_type_name(type))
		buf_printf(out, "PERF_RECORD_%s", record_type_name(type));
	else
		buf_printf(out, "record of type %" PRIu32, type);
}

static void put_summary(const struct resolved_event *resolved, struct buf *out)
{
	static const struct script_options all = {.show_tasks = true,
						  .show_mmaps = true,
						  .show_switches = true,
						  .show_namespaces = true,
						  .show_cgroups = true};
	const struct event *event = resolved->event;

	if (event_text_is_shown(&all, event)) {
		event_text_put_record(event, out);
		return;
	}
	put_name(resolved, out);
	if (event->type == EVENT_AUX) {
		buf_printf(out,
			   " offset: %#" PRIx64 " size: %#" PRIx64 " flags: ", event->aux.offset,
			   event->aux.size);
		aux_list_put_flags(out, event->aux.flags);
	} else if (event->type == EVENT_AUX_HARDWARE_ID) {
		buf_printf(out, " hw_id: %#" PRIx64, event->aux_hardware_id);
	} else if (event->type == EVENT_SAMPLE) {
		buf_putc(out, ' ');
		escape_text(out, bytes_of_string(event->desc->name));
		if (event->sample.has & SAMPLE_IP)
			buf_printf(out, " ip: %#" PRIx64, event->sample.ip);
		if (event->sample.has & SAMPLE_PERIOD)
			buf_printf(out, " period: %" PRIu64, event->sample.period);
	}
}

void dump_event(const struct dump *dump, const struct resolved_event *resolved)
{
	struct sink *sink = dump->sink;
	const struct event *event = resolved->event;
	struct buf *out = &sink->buf;
	bool has_only_raw = !event->record.size && event->type == EVENT_SAMPLE &&
			    event->sample.has & SAMPLE_RAW;

	if (event->type == EVENT_GAP)
		gap_text_put(event, out);
	if (event->type == EVENT_GAP && !event->record.size)
		return;
	buf_putc(out, '\n');
	if (event->time != TIME_UNKNOWN)
		buf_printf(out, "%" PRIu64 " ", event->time);
	if (event->cpu != ID_UNKNOWN)
		buf_printf(out, "[%03d] ", event->cpu);
	if (event->tid != ID_UNKNOWN)
		buf_printf(out, "%d/%d ", event->pid, event->tid);
	put_summary(resolved, out);
	buf_putc(out, '\n');
	put_bytes(sink, 0, has_only_raw ? event->sample.raw : event->record, NULL);
	sink_commit(sink);
}

void dump_init(struct dump *dump, struct sink *sink)
{
	*dump = (struct dump){{put_title, put_packet}, sink};
}
