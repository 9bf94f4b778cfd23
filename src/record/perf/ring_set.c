#include "record/perf/ring_set.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "record/host/host.h"

enum {
	SMALLEST_SIDE_BAND = 32 << 10,
	LARGEST_SIDE_BAND = 1 << 20,
	LARGEST_TIGHT_SIDE_BAND = 256 << 10,
	LARGEST_SWITCHES = 256 << 10,
	SMALLEST_SAMPLES = 64 << 10,
};

void ring_set_close(struct ring_set *set)
{
	vec_each(cpu, &set->cpus) {
		for (size_t kind = 0; kind < RING_KIND_COUNT; kind++) {
			ring_unmap(&cpu->rings[kind]);
			close_fd(&cpu->fds[kind]);
		}
		ring_unmap(&cpu->switches);
		close_fd(&cpu->switch_fd);
	}
	vec_free(&set->cpus);
}

static size_t side_band_bytes(size_t sample_bytes, bool is_tight)
{
	size_t size = is_tight ? MIN(sample_bytes / 8, LARGEST_TIGHT_SIDE_BAND)
			       : MIN(sample_bytes / 2, LARGEST_SIDE_BAND);

	return MAX(MAX(size, SMALLEST_SIDE_BAND), host_page_size());
}

/* What these lose, the kernel's accounts make up for. */
static size_t switch_bytes(size_t sample_bytes, bool is_tight)
{
	return MAX(is_tight ? MIN(sample_bytes / 32, LARGEST_SWITCHES) : LARGEST_SWITCHES,
		   host_page_size());
}

enum attempt {
	ATTEMPT_WORKED,
	ATTEMPT_TOO_LARGE,
	ATTEMPT_REFUSED,
};

static enum attempt open_ring(struct ring *ring, int *fd, uint32_t cpu, size_t size,
			      size_t watermark, const struct perf_event_attr *like)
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
		.wakeup_watermark = (uint32_t)watermark,
	};

	*fd = counter_open(&attr, 0, (int)cpu, -1, 0);
	if (*fd < 0)
		return ATTEMPT_REFUSED;
	return ring_map(ring, *fd, size) ? ATTEMPT_WORKED : ATTEMPT_TOO_LARGE;
}

static enum attempt open_all(struct ring_set *set, const struct ring_request *request,
			     bool is_tight)
{
	size_t side_band = side_band_bytes(set->sample_bytes, is_tight);
	size_t switches = request->with_switches ? switch_bytes(set->sample_bytes, is_tight) : 0;
	const number_list *sampled =
		request->sampled_cpus->count ? request->sampled_cpus : request->cpus;
	enum attempt attempt = ATTEMPT_WORKED;

	if (request->cpus->count * (side_band + switches) + sampled->count * set->sample_bytes >
	    host_lockable_bytes())
		return ATTEMPT_TOO_LARGE;
	for (size_t i = 0; attempt == ATTEMPT_WORKED && i < request->cpus->count; i++) {
		uint32_t cpu = request->cpus->items[i];
		size_t samples =
			number_list_has(sampled, cpu) ? set->sample_bytes : host_page_size();

		vec_push(&set->cpus,
			 (struct cpu_rings){.cpu = cpu, .fds = {-1, -1}, .switch_fd = -1});
		struct cpu_rings *own = vec_last(&set->cpus);

		attempt = open_ring(&own->rings[RING_SIDE_BAND], &own->fds[RING_SIDE_BAND], cpu,
				    side_band, 1, request->like);
		if (attempt == ATTEMPT_WORKED)
			attempt = open_ring(&own->rings[RING_SAMPLES], &own->fds[RING_SAMPLES], cpu,
					    samples, ring_set_watermark(samples), request->like);
		if (attempt == ATTEMPT_WORKED && switches)
			attempt = open_ring(&own->switches, &own->switch_fd, cpu, switches,
					    switches / 4, request->like);
	}
	return attempt;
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

bool ring_set_connect(const struct ring_set *set, const struct counter *counter,
		      enum ring_kind kind)
{
	vec_each(rings, &set->cpus)
		if (rings->cpu == (uint32_t)counter->cpu)
			return ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT,
				     counter->twin == TWIN_SWITCHES ? rings->switch_fd
								    : rings->fds[kind]) == 0;
	errno = ENODEV;
	return false;
}
