#include "auxtrace/fragment_decoder.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum { EVENTS_AT_ONCE = 64 };

/* One trace source's part of the stretch being decoded. */
struct track {
	struct decoder *decoder;
	struct flow flow;
	size_t next_step;
	uint64_t steps_time;
	bool has_steps, is_drained;
	enum trace_loss last_loss; /* LOSS_NONE if something was decoded since */
};

struct fragment_decoder {
	struct trace_context *context;
	struct fragment fragment;
	enum trace_loss flagged[LOSS_FLAG_COUNT];
	size_t flagged_count;
	bool has_begun;
	uint64_t position; /* the bytes before this are decoded, or being so */
	struct held_trace stretch;
	struct trace_hole before_stretch; /* not yet reported */
	VEC(struct track) tracks;
	struct track resting; /* has a decoder while that waits for the next fragment */
};

static const char *describe_hole(struct fragment_decoder *self, const struct track *track,
				 const struct trace_hole *hole, int32_t tid)
{
	struct arena *arena = &self->context->synth.storage;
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
static void add_gap(struct fragment_decoder *self, const struct track *track,
		    const struct trace_hole *hole, int32_t tid, uint64_t time)
{
	struct trace_context *context = self->context;
	struct fragment *fragment = &self->fragment;
	const struct loss_meaning *meaning = loss_meaning(hole->loss);
	struct event event = {
		.type = EVENT_GAP,
		.time = time == TIME_UNKNOWN ? fragment->time : time,
		.cpu = track ? track->decoder->input.cpu : fragment->cpu,
		.pid = fragment->pid,
		.tid = fragment->tid,
		.gap = {meaning->cause, meaning->certain, true, hole->offset, hole->bytes,
			describe_hole(self, track, hole, tid)},
	};

	aux_stats_count_gap(context->stats->losses, &fragment->losses, hole->loss, hole->bytes);
	if (context->synth.options.lists_gaps)
		aux_stats_list_gap(context->stats, fragment, &event);
	if (event.time != TIME_UNKNOWN)
		context->now = MAX(context->now, event.time);
	vec_push(&context->synth.events, event);
	synth_forget_threads(&context->synth);
}

static void add_fragment_gap(struct fragment_decoder *self, struct trace_hole hole, uint64_t time)
{
	add_gap(self, NULL, &hole, ID_UNKNOWN, time);
}

/* Trouble that follows from the gap just before it is part of that gap. */
static bool continues_gap(enum trace_loss last, enum trace_loss loss)
{
	if (last == LOSS_NONE || loss == LOSS_OVERFLOW)
		return false;
	return loss == last || (loss == LOSS_UNSYNCED && last != LOSS_NO_CODE);
}

static void take_hole(struct fragment_decoder *self, struct track *track,
		      const struct trace_step *step)
{
	const struct trace_hole *hole = &step->hole;

	const struct code_reader *code = &track->decoder->input.code;

	if (hole->loss == LOSS_NO_CODE && hole->address)
		aux_stats_count_missing_code(
			self->context->stats,
			code_reader_find(code, step->tid, hole->address).image);
	/* A hole of known size keeps its own line, so that the sizes add up. */
	if (hole->bytes || !continues_gap(track->last_loss, hole->loss))
		add_gap(self, track, hole, step->tid, track->steps_time);
	track->last_loss = hole->loss;
}

static void open_stretch(struct fragment_decoder *self)
{
	struct trace_context *context = self->context;
	const struct fragment *fragment = &self->fragment;
	decoder_list decoders = {0};
	const struct decoder_input input = {
		.metadata = &context->metadata,
		.bytes = self->stretch.bytes,
		.limit = self->position - self->stretch.offset,
		.offset = self->stretch.offset,
		.flags = fragment->flags,
		.reference = self->stretch.reference,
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
		vec_push(&self->tracks, (struct track){.decoder = *decoder});
	vec_free(&decoders);
}

static void claim_stretch(struct fragment_decoder *self, uint64_t sequel)
{
	struct fragment *fragment = &self->fragment;
	uint64_t end = fragment->offset + fragment->size;
	struct held_trace *stretch = &self->stretch;
	enum trace_loss loss =
		fragment->flags & PERF_AUX_FLAG_OVERWRITE ? LOSS_OVERWRITTEN : LOSS_ABSENT;

	if (!store_claim(&self->context->store, fragment, self->position, end + sequel, stretch)) {
		stretch->offset = end;
		stretch->bytes.size = 0;
		loss = LOSS_REPEATED;
	}
	if (stretch->offset > self->position)
		self->before_stretch = (struct trace_hole){
			loss, self->position, .bytes = stretch->offset - self->position};
	self->position = MIN(stretch->offset + stretch->bytes.size, end);
	fragment->held += self->position - stretch->offset;
	open_stretch(self);
}

static void load(struct fragment_decoder *self, const struct fragment *fragment)
{
	enum trace_writer writer = trace_writer_of(self->context->metadata.pmu, fragment->flags);

	self->fragment = *fragment;
	self->position = fragment->offset;
	self->flagged_count = losses_of_flags(writer, fragment->flags, self->flagged);
	self->has_begun = false;
}

struct fragment_decoder *fragment_decoder_new(struct trace_context *context,
					      const struct fragment *fragment, uint64_t sequel)
{
	struct fragment_decoder *self = NEW(struct fragment_decoder);

	self->context = context;
	load(self, fragment);
	if (!fragment->unannounced) {
		claim_stretch(self, sequel);
		return self;
	}
	self->before_stretch =
		(struct trace_hole){.loss = LOSS_UNANNOUNCED, .offset = fragment->offset};
	self->stretch =
		(struct held_trace){.offset = fragment->offset,
				    .bytes = bytes_of(fragment->unannounced, fragment->size),
				    .reference = fragment->reference};
	self->position += fragment->size;
	self->fragment.held = fragment->size;
	open_stretch(self);
	return self;
}

static uint64_t track_time(const struct track *track)
{
	return track->has_steps ? track->steps_time : track->decoder->time;
}

static struct track *earliest_track(const struct fragment_decoder *self)
{
	struct track *earliest = NULL;

	vec_each(track, &self->tracks)
		if (!earliest || track_time(track) < track_time(earliest))
			earliest = track;
	return earliest;
}

uint64_t fragment_decoder_time(const struct fragment_decoder *self)
{
	const struct track *track = earliest_track(self);

	return MIN(track ? track_time(track) : TIME_UNKNOWN, self->fragment.time);
}

bool fragment_decoder_is_over(const struct fragment_decoder *self)
{
	return self->has_begun && !self->tracks.count && !self->before_stretch.loss &&
	       self->position == self->fragment.offset + self->fragment.size;
}

/* The trace's clock is an estimate. It is held between the last event and the fragment's end. */
static uint64_t settle(struct fragment_decoder *self, uint64_t time)
{
	struct trace_context *context = self->context;

	if (time == TIME_UNKNOWN)
		return time;
	context->now = MAX(context->now, MIN(time, self->fragment.time));
	return context->now;
}

static void add_leading_gaps(struct fragment_decoder *self, const struct track *first)
{
	uint64_t time = settle(self, first ? track_time(first) : TIME_UNKNOWN);

	for (size_t i = 0; !self->has_begun && i < self->flagged_count; i++)
		if (self->flagged[i] == LOSS_ETR_OVERFLOW)
			add_fragment_gap(self,
					 (struct trace_hole){LOSS_ETR_OVERFLOW,
							     .offset = self->fragment.offset},
					 time);
	if (self->before_stretch.loss)
		add_fragment_gap(self, self->before_stretch, time);
	self->before_stretch.loss = LOSS_NONE;
	self->has_begun = true;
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

static void decode(struct fragment_decoder *self, struct track *track)
{
	struct decoder *decoder = track->decoder;
	const union map_value *running =
		map_find(&self->context->running, (uint32_t)decoder->input.cpu);

	/* Only trace that has time can be matched with context switches. */
	if (running && (decoder->time != TIME_UNKNOWN || self->fragment.tid == ID_UNKNOWN))
		decoder->input.code.task = (struct task_id){(int32_t)(running->number >> 32),
							    (int32_t)running->number};
	track->steps_time = settle(self, decoder->time);
	decoder->horizon = self->context->horizon;
	track->is_drained = !decoder->advance(decoder);
	track->has_steps = true;
	if (track->is_drained && !has_sequel(decoder))
		decoder_add(decoder, (struct trace_step){.kind = TRACE_PAUSE});
	count_steps(&self->fragment, decoder);
}

static void take_steps(struct fragment_decoder *self, struct track *track)
{
	struct synth *synth = &self->context->synth;
	struct decoder *decoder = track->decoder;
	struct moment moment = {decoder, track->steps_time = settle(self, track->steps_time)};

	while (track->next_step < decoder->steps.count) {
		struct trace_step *step = &decoder->steps.items[track->next_step];

		if (synth->events.count >= EVENTS_AT_ONCE ||
		    !synth_take(synth, &track->flow, &moment, step))
			return;
		if (step->kind == TRACE_LOSS)
			take_hole(self, track, step);
		else if (step->kind == TRACE_RANGE || step->kind == TRACE_OPERATION)
			track->last_loss = LOSS_NONE;
		track->next_step++;
	}
	track->next_step = decoder->steps.count = decoder->sizes.size = 0;
	track->has_steps = false;
}

static void remove_track(struct fragment_decoder *self, struct track *track)
{
	if (has_sequel(track->decoder))
		self->resting = *track;
	else
		decoder_free(track->decoder);
	memmove(track, track + 1, (size_t)(vec_last(&self->tracks) - track) * sizeof(*track));
	self->tracks.count--;
}

void fragment_decoder_advance(struct fragment_decoder *self)
{
	struct track *track = earliest_track(self);

	if (!self->has_begun || self->before_stretch.loss) {
		add_leading_gaps(self, track);
	} else if (!track) {
		claim_stretch(self, 0);
	} else {
		if (!track->has_steps)
			decode(self, track);
		take_steps(self, track);
		if (track->is_drained && !track->has_steps)
			remove_track(self, track);
	}
}

void fragment_decoder_finish(struct fragment_decoder *self)
{
	struct fragment *fragment = &self->fragment;

	for (size_t i = 0; i < self->flagged_count; i++)
		if (self->flagged[i] != LOSS_ETR_OVERFLOW)
			add_fragment_gap(
				self,
				(struct trace_hole){self->flagged[i], .offset = self->position},
				fragment->time);
	vec_push(&self->context->stats->fragments, *fragment);
	*fragment = (struct fragment){0};
}

bool fragment_decoder_continue(struct fragment_decoder *self, const struct fragment *next)
{
	struct track track = self->resting;

	if (!track.decoder)
		return false;
	load(self, next);
	self->position += self->fragment.held = next->size;
	self->resting.decoder = NULL;
	track.is_drained = false;
	track.decoder->input.limit += next->size;
	track.decoder->input.code.task = (struct task_id){next->pid, next->tid};
	intel_pt_resume(track.decoder);
	vec_push(&self->tracks, track);
	return true;
}

void fragment_decoder_free(struct fragment_decoder *self)
{
	if (!self)
		return;
	vec_each(track, &self->tracks)
		decoder_free(track->decoder);
	if (self->resting.decoder)
		decoder_free(self->resting.decoder);
	vec_free(&self->tracks);
	vec_free(&self->fragment.gaps);
	buf_free(&self->stretch.joined);
	free(self);
}
