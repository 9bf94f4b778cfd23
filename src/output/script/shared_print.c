#include "output/script/shared_print.h"

#include <pthread.h>

#include "base/parallel.h"
#include "run/session_state.h"

enum {
	SMALLEST_INPUT = 4 << 20,
	MOST_THREADS = 4, /* each adds its own tables, and beyond this reading dominates */
	BLOCK_EVENTS = 256,
	MOST_PENDING = 6, /* blocks that are claimed and not yet written */
};

struct printing {
	struct session *session;
	printer_new_fn *new_printer;
	const void *context;
	struct sink *out;
	void (*progress)(const void *context, const struct source *source);

	pthread_mutex_t lock;
	pthread_cond_t has_room;
	uint64_t claimed, written;
	struct {
		struct buf text;
		bool is_ready;
	} pending[MOST_PENDING];
	VEC(struct buf) spare;
	bool is_writing, has_stopped;
	uint64_t failed_block;
	struct error *err;
};

bool shared_print_pays(const struct session *session)
{
	uint64_t size = 0;

	vec_each(each, session_streams(session)) {
		const struct stream *stream = *each;

		/* Decoding hardware trace is most of the work, and each thread would repeat it. */
		if (!stream->source->bytes_total || streq(stream->recording->path, "-") ||
		    stream->recording->aux_buffers.count)
			return false;
		size += stream->source->bytes_total;
	}
	return session_options(session)->jobs > 1 && size >= SMALLEST_INPUT;
}

static bool claim_block(struct printing *printing, uint64_t *block)
{
	pthread_mutex_lock(&printing->lock);
	while (!printing->has_stopped && printing->claimed - printing->written >= MOST_PENDING)
		pthread_cond_wait(&printing->has_room, &printing->lock);
	bool has_block = !printing->has_stopped;

	*block = printing->claimed;
	printing->claimed += has_block;
	pthread_mutex_unlock(&printing->lock);
	return has_block;
}

/* Called with the lock, which it lets go of while it writes. */
static void write_ready_blocks(struct printing *printing)
{
	printing->is_writing = true;
	while (printing->pending[printing->written % MOST_PENDING].is_ready &&
	       printing->written <= printing->failed_block) {
		struct buf text = printing->pending[printing->written % MOST_PENDING].text;

		pthread_mutex_unlock(&printing->lock);
		sink_write(printing->out, buf_bytes(&text));
		pthread_mutex_lock(&printing->lock);
		text.size = 0;
		vec_push(&printing->spare, text);
		printing->pending[printing->written++ % MOST_PENDING].is_ready = false;
		printing->has_stopped |= printing->out->write_error != 0;
		pthread_cond_broadcast(&printing->has_room);
	}
	printing->is_writing = false;
}

/* Takes the text, and leaves an empty buffer in its place. `failure` is NULL if all went well. */
static void hand_in(struct printing *printing, uint64_t block, struct buf *text,
		    const struct error *failure)
{
	pthread_mutex_lock(&printing->lock);
	printing->pending[block % MOST_PENDING].text = *text;
	printing->pending[block % MOST_PENDING].is_ready = true;
	if (failure && block < printing->failed_block) {
		printing->failed_block = block;
		printing->has_stopped = true;
		*printing->err = *failure;
		pthread_cond_broadcast(&printing->has_room);
	}
	if (!printing->is_writing)
		write_ready_blocks(printing);
	*text = printing->spare.count ? printing->spare.items[--printing->spare.count]
				      : (struct buf){0};
	pthread_mutex_unlock(&printing->lock);
}

static void print_blocks(void *argument, size_t index)
{
	struct printing *printing = argument;
	struct session *session =
		index ? printing->session->twins.items[index - 1] : printing->session;
	struct sink sink = {.holds_all = true, .has_colour = printing->out->has_colour};
	struct script_printer *printer = printing->new_printer(printing->context, session, &sink);
	struct buf heading = sink.buf;
	struct resolved_event resolved;
	struct error err;
	uint64_t block;

	sink.buf = (struct buf){0};
	while (!session_has_ended(session) && claim_block(printing, &block)) {
		enum step step;

		if (block == 0)
			buf_put_bytes(&sink.buf, buf_bytes(&heading));
		session_set_window(session, block * BLOCK_EVENTS, (block + 1) * BLOCK_EVENTS);
		while ((step = session_next(session, &resolved, &err)) < STEP_END) {
			if (step == STEP_EVENT)
				printer->print(printer, &resolved);
			else if (index == 0)
				printing->progress(printing->context, resolved.stream->source);
		}
		hand_in(printing, block, &sink.buf, step == STEP_FAILED ? &err : NULL);
	}
	printer->finish(printer);
	buf_free(&sink.buf);
	buf_free(&heading);
}

bool shared_print(struct session *session, printer_new_fn *new_printer, const void *context,
		  struct sink *out,
		  void (*progress)(const void *context, const struct source *source),
		  struct error *err)
{
	struct printing printing = {
		.session = session,
		.new_printer = new_printer,
		.context = context,
		.out = out,
		.progress = progress,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_room = PTHREAD_COND_INITIALIZER,
		.failed_block = UINT64_MAX,
		.err = err,
	};
	unsigned threads = 1;

	while (threads < MIN(session_options(session)->jobs, MOST_THREADS) &&
	       session_add_twin(session))
		threads++;
	sink_flush(out);
	parallel_for(threads, threads, print_blocks, &printing);
	for (size_t i = 0; i < MOST_PENDING; i++)
		if (printing.pending[i].is_ready)
			buf_free(&printing.pending[i].text);
	vec_each(text, &printing.spare)
		buf_free(text);
	vec_free(&printing.spare);
	return printing.failed_block == UINT64_MAX;
}
