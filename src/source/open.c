#include "source/open.h"

#include "perfdata/reader.h"
#include "source/prescan.h"
#include "tracedat/reader.h"

enum { MAGIC_SIZE = 16 };

static struct source *open_by_content(const char *path, struct stat *file, struct error *err)
{
	struct input input;

	if (!streq(path, "-") && stat(path, file) == 0 && S_ISDIR(file->st_mode))
		return perfdata_open_directory(path, err);
	if (!input_open(&input, path, err))
		return NULL;
	*file = input.file;
	if (tracedat_recognize(input_peek(&input, MAGIC_SIZE)))
		return tracedat_open(&input, err);
	return perfdata_open(&input, err);
}

struct source *recording_open(const char *path, struct error *err)
{
	struct stat file;
	struct source *source = open_by_content(path, &file, err);

	if (!source)
		return NULL;
	source->file = file;
	source->can_be_read_twice =
		source->ops->reopen ||
		(!streq(path, "-") && (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)));
	source->prescan = prescan_new();
	return source;
}

void source_close(struct source *source)
{
	prescan_free(source->prescan);
	source->ops->close(source);
}
