#include "record/perf/doctor.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "record/bpf/programs.h"
#include "record/events/catalog.h"
#include "record/host/host.h"

enum {
	TOPIC_WIDTH = 16,
	AMPLE_RING_BYTES = 2 << 20, /* for each CPU: 25 ms of whole stack copies */
};

struct doctor {
	struct buf *out;
	int user_failure, kernel_failure; /* errno from counting this thread in those modes */
};

static struct buf *topic(struct doctor *doctor, const char *name)
{
	buf_printf(doctor->out, "%-*s", TOPIC_WIDTH, name);
	return doctor->out;
}

static void advise(struct doctor *doctor, const char *remedy)
{
	buf_printf(doctor->out, "%*s-> %s\n", TOPIC_WIDTH, "", remedy);
}

/* Opens an event on this thread, and never starts it. Returns errno, or 0. */
static int try_event(uint32_t type, uint64_t config, uint64_t period, bool in_kernel)
{
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .type = type,
				       .config = config,
				       .sample_period = period,
				       .disabled = 1,
				       .exclude_kernel = !in_kernel,
				       .exclude_hv = 1};
	SCOPED_FD fd = counter_open(&attr, 0, -1, -1, 0);

	return fd < 0 ? errno : 0;
}

static void examine_user(struct doctor *doctor)
{
	static const struct {
		unsigned number;
		const char *name;
	} useful[] = {{CAP_PERFMON, "CAP_PERFMON"},
		      {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"},
		      {CAP_SYSLOG, "CAP_SYSLOG"},
		      {CAP_IPC_LOCK, "CAP_IPC_LOCK"}};
	int64_t level = host_setting("perf_event_paranoid", INT64_MIN);
	SCOPED_BUF held = {0};

	for (size_t i = 0; i < COUNT_OF(useful); i++)
		if (host_has_capability(useful[i].number))
			buf_printf(&held, "%s%s", held.size ? ", " : "", useful[i].name);
	buf_printf(topic(doctor, "User"), "uid %u, with %s\n", geteuid(),
		   held.size ? buf_string(&held) : "no capabilities for profiling");
	if (level != INT64_MIN)
		buf_printf(topic(doctor, "Paranoid level"),
			   "kernel.perf_event_paranoid is %" PRId64 "%s\n", level,
			   level > host_paranoia() ? ", which the capabilities lift" : "");
}

static void examine_container(struct doctor *doctor)
{
	bool has_filter = prctl(PR_GET_SECCOMP) > 0;
	const struct {
		bool holds;
		const char *text;
	} limits[] = {
		{!host_is_in_first_namespace(NAMESPACE_PID),
		 "a pid namespace hides the host's processes"},
		{!host_is_in_first_namespace(NAMESPACE_USER),
		 "a user namespace makes capabilities void for profiling"},
		{has_filter && doctor->user_failure == EPERM,
		 "a seccomp filter forbids perf_event_open"},
		{has_filter && doctor->user_failure != EPERM, "a seccomp filter is set"},
	};
	SCOPED_BUF text = {0};

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (limits[i].holds)
			buf_printf(&text, "%s%s", text.size ? "; " : "", limits[i].text);
	buf_printf(topic(doctor, "Container"), "%s\n",
		   text.size ? buf_string(&text) : "no limits found");
	if (limits[0].holds || limits[1].holds)
		advise(doctor,
		       "for the whole system, run sonde on the host; -G CGROUP chooses a container");
}

/* `level` is the highest perf_event_paranoid that allows it. */
static void examine_reach(struct doctor *doctor, const char *name, int failure, int level,
			  const char *gain)
{
	SCOPED_FREE char *lower = xasprintf(
		"sysctl kernel.perf_event_paranoid=%d, or run as root or with CAP_PERFMON", level);

	buf_printf(topic(doctor, name), failure ? "no: %s are refused\n" : "yes: %s\n", gain);
	if (failure == ENOSYS)
		advise(doctor, "use a kernel with CONFIG_PERF_EVENTS, outside any sandbox");
	else if (failure == EPERM && prctl(PR_GET_SECCOMP) > 0)
		advise(doctor, "start the container with --cap-add PERFMON");
	else if (failure && host_paranoia() > level)
		advise(doctor, lower);
	else if (failure)
		advise(doctor, "look for a security module or lockdown in the kernel's log");
}

static void examine_pmu(struct doctor *doctor, const struct pmu_set *pmus)
{
	int counting = try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0, false);
	int sampling = try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1000000, false);
	const char *use = "counts and samples cycles";
	struct buf *out = topic(doctor, "Hardware PMU");
	SCOPED_BUF names = {0};

	if (!pmus->core_count) {
		buf_puts(out, "no: there is none, so profiles use cpu-clock\n");
		advise(doctor,
		       "in a virtual machine, have the host pass it through (QEMU: -cpu host)");
		return;
	}
	vec_each(pmu, &pmus->all)
		if (pmu->is_core)
			buf_printf(&names, "%s%s", names.size ? ", " : "", pmu->name);
	if (counting)
		use = doctor->user_failure ? "not open to this user" : "cannot count cycles";
	else if (sampling)
		use = "counts but cannot sample, so profiles use cpu-clock";
	buf_printf(out, "%s: %s (%s)\n", counting ? "no" : "yes", use, buf_string(&names));
}

