#include "record/host/cgroup.h"

#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/host/host.h"

/* Where it is mounted, in new memory; NULL if nowhere. */
static char *cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char line[4096], *root = NULL;

	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		/* A version 1 hierarchy takes the controller away from version 2. */
		if ((streq(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event")) ||
		    (streq(mount.mnt_type, "cgroup2") && !root)) {
			free(root);
			root = xstrdup(mount.mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

static void walk(const char *folder, size_t top_length, cgroup_fn *visit, void *context)
{
	SCOPED_STRING_LIST names = {0};
	struct stat status;

	visit(context, folder, folder[top_length] ? folder + top_length : "/");
	folder_names(folder, &names);
	vec_each(name, &names) {
		SCOPED_FREE char *path = xasprintf("%s/%s", folder, *name);

		if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			walk(path, top_length, visit, context);
	}
}

void cgroup_walk(const char *top, cgroup_fn *visit, void *context)
{
	SCOPED_FREE char *root = top ? xstrdup(top) : cgroup_root();

	if (root)
		walk(root, strlen(root), visit, context);
}

static bool is_cgroup(const char *folder)
{
	SCOPED_FREE char *members = xasprintf("%s/cgroup.procs", folder);

	return access(members, F_OK) == 0;
}

struct container_search {
	const char *id;
	string_list found;
};

/* Runtimes name a cgroup ID, docker-ID.scope, libpod-ID.scope or the like; conmon only watches. */
static void match_container(void *context, const char *folder, const char *path)
{
	struct container_search *search = context;
	const char *name = path_basename(path), *dash = strrchr(name, '-');

	if (starts_with(dash ? dash + 1 : name, search->id) && !strstr(name, "conmon"))
		vec_push(&search->found, xstrdup(folder));
}

static char *find_container(const char *root, const char *id)
{
	const size_t shortest_id = 12;
	struct container_search search = {.id = id};
	char *folder = NULL;

	if (strlen(id) >= shortest_id && !id[strspn(id, "0123456789abcdef")])
		cgroup_walk(root, match_container, &search);
	if (search.found.count == 1)
		folder = xstrdup(search.found.items[0]);
	string_list_free(&search.found);
	return folder;
}

char *cgroup_find(const char *name)
{
	SCOPED_FREE char *mounted = cgroup_root();
	const char *root = mounted ? mounted : "/sys/fs/cgroup", *path = strstr(name, ":/");
	SCOPED_FREE char *below_root = xasprintf("%s/%s", root, path ? path + 1 : name);

	if (is_cgroup(below_root))
		return realpath(below_root, NULL);
	return is_cgroup(name) ? realpath(name, NULL) : find_container(root, name);
}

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
