#include "record/host/target.h"

#include "record/host/cgroup.h"
#include "record/host/host.h"

void target_free(struct target *target)
{
	vec_free(&target->pids);
	vec_free(&target->tids);
	vec_free(&target->cpus);
	string_list_free(&target->cgroup_folders);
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
	SCOPED_VEC number_list online = {0};
	bool any_online = !cpus->count;

	host_online_cpus(&online);
	vec_each(cpu, cpus)
		any_online |= number_list_has(&online, *cpu);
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

static void add_cgroup_members(void *pids, const char *folder, const char *path)
{
	SCOPED_FREE char *members = xasprintf("%s/cgroup.procs", folder);
	SCOPED_STRING_LIST lines = {0};

	(void)path;
	file_lines(members, &lines);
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

bool target_is_alive(const struct target *target)
{
	/* A process outlives its first thread, which stays as a zombie. */
	vec_each(pid, &target->pids)
		if (task_state_is_alive(task_state(*pid)) ||
		    task_status_number(*pid, "Threads") > 1)
			return true;
	vec_each(tid, &target->tids)
		if (task_state_is_alive(task_state(*tid)))
			return true;
	return false;
}

static bool lies_within(const char *folder, const char *other)
{
	return starts_with(folder, other) && strchr("/", folder[strlen(other)]);
}

bool target_find_cgroups(struct target *target, struct error *err)
{
	string_list *folders = &target->cgroup_folders;
	SCOPED_STRING_LIST names = {0};
	SCOPED_STRING_LIST found = {0};

	string_list_split(&names, target->cgroup ? target->cgroup : "", ",");
	vec_each(name, &names) {
		char *folder = cgroup_find(*name);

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
