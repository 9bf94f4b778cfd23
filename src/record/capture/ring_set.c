#include "record/capture/ring_set.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "record/capture/counters.h"
#include "record/host/host.h"

enum {
	SMALLEST_SIDE_BAND = 32 << 10,
	LARGEST_SIDE_BAND = 1 << 20,
	SMALLEST_SAMPLES = 64 << 10,
};

void ring_set_close(struct ring_set *set)
{
	vec_each(cpu, &set->cpus) {
		for (size_t kind = 0; kind < RING_KIND_COUNT; kind++) {
			ring_unmap(&cpu->rings[kind]);
			close_fd(&cpu->fds[kind]);
		}
	}
	vec_free(&set->cpus);
}

static size_t side_band_bytes(size_t sample_bytes, bool is_tight)
{
	size_t size = MIN(is_tight ? sample_bytes / 8 : sample_bytes / 2, LARGEST_SIDE_BAND);

	return MAX(MAX(size, SMALLEST_SIDE_BAND), host_page_size());
}

static bool open_ring(struct cpu_rings *cpu, enum ring_kind kind, size_t size,
		      const struct perf_event_attr *like)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.use_clockid = like->use_clockid,
		.clockid = like->clockid,
		.watermark = 1,
		.wakeup_watermark = kind == RING_SIDE_BAND ? 1 : (uint32_t)(size / 8),
	};

	cpu->fds[kind] = counter_open(&attr, 0, (int)cpu->cpu, -1, 0);
	return cpu->fds[kind] >= 0 && ring_map(&cpu->rings[kind], cpu->fds[kind], size);
}

enum attempt {
	ATTEMPT_WORKED,
	ATTEMPT_TOO_LARGE,
	ATTEMPT_REFUSED,
};

static enum attempt open_all(struct ring_set *set, const struct ring_request *request,
			     bool is_tight)
{
	size_t sizes[] = {
		[RING_SIDE_BAND] = side_band_bytes(set->sample_bytes, is_tight),
		[RING_SAMPLES] = set->sample_bytes,
	};
	const number_list *sampled =
		request->sampled_cpus->count ? request->sampled_cpus : request->cpus;

	if (request->cpus->count * sizes[RING_SIDE_BAND] + sampled->count * sizes[RING_SAMPLES] >
	    host_lockable_bytes())
		return ATTEMPT_TOO_LARGE;
	vec_each(cpu, request->cpus) {
		sizes[RING_SAMPLES] =
			number_list_has(sampled, *cpu) ? set->sample_bytes : host_page_size();
		vec_push(&set->cpus, (struct cpu_rings){.cpu = *cpu, .fds = {-1, -1}});
		for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++)
			if (!open_ring(vec_last(&set->cpus), kind, sizes[kind], request->like))
				return vec_last(&set->cpus)->fds[kind] < 0 ? ATTEMPT_REFUSED
									   : ATTEMPT_TOO_LARGE;
	}
	return ATTEMPT_WORKED;
}

bool ring_set_open(struct ring_set *set, const struct ring_request *request, struct error *err)
{
	size_t smallest = MAX(SMALLEST_SAMPLES, host_page_size());

	*set = (struct ring_set){.sample_bytes = MAX(request->sample_bytes, host_page_size())};
	/* The user's other recordings draw on the same allowance, so only trying tells. */
	for (bool is_tight = false;; is_tight = true) {
		enum attempt attempt = open_all(set, request, is_tight);

		if (attempt == ATTEMPT_WORKED)
			return true;
		if (attempt == ATTEMPT_REFUSED)
			error_errno(err, "cannot open an event");
		ring_set_close(set);
		if (attempt == ATTEMPT_REFUSED)
			return false;
		if (is_tight && (!request->may_shrink || set->sample_bytes <= smallest))
			break;
		set->sample_bytes /= is_tight ? 2 : 1;
	}
	return error_set(err,
			 "cannot lock %zu KB of memory for each of %zu CPUs; lower -m, or raise "
			 "ulimit -l or kernel.perf_event_mlock_kb",
			 set->sample_bytes >> 10, request->cpus->count);
}

bool ring_set_connect(const struct ring_set *set, int fd, uint32_t cpu, enum ring_kind kind)
{
	vec_each(rings, &set->cpus)
		if (rings->cpu == cpu)
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->fds[kind]) == 0;
	errno = ENODEV;
	return false;
}
