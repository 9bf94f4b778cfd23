#include "record/events/refusal.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/host/host.h"

bool refusal_is_unsupported(int system_error)
{
	return system_error == ENOENT || system_error == ENODEV || system_error == ENXIO ||
	       system_error == EOPNOTSUPP;
}

static bool blame_paranoia(const char *what, int allowed, struct error *err)
{
	return error_set(err,
			 "kernel.perf_event_paranoid is %" PRId64
			 ", which forbids %s; run as root, "
			 "give sonde CAP_PERFMON, or run: sysctl kernel.perf_event_paranoid=%d",
			 host_paranoia(), what, allowed);
}

/* /proc shows root as the owner of a process that changed its user or asked not to be traced. */
static bool task_is_foreign(int32_t tid)
{
	SCOPED_FREE char *path = xasprintf("/proc/%d/status", tid);
	struct stat status;

	return stat(path, &status) == 0 && status.st_uid != getuid();
}

static bool explain_denial(const struct refusal *refusal, struct error *err)
{
	const struct perf_event_attr *attr = &refusal->spec->attr;
	int64_t paranoia = host_paranoia();

	if (refusal->system_error == EPERM && prctl(PR_GET_SECCOMP) > 0)
		return error_set(err, "a seccomp filter, as containers have, forbids "
				      "perf_event_open; start the container with CAP_PERFMON");
	if (paranoia >= 0 && refusal->tid > 0 && task_is_foreign(refusal->tid))
		return error_set(err,
				 "process %d belongs to another user, or may not be traced; "
				 "run as its user or as root",
				 refusal->tid);
	if (paranoia > 0 && refusal->tid < 0)
		return blame_paranoia("measuring whole CPUs or cgroups", 0, err);
	if (paranoia > 2)
		return blame_paranoia("all profiling", 2, err);
	if (paranoia >= 0 && attr->type == PERF_TYPE_TRACEPOINT)
		return blame_paranoia("recording tracepoints", -1, err);
	if (paranoia > 1 && (!attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_PHYS_ADDR))
		return blame_paranoia("measuring the kernel", 1, err);
	return error_set(err, "permission is denied, and not by kernel.perf_event_paranoid; look "
			      "for a security module or kernel lockdown in the kernel's log");
}

static bool explain_attr(const struct refusal *refusal, struct error *err)
{
	const struct event_spec *spec = refusal->spec;
	const struct perf_event_attr *attr = &spec->attr;
	int64_t max_rate = host_setting("perf_event_max_sample_rate", INT64_MAX);

	if (event_spec_is_hardware(spec) && !refusal->pmus->core_count)
		return error_set(err, "this machine has no hardware counters, as is usual in a "
				      "virtual machine; use cpu-clock");
	if (attr->freq && attr->sample_freq > (uint64_t)max_rate)
		return error_set(err,
				 "kernel.perf_event_max_sample_rate allows %" PRId64 " Hz at most",
				 max_rate);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return error_set(err, "it has no such branch records here; leave out -b, -j or "
				      "--call-graph lbr");
	if (attr->precise_ip)
		return error_set(err, "it cannot be that precise here; use fewer p, or P");
	if (spec->pmu && spec->pmu->is_uncore && refusal->tid >= 0)
		return error_set(err, "it counts for whole CPUs only; add -a");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return error_set(err, "the CPU has no such breakpoint; the address must be a "
				      "multiple of the length, and x86 has no r without w");
	if (refusal->system_error == ENOENT)
		return error_set(err, "this machine does not have it; see sonde list");
	if (attr->sample_period && attr->type != PERF_TYPE_SOFTWARE)
		return error_set(err,
				 "its PMU cannot sample it; sonde stat may be able to count it");
	return error_set(err, "the kernel rejects its terms, its modifiers or its group");
}

bool refusal_explain(const struct refusal *refusal, struct error *err)
{
	static const char *const plain[] = {
		[ENOSYS] = "this kernel or sandbox has no perf_event_open",
		[EMFILE] = "too many files are open; raise the limit with ulimit -n",
		[ESRCH] = "the process has ended",
		[EBUSY] = "another program has its PMU to itself",
		[ENOSPC] = "the CPU has no free counter or breakpoint for it",
		[EBADF] = ("the cgroup is not in the hierarchy that has perf_event, or no "
			   "controller is enabled in the root's cgroup.subtree_control"),
		[EOVERFLOW] = "its max-stack is above kernel.perf_event_max_stack",
	};
	int cause = refusal->system_error == ENFILE ? EMFILE : refusal->system_error;
	const char *text = (size_t)cause < COUNT_OF(plain) ? plain[cause] : NULL;

	if (cause == EACCES || cause == EPERM)
		explain_denial(refusal, err);
	else if (cause == EINVAL || refusal_is_unsupported(cause))
		explain_attr(refusal, err);
	else
		error_set(err, "%s", text ? text : strerror(cause));
	error_prefix(err, "cannot open the event %s", refusal->spec->name);
	err->system_error = refusal->system_error;
	return false;
}
