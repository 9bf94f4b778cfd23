#include "record/perf/aux_capture.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/lock.h"
#include "record/events/aux_pmu.h"
#include "record/host/host.h"
#include "record/perf/aux_ring.h"

enum {
	USUAL_RING_BYTES = 4 << 20,
	SMALLEST_RING_BYTES = 128 << 10,
	LONGEST_QUEUE = 256 << 20, /* beyond it the rings fill up, and the kernel flags the loss */

	/* The kernel stops an event a moment after it says so; a start before that does nothing. */
	RESTART_ATTEMPTS = 2,
};

struct traced_cpu {
	struct aux_ring ring;
	unsigned restarts_left;
};

struct chunk {
	struct buf trace;
	struct aux_buffer buffer;
};

typedef VEC(struct chunk) chunk_list;

struct aux_capture {
	struct aux_options options;
	const struct event_list *events;
	const struct event_spec *spec; /* the first that writes trace */
	const struct ring_set *rings;
	VEC(struct traced_cpu) cpus; /* by number */
	struct aux_outcome outcome;

	pthread_mutex_t lock; /* of these two */
	chunk_list queue;
	size_t queued_bytes;
};

bool aux_capture_new(struct aux_capture **aux, const struct aux_options *options,
		     const struct event_list *events, const struct ring_set *rings,
		     struct error *err)
{
	const struct event_spec *first = NULL;

	*aux = NULL;
	vec_each(spec, &events->specs) {
		if (!aux_pmu_type(spec->pmu))
			continue;
		if (first && aux_pmu_type(first->pmu) != aux_pmu_type(spec->pmu))
			return error_usage(
				err,
				"a recording holds one kind of hardware trace, not both %s and %s",
				first->name, spec->name);
		first = first ? first : spec;
	}
	if (!first)
		return (!options->ring_bytes && !options->takes_snapshots) ||
		       error_usage(
			       err,
			       "-S and -m,PAGES are for hardware trace; add an event of cs_etm, arm_spe or intel_pt");
	*aux = NEW(struct aux_capture);
	**aux = (struct aux_capture){.options = *options,
				     .events = events,
				     .spec = first,
				     .rings = rings,
				     .outcome.has_trace = true,
				     .lock = PTHREAD_MUTEX_INITIALIZER};
	return true;
}

static void free_chunks(chunk_list *chunks)
{
	vec_each(chunk, chunks)
		buf_free(&chunk->trace);
	vec_free(chunks);
}

void aux_capture_free(struct aux_capture *aux, struct aux_outcome *outcome)
{
	if (!aux)
		return;
	*outcome = aux->outcome;
	vec_each(cpu, &aux->cpus)
		aux_ring_unmap(&cpu->ring);
	vec_free(&aux->cpus);
	free_chunks(&aux->queue);
	free(aux);
}

static bool writes_trace(const struct aux_capture *aux, const struct counter *counter)
{
	return aux && aux_pmu_type(aux->events->specs.items[counter->event].pmu);
}

static const struct ring *records_of(const struct aux_capture *aux, uint32_t cpu)
{
	const struct cpu_rings *rings = aux->rings->cpus.items;

	while (rings->cpu != cpu)
		rings++;
	return &rings->rings[RING_SAMPLES];
}

/* An equal share for each CPU of the memory that may still be locked. */
static size_t usual_ring_bytes(const struct aux_capture *aux)
{
	const struct ring *rings = aux->rings->cpus.items[0].rings;
	uint64_t share = host_lockable_bytes() / aux->rings->cpus.count;
	size_t size = USUAL_RING_BYTES;

	while (size > SMALLEST_RING_BYTES &&
	       size + rings[RING_SAMPLES].size + rings[RING_SIDE_BAND].size > share)
		size /= 2;
	return size;
}

bool aux_capture_connect(struct aux_capture *aux, const struct counter *counter, struct error *err)
{
	if (!writes_trace(aux, counter))
		return true;
	struct aux_ring *ring = &vec_slot(&aux->cpus, counter->cpu)->ring;
	size_t size = aux->options.ring_bytes ? aux->options.ring_bytes : usual_ring_bytes(aux);

	if (ring->data || aux_ring_map(ring, records_of(aux, (uint32_t)counter->cpu), counter->fd,
				       size, aux->options.takes_snapshots))
		return true;
	if (errno == EPERM)
		return error_set(
			err,
			"cannot lock %zu KB for the trace of each CPU; lower -m,PAGES, or raise ulimit -l or kernel.perf_event_mlock_kb",
			size >> 10);
	return error_errno(
		err,
		"%s cannot have a trace buffer of %zu KB on CPU %d; try a smaller -m,PAGES, or another sink",
		aux->spec->name, size >> 10, counter->cpu);
}

