#include "record/host/pressure_files.h"

#include <string.h>
#include <unistd.h>

#include "record/host/target.h"

struct search {
	size_t root_length;
	string_list *cgroups, *files;
};

static void add_cgroup(void *context, const char *folder)
{
	struct search *search = context;
	const char *path = folder + search->root_length;
	SCOPED_FREE char *file = xasprintf("%s/memory.pressure", folder);
	SCOPED_FREE char *type = xasprintf("%s/cgroup.type", folder);

	/* The true root has no type, and its account is the machine's. A container's has one. */
	if (access(file, R_OK) != 0 || access(type, F_OK) != 0)
		return;
	vec_push(search->cgroups, xstrdup(*path ? path : "/"));
	vec_push(search->files, xstrdup(file));
}

void pressure_files_of_cgroups(string_list *cgroups, string_list *files)
{
	SCOPED_FREE char *root = cgroup_root();

	if (root)
		cgroup_walk(root, add_cgroup, &(struct search){strlen(root), cgroups, files});
}
