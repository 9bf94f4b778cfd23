#include "record/events/uprobe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "record/events/uprobe_site.h"

enum {
	EVENT_NAME_MAX = 63 /* the kernel's limit */
};

/* A name without a slash is a file here, or else a command. */
static char *locate_program(const char *program)
{
	const char *path = getenv("PATH");
	SCOPED_STRING_LIST folders = {0};

	if (path && !strchr(program, '/') && access(program, F_OK) != 0)
		string_list_split(&folders, path, ":");
	vec_each(folder, &folders) {
		char *candidate = xasprintf("%s/%s", *folder, program);

		if (access(candidate, X_OK) == 0)
			return candidate;
		free(candidate);
	}
	return xstrdup(program);
}

/* The kernel takes only C identifiers: "ns::f(int)" becomes "ns_f_int". */
static char *event_name_for(const char *function)
{
	struct buf name = {0};
	bool separate = isdigit((unsigned char)*function);

	for (const char *at = function; *at && name.size + 2 <= EVENT_NAME_MAX; at++) {
		if (!isalnum((unsigned char)*at) && *at != '_') {
			separate = true;
			continue;
		}
		if (separate)
			buf_putc(&name, '_');
		separate = false;
		buf_putc(&name, *at);
	}
	return buf_string(&name);
}

static bool undefine(int tracefs, const char *command)
{
	return tracefs_append(tracefs, "uprobe_events", command) || errno != EBUSY;
}

/* The program is named by a descriptor, because a definition cannot hold spaces. */
static bool define(int tracefs, const char *event, bool on_return, const char *path,
		   const offset_list *offsets, struct error *err)
{
	SCOPED_FD program = file_open_regular(path);

	if (program < 0)
		return error_errno(err, "cannot open %s", path);
	vec_each(offset, offsets) {
		SCOPED_FREE char *definition =
			xasprintf("%c:%s /proc/self/fd/%d:0x%" PRIx64 "%s\n", on_return ? 'r' : 'p',
				  event, program, *offset, on_return ? " retval=$retval" : "");

		if (tracefs_append(tracefs, "uprobe_events", definition))
			continue;
		if (errno == EACCES || errno == EPERM)
			return error_set(err, "a uprobe needs root");
		if (errno == ENOENT)
			return error_set(err, "this kernel lacks CONFIG_UPROBE_EVENTS");
		return error_errno(err, "the kernel refused a uprobe in %s", path);
	}
	return true;
}

static struct uprobe *install(int tracefs, bool on_return, const char *path, const char *function,
			      const offset_list *offsets, struct error *err)
{
	SCOPED_FREE char *system = tracefs_unique_name("");
	SCOPED_FREE char *name = event_name_for(function);
	SCOPED_FREE char *event = xasprintf("%s/%s", system, name);
	SCOPED_FREE char *removal = xasprintf("-:%s\n", event);
	struct tracefs_janitor janitor;

	if (!tracefs_janitor_start(&janitor, tracefs, undefine, removal)) {
		error_errno(err, "cannot start a process");
		return NULL;
	}
	if (!define(tracefs, event, on_return, path, offsets, err)) {
		tracefs_janitor_dismiss(&janitor);
		return NULL;
	}

	struct uprobe *uprobe = NEW(struct uprobe);

	uprobe->name = xasprintf("%s:%s", on_return ? "uretprobe" : "uprobe", name);
	uprobe->kernel_name = xasprintf("%s:%s", system, name);
	uprobe->janitor = janitor;
	return uprobe;
}

struct uprobe *uprobe_add(int tracefs, const char *spec, struct error *err)
{
	const char *program = strchr(spec, ':') + 1, *colon = strchr(program, ':');

	if (!colon || colon == program || !colon[1]) {
		error_usage(err, "a uprobe is written uprobe:PROGRAM:FUNCTION");
		return NULL;
	}

	SCOPED_FREE char *name = xstrndup(program, (size_t)(colon - program));
	SCOPED_FREE char *path = locate_program(name);
	offset_list offsets = {0};
	struct uprobe *uprobe = NULL;

	if (uprobe_find_sites(path, colon + 1, &offsets, err))
		uprobe = install(tracefs, starts_with(spec, "uretprobe:"), path, colon + 1,
				 &offsets, err);
	vec_free(&offsets);
	return uprobe;
}

void uprobe_remove(struct uprobe *uprobe)
{
	tracefs_janitor_dismiss(&uprobe->janitor);
	free(uprobe->name);
	free(uprobe->kernel_name);
	free(uprobe);
}
