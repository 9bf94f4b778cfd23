#include "record/perf/process_totals.h"

void process_totals_add(struct process_totals *totals, uint32_t pid)
{
	if (map_slot(&totals->pids, pid)->number++ == 0)
		vec_push(&totals->processes, (struct process_total){.pid = pid});
}

/* After the parents: one that is reaped in between shows in their next reading. */
static void look_for_strangers(struct process_totals *totals)
{
	size_t kept = 0;

	totals->doubtful_readings -= totals->doubtful_readings > 0;
	vec_each(pid, &totals->strangers) {
		if (map_find(&totals->pids, *pid))
			continue;
		if (task_exists(*pid))
			totals->strangers.items[kept++] = *pid;
		else
			totals->doubtful_readings = 2;
	}
	totals->strangers.count = kept;
}

void process_totals_replace(struct process_totals *totals, const number_list *pids)
{
	vec_each(pid, pids)
		process_totals_add(totals, *pid);
	map_free(&totals->pids);
	vec_each(pid, pids)
		map_slot(&totals->pids, *pid)->number = 1;
}

/* In this order, a child that is reaped meanwhile is missed for once, and never counted twice. */
void process_totals_read(struct process_totals *totals, bool with_children)
{
	size_t kept = 0;

	totals->sum = (struct cpu_times){0};
	totals->busy.count = 0;
	vec_each(process, &totals->processes) {
		const struct proc_stat *stat = &process->stat;
		uint64_t before = process->cpu_ns, all_ns;

		if (!map_find(&totals->pids, process->pid) ||
		    !process_cpu_ns(process->pid, &process->cpu_ns)) {
			map_remove(&totals->pids, process->pid);
			continue;
		}
		if (process->cpu_ns != before)
			vec_push(&totals->busy, process->pid);
		if (process->cpu_ns != before && with_children)
			process_stat(process->pid, &process->stat);
		if (process->pid != totals->command || !ended_child_cpu_ns(process->pid, &all_ns))
			all_ns =
				process->cpu_ns + stat->children_user_ns + stat->children_system_ns;
		totals->sum.all_ns += all_ns;
		totals->sum.user_ns += stat->user_ns + stat->children_user_ns;
		totals->sum.system_ns += stat->system_ns + stat->children_system_ns;
		totals->processes.items[kept++] = *process;
	}
	totals->processes.count = kept;
	look_for_strangers(totals);
}

void process_totals_free(struct process_totals *totals)
{
	vec_free(&totals->processes);
	map_free(&totals->pids);
	vec_free(&totals->strangers);
	vec_free(&totals->busy);
}
