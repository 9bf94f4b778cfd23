#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

enum { LINE_SIZE = 1024 }; /* enough for the fields that we read */

/* As proc(5) numbers them. */
enum { STATE = 3, PARENT, GROUP, USER = 14, SYSTEM, CHILDREN_USER, CHILDREN_SYSTEM };
enum { STARTED = 22, PROCESSOR = 39 };

const char *proc_read(uint32_t tid, const char *name, struct buf *text)
{
	SCOPED_FREE char *path = xasprintf("/proc/%u/task/%u/%s", tid, tid, name);
	struct error ignored;

	text->size = 0;
	return file_read(path, text, &ignored) ? buf_string(text) : "";
}

int64_t proc_status_number(const char *status, const char *key)
{
	SCOPED_FREE char *label = xasprintf("\n%s:\t", key);
	const char *line = strstr(status, label);

	return line ? strtoll(memrchr(line + 1, '\t', strcspn(line + 1, "\n")), NULL, 10) : -1;
}

int64_t task_status_number(uint32_t tid, const char *key)
{
	SCOPED_BUF status = {0};

	return proc_status_number(proc_read(tid, "status", &status), key);
}

/* A recorder asks for these of every thread, many times a second: one read, and no allocation. */
static char *read_line(const char *path_format, uint32_t id, char line[static LINE_SIZE])
{
	snprintf(line, LINE_SIZE, path_format, id, id);
	SCOPED_FD fd = open(line, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, line, LINE_SIZE - 1);

	line[MAX(size, 0)] = '\0';
	return line;
}

bool task_schedstat(uint32_t tid, struct schedstat *stat)
{
	char line[LINE_SIZE], *at = read_line("/proc/%u/task/%u/schedstat", tid, line);

	if (!*at)
		return false;
	stat->cpu_ns = strtoull(at, &at, 10);
	stat->run_delay_ns = strtoull(at, &at, 10);
	stat->turns = strtoull(at, NULL, 10);
	/* Where the accounts are switched off, no task has ever had a turn. */
	return stat->turns;
}

static bool read_stat(const char *path_format, uint32_t id, struct proc_stat *stat)
{
	const uint64_t tick_ns = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
	/* The name before the state may hold any character. */
	char line[LINE_SIZE], *at = strrchr(read_line(path_format, id, line), ')');
	uint64_t fields[PROCESSOR + 1];

	if (!at || strlen(at) < strlen(") R "))
		return false;
	char state = at[2];

	at += strlen(") R");
	for (size_t i = STATE + 1; i <= PROCESSOR; i++)
		fields[i] = strtoull(at, &at, 10);
	*stat = (struct proc_stat){
		.state = state,
		.parent = (uint32_t)fields[PARENT],
		.group = (uint32_t)fields[GROUP],
		.cpu = (uint32_t)fields[PROCESSOR],
		.user_ns = fields[USER] * tick_ns,
		.system_ns = fields[SYSTEM] * tick_ns,
		.children_user_ns = fields[CHILDREN_USER] * tick_ns,
		.children_system_ns = fields[CHILDREN_SYSTEM] * tick_ns,
		.started = fields[STARTED] * tick_ns,
	};
	return true;
}

bool process_stat(uint32_t pid, struct proc_stat *stat)
{
	return read_stat("/proc/%u/stat", pid, stat);
}

bool thread_stat(uint32_t tid, struct proc_stat *stat)
{
	return read_stat("/proc/%u/task/%u/stat", tid, stat);
}

char task_state(uint32_t tid)
{
	struct proc_stat stat = {0};

	thread_stat(tid, &stat);
	return stat.state;
}

void folder_numbers(const char *path, number_list *numbers)
{
	DIR *folder = opendir(path);
	uint64_t number;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (parse_u64(entry->d_name, &number))
			vec_push(numbers, (uint32_t)number);
	closedir(folder);
}

void process_threads(uint32_t pid, number_list *tids)
{
	SCOPED_FREE char *folder = xasprintf("/proc/%u/task", pid);

	folder_numbers(folder, tids);
}

uint32_t process_living_thread(uint32_t pid, uint32_t except)
{
	SCOPED_VEC number_list tids = {0};
	char byte;

	process_threads(pid, &tids);
	vec_each(tid, &tids)
		if (*tid != except &&
		    (process_memory_read((int32_t)*tid, 0, &byte, 1) || errno != ESRCH))
			return *tid;
	return 0;
}
