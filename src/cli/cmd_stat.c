#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <time.h>
#include <unistd.h>

#include "base/ending.h"
#include "base/file.h"
#include "base/sink.h"
#include "cli/command.h"
#include "cli/record_flags.h"
#include "output/stat.h"
#include "record/host/workload.h"
#include "record/stat/events.h"
#include "record/stat/stat.h"

struct job {
	struct record_flags flags;
	struct stat_options run;
	struct stat_layout layout;
	unsigned detail;
	uint64_t repeat; /* 0: until interrupted */
	const char *before, *after;
	bool by_cpu, by_thread, scale, summary, no_events, sync, quiet;

	const char *output;
	bool append;
	uint64_t log_fd;
	int output_fd;
	struct sink out;

	struct buf title;
	uint64_t intervals, runs, failed_runs;
	int status;
	bool interrupted;
};

static void job_free(struct job *job)
{
	record_flags_free(&job->flags);
	buf_free(&job->title);
	buf_free(&job->out.buf);
	close_fd(&job->output_fd);
}

static bool add_detail(void *detail, const char *unused, struct error *err)
{
	(void)unused, (void)err;
	++*(unsigned *)detail;
	return true;
}

static bool set_milliseconds(void *ns, const char *text, struct error *err)
{
	return parse_duration(text, NS_PER_MS, ns) ||
	       error_usage(err, "'%s' is not a time such as 500 (in ms) or 10s", text);
}

static bool check_options(const struct job *job, struct error *err)
{
	const struct stat_options *run = &job->run;

	if (job->by_cpu && !target_is_cpu_wide(run->target))
		return error_usage(err, "-A needs -a, -C or -G");
	if (job->by_thread && !target_is_attached(run->target))
		return error_usage(err, "--per-thread needs -p or -t");
	if (job->layout.separator && (job->layout.json || !*job->layout.separator))
		return error_usage(err, "-x needs a separator, and excludes --json");
	if (job->repeat != 1 && (!run->command || run->interval_ns))
		return error_usage(err, "-r needs a command, and excludes -I");
	if (!run->interval_ns && (run->interval_count || job->summary))
		return error_usage(err, "--interval-count and --summary need -I");
	if (job->no_events && (job->flags.events.specs.count || job->detail))
		return error_usage(err, "-n excludes -e and -d");
	if (job->output && job->log_fd != STDERR_FILENO)
		return error_usage(err, "-o excludes --log-fd");
	return !(run->all_user && run->all_kernel) ||
	       error_usage(err, "--all-user excludes --all-kernel");
}

