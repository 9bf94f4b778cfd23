#include "machine/jit_files.h"

#include "base/file.h"
#include "object/jit_map.h"

struct reading {
	range_map *names;
	struct arena *arena;
};

static struct code_name *either(struct arena *arena, struct code_name *old,
				const struct code_name *new)
{
	if (old->ambiguous || streq(old->name, new->name))
		return old;
	struct code_name both = {
		.name = arena_printf(arena, "[ambiguous: %s or %s]", old->name, new->name),
		.size = old->size,
		.ambiguous = true,
	};

	return arena_copy(arena, &both, sizeof(both));
}

static void add_symbol(void *context, const struct jit_symbol *symbol)
{
	struct reading *reading = context;
	struct code_name *name = ARENA_NEW(reading->arena, struct code_name);
	uint64_t end = symbol->start + symbol->size;

	name->name = arena_copy(reading->arena, symbol->name.data, symbol->name.size);
	name->size = symbol->size;
	for (uint64_t at = symbol->start; at < end;) {
		const struct range *old = range_map_from(reading->names, at);
		struct range part = {at, end, symbol->start, name};

		if (old && old->start <= at)
			part = (struct range){at, MIN(end, old->end), old->bias,
					      either(reading->arena, old->owner, name)};
		else if (old)
			part.end = MIN(end, old->start);
		range_map_set(reading->names, part);
		at = part.end;
	}
}

static bool read_one(const char *path,
		     size_t (*parse)(struct bytes, size_t, jit_symbol_fn *, void *),
		     struct reading *reading)
{
	SCOPED_FD fd = strstr(path, "/../") ? -1 : file_open_regular(path);
	SCOPED(file_unmap) struct bytes file = {0};

	return fd >= 0 && file_map(fd, &file) && parse(file, 0, add_symbol, reading) > 0;
}

void jit_files_read(const struct recording *recording, const char *root, int32_t pid,
		    const char *dump_path, range_map *names, struct arena *arena)
{
	struct reading reading = {names, arena};
	SCOPED_FREE char *attachment = xasprintf("perf-map-%d", pid);

	if (jit_parse_perf_map(recording_attachment(recording, attachment), 0, add_symbol,
			       &reading) ||
	    !root)
		return;
	SCOPED_FREE char *map = xasprintf("%s/tmp/perf-%d.map", root, pid);
	SCOPED_FREE char *dump = dump_path ? xasprintf("%s/%s", root, dump_path) : NULL;

	if (!dump || !read_one(dump, jit_parse_dump, &reading))
		read_one(map, jit_parse_perf_map, &reading);
}
