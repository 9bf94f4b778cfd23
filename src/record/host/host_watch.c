#include "record/host/host_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/host/host.h"
#include "record/host/synthesize.h"

/* The kernel makes this folder anew each time, so even a quick return shows. */
static uint64_t life_of(uint32_t cpu)
{
	SCOPED_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%u/topology", cpu);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 1;
}

/* Appends the CPUs that have come online since the last call. */
static void count_lives(struct host_watch *watch, number_list *arrivals)
{
	SCOPED_VEC number_list online = {0};

	host_online_cpus(&online);
	watch->online_count = online.count;
	for (uint32_t cpu = 0; cpu < watch->lives.count; cpu++)
		if (!number_list_has(&online, cpu))
			watch->lives.items[cpu] = 0;
	vec_each(cpu, &online) {
		uint64_t life = life_of(*cpu), *known = vec_slot(&watch->lives, *cpu);

		if (life != *known)
			vec_push(arrivals, *cpu);
		*known = life;
	}
}

void host_watch_init(struct host_watch *watch, const struct target *target)
{
	*watch = (struct host_watch){
		.target = target,
		.uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
		.possible_count = (size_t)sysconf(_SC_NPROCESSORS_CONF),
	};
	count_lives(watch, &watch->arrivals);
	watch->arrivals.count = 0;
}

void host_watch_free(struct host_watch *watch)
{
	close_fd(&watch->uevents_fd);
	vec_free(&watch->lives);
	vec_free(&watch->arrivals);
	string_list_free(&watch->modules);
}

static bool has_changed(struct host_watch *watch)
{
	char now[sizeof(watch->uevents)] = "";

	if (pread(watch->uevents_fd, now, sizeof(now) - 1, 0) <= 0 || streq(now, watch->uevents))
		return false;
	memcpy(watch->uevents, now, sizeof(now));
	return true;
}

/* The kernel ends a CPU's own events for good when it goes offline. A task's events go on. */
static void look_at_cpus(struct host_watch *watch, struct side_band writer)
{
	size_t first = watch->arrivals.count;

	count_lives(watch, &watch->arrivals);
	writer.pid = writer.tid = UINT32_MAX;
	for (size_t i = first; i < watch->arrivals.count; i++) {
		writer.cpu = watch->arrivals.items[i];
		if (target_has_cpu(watch->target, writer.cpu))
			side_band_unrecorded_cpu(&writer);
	}
}

/* A suspend takes CPUs offline too, perhaps without a uevent. */
void host_watch_look(struct host_watch *watch, struct side_band writer)
{
	bool is_changed = has_changed(watch);
	uint64_t now = clock_now_ns();

	if (is_changed && watch->sees_kernel)
		synthesize_modules(writer, &watch->modules, 0);
	if (watch->has_cpu_events && (is_changed || now >= watch->next_look)) {
		look_at_cpus(watch, writer);
		watch->next_look = now + NS_PER_SEC;
	}
}
