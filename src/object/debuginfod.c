#include "object/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/file.h"

struct debuginfod_client;

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct debuginfod_client *(*begin)(void);
	int (*find)(struct debuginfod_client *, const unsigned char *id, int size, char **path);
	void (*end)(struct debuginfod_client *);

	if (!urls || !*urls || !id->size)
		return NULL;

	/* It brings some thirty libraries along, not all of which can be unloaded. */
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return NULL;
	*(void **)&begin = dlsym(library, "debuginfod_begin");
	*(void **)&end = dlsym(library, "debuginfod_end");
	*(void **)&find =
		dlsym(library, part == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
							     : "debuginfod_find_debuginfo");
	struct debuginfod_client *client = begin && end && find ? begin() : NULL;
	char *path = NULL;

	if (client) {
		SCOPED_FD fd = find(client, id->bytes, id->size, &path);

		if (fd < 0)
			path = NULL;
		end(client);
	}
	dlclose(library);
	return path;
}
