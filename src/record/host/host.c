#include "record/host/host.h"

#include <dirent.h>
#include <link.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

int counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		 unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, group_fd,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int64_t host_setting(const char *name, int64_t fallback)
{
	SCOPED_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
	SCOPED_FREE char *line = file_read_line(path);

	return line ? strtoll(line, NULL, 10) : fallback;
}

static void read_cpus(const char *path, number_list *cpus)
{
	SCOPED_FREE char *line = file_read_line(path);

	if (line && parse_number_list(line, cpus))
		return;
	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		vec_push(cpus, (uint32_t)cpu);
}

void host_online_cpus(number_list *cpus)
{
	read_cpus("/sys/devices/system/cpu/online", cpus);
}

void host_present_cpus(number_list *cpus)
{
	read_cpus("/sys/devices/system/cpu/present", cpus);
}

static bool in_first_user_namespace(void)
{
	SCOPED_FREE char *map = file_read_line("/proc/self/uid_map");

	return !map || ends_with(map, " 4294967295");
}

bool host_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1) &&
	       in_first_user_namespace();
}

bool host_is_in_first_namespace(enum namespace_kind kind)
{
	const char *path = kind == NAMESPACE_PID ? "/proc/self/ns/pid" : "/proc/self/ns/user";
	struct stat status;

	/* Their inodes are the same in every kernel. */
	return stat(path, &status) != 0 || status.st_ino == (ino_t)0xeffffffc + kind;
}

int64_t host_paranoia(void)
{
	if (host_has_capability(CAP_PERFMON) || host_has_capability(CAP_SYS_ADMIN))
		return -1;
	return host_setting("perf_event_paranoid", 2);
}

uint64_t host_lockable_bytes(void)
{
	uint64_t for_each_cpu = (uint64_t)host_setting("perf_event_mlock_kb", 516) << 10;
	struct rlimit limit = {0};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || host_has_capability(CAP_IPC_LOCK) ||
	    host_setting("perf_event_paranoid", 2) < 0)
		return UINT64_MAX;
	return limit.rlim_cur + for_each_cpu * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

/* Its section headers come last. */
struct bytes host_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	return bytes_of(header,
			header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize
			       : 0);
}

size_t host_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

uint64_t host_cycles(void)
{
	uint64_t cycles = 0;

#if defined(__x86_64__) || defined(__i386__)
	cycles = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
#endif
	return cycles;
}

uint64_t host_rest_until(uint64_t cpu_ns)
{
	const uint64_t rest_to_work = 50;

	return clock_now_ns() + rest_to_work * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

const struct arch *host_arch(void)
{
	struct utsname names;

	return uname(&names) == 0 ? arch_by_name(names.machine) : NULL;
}

void host_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void close_all_but(uint32_t first, const uint32_t *kept, size_t count)
{
	uint32_t end = MAX(first, kept[count - 1] + 1);

	if (syscall(SYS_close_range, end, ~0U, 0) < 0)
		end = (uint32_t)sysconf(_SC_OPEN_MAX);
	for (uint32_t fd = first; fd < end; fd++) {
		while (count > 1 && *kept < fd)
			kept++, count--;
		if (fd != *kept)
			close((int)fd);
	}
}

/* Since Linux 6.12 a short time slice earns an early turn, and anyone may ask for one. */
static void shorten_slice(uint64_t slice_ns)
{
	/* The kernel's struct sched_attr, which older C libraries do not declare. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = {.size = sizeof(attr), .policy = SCHED_OTHER, .nice = -10, .runtime = slice_ns};

	if (sched_getscheduler(0) != SCHED_OTHER)
		return;
	if (syscall(SYS_sched_setattr, 0, &attr, 0) != 0) {
		attr.nice = getpriority(PRIO_PROCESS, 0);
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
}

void host_make_thread_prompt(void)
{
	shorten_slice(500 * NS_PER_US);
}

void host_make_thread_urgent(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
		shorten_slice(100 * NS_PER_US);
}

bool host_bind_thread(uint32_t cpu)
{
	SCOPED_FREE cpu_set_t *set = xcalloc(1, CPU_ALLOC_SIZE(cpu + 1));

	CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
	return sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set) == 0;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

void folder_names(const char *path, string_list *names)
{
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		vec_push(names, xstrdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
}

void file_lines(const char *path, string_list *lines)
{
	SCOPED_BUF text = {0};
	struct error ignored;

	file_read(path, &text, &ignored);
	string_list_split(lines, buf_string(&text), "\n");
}
