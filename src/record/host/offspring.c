#include "record/host/offspring.h"

#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/parse.h"

/* False if it has ended, or is in another process group. */
static bool describe(pid_t pid, struct descendant *process)
{
	enum { STATE, PARENT, GROUP, START_TIME = 19 };
	SCOPED_FREE char *path = xasprintf("/proc/%d/stat", pid);
	SCOPED_STRING_LIST fields = {0};
	SCOPED_BUF text = {0};
	uint64_t parent, group;
	struct error ignored;
	const char *name_end =
		file_read(path, &text, &ignored) ? strrchr(buf_string(&text), ')') : NULL;

	string_list_split(&fields, name_end ? name_end + 1 : "", " ");
	if (fields.count <= START_TIME || streq(fields.items[STATE], "Z") ||
	    !parse_u64(fields.items[PARENT], &parent) || !parse_u64(fields.items[GROUP], &group))
		return false;
	*process = (struct descendant){.pid = pid, .parent = (pid_t)parent};
	return (pid_t)group == getpgrp() &&
	       parse_u64(fields.items[START_TIME], &process->start_time);
}

static void list_group(descendant_list *group)
{
	DIR *processes = opendir("/proc");
	struct descendant process;
	uint64_t pid;

	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));)
		if (parse_u64(entry->d_name, &pid) && getpgid((pid_t)pid) == getpgrp() &&
		    describe((pid_t)pid, &process))
			vec_push(group, process);
	closedir(processes);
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