static bool parse(struct job *job, int argc, char **argv, struct error *err)
{
	static const struct usage usage = {
		.command = "stat",
		.synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]",
		.description =
			"Counts events for a command and its children, or for what already runs, and\n"
			"prints the counts on standard error. What cannot be measured says so, and why.\n"
			"It returns the command's status.",
		.examples = "sonde stat -- make -j8\n"
			    "sonde stat -r 10 -e '{cycles,instructions}' -- ./program\n"
			    "sonde stat -I 1000 -p 4242\n"
			    "sonde stat -a -A -x, -e 'sched:sched_switch' -- sleep 5",
		.takes_command = true,
	};
	struct stat_options *run = &job->run;
	const struct option runs[] = {
		OPT_NUMBER('r', "repeat", &job->repeat, "N",
			   "The mean and spread of N runs; 0 prints each until Ctrl-C"),
		OPT_STRING(0, "pre", &job->before, "COMMAND", "A shell command before each run"),
		OPT_STRING(0, "post", &job->after, "COMMAND", "A shell command after each run"),
		OPT_FLAG('S', "sync", &job->sync, "Call sync() before each run"),
		OPT_CALLBACK('D', "delay", set_milliseconds, &run->delay_ns, "MS",
			     "Wait before counting"),
		OPT_CALLBACK(0, "timeout", set_milliseconds, &run->timeout_ns, "MS",
			     "Stop after counting this long"),
		OPT_CALLBACK('I', "interval-print", set_milliseconds, &run->interval_ns, "MS",
			     "Print the counts of each interval"),
		OPT_NUMBER(0, "interval-count", &run->interval_count, "N",
			   "Stop after N intervals"),
		OPT_FLAG(0, "summary", &job->summary, "Print the totals after the intervals"),
		OPT_END,
	};
	const struct option output[] = {
		OPT_FLAG('A', "no-aggr", &job->by_cpu, "A row for each CPU"),
		OPT_FLAG(0, "per-thread", &job->by_thread, "A row for each thread of -p or -t"),
		OPT_STRING('x', "field-separator", &job->layout.separator, "SEP",
			   "Separated values"),
		OPT_FLAG('j', "json", &job->layout.json, "A JSON object a line"),
		OPT_FLAG(0, "json-output", &job->layout.json, NULL),
		OPT_FLAG(0, "scale", &job->scale,
			 "Estimate multiplexed counts (default; or --no-scale)"),
		OPT_FLAG('B', "big-num", &job->layout.group_digits,
			 "Group digits as the locale does (default; or --no-big-num)"),
		OPT_STRING('o', "output", &job->output, "FILE", "Write here; - is standard output"),
		OPT_FLAG(0, "append", &job->append, "Add to the file of -o"),
		OPT_NUMBER(0, "log-fd", &job->log_fd, "N", "Write to this descriptor"),
		OPT_FLAG(0, "quiet", &job->quiet, "Print no counts"),
		OPT_END,
	};
	const struct option options[] = {
		OPT_GROUP(job->flags.event_options, NULL),
		OPT_CALLBACK('d', "detailed", add_detail, &job->detail, NULL,
			     "Add cache events; more with -dd and -ddd"),
		OPT_FLAG('n', "null", &job->no_events, "Count nothing, and only take the time"),
		OPT_FLAG('i', "no-inherit", &run->no_inherit,
			 "Leave out new threads and child processes"),
		OPT_FLAG(0, "all-user", &run->all_user, "As :u on every event"),
		OPT_FLAG(0, "all-kernel", &run->all_kernel, "As :k on every event"),
		OPT_GROUP(job->flags.target_options, "What to count, if not the command"),
		OPT_GROUP(runs, "Runs and intervals"),
		OPT_GROUP(output, "Output"),
		OPT_END,
	};
	struct operands operands;

	if (!options_parse(&usage, options, argc, argv, &operands, err) ||
	    !record_flags_finish(&job->flags, &operands, err))
		return false;
	run->command = job->flags.capture.command;
	return check_options(job, err) &&
	       (job->no_events ||
		stat_events_complete(&job->flags.events, run->target, job->detail, err));
}

static void put_numbers(struct buf *title, const char *opening, const number_list *numbers)
{
	buf_puts(title, opening);
	for (size_t i = 0; i < numbers->count; i++)
		buf_printf(title, "%s%u", i ? "," : "", numbers->items[i]);
}

static const char *make_title(struct job *job)
{
	const struct target *target = job->run.target;
	struct buf *title = &job->title;

	if (target->pids.count)
		put_numbers(title, "process id '", &target->pids);
	else if (target->tids.count)
		put_numbers(title, "thread id '", &target->tids);
	else if (target->cpus.count)
		put_numbers(title, "'CPU(s) ", &target->cpus);
	else if (target_is_cpu_wide(target))
		buf_puts(title, "'system wide");
	else
		for (char *const *word = job->run.command; *word; word++)
			buf_printf(title, "%c%s", title->size ? ' ' : '\'', *word);
	buf_putc(title, '\'');
	return buf_string(title);
}

static bool open_output(struct job *job, struct error *err)
{
	struct stat_layout *layout = &job->layout;
	time_t now = time(NULL);
	char date[32];

	layout->title = make_title(job);
	layout->cgroup = job->run.target->cgroup;
	layout->show_spread = job->repeat > 1;
	if (layout->separator && streq(layout->separator, "\\t"))
		layout->separator = "\t";
	if (stat_layout_is_text(layout) && layout->group_digits)
		setlocale(LC_NUMERIC, "");
	if (!job->output || streq(job->output, "-")) {
		job->out =
			sink_for_fd(job->output ? STDOUT_FILENO : (int)MIN(job->log_fd, INT_MAX));
		return fcntl(job->out.fd, F_GETFD) >= 0 ||
		       error_errno(err, "cannot write to descriptor %d", job->out.fd);
	}
	job->output_fd = sink_create_file(job->output, job->append ? O_APPEND : O_TRUNC, err);
	if (job->output_fd < 0)
		return false;
	job->out = sink_for_fd(job->output_fd);
	if (!layout->json)
		buf_printf(&job->out.buf, "# started on %s\n", ctime_r(&now, date));
	return true;
}

