#include "source/open.h"

#include <sys/stat.h>

#include "base/input.h"
#include "perfdata/reader.h"
#include "source/stage.h"
#include "tracedat/reader.h"

enum { MAGIC_SIZE = 16 };

static mode_t file_type(const char *path)
{
	struct stat status;

	return !streq(path, "-") && stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

struct source *recording_open(const char *path, struct error *err)
{
	struct input input;

	if (file_type(path) == S_IFDIR)
		return perfdata_open_directory(path, err);
	if (!input_open(&input, path, err))
		return NULL;
	if (tracedat_recognize(input_peek(&input, MAGIC_SIZE)))
		return tracedat_open(&input, err);
	return perfdata_open(&input, err);
}

bool recording_scan(const char *path, bool (*visit)(void *context, const struct event *event),
		    void *context)
{
	struct error err; /* the first reading reports it */
	mode_t type = file_type(path);
	struct source *source =
		type == S_IFREG || type == S_IFDIR ? recording_open(path, &err) : NULL;

	if (!source)
		return false;
	struct stage *ordered = ordered_stage_new(source);
	const struct event *event;

	for (enum step step; (step = stage_next(ordered, &event, &err)) < STEP_END;)
		if (step == STEP_EVENT && !visit(context, event))
			break;
	stages_free(ordered);
	source->ops->close(source);
	return true;
}
