#include "auxtrace/playback.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum { EVENTS_AT_ONCE = 64 };

/* One trace source's part of the stretch that is playing. */
struct track {
	struct decoder *decoder;
	struct flow flow;
	size_t next_step;
	uint64_t steps_time;
	bool has_steps, is_drained;
	enum trace_loss last_loss; /* LOSS_NONE if something was decoded since */
};

struct playback {
	struct trace_context *context;
	struct fragment fragment;
	enum trace_loss flagged[LOSS_FLAG_COUNT];
	size_t flagged_count;
	bool has_begun;
	uint64_t position; /* the bytes before this are played, or playing */
	struct held_trace stretch;
	struct trace_hole before_stretch; /* not yet reported */
	VEC(struct track) tracks;
	struct track resting; /* has a decoder while that waits for the next fragment */
};

static const char *describe_hole(struct playback *playback, const struct track *track,
				 const struct trace_hole *hole, int32_t tid)
{
	struct arena *arena = &playback->context->synth.storage;
	const char *what = loss_meaning(hole->loss)->what;

	if (!track || !hole->address)
		return what;
	struct image *image =
		code_reader_find(&track->decoder->input.code, tid, hole->address).image;

	if (!image)
		return arena_printf(arena, "%s: 0x%" PRIx64 " is in no mapping", what,
				    hole->address);
	return arena_printf(arena, "%s: 0x%" PRIx64 " in %s", what, hole->address, image->key.path);
}

/* `track` is NULL for a gap of the whole fragment. */
static void add_gap(struct playback *playback, const struct track *track,
		    const struct trace_hole *hole, int32_t tid, uint64_t time)
{
	struct trace_context *context = playback->context;
	struct fragment *fragment = &playback->fragment;
	const struct loss_meaning *meaning = loss_meaning(hole->loss);
	struct event event = {
		.type = EVENT_GAP,
		.time = time == TIME_UNKNOWN ? fragment->time : time,
		.cpu = track ? track->decoder->input.cpu : fragment->cpu,
		.pid = fragment->pid,
		.tid = fragment->tid,
		.gap = {meaning->cause, meaning->certain, true, hole->offset, hole->bytes,
			describe_hole(playback, track, hole, tid)},
	};

	ledger_count_gap(context->ledger->losses, &fragment->losses, hole->loss, hole->bytes);
	if (context->synth.options.lists_gaps)
		ledger_list_gap(context->ledger, fragment, &event);
	if (event.time != TIME_UNKNOWN)
		context->now = MAX(context->now, event.time);
	vec_push(&context->synth.events, event);
	synth_forget_threads(&context->synth);
}

static void add_fragment_gap(struct playback *playback, struct trace_hole hole, uint64_t time)
{
	add_gap(playback, NULL, &hole, ID_UNKNOWN, time);
}

/* Trouble that follows from the gap just before it is part of that gap. */
static bool continues_gap(enum trace_loss last, enum trace_loss loss)
{
	if (last == LOSS_NONE || loss == LOSS_OVERFLOW)
		return false;
	return loss == last || (loss == LOSS_UNSYNCED && last != LOSS_NO_CODE);
}

static void take_hole(struct playback *playback, struct track *track, const struct trace_step *step)
{
	const struct trace_hole *hole = &step->hole;

	if (hole->loss == LOSS_NO_CODE && hole->address)
		ledger_count_missing_code(
			playback->context->ledger,
			code_reader_find(&track->decoder->input.code, step->tid, hole->address)
				.image);
	/* A hole of known size keeps its own line, so that the sizes add up. */
	if (hole->bytes || !continues_gap(track->last_loss, hole->loss))
		add_gap(playback, track, hole, step->tid, track->steps_time);
	track->last_loss = hole->loss;
}

static void open_stretch(struct playback *playback)
{
	struct trace_context *context = playback->context;
	const struct fragment *fragment = &playback->fragment;
	decoder_list decoders = {0};
	const struct decoder_input input = {
		.metadata = &context->metadata,
		.bytes = playback->stretch.bytes,
		.limit = playback->position - playback->stretch.offset,
		.offset = playback->stretch.offset,
		.flags = fragment->flags,
		.reference = playback->stretch.reference,
		.cpu = fragment->cpu,
		.code = {.machine = context->machine,
			 .is_32_bit = context->store.recording->word_size == 4,
			 .task = {fragment->pid, fragment->tid}},
		.listener = context->synth.options.listener,
		.workers = &context->workers,
	};

	if (!input.bytes.size || context->synth.options.flags_only)
		return;
	decoders_open(&input, &decoders);
	vec_each(decoder, &decoders)
		vec_push(&playback->tracks, (struct track){.decoder = *decoder});
	vec_free(&decoders);
}