static struct stat_table new_table(const struct job *job)
{
	enum stat_split split = job->by_thread ? STAT_BY_THREAD : STAT_TOTAL;

	return (struct stat_table){job->by_cpu ? STAT_BY_CPU : split, .unscaled = !job->scale};
}

static bool print_interval(void *context, const struct counts *counts, const char *omission,
			   uint64_t time_ns)
{
	struct job *job = context;
	SCOPED(stat_table_free) struct stat_table table = new_table(job);

	stat_table_add(&table, counts);
	stat_table_note_omission(&table, omission);
	stat_table_finish(&table);
	if (!job->quiet)
		stat_write_interval(&job->out.buf, &table, &job->layout, time_ns, job->intervals++);
	sink_flush(&job->out);
	return !job->out.write_error;
}

static bool run_hook(const char *script, struct error *err)
{
	char *argv[] = {(char[]){"sh"}, (char[]){"-c"}, (char *)script, NULL};
	struct workload shell;

	if (!script)
		return true;
	ending_hold();
	if (!workload_prepare(&shell, argv, false, err) || !workload_start(&shell, err))
		return false;
	if (workload_await(&shell))
		return !shell.status || error_set(err, "'%s' ended with %d", script, shell.status);
	struct workload_end end = workload_finish(&shell);

	command_end_say(&end, true);
	return error_set(err, "'%s' was interrupted", script);
}

/* Standard error may be where a program reads the counts. */
static bool may_remark(const struct job *job)
{
	return stat_layout_is_text(&job->layout) || job->output;
}

static bool run_once(struct job *job, struct stat_table *table, struct error *err)
{
	struct stat_outcome outcome;

	if (!run_hook(job->before, err))
		return false;
	if (job->sync)
		sync();
	bool ok = stat_run(&job->run, &job->flags.events, &outcome, err);
	job->interrupted = outcome.interrupted;
	command_end_say(&outcome.command, job->quiet || !may_remark(job));
	/* A run that was cut short would spoil the mean of the whole ones. */
	if (ok && !(outcome.interrupted && table->elapsed_ns.count)) {
		stat_table_add(table, &outcome.counts);
		stat_table_note_omission(table, outcome.omission);
		job->runs++;
		job->failed_runs += outcome.command.status != 0;
	}
	if (outcome.command.status)
		job->status = outcome.command.status;
	counts_free(&outcome.counts);
	return ok && run_hook(job->after, err);
}

static bool run_and_print(struct job *job, struct error *err)
{
	SCOPED(stat_table_free) struct stat_table table = new_table(job);
	bool ok;

	do
		ok = run_once(job, &table, err);
	while (ok && !job->interrupted && table.elapsed_ns.count < job->repeat);
	stat_table_finish(&table);
	if (table.elapsed_ns.count && !job->quiet && (!job->intervals || job->summary))
		stat_write(&job->out.buf, &table, &job->layout, job->summary);
	sink_flush(&job->out);
	return ok;
}

static int run(int argc, char **argv)
{
	SCOPED(job_free)
	struct job job = {
		.run = {&job.flags.capture.target, .on_interval = print_interval, .context = &job},
		.layout.group_digits = true,
		.repeat = 1,
		.scale = true,
		.log_fd = STDERR_FILENO,
		.output_fd = -1,
	};
	struct error err;
	bool ok;

	record_flags_init(&job.flags);
	job.flags.events.takes_timers = true;
	if (!parse(&job, argc, argv, &err) || !open_output(&job, &err))
		return cli_fail(&err);
	do
		ok = run_and_print(&job, &err);
	while (ok && !job.repeat && !job.interrupted && !job.out.write_error);
	if (job.out.write_error)
		ok = error_set(&err, "cannot write the counts to %s: %s",
			       job.output ? job.output : "their descriptor",
			       error_cause(job.out.write_error));
	if (job.runs > 1 && job.failed_runs && may_remark(&job))
		cli_say("warning: the command failed in %" PRIu64 " of %" PRIu64 " runs",
			job.failed_runs, job.runs);
	return ok ? job.status : cli_fail(&err);
}

const struct command command_stat = {"stat", "Count events", run};
