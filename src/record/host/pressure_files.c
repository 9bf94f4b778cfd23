#include "record/host/pressure_files.h"

#include <unistd.h>

#include "record/host/cgroup.h"

struct search {
	string_list *cgroups, *files;
};

static void add_cgroup(void *context, const char *folder, const char *path)
{
	struct search *search = context;
	SCOPED_FREE char *file = xasprintf("%s/memory.pressure", folder);
	SCOPED_FREE char *type = xasprintf("%s/cgroup.type", folder);

	/* The true root has no type, and its account is the machine's. A container's has one. */
	if (access(file, R_OK) != 0 || access(type, F_OK) != 0)
		return;
	vec_push(search->cgroups, xstrdup(path));
	vec_push(search->files, xstrdup(file));
}

void pressure_files_of_cgroups(string_list *cgroups, string_list *files)
{
	cgroup_walk(NULL, add_cgroup, &(struct search){cgroups, files});
}