static void claim_stretch(struct playback *playback, uint64_t sequel)
{
	struct fragment *fragment = &playback->fragment;
	uint64_t end = fragment->offset + fragment->size;
	struct held_trace *stretch = &playback->stretch;
	enum trace_loss loss =
		fragment->flags & PERF_AUX_FLAG_OVERWRITE ? LOSS_OVERWRITTEN : LOSS_ABSENT;

	if (!store_claim(&playback->context->store, fragment, playback->position, end + sequel,
			 stretch)) {
		stretch->offset = end;
		stretch->bytes.size = 0;
		loss = LOSS_REPEATED;
	}
	if (stretch->offset > playback->position)
		playback->before_stretch =
			(struct trace_hole){.loss = loss,
					    .offset = playback->position,
					    .bytes = stretch->offset - playback->position};
	playback->position = MIN(stretch->offset + stretch->bytes.size, end);
	fragment->held += playback->position - stretch->offset;
	open_stretch(playback);
}

static void load(struct playback *playback, const struct fragment *fragment)
{
	enum trace_writer writer =
		trace_writer_of(playback->context->metadata.pmu, fragment->flags);

	playback->fragment = *fragment;
	playback->position = fragment->offset;
	playback->flagged_count = losses_of_flags(writer, fragment->flags, playback->flagged);
	playback->has_begun = false;
}

struct playback *playback_new(struct trace_context *context, const struct fragment *fragment,
			      uint64_t sequel)
{
	struct playback *playback = NEW(struct playback);

	playback->context = context;
	load(playback, fragment);
	if (!fragment->unannounced) {
		claim_stretch(playback, sequel);
		return playback;
	}
	playback->before_stretch =
		(struct trace_hole){.loss = LOSS_UNANNOUNCED, .offset = fragment->offset};
	playback->stretch =
		(struct held_trace){.offset = fragment->offset,
				    .bytes = bytes_of(fragment->unannounced, fragment->size),
				    .reference = fragment->reference};
	playback->position += fragment->size;
	playback->fragment.held = fragment->size;
	open_stretch(playback);
	return playback;
}

static uint64_t track_time(const struct track *track)
{
	return track->has_steps ? track->steps_time : track->decoder->time;
}

static struct track *earliest_track(const struct playback *playback)
{
	struct track *earliest = NULL;

	vec_each(track, &playback->tracks)
		if (!earliest || track_time(track) < track_time(earliest))
			earliest = track;
	return earliest;
}

uint64_t playback_time(const struct playback *playback)
{
	const struct track *track = earliest_track(playback);

	return MIN(track ? track_time(track) : TIME_UNKNOWN, playback->fragment.time);
}

bool playback_is_over(const struct playback *playback)
{
	return playback->has_begun && !playback->tracks.count && !playback->before_stretch.loss &&
	       playback->position == playback->fragment.offset + playback->fragment.size;
}

/* The trace's clock is an estimate. It is held between the last event and the fragment's end. */
static uint64_t settle(struct playback *playback, uint64_t time)
{
	struct trace_context *context = playback->context;

	if (time == TIME_UNKNOWN)
		return time;
	context->now = MAX(context->now, MIN(time, playback->fragment.time));
	return context->now;
}

static void add_leading_gaps(struct playback *playback, const struct track *first)
{
	uint64_t time = settle(playback, first ? track_time(first) : TIME_UNKNOWN);

	for (size_t i = 0; !playback->has_begun && i < playback->flagged_count; i++)
		if (playback->flagged[i] == LOSS_ETR_OVERFLOW)
			add_fragment_gap(playback,
					 (struct trace_hole){.loss = LOSS_ETR_OVERFLOW,
							     .offset = playback->fragment.offset},
					 time);
	if (playback->before_stretch.loss)
		add_fragment_gap(playback, playback->before_stretch, time);
	playback->before_stretch.loss = LOSS_NONE;
	playback->has_begun = true;
}

