/* The records that a recorder adds to describe the recording, as opposed to its events. */
#include "perfdata/record_kind.h"
#include "perfdata/state.h"

enum { EVENT_TYPE_NAME_SIZE = 64 };

bool metadata_is_preloaded(uint32_t type)
{
	return type == RECORD_EVENT_TYPE || type == RECORD_AUXTRACE || type == RECORD_BUILD_ID ||
	       type == RECORD_TRACING_DATA || record_type_is_simpleperf(type);
}

bool metadata_is_passed_on(uint32_t type)
{
	return type == RECORD_ID_INDEX || type == RECORD_AUXTRACE_INFO ||
	       (type >= RECORD_AUXTRACE_ERROR && type <= RECORD_TIME_CONV &&
		type != RECORD_EVENT_UPDATE);
}

static void read_attr(struct reader *reader, struct cursor *body)
{
	struct recording *recording = reader_recording(reader);
	uint32_t size =
		load_u32(body->at + offsetof(struct perf_event_attr, size), body->big_endian);
	struct bytes recorded = cursor_bytes(body, MAX(size, PERF_ATTR_SIZE_VER0));
	union attr attr = attr_read(recorded, body->big_endian);
	struct layout *layout =
		body->failed ? NULL : event_table_add(&reader->events, recording, &attr);

	if (!layout) {
		cursor_fail(body);
		return;
	}
	event_table_add_ids(&reader->events, layout, body);
	if (reader->is_open)
		event_table_name(&reader->events, recording, layout->desc->index);
}

void metadata_read_event_type(struct reader *reader, struct cursor *entry)
{
	uint64_t config = cursor_u64(entry);
	struct bytes name =
		cursor_padded_string(entry, MIN(cursor_left(entry), EVENT_TYPE_NAME_SIZE));

	if (name.size)
		map_slot(&reader->events.type_names, config)->pointer =
			(void *)reader_keep_string(reader, name);
}

static void read_event_update(struct reader *reader, struct cursor *body)
{
	uint64_t what = cursor_u64(body);
	const struct layout *layout = map_get(&reader->events.by_id, cursor_u64(body));
	struct bytes name = cursor_padded_string(body, cursor_left(body));

	if (what == EVENT_UPDATE_NAME && layout && name.size && !reader->is_open)
		layout->desc->name = reader_keep_string(reader, name);
}

static void read_aux_buffer(struct reader *reader, struct cursor *body, struct bytes payload)
{
	struct aux_buffer buffer = {.data = reader_keep(reader, payload)};

	cursor_skip(body, 8);
	buffer.offset = cursor_u64(body);
	buffer.reference = cursor_u64(body);
	buffer.stream = cursor_u32(body);
	buffer.tid = (int32_t)cursor_u32(body);
	buffer.cpu = (int32_t)cursor_u32(body);
	vec_push(&reader_recording(reader)->aux_buffers, buffer);
}

static void read_time_conversion(struct time_conversion *conversion, struct cursor *body)
{
	conversion->known = true;
	conversion->shift = cursor_u64(body);
	conversion->multiplier = cursor_u64(body);
	conversion->zero = cursor_u64(body);
	if (cursor_left(body) >= 24) {
		conversion->cycles = cursor_u64(body);
		conversion->mask = cursor_u64(body);
		conversion->known = cursor_u8(body);
		conversion->is_short = cursor_u8(body);
	}
}

void metadata_read(struct reader *reader, const struct raw_record *raw, uint64_t offset)
{
	struct recording *recording = reader_recording(reader);
	struct cursor body = record_body(raw->record, recording->big_endian);
	uint64_t feature;

	switch (raw->type) {
	case RECORD_ATTR:
		read_attr(reader, &body);
		break;
	case RECORD_EVENT_TYPE:
		if (note_recognize(raw->record))
			note_read(reader, &body);
		else
			metadata_read_event_type(reader, &body);
		break;
	case RECORD_TRACING_DATA:
		features_store(reader, FEATURE_TRACING_DATA,
			       raw->payload.size ? raw->payload
						 : cursor_bytes(&body, cursor_u32(&body)));
		break;
	case RECORD_BUILD_ID:
		features_store(reader, FEATURE_BUILD_ID, raw->record);
		break;
	case RECORD_AUXTRACE_INFO:
		recording->aux_info = reader_keep(reader, bytes_of(body.at, cursor_left(&body)));
		reader->wants_preload = true;
		break;
	case RECORD_AUXTRACE:
		read_aux_buffer(reader, &body, raw->payload);
		break;
	case RECORD_EVENT_UPDATE:
		read_event_update(reader, &body);
		break;
	case RECORD_TIME_CONV:
		read_time_conversion(&recording->time_conversion, &body);
		break;
	case RECORD_FEATURE:
		feature = cursor_u64(&body);
		features_store(reader, feature, cursor_rest(&body));
		break;
	case RECORD_FINISHED_INIT:
		reader->header_ended = true;
		break;
	default:
		if (record_type_is_simpleperf(raw->type))
			simpleperf_read_record(reader, raw->type, &body);
	}
	if (body.failed)
		reader_add_damage(reader, offset, raw->record.size,
				  "a record that describes the recording is damaged");
}
