#include "analysis/spans/span_release.h"

#include "base/spool.h"
#include "event/scope.h"
#include "source/prescan.h"

/*
 * sonde's recorder asks a ring that fell silent for its losses within a tenth of a second. So a
 * reader that has caught up with it, and has then waited this long, has heard of them all.
 */
#define PATIENCE_NS (400 * NS_PER_MS)

/* A span or text follows it. */
struct held {
	uint64_t end;    /* of a span that a loss could spoil; otherwise 0 */
	uint64_t waited; /* the reader's total when this came */
	struct sink *sink;
	uint64_t text_size;
};

struct release {
	const struct pairing_options *options;
	const struct recording *recording;
	struct loss_tracker tracker;
	bool knows_losses;
	size_t cpu_count; /* 0 when unknown */
	struct spool queue;
	uint64_t waited;
};

struct release *release_new(const struct pairing_options *options, const struct stream *stream)
{
	struct release *release = NEW(struct release);
	const struct prescan_result *ahead = prescan(stream->source);

	release->options = options;
	release->recording = stream->recording;
	release->cpu_count = scope_of(stream->recording).cpus_online;
	release->knows_losses = ahead;
	if (ahead)
		loss_windows_add_all(&release->tracker.losses, &ahead->losses);
	return release;
}

void release_free(struct release *release)
{
	if (!release)
		return;
	loss_tracker_free(&release->tracker);
	spool_free(&release->queue);
	free(release);
}

static void let_go(struct release *release, struct span *span)
{
	if (span->status == SPAN_OK &&
	    loss_windows_meet(&release->tracker.losses, span->start, span->end))
		span->status = SPAN_CROSSES_GAP;
	release->options->deliver(release->options->context, span);
}

static bool is_settled(struct release *release, const struct held *held)
{
	struct loss_tracker *tracker = &release->tracker;

	if (release->knows_losses || !held->end ||
	    (release->cpu_count && tracker->cpus.count >= release->cpu_count &&
	     tracker->heard_until >= held->end))
		return true;
	if (!release->recording->by_sonde || release->waited - held->waited < PATIENCE_NS)
		return false;
	loss_tracker_close(tracker);
	return true;
}

static void let_settled_go(struct release *release)
{
	for (; release->queue.count; spool_pop(&release->queue)) {
		struct held *held = spool_peek(&release->queue);

		if (!is_settled(release, held))
			return;
		if (held->sink) {
			buf_put(&held->sink->buf, held + 1, held->text_size);
			sink_commit(held->sink);
		} else {
			let_go(release, (struct span *)(held + 1));
		}
	}
}

void release_finish(struct release *release)
{
	loss_tracker_close(&release->tracker);
	release->knows_losses = true;
	let_settled_go(release);
}

void release_observe(struct release *release, const struct event *event)
{
	if (release->knows_losses)
		return;
	loss_tracker_observe(&release->tracker, event, release->recording);
	let_settled_go(release);
}

static void hold(struct release *release, struct held head, const void *data, size_t size)
{
	struct held *held = spool_push(&release->queue, sizeof(head) + size);

	*held = head;
	memcpy(held + 1, data, size);
}

void release_add(struct release *release, struct span *span)
{
	struct held head = {.end = span->status == SPAN_OK ? span->end : 0,
			    .waited = release->waited};

	if (!release->queue.count && is_settled(release, &head))
		let_go(release, span);
	else
		hold(release, head, span, release->options->span_size);
}

void release_defer_text(struct release *release, struct sink *sink, size_t start)
{
	size_t size = sink->buf.size - start;

	if (!release->queue.count || !size)
		return;
	hold(release, (struct held){.sink = sink, .text_size = size}, sink->buf.data + start, size);
	sink->buf.size = start;
}

bool release_is_holding(const struct release *release)
{
	return release->queue.count;
}

/* Most of the queue may be in a file, so each goes round once. */
void release_visit(struct release *release, void (*visit)(void *context, struct span *span),
		   void *context)
{
	for (size_t left = release->queue.count; left--; spool_pop(&release->queue)) {
		struct held *held = spool_peek(&release->queue);

		if (!held->sink)
			visit(context, (struct span *)(held + 1));
		hold(release, *held, held + 1,
		     held->sink ? held->text_size : release->options->span_size);
	}
}

void release_note_wait(struct release *release, uint64_t ns)
{
	release->waited += ns;
	let_settled_go(release);
}