static void count_steps(struct fragment *fragment, const struct decoder *decoder)
{
	vec_each(step, &decoder->steps) {
		fragment->ranges += step->kind == TRACE_RANGE;
		fragment->instructions += step->kind == TRACE_RANGE ? step->range.count : 0;
		fragment->instructions += step->kind == TRACE_LOSS ? step->hole.instructions : 0;
		fragment->instructions += step->kind == TRACE_OPERATION;
	}
}

static bool has_sequel(const struct decoder *decoder)
{
	return decoder->input.limit < decoder->input.bytes.size;
}

static void decode(struct playback *playback, struct track *track)
{
	struct decoder *decoder = track->decoder;
	const union map_value *running =
		map_find(&playback->context->running, (uint32_t)decoder->input.cpu);

	/* Only trace that has time can be matched with context switches. */
	if (running && (decoder->time != TIME_UNKNOWN || playback->fragment.tid == ID_UNKNOWN))
		decoder->input.code.task = (struct task_id){(int32_t)(running->number >> 32),
							    (int32_t)running->number};
	track->steps_time = settle(playback, decoder->time);
	decoder->horizon = playback->context->horizon;
	track->is_drained = !decoder->advance(decoder);
	track->has_steps = true;
	if (track->is_drained && !has_sequel(decoder))
		decoder_add(decoder, (struct trace_step){.kind = TRACE_PAUSE});
	count_steps(&playback->fragment, decoder);
}

static void take_steps(struct playback *playback, struct track *track)
{
	struct synth *synth = &playback->context->synth;
	struct decoder *decoder = track->decoder;
	struct moment moment = {decoder, track->steps_time = settle(playback, track->steps_time)};

	while (track->next_step < decoder->steps.count) {
		struct trace_step *step = &decoder->steps.items[track->next_step];

		if (synth->events.count >= EVENTS_AT_ONCE ||
		    !synth_take(synth, &track->flow, &moment, step))
			return;
		if (step->kind == TRACE_LOSS)
			take_hole(playback, track, step);
		else if (step->kind == TRACE_RANGE || step->kind == TRACE_OPERATION)
			track->last_loss = LOSS_NONE;
		track->next_step++;
	}
	track->next_step = decoder->steps.count = decoder->sizes.size = 0;
	track->has_steps = false;
}

static void remove_track(struct playback *playback, struct track *track)
{
	if (has_sequel(track->decoder))
		playback->resting = *track;
	else
		decoder_free(track->decoder);
	memmove(track, track + 1, (size_t)(vec_last(&playback->tracks) - track) * sizeof(*track));
	playback->tracks.count--;
}

void playback_advance(struct playback *playback)
{
	struct track *track = earliest_track(playback);

	if (!playback->has_begun || playback->before_stretch.loss) {
		add_leading_gaps(playback, track);
	} else if (!track) {
		claim_stretch(playback, 0);
	} else {
		if (!track->has_steps)
			decode(playback, track);
		take_steps(playback, track);
		if (track->is_drained && !track->has_steps)
			remove_track(playback, track);
	}
}

void playback_finish(struct playback *playback)
{
	struct fragment *fragment = &playback->fragment;

	for (size_t i = 0; i < playback->flagged_count; i++)
		if (playback->flagged[i] != LOSS_ETR_OVERFLOW)
			add_fragment_gap(playback,
					 (struct trace_hole){.loss = playback->flagged[i],
							     .offset = playback->position},
					 fragment->time);
	vec_push(&playback->context->ledger->fragments, *fragment);
	*fragment = (struct fragment){0};
}

bool playback_continue(struct playback *playback, const struct fragment *next)
{
	struct track track = playback->resting;

	if (!track.decoder)
		return false;
	load(playback, next);
	playback->position += playback->fragment.held = next->size;
	playback->resting.decoder = NULL;
	track.is_drained = false;
	track.decoder->input.limit += next->size;
	track.decoder->input.code.task = (struct task_id){next->pid, next->tid};
	intel_pt_resume(track.decoder);
	vec_push(&playback->tracks, track);
	return true;
}

void playback_free(struct playback *playback)
{
	if (!playback)
		return;
	vec_each(track, &playback->tracks)
		decoder_free(track->decoder);
	if (playback->resting.decoder)
		decoder_free(playback->resting.decoder);
	vec_free(&playback->tracks);
	vec_free(&playback->fragment.gaps);
	buf_free(&playback->stretch.joined);
	free(playback);
}
