#include "auxtrace/etm_run.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config.h"

enum { MOST_WORKERS = 1024, INBOX_SIZE = 32 << 10 };

struct etm_worker {
	pid_t pid;
	int socket;
	struct bytes unread;
	uint8_t inbox[INBOX_SIZE];
};

/* It ends when it finds its socket closed. */
static void stop_worker(struct etm_worker *worker)
{
	shutdown(worker->socket, SHUT_RDWR);
	close(worker->socket);
	TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
	free(worker);
}

void etm_pool_free(struct etm_pool *pool)
{
	vec_each(worker, &pool->idle)
		stop_worker(*worker);
	vec_free(&pool->idle);
}

#if HAVE_OPENCSD

static struct etm_worker *start_worker(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return NULL;
	pid_t pid = fork();

	if (pid == 0)
		etm_worker_serve(ends[1]);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return NULL;
	}
	struct etm_worker *worker = NEW(struct etm_worker);

	worker->pid = pid;
	worker->socket = ends[0];
	return worker;
}

static struct etm_worker *hire(struct etm_pool *pool)
{
	struct etm_worker *worker = pool->idle.count ? pool->idle.items[--pool->idle.count]
				    : pool->busy < MOST_WORKERS ? start_worker()
								: NULL;

	pool->busy += worker != NULL;
	return worker;
}

/* One that has met damage may have damaged its own memory, and gets no other trace. */
void etm_run_close(struct etm_run *run)
{
	struct etm_pool *pool = run->decoder->input.workers;

	if (!run->worker)
		return;
	if (run->is_busy || run->has_met_damage)
		stop_worker(run->worker);
	else
		vec_push(&pool->idle, run->worker);
	pool->busy--;
	run->worker = NULL;
	run->has_met_damage = false;
}

/* A worker that has gone shows when its reports are read. */
static void tell(const struct etm_worker *worker, const void *head, size_t size, struct bytes body)
{
	SCOPED_BUF message = {0};

	buf_put(&message, head, size);
	buf_put_bytes(&message, body);
	etm_send(worker->socket, buf_bytes(&message));
}

static bool hear(struct etm_worker *worker, void *into, size_t size)
{
	struct bytes *unread = &worker->unread;

	while (UNLIKELY(unread->size < size)) {
		if (unread->size)
			memmove(worker->inbox, unread->data, unread->size);
		unread->data = worker->inbox;
		ssize_t got = TEMP_FAILURE_RETRY(read(worker->socket, worker->inbox + unread->size,
						      INBOX_SIZE - unread->size));

		if (got <= 0)
			return false;
		unread->size += (size_t)got;
	}
	memcpy(into, unread->data, size);
	*unread = bytes_of(unread->data + size, unread->size - size);
	return true;
}

static uint64_t space_of(const struct code_reader *reader, int32_t tid)
{
	return code_reader_thread(reader, tid)->process->space->id;
}

void etm_run_order(struct etm_run *run, size_t end, bool has_barrier)
{
	const struct decoder_input *input = &run->decoder->input;
	struct etm_order order = {
		.unit = *run->unit,
		.task = run->task,
		.begins = !run->worker,
		.has_barrier = has_barrier,
		.ends = end == input->bytes.size,
		.tid = run->decoder->tid,
		.index = run->fed,
		.size = end - run->fed,
		.kernel_space = machine_kernel_space(input->code.machine)->id,
	};

	if (run->task != ETM_FIND_TIMESTAMPS)
		order.space = space_of(&input->code, order.tid);
	if (!run->worker)
		run->worker = hire(input->workers);
	run->is_busy = true;
	run->order_end = end;
	run->report = (struct etm_report){ETM_NO_WORKER, .packet = run->fed};
	run->has_report = !run->worker;
	if (run->worker)
		tell(run->worker, &order, sizeof(order),
		     bytes_of(input->bytes.data + order.index, order.size));
}

static void supply_code(const struct etm_run *run, int32_t tid, uint64_t address)
{
	struct code_reader *reader = &run->decoder->input.code;
	uint64_t block = address / ETM_CODE_BLOCK * ETM_CODE_BLOCK;
	struct etm_code answer = {.address = block};
	struct bytes code = code_reader_read(reader, tid, block);

	if (code.size <= address - block) {
		answer.address = address;
		code = code_reader_read(reader, tid, address);
	}
	answer.size = code.size =
		MIN(code.size, ETM_CODE_BLOCK + ETM_CODE_OVERLAP - (answer.address - block));
	answer.space = space_of(reader, tid);
	tell(run->worker, &answer, sizeof(answer), code);
}

static bool is_sound_step(const struct trace_step *step, size_t trace_size)
{
	switch (step->kind) {
	case TRACE_RANGE:
		return step->range.width == 0 || step->range.width == 4;
	case TRACE_LOSS:
		return step->hole.loss >= LOSS_OVERFLOW && step->hole.loss < LOSS_COUNT &&
		       step->hole.offset <= trace_size && !step->hole.bytes &&
		       *(const uint8_t *)&step->hole.was_reached <= 1;
	default:
		return step->kind == TRACE_EXCEPTION || step->kind == TRACE_PAUSE;
	}
}

static bool hear_report(struct etm_run *run, struct etm_report *report)
{
	size_t trace_size = run->decoder->input.bytes.size;

	if (!hear(run->worker, report, sizeof(*report)) || report->packet > run->order_end ||
	    report->packet_size > trace_size - report->packet)
		return false;
	switch (report->kind) {
	case ETM_STEP:
		return is_sound_step(&report->step, trace_size);
	case ETM_A64_RANGE:
		return report->step.kind == TRACE_RANGE && report->step.range.width == 4;
	case ETM_PACKET:
		return run->task == ETM_DECODE_AND_LIST &&
		       hear(run->worker, run->packet_text, sizeof(run->packet_text)) &&
		       memchr(run->packet_text, '\0', sizeof(run->packet_text));
	default:
		return (unsigned)report->kind <= ETM_CRASHED;
	}
}

const struct etm_report *etm_run_peek(struct etm_run *run)
{
	struct etm_report *report = &run->report;

	while (!run->has_report) {
		uint64_t last_packet = report->packet;

		if (!hear_report(run, report))
			*report = (struct etm_report){ETM_CRASHED, .packet = last_packet};
		if (report->kind == ETM_CODE_WANTED)
			supply_code(run, report->wanted.tid, report->wanted.address);
		else
			run->has_report = true;
	}
	return report;
}

void etm_run_take(struct etm_run *run)
{
	const struct etm_report *report = &run->report;

	run->has_report = false;
	if (report->kind == ETM_STEP && report->step.kind == TRACE_LOSS)
		run->has_met_damage |= report->step.hole.loss == LOSS_BAD_PACKET;
	if (report->kind < ETM_DONE)
		return;
	if (report->kind == ETM_CRASHED) {
		etm_run_close(run);
		run->fed = MIN(MAX(report->packet, run->fed) + 1, run->order_end);
	} else {
		run->fed =
			report->kind == ETM_DONE ? run->order_end : run->decoder->input.bytes.size;
	}
	run->is_busy = false;
}

#endif
