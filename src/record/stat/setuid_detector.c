#include "record/stat/setuid_detector.h"

#include "base/map.h"
#include "record/perf/counters.h"
#include "record/stat/task_log.h"

enum { RING_BYTES = 256 << 10, TASK_NAME_SIZE = 16 };

/* The times of a task's latest records of each kind; 0 for none. */
struct task {
	uint64_t executed, mapped;
	uint32_t exec_count;
	char name[TASK_NAME_SIZE];
};

struct task_exit {
	uint32_t tid;
	uint64_t time;
};

struct setuid_detector {
	struct task_log log;
	struct counter_set events;
	bool is_watching;
	pid_t command;
	struct map tasks;
	VEC(struct task_exit) exits; /* not yet judged */
	struct escapes escapes;
};

static bool connect_event(void *log, const struct counter *counter, struct error *err)
{
	return task_log_connect(log, counter->fd, (uint32_t)counter->cpu) ||
	       error_errno(err, "cannot watch for set-uid programs");
}

static bool open_events(struct setuid_detector *detector, const struct target *target, bool inherit)
{
	struct event_spec spec = {.name = "dummy", .attr = task_log_attr()};
	struct event_list events = {.specs = {.items = &spec, .count = 1}};
	struct counter_options options = {
		.command = detector->command, .connect = connect_event, .context = &detector->log};
	struct error ignored;

	spec.attr.inherit = inherit;
	spec.attr.comm = spec.attr.comm_exec = spec.attr.mmap = spec.attr.task = 1;
	return counter_set_open(&detector->events, &events, target, &options, &ignored);
}

struct setuid_detector *setuid_detector_new(const struct target *target, pid_t command,
					    bool inherit)
{
	struct setuid_detector *detector = NEW(struct setuid_detector);

	detector->command = command;
	detector->is_watching =
		task_log_open(&detector->log, RING_BYTES) && open_events(detector, target, inherit);
	return detector;
}

void setuid_detector_free(struct setuid_detector *detector)
{
	if (!detector)
		return;
	counter_set_close(&detector->events);
	task_log_close(&detector->log);
	map_free_with_values(&detector->tasks);
	vec_free(&detector->exits);
	string_list_free(&detector->escapes.programs);
	free(detector);
}

static struct task *find_task(struct setuid_detector *detector, uint32_t tid)
{
	union map_value *slot = map_slot(&detector->tasks, tid);

	if (!slot->pointer)
		slot->pointer = NEW(struct task);
	return slot->pointer;
}

static void take_exec(struct task *task, struct task_record record)
{
	task->exec_count++;
	if (record.time < task->executed)
		return;
	task->executed = record.time;
	cursor_skip(&record.body, 2 * sizeof(uint32_t));
	strncpy(task->name, cursor_string(&record.body), sizeof(task->name) - 1);
}

static void take_record(void *context, struct task_record record)
{
	struct setuid_detector *detector = context;

	if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC) {
		take_exec(find_task(detector, record.tid), record);
	} else if (record.type == PERF_RECORD_MMAP) {
		struct task *task = find_task(detector, record.tid);

		task->mapped = MAX(task->mapped, record.time);
	} else if (record.type == PERF_RECORD_EXIT) {
		vec_push(&detector->exits, (struct task_exit){record.tid, record.time});
	}
}

static void judge(struct setuid_detector *detector, struct task_exit ended)
{
	struct task *task = map_get(&detector->tasks, ended.tid);
	struct escapes *escapes = &detector->escapes;

	/* A thread that execs takes over the id of the first thread, which has just ended. */
	if (!task || task->executed > ended.time)
		return;
	/* After a loss, it may be the record of the mapping that is missing. */
	if (task->executed > task->mapped && !detector->log.has_lost) {
		if (!string_list_has(&escapes->programs, task->name))
			vec_push(&escapes->programs, xstrdup(task->name));
		escapes->has_command |=
			ended.tid == (uint32_t)detector->command && task->exec_count == 1;
	}
	map_remove(&detector->tasks, ended.tid);
	free(task);
}

const struct escapes *setuid_detector_look(struct setuid_detector *detector)
{
	task_log_drain(&detector->log, take_record, detector);
	size_t known = detector->exits.count;
	/* What those tasks did before may have gone to a ring that had already had its turn. */
	task_log_drain(&detector->log, take_record, detector);
	for (size_t i = 0; i < known; i++)
		judge(detector, detector->exits.items[i]);
	detector->exits.count -= known;
	for (size_t i = 0; i < detector->exits.count; i++)
		detector->exits.items[i] = detector->exits.items[known + i];
	detector->escapes.may_be_more = !detector->is_watching || detector->log.has_lost;
	return &detector->escapes;
}

void setuid_detector_start(struct setuid_detector *detector)
{
	setuid_detector_look(detector);
	if (!detector->log.has_lost)
		return;
	map_free_with_values(&detector->tasks);
	detector->log.has_lost = false;
}
