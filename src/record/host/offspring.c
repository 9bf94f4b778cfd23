#include "record/host/offspring.h"

#include <unistd.h>

#include "base/map.h"
#include "base/proc.h"
#include "record/host/folder.h"

/* False if it has ended, or is in another process group. */
static bool describe(pid_t pid, struct descendant *process)
{
	struct proc_stat stat;

	if (!thread_stat((uint32_t)pid, &stat) || stat.state == 'Z')
		return false;
	*process = (struct descendant){pid, (pid_t)stat.parent, stat.started};
	return (pid_t)stat.group == getpgrp();
}

static void list_group(descendant_list *group)
{
	number_list pids = {0};
	struct descendant process;

	folder_numbers("/proc", &pids);
	vec_each(pid, &pids)
		if (getpgid((pid_t)*pid) == getpgrp() && describe((pid_t)*pid, &process))
			vec_push(group, process);
	vec_free(&pids);
}

void offspring_find(pid_t ancestor, descendant_list *found)
{
	descendant_list group = {0};
	struct map family = {0};

	list_group(&group);
	map_slot(&family, (uint64_t)ancestor);
	/* A child is listed after its parent unless the pids have wrapped, so few passes are made.
	 */
	for (size_t known = 0; known < family.count;) {
		known = family.count;
		vec_each(process, &group) {
			if (map_find(&family, (uint64_t)process->parent) &&
			    !map_find(&family, (uint64_t)process->pid)) {
				map_slot(&family, (uint64_t)process->pid);
				vec_push(found, *process);
			}
		}
	}
	map_free(&family);
	vec_free(&group);
}

bool offspring_remains(descendant_list *offspring)
{
	struct descendant now;
	size_t kept = 0;

	vec_each(process, offspring)
		if (describe(process->pid, &now) && now.start_time == process->start_time)
			offspring->items[kept++] = *process;
	offspring->count = kept;
	return kept;
}
