#include "record/host_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "record/census.h"
#include "record/host.h"

void host_watch_init(struct host_watch *watch, const struct target *target)
{
	*watch = (struct host_watch){
		.target = target,
		.uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
	};
	host_online_cpus(&watch->cpus);
}

void host_watch_free(struct host_watch *watch)
{
	close_fd(&watch->uevents_fd);
	vec_free(&watch->cpus);
	string_list_free(&watch->modules);
}

void host_watch_kernel(struct host_watch *watch, struct side_band writer)
{
	watch->sees_kernel = census_kernel(writer, &watch->modules);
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
	number_list before = watch->cpus;

	watch->cpus = (number_list){0};
	host_online_cpus(&watch->cpus);
	writer.pid = writer.tid = UINT32_MAX;
	vec_each(cpu, &watch->cpus) {
		writer.cpu = *cpu;
		if (!number_list_has(&before, *cpu) && target_has_cpu(watch->target, *cpu))
			side_band_unrecorded_cpu(&writer);
	}
	vec_free(&before);
}

void host_watch_look(struct host_watch *watch, struct side_band writer)
{
	if (!has_changed(watch))
		return;
	if (watch->sees_kernel)
		census_new_modules(writer, &watch->modules);
	if (target_is_cpu_wide(watch->target))
		look_at_cpus(watch, writer);
}
