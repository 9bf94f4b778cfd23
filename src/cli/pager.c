#include "cli/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/file.h"
#include "base/parse.h"
#include "config.h"

static bool is_installed(const char *program)
{
	SCOPED_STRING_LIST folders = {0};

	if (strchr(program, '/'))
		return access(program, X_OK) == 0;
	string_list_split(&folders, getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin", ":");
	vec_each(folder, &folders) {
		SCOPED_FREE char *path = xasprintf("%s/%s", *folder, program);

		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}

/* A pager that is not there must not swallow the output. Only the shell can judge a script. */
static bool is_usable(const char *command)
{
	SCOPED_FREE char *first = xstrndup(command, strcspn(command, " \t"));

	return *first && !streq(command, "cat") &&
	       (strpbrk(first, "=$~'\"(`") || is_installed(first));
}

/* Another thread may still write, so the descriptor must not become another file's. */
static void wait_for_pager(void *context)
{
	struct pager *pager = context;

	if (dup2(open("/", O_PATH), pager->fd) >= 0)
		pager->fd = -1;
	pager_finish(pager);
}

bool pager_start(struct pager *pager)
{
	const char *command = getenv("PAGER") ? getenv("PAGER") : "less";
	posix_spawn_file_actions_t files;
	int ends[2];

	if (!is_usable(command) || pipe2(ends, O_CLOEXEC) != 0)
		return false;
	/* For less: leave if it all fits, pass colours, cut long lines, and keep the screen. */
	SCOPED_FREE char *script =
		xasprintf("trap : INT; export LESS=\"${LESS-FRSX}\"; %s", command);
	const char *argv[] = {"sh", "-c", script, NULL};

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
	if (posix_spawn(&pager->pid, "/bin/sh", &files, NULL, (char *const *)argv, environ) != 0) {
		pager->pid = 0;
		close_fd(&ends[1]);
	}
	posix_spawn_file_actions_destroy(&files);
	close_fd(&ends[0]);
	pager->fd = ends[1];
	if (!pager->pid)
		return false;
	/* Ctrl-C is now the pager's, and warnings must still be printed after it was left early. */
	signal(SIGINT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	fatal_set_cleanup(wait_for_pager, pager);
	return true;
}

void pager_finish(struct pager *pager)
{
	if (!pager->pid)
		return;
	fatal_set_cleanup(NULL, NULL);
	close_fd(&pager->fd);
	while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
		;
	pager->pid = 0;
	signal(SIGINT, SIG_DFL);
}

bool colour_choice_parse(void *choice, const char *text, struct error *err)
{
	static const char *const names[] = {
		[COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never"};
	int found = FIND_WORD(text ? text : "always", names);

	*(enum colour_choice *)choice = (enum colour_choice)MAX(found, 0);
	return found >= 0 || error_usage(err, "'%s' is none of auto, always and never", text);
}

bool is_capable_terminal(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && type && *type && !streq(type, "dumb");
}

bool colour_choice_applies(enum colour_choice choice)
{
	const char *refusal = getenv("NO_COLOR");

	if (choice != COLOUR_AUTO)
		return choice == COLOUR_ALWAYS;
	return !(refusal && *refusal) && is_capable_terminal(STDOUT_FILENO);
}

bool browser_is_default(void)
{
	return HAVE_NCURSES && is_capable_terminal(STDOUT_FILENO);
}