void aux_capture_note_record(struct aux_capture *aux, uint32_t cpu, struct bytes record)
{
	struct {
		struct perf_event_header header;
		uint64_t offset, size, flags;
	} fields;
	enum trace_loss losses[LOSS_FLAG_COUNT];
	uint32_t seen = 0;

	if (!aux || record.size < sizeof(fields))
		return;
	memcpy(&fields, record.data, sizeof(fields));
	if (fields.header.type != PERF_RECORD_AUX)
		return;
	size_t count = losses_of_flags(trace_writer_of(aux->spec->pmu->name, fields.flags),
				       fields.flags, losses);

	for (size_t i = 0; i < count; i++)
		aux_stats_count_gap(aux->outcome.losses, &seen, losses[i], 0);
	aux->outcome.fragments++;
	if (fields.flags & PERF_AUX_FLAG_TRUNCATED)
		vec_slot(&aux->cpus, cpu)->restarts_left = RESTART_ATTEMPTS;
}

static void take_trace(struct aux_capture *aux, struct traced_cpu *cpu)
{
	uint32_t number = (uint32_t)(cpu - aux->cpus.items);
	bool head_wraps = aux_pmu_type(aux->spec->pmu) != TRACE_CORESIGHT;
	struct chunk chunk = {
		.buffer = {.stream = number, .cpu = (int32_t)number, .tid = ID_UNKNOWN}};

	if (!cpu->ring.data)
		return;
	if (aux->options.takes_snapshots)
		chunk.buffer.offset = aux_ring_snapshot(&cpu->ring, head_wraps, &chunk.trace);
	else
		chunk.buffer.offset = aux_ring_drain(&cpu->ring, &chunk.trace);
	if (!chunk.trace.size)
		return;
	chunk.buffer.data = buf_bytes(&chunk.trace);
	chunk.buffer.reference = aux_pmu_reference();
	/* An event that finds the ring full as it starts is stopped without any record. */
	if (!aux->options.takes_snapshots && chunk.trace.size >= cpu->ring.size - 1)
		cpu->restarts_left = RESTART_ATTEMPTS;
	aux->outcome.bytes += chunk.trace.size;
	HOLD(&aux->lock);
	vec_push(&aux->queue, chunk);
	aux->queued_bytes += chunk.trace.size;
}

static void take_all_trace(struct aux_capture *aux)
{
	vec_each(cpu, &aux->cpus)
		take_trace(aux, cpu);
}

static bool queue_has_room(struct aux_capture *aux)
{
	HOLD(&aux->lock);
	return aux->queued_bytes < LONGEST_QUEUE;
}

static void restart_if_stopped(void *context, const struct counter *counter)
{
	const struct aux_capture *aux = context;

	if (writes_trace(aux, counter) && aux->cpus.items[counter->cpu].restarts_left)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void restart_stopped(struct aux_capture *aux, const struct counter_set *counters)
{
	bool any_stopped = false;

	vec_each(cpu, &aux->cpus)
		any_stopped |= cpu->restarts_left != 0;
	if (any_stopped)
		counter_set_visit(counters, restart_if_stopped, aux);
	vec_each(cpu, &aux->cpus)
		cpu->restarts_left -= cpu->restarts_left != 0;
}

void aux_capture_drain(struct aux_capture *aux, const struct counter_set *counters)
{
	if (!aux || !queue_has_room(aux))
		return;
	if (!aux->options.takes_snapshots)
		take_all_trace(aux);
	restart_stopped(aux, counters);
}

static void stop(void *aux, const struct counter *counter)
{
	if (writes_trace(aux, counter))
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void aux_capture_snapshot(struct aux_capture *aux, const struct counter_set *counters)
{
	if (!aux)
		return;
	counter_set_visit(counters, stop, aux);
	take_all_trace(aux);
	aux->outcome.snapshots++;
	vec_each(cpu, &aux->cpus)
		cpu->restarts_left = 1;
	restart_stopped(aux, counters);
}

void aux_capture_finish(struct aux_capture *aux)
{
	if (!aux || (aux->options.takes_snapshots && !aux->options.snapshot_at_exit))
		return;
	take_all_trace(aux);
	aux->outcome.snapshots += aux->options.takes_snapshots;
}

bool aux_capture_describe(const struct aux_capture *aux, bool is_cpu_wide, struct writer *writer,
			  struct error *err)
{
	SCOPED_BUF records = {0};

	if (!aux)
		return true;
	const struct aux_setup setup = {aux->spec,
					aux->rings->cpus.items[0].rings[RING_SAMPLES].control,
					aux->options.takes_snapshots, is_cpu_wide};

	if (!aux_pmu_describe(&setup, &records, err))
		return false;
	writer_put(writer, buf_bytes(&records));
	return true;
}

void aux_capture_write(struct aux_capture *aux, struct writer *writer)
{
	if (!aux)
		return;
	pthread_mutex_lock(&aux->lock);
	chunk_list chunks = aux->queue;

	aux->queue = (chunk_list){0};
	aux->queued_bytes = 0;
	pthread_mutex_unlock(&aux->lock);
	vec_each(chunk, &chunks)
		writer_put_aux_buffer(writer, &chunk->buffer);
	free_chunks(&chunks);
}
