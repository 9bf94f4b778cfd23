#include "cli/python.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "output/script/python.h"

#define STARTER_PATH "perf-script.py"

enum { ROWS_FD = 3 };

/* Leaves the writing end of its pipe in `*fd`. */
static bool start_python(const char *script, struct operands arguments, pid_t *pid, int *fd,
			 struct error *err)
{
	SCOPED_FREE const char **argv = xcalloc(arguments.count + 5, sizeof(*argv));
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(err, "cannot make a pipe");
	SCOPED_FD reading_end = ends[0];

	*fd = ends[1];
	argv[0] = "python3";
	argv[1] = "-c";
	argv[2] = asset_python_runner_py;
	argv[3] = script;
	memcpy(argv + 4, arguments.words, arguments.count * sizeof(*argv));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, reading_end, ROWS_FD);
	int failure = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	errno = failure;
	return !failure || error_errno(err, "-s needs python3, which cannot be run");
}

static bool check_script(const char *script, struct error *err)
{
	if (ends_with(script, ".pl") || starts_with(script, "perl:"))
		return error_usage(err, "-s: sonde runs Python scripts, not Perl");
	return access(script, R_OK) == 0 || error_errno(err, "cannot read the script %s", script);
}

int python_run_script(struct reading *reading, const char *script, struct operands arguments)
{
	struct error *err = &reading->err;
	SCOPED_FD rows = -1;
	pid_t python;
	int status = 0;

	if (starts_with(script, "python:"))
		script += strlen("python:");
	reading->options.symbol_detail |= SYMBOL_LINES;
	if (!check_script(script, err) || !reading_open(reading) ||
	    !start_python(script, arguments, &python, &rows, err))
		return cli_fail(err);
	/* A script may end before the recording does; its status tells how. */
	signal(SIGPIPE, SIG_IGN);
	reading->out.fd = rows;
	reading_print_all(reading, script_python_new(reading->session, &reading->out));
	sink_flush(&reading->out);
	reading->out.write_error = 0;
	close_fd(&rows);
	waitpid(python, &status, 0);
	if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)) {
		error_set(err, "the script %s failed", script);
		reading->failed = true;
	}
	return reading_finish(reading);
}

int python_write_starter(struct reading *reading, const char *language)
{
	struct error *err = &reading->err;

	reading_skip_stacks(reading);
	if (!streq(language, "python") && !streq(language, "py")) {
		error_usage(err, "-g: sonde writes scripts in python, not in %s", language);
	} else if (access(STARTER_PATH, F_OK) == 0) {
		error_set(err, STARTER_PATH " exists and may hold your work; move it away first");
	} else if (reading_open(reading) && reading_open_output(reading, STARTER_PATH)) {
		SCOPED(intern_free) struct intern kinds = {0};
		struct resolved_event resolved;

		buf_puts(&reading->out.buf, python_starter_preamble);
		for (uint32_t seen = 0; reading_next(reading, &resolved);
		     seen = intern_count(&kinds))
			if (resolved.format &&
			    intern_add(&kinds, &resolved.kind, sizeof(resolved.kind)) == seen)
				python_starter_put_handler(&reading->out.buf, resolved.format);
		cli_say("wrote " STARTER_PATH "; run it with sonde script -s " STARTER_PATH);
		return reading_finish(reading);
	}
	return cli_fail(err);
}
