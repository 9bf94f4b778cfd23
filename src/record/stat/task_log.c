#include "record/stat/task_log.h"

#include <limits.h>

#include "perfdata/format.h"
#include "record/host/host.h"
#include "record/perf/raw_record.h"

enum { LARGEST_RECORD = PATH_MAX + 128 };

struct reading {
	task_record_fn *take;
	void *context;
};

struct perf_event_attr task_log_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

bool task_log_open(struct task_log *log, size_t ring_bytes)
{
	const struct perf_event_attr like = task_log_attr();
	struct ring_request request = {&log->cpus, &like, ring_bytes, .may_shrink = true,
				       .sampled_cpus = &log->cpus};
	struct error ignored;

	*log = (struct task_log){0};
	host_raise_file_limit();
	host_present_cpus(&log->cpus);
	return ring_set_open(&log->rings, &request, &ignored);
}

void task_log_close(struct task_log *log)
{
	ring_set_close(&log->rings);
	vec_free(&log->cpus);
}

bool task_log_connect(const struct task_log *log, int fd, uint32_t cpu)
{
	const struct counter counter = {.fd = fd, .cpu = (int32_t)cpu};

	return ring_set_connect(&log->rings, &counter, RING_SAMPLES);
}

static void take_record(void *context, struct bytes record)
{
	const struct reading *reading = context;
	struct perf_event_header header = header_of(record);
	const size_t overhead = sizeof(header) + sizeof(struct trailer) + sizeof(uint64_t);

	if (header.type == PERF_RECORD_LOST || record.size < overhead)
		return;
	struct bytes body = bytes_of(record.data + sizeof(header), record.size - overhead);
	struct trailer trailer = trailer_of(record, 1);
	uint64_t id = READ_AT(uint64_t, record.data + record.size - sizeof(id));

	reading->take(reading->context,
		      (struct task_record){header.type, header.misc, trailer.tid, trailer.time, id,
					   cursor_over(body, host_is_big_endian())});
}

void task_log_drain(struct task_log *log, task_record_fn *take, void *context)
{
	vec_each(cpu, &log->rings.cpus) {
		struct ring *ring = &cpu->rings[RING_SAMPLES];
		size_t waiting = ring_waiting_bytes(ring);

		ring_drain(ring, take_record, &(struct reading){take, context});
		/* The kernel tells of a loss only with the next record that fits, if one comes. */
		log->has_lost |= waiting + ring_waiting_bytes(ring) + LARGEST_RECORD > ring->size;
	}
}
