#include "analysis/timeline.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/file.h"

enum { LARGEST_SAMPLE = 25 }; /* packed */

struct track_key track_key_of(const struct resolved_event *resolved)
{
	return (struct track_key){resolved->stream->index, resolved->kind,
				  resolved->event->pid,    resolved->event->tid,
				  resolved->comm,          process_comm_of(resolved)};
}

/* The time 0 puts a record before all others, and says no more. */
static bool has_time(const struct event *event)
{
	return event->time != TIME_UNKNOWN && (event->time || event->type == EVENT_SAMPLE);
}

bool timeline_shows(const struct event *event)
{
	/* Damage has no time either, but it is where the events before it end. */
	return event->type == EVENT_SAMPLE ||
	       (event->type == EVENT_GAP &&
		(has_time(event) || event->gap.cause != GAP_LOST_SAMPLES));
}

/* A wall-clock sample stands for the whole period that it ends. */
static uint64_t length_of(const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	return event->type == EVENT_SAMPLE && event->desc->is_wall_clock ? resolved->period : 0;
}

uint64_t timeline_clock_read(struct timeline_clock *clock, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	if (clock->stream != resolved->stream->index)
		*clock = (struct timeline_clock){.stream = resolved->stream->index,
						 .untimed = clock->untimed};
	if (has_time(event)) {
		if (!clock->started)
			clock->start = event->time - MIN(event->time, length_of(resolved));
		clock->started = true;
		clock->now = MAX(clock->now, event->time - MIN(event->time, clock->start));
	} else if (event->type == EVENT_SAMPLE) {
		clock->untimed++;
		clock->now += NS_PER_US;
	}
	return clock->now;
}

void timeline_clock_describe(const struct timeline_clock *clock, const struct session *session,
			     string_list *notes)
{
	if (clock->untimed)
		vec_push(notes,
			 xasprintf("%" PRIu64 " samples have no time, so the timeline shows "
				   "only their order; record with -T, or trace-cmd's -C local",
				   clock->untimed));
	if (session_streams(session)->count > 1)
		vec_push(notes, xstrdup("the recordings share no clock, so all start together "
					"on the timeline"));
}

void timeline_put_gap(struct buf *out, const struct session *session,
		      const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct gap *gap = &event->gap;

	buf_printf(out, "%s%s", gap->certain ? "" : "possibly ", gap_cause_name(gap->cause));
	if (gap->amount)
		buf_printf(out, ": %" PRIu64 " %s", gap->amount, gap_amount_unit(gap->cause));
	if (event->cpu != ID_UNKNOWN)
		buf_printf(out, " on CPU %d", event->cpu);
	if (!has_time(event))
		buf_puts(out, " at an unknown time");
	if (gap->detail)
		buf_printf(out, " (%s)", gap->detail);
	session_redact(session, resolved, out); /* a gap in hardware trace tells its address */
}

const char *timeline_stream_name(const struct session *session, uint32_t stream)
{
	const struct recording *own = session_stream(session, stream)->recording;

	if (session_streams(session)->count == 1)
		return NULL;
	vec_each(other, session_streams(session)) {
		const struct recording *recording = (*other)->recording;

		if (!own->hostname || (recording != own && recording->hostname &&
				       streq(recording->hostname, own->hostname)))
			return own->path;
	}
	return own->hostname;
}

static void add_gap(struct timeline *timeline, const struct session *session,
		    const struct resolved_event *resolved, uint64_t time)
{
	SCOPED_BUF text = {0};

	timeline_put_gap(&text, session, resolved);
	uint32_t id = intern_add(&timeline->texts, text.data, text.size);

	vec_push(&timeline->gaps, (struct timeline_gap){resolved->stream->index, time,
							intern_string(&timeline->texts, id)});
}

static off_t offset_of(uint32_t block)
{
	return (off_t)(block - 1) * (off_t)sizeof(struct track_block);
}

static void write_block(struct timeline *timeline, struct track *track)
{
	if (!timeline->blocks)
		timeline->fd = file_open_scratch();
	if (!track->first_block)
		track->first_block = track->next_block = ++timeline->blocks;
	struct track_block block = {++timeline->blocks, (uint32_t)track->packed.size, {0}};

	assert(block.size <= sizeof(block.packed));
	memcpy(block.packed, track->packed.data, block.size);
	timeline->is_file_full = pwrite(timeline->fd, &block, sizeof(block),
					offset_of(track->next_block)) != sizeof(block);
	if (!timeline->is_file_full) {
		track->next_block = block.next;
		track->packed.size = 0;
	}
}

static void add_sample(struct timeline *timeline, const struct resolved_event *resolved,
		       uint64_t time)
{
	struct track_key key = track_key_of(resolved);

	if (!timeline->tracks.count ||
	    memcmp(&key, &timeline->tracks.items[timeline->latest_track].key, sizeof(key)) != 0)
		timeline->latest_track = intern_add(&timeline->track_keys, &key, sizeof(key));
	struct track *track = vec_slot(&timeline->tracks, timeline->latest_track);

	if (track->packed.size + LARGEST_SAMPLE > TRACK_BLOCK_BYTES && !timeline->is_file_full)
		write_block(timeline, track);
	buf_put_uleb128(&track->packed, time - track->last.time);
	buf_put_uleb128(&track->packed, resolved->period ^ track->last.period);
	buf_put_uleb128(&track->packed, resolved->stack);
	track->key = key;
	track->last = (struct track_sample){time, resolved->period, resolved->stack};
	track->count++;
}

void timeline_add(struct timeline *timeline, const struct session *session,
		  const struct resolved_event *resolved)
{
	enum event_type type = resolved->event->type;

	if (!timeline_shows(resolved->event))
		return;
	uint64_t time = timeline_clock_read(&timeline->clock, resolved);

	timeline->duration = MAX(timeline->duration, time);
	if (type == EVENT_GAP)
		add_gap(timeline, session, resolved, time);
	else
		add_sample(timeline, resolved, time);
}

void timeline_free(struct timeline *timeline)
{
	vec_each(track, &timeline->tracks)
		buf_free(&track->packed);
	vec_free(&timeline->tracks);
	vec_free(&timeline->gaps);
	intern_free(&timeline->track_keys);
	intern_free(&timeline->texts);
	if (timeline->blocks)
		close_fd(&timeline->fd);
}

static struct bytes next_block(struct track_reader *reader)
{
	struct track_block *block = &reader->block;
	uint32_t number = reader->count ? block->next : reader->track->first_block;

	if (number == reader->track->next_block)
		return buf_bytes(&reader->track->packed);
	if (pread(reader->timeline->fd, block, sizeof(*block), offset_of(number)) != sizeof(*block))
		fatal("a scratch file", "cannot be read back; name another folder in TMPDIR");
	return bytes_of(block->packed, block->size);
}

bool track_reader_next(struct track_reader *reader)
{
	if (reader->count == reader->track->count)
		return false;
	if (!cursor_left(&reader->cursor))
		reader->cursor = cursor_over(next_block(reader), false);
	reader->count++;
	reader->sample.time += cursor_uleb128(&reader->cursor);
	reader->sample.period ^= cursor_uleb128(&reader->cursor);
	reader->sample.stack = (uint32_t)cursor_uleb128(&reader->cursor);
	return true;
}