static void examine_tracefs(struct doctor *doctor, struct catalog *catalog)
{
	struct buf *out = topic(doctor, "Tracepoints");
	struct error err;

	if (!catalog_load(catalog, CATEGORY_TRACEPOINT, &err)) {
		char *remedy = err.message;

		buf_printf(out, "no: %s\n", strsep(&remedy, ";"));
		if (remedy)
			advise(doctor, remedy + 1);
	} else if (host_paranoia() >= 0 || doctor->kernel_failure) {
		buf_puts(out, "no: tracefs can be read, but they may not be recorded\n");
		if (host_paranoia() >= 0)
			advise(doctor, "sysctl kernel.perf_event_paranoid=-1");
	} else {
		buf_printf(out, "yes: %zu in tracefs\n", catalog->entries.count);
	}
}

static void examine_btf(struct doctor *doctor)
{
	bool has_btf = access("/sys/kernel/btf/vmlinux", R_OK) == 0;

	buf_puts(topic(doctor, "BTF"), has_btf ? "yes: enum names in tracepoints are resolved\n"
					       : "no: some tracepoints print ? for enum names\n");
	if (!has_btf)
		advise(doctor, "use a kernel with CONFIG_DEBUG_INFO_BTF, or read with --btf FILE");
}

/* The programs are loaded, attached to nothing, and unloaded again. */
static void examine_bpf(struct doctor *doctor)
{
	struct error why;
	const struct target none = {0};
	struct programs *programs =
		programs_load(&(struct program_needs){&none, .unwinds_samples = true}, &why);
	struct buf *out = topic(doctor, "BPF");

	if (programs)
		buf_puts(out, "yes: stacks are unwound in the kernel, at any depth\n");
	else
		buf_printf(out, "no: stacks are unwound from copies, because %s\n", why.message);
	programs_free(programs);
}

/* Hidden addresses read as zeroes. So do the per-CPU symbols that may come first. */
static bool kallsyms_shows_addresses(FILE *file)
{
	char line[1024];

	while (fgets(line, sizeof(line), file))
		if (strstr(line, " T ") || strstr(line, " t "))
			return strtoull(line, NULL, 16) != 0;
	return false;
}

static void examine_symbols(struct doctor *doctor)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	int64_t restriction = host_setting("kptr_restrict", 0);
	const char *remedy = "sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1, or "
			     "CAP_SYSLOG";
	struct buf *out = topic(doctor, "Kernel symbols");

	if (!file) {
		buf_puts(out, "no: /proc/kallsyms cannot be read\n");
		advise(doctor, "read with --vmlinux FILE or --kallsyms FILE");
		return;
	}
	if (kallsyms_shows_addresses(file)) {
		buf_puts(out, "yes: from /proc/kallsyms\n");
	} else {
		buf_printf(out,
			   "no: /proc/kallsyms hides addresses (kernel.kptr_restrict is %" PRId64
			   ")\n",
			   restriction);
		advise(doctor,
		       restriction > 1 ? "sysctl kernel.kptr_restrict=1, and CAP_SYSLOG" : remedy);
	}
	fclose(file);
}

static void examine_locked_memory(struct doctor *doctor)
{
	uint64_t bytes = host_lockable_bytes();
	uint64_t for_each_cpu = bytes / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct buf *out = topic(doctor, "Locked memory");

	if (bytes == UINT64_MAX)
		buf_puts(out, "no limit on the rings\n");
	else
		buf_printf(out, "%" PRIu64 " KB of rings for each CPU\n", for_each_cpu >> 10);
	if (for_each_cpu <= AMPLE_RING_BYTES)
		advise(doctor,
		       "for deep stacks and high rates, raise ulimit -l or kernel.perf_event_mlock_kb");
}

void doctor_examine(struct buf *out)
{
	struct doctor doctor = {
		.out = out,
		.user_failure = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, false),
		.kernel_failure = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, true),
	};
	SCOPED(catalog_free) struct catalog catalog;
	int system_failure = doctor.kernel_failure;

	if (!system_failure && host_paranoia() > 0)
		system_failure = EACCES;
	catalog_init(&catalog);
	examine_user(&doctor);
	examine_container(&doctor);
	examine_reach(&doctor, "Own programs", doctor.user_failure, 2,
		      "profiles and counts of user code");
	examine_reach(&doctor, "Kernel code", doctor.kernel_failure, 1,
		      "kernel stacks and counts of context switches");
	examine_reach(&doctor, "Whole system", system_failure, 0, "-a, -C and -G");
	examine_pmu(&doctor, &catalog.events.pmus);
	examine_tracefs(&doctor, &catalog);
	examine_btf(&doctor);
	examine_bpf(&doctor);
	examine_symbols(&doctor);
	examine_locked_memory(&doctor);
}
