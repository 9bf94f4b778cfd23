#include "record/host/target.h"

#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/host/folder.h"
#include "record/host/host.h"

void target_free(struct target *target)
{
	vec_free(&target->pids);
	vec_free(&target->tids);
	vec_free(&target->cpus);
	string_list_free(&target->cgroup_folders);
}

/* The value on one line of /proc/TID/status, in new memory, or NULL. */
static char *task_status(uint32_t tid, const char *key)
{
	SCOPED_FREE char *path = xasprintf("/proc/%u/status", tid);
	SCOPED_FREE char *label = xasprintf("\n%s:\t", key);
	SCOPED_BUF status = {0};
	struct error ignored;
	const char *value;

	if (!file_read(path, &status, &ignored) || !(value = strstr(buf_string(&status), label)))
		return NULL;
	value += strlen(label);
	return xstrndup(value, strcspn(value, "\n"));
}

int64_t task_status_number(uint32_t tid, const char *key)
{
	SCOPED_FREE char *value = task_status(tid, key);
	const char *tab = value ? strrchr(value, '\t') : NULL;

	return value ? strtoll(tab ? tab : value, NULL, 10) : -1;
}

static bool check_tasks(const number_list *tasks, const char *kind, struct error *err)
{
	vec_each(task, tasks)
		if (task_status_number(*task, "Tgid") < 0)
			return error_set(err, "there is no %s %u", kind, *task);
	return true;
}

static bool check_cpus(const number_list *cpus, struct error *err)
{
	number_list online = {0};
	bool any_online = !cpus->count;

	host_online_cpus(&online);
	vec_each(cpu, cpus)
		any_online |= number_list_has(&online, *cpu);
	vec_free(&online);
	return any_online || error_set(err, "none of the CPUs that -C names is online");
}

bool target_check(const struct target *target, struct error *err)
{
	if (target_is_attached(target) && (target->all_cpus || target->cgroup))
		return error_usage(err, "-p and -t cannot be combined with -a or -G");
	return check_tasks(&target->pids, "process", err) &&
	       check_tasks(&target->tids, "thread", err) && check_cpus(&target->cpus, err);
}

void target_cpus(const struct target *target, number_list *cpus)
{
	if (target_is_cpu_wide(target))
		host_online_cpus(cpus);
	else
		host_present_cpus(cpus);
}

bool target_has_cpu(const struct target *target, uint32_t cpu)
{
	return !target->cpus.count || number_list_has(&target->cpus, cpu);
}

void process_threads(uint32_t pid, number_list *tids)
{
	SCOPED_FREE char *folder = xasprintf("/proc/%u/task", pid);

	folder_numbers(folder, tids);
}

void target_threads(const struct target *target, number_list *tids)
{
	vec_each(pid, &target->pids)
		process_threads(*pid, tids);
	vec_each(tid, &target->tids)
		vec_push(tids, *tid);
}

static void add_processes_of(const number_list *tasks, number_list *pids)
{
	vec_each(task, tasks) {
		int64_t pid = task_status_number(*task, "Tgid");

		if (pid > 0 && !number_list_has(pids, (uint32_t)pid))
			vec_push(pids, (uint32_t)pid);
	}
}

static void add_cgroup_members(void *pids, const char *folder)
{
	SCOPED_FREE char *path = xasprintf("%s/cgroup.procs", folder);
	SCOPED_STRING_LIST lines = {0};

	file_lines(path, &lines);
	vec_each(line, &lines)
		parse_number_list(*line, pids);
}

void target_processes(const struct target *target, number_list *pids)
{
	vec_each(cgroup, &target->cgroup_folders)
		cgroup_walk(*cgroup, add_cgroup_members, pids);
	if (target_is_cpu_wide(target) && !target->cgroup)
		folder_numbers("/proc", pids);
	add_processes_of(&target->pids, pids);
	add_processes_of(&target->tids, pids);
}

char task_state(uint32_t tid)
{
	SCOPED_FREE char *state = task_status(tid, "State");

	return (char)(state ? state[0] : 0);
}

static bool task_is_alive(uint32_t tid)
{
	char state = task_state(tid);

	return state && state != 'Z' && state != 'X';
}

bool target_is_alive(const struct target *target)
{
	/* A process outlives its first thread, which stays as a zombie. */
	vec_each(pid, &target->pids)
		if (task_is_alive(*pid) || task_status_number(*pid, "Threads") > 1)
			return true;
	vec_each(tid, &target->tids)
		if (task_is_alive(*tid))
			return true;
	return false;
}

char *cgroup_root(void)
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
static void match_container(void *context, const char *folder)
{
	struct container_search *search = context;
	const char *name = path_basename(folder), *dash = strrchr(name, '-');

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

/* In new memory, or NULL. `name` may be a whole line of /proc/PID/cgroup, such as "0::/a/b". */
static char *find_cgroup(const char *root, const char *name)
{
	const char *path = strstr(name, ":/");
	SCOPED_FREE char *below_root = xasprintf("%s/%s", root, path ? path + 1 : name);

	if (is_cgroup(below_root))
		return realpath(below_root, NULL);
	return is_cgroup(name) ? realpath(name, NULL) : find_container(root, name);
}

static bool lies_within(const char *folder, const char *other)
{
	return starts_with(folder, other) && strchr("/", folder[strlen(other)]);
}

bool target_find_cgroups(struct target *target, struct error *err)
{
	string_list *folders = &target->cgroup_folders;
	SCOPED_FREE char *root = target->cgroup ? cgroup_root() : NULL;
	SCOPED_STRING_LIST names = {0};
	SCOPED_STRING_LIST found = {0};

	string_list_split(&names, target->cgroup ? target->cgroup : "", ",");
	vec_each(name, &names) {
		char *folder = find_cgroup(root ? root : "/sys/fs/cgroup", *name);

		if (!folder)
			return error_set(
				err, "there is no cgroup %s; /proc/PID/cgroup names a process's",
				*name);
		vec_push(&found, folder);
	}
	vec_each(folder, &found) {
		bool is_covered = string_list_has(folders, *folder);

		vec_each(other, &found)
			is_covered |= !streq(*folder, *other) && lies_within(*folder, *other);
		if (!is_covered)
			vec_push(folders, xstrdup(*folder));
	}
	return true;
}

void cgroup_walk(const char *folder, void (*visit)(void *context, const char *folder),
		 void *context)
{
	SCOPED_STRING_LIST names = {0};
	struct stat status;

	visit(context, folder);
	folder_names(folder, &names);
	vec_each(name, &names) {
		SCOPED_FREE char *path = xasprintf("%s/%s", folder, *name);

		if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			cgroup_walk(path, visit, context);
	}
}
