/* What is measured: a command, running processes or threads, CPUs, or a cgroup. */
#pragma once

#include "base/error.h"
#include "base/parse.h"
#include "base/proc.h"

/* Owns its lists. With none of these set, the target is the command. */
struct target {
	number_list pids, tids;
	bool all_cpus;
	number_list cpus; /* with pids or tids: only while they run there */
	/* Folders, names below the root or container ids, with commas between. */
	const char *cgroup;
	string_list cgroup_folders; /* from target_find_cgroups() */
};

void target_free(struct target *target);

static inline bool target_is_attached(const struct target *target)
{
	return target->pids.count || target->tids.count;
}

/* Whether the events belong to CPUs, and not to tasks. */
static inline bool target_is_cpu_wide(const struct target *target)
{
	return !target_is_attached(target) &&
	       (target->all_cpus || target->cpus.count || target->cgroup);
}

static inline bool target_is_command(const struct target *target)
{
	return !target_is_attached(target) && !target_is_cpu_wide(target);
}

/* Whether what the target's tasks start belongs to it too. */
static inline bool target_has_offspring(const struct target *target)
{
	return !target_is_cpu_wide(target) && (target->pids.count || !target->tids.count);
}

/* Fails if the parts contradict each other, or name what does not exist. */
bool target_check(const struct target *target, struct error *err);

/*
 * Appends the CPUs that the target's tasks may run on, whether or not -C names them. A task is
 * followed even to those that are offline now.
 */
void target_cpus(const struct target *target, number_list *cpus);

/* Whether what runs on this CPU is measured. */
bool target_has_cpu(const struct target *target, uint32_t cpu);

/* Appends the threads that the pids and tids stand for now. */
void target_threads(const struct target *target, number_list *tids);

/* Appends the processes that are in the target now, each once. */
void target_processes(const struct target *target, number_list *pids);

/* Whether any of the attached threads has yet to end. */
bool target_is_alive(const struct target *target);

/* Finds the folders of the target's cgroups, but for those that lie within another of them. */
bool target_find_cgroups(struct target *target, struct error *err);
