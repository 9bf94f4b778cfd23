#include "base/alloc.h"
#include "base/map.h"
#include "tracefmt/description.h"

struct trace_catalog {
	struct trace_target target;
	struct arena arena;
	struct map formats;
};

struct trace_catalog *trace_catalog_new(const struct trace_target *target)
{
	struct trace_catalog *catalog = NEW(struct trace_catalog);

	catalog->target = *target;
	catalog->target.word_size = target->word_size == 4 ? 4 : 8;
	return catalog;
}

void trace_catalog_free(struct trace_catalog *catalog)
{
	if (!catalog)
		return;
	map_free(&catalog->formats);
	arena_free(&catalog->arena);
	free(catalog);
}

const struct trace_format *trace_catalog_add(struct trace_catalog *catalog, const char *system,
					     struct bytes text, struct error *err)
{
	struct trace_format *format = ARENA_NEW(&catalog->arena, struct trace_format);
	struct bytes print_fmt;

	format->system = arena_strdup(&catalog->arena, system);
	if (!description_parse(text, &catalog->target, &catalog->arena, format, &print_fmt, err))
		return NULL;
	map_slot(&catalog->formats, format->id)->pointer = format;
	return format;
}

const struct trace_format *trace_catalog_find(const struct trace_catalog *catalog, uint32_t id)
{
	return map_get(&catalog->formats, id);
}

bool trace_format_teaches(const struct trace_catalog *catalog, const struct trace_format *format)
{
	(void)catalog, (void)format;
	return false;
}

void trace_catalog_learn(struct trace_catalog *catalog, const struct trace_format *format,
			 struct bytes record)
{
	(void)catalog, (void)format, (void)record;
}

unsigned trace_format_print(struct trace_catalog *catalog, const struct trace_format *format,
			    struct bytes record, struct buf *out)
{
	(void)catalog;
	trace_format_print_raw(format, record, out);
	return 0;
}

bool trace_format_print_field(struct trace_catalog *catalog, const struct trace_format *format,
			      const struct trace_field *field, struct bytes record, struct buf *out)
{
	(void)catalog, (void)format, (void)field, (void)record, (void)out;
	return false;
}

void trace_catalog_extract_btf(struct trace_catalog *catalog, struct buf *out)
{
	(void)catalog, (void)out;
}

void trace_catalog_learn_page(struct trace_catalog *catalog, uint64_t pfn, uint64_t page)
{
	(void)catalog, (void)pfn, (void)page;
}

void trace_catalog_put_variables(const struct trace_catalog *catalog, struct buf *out)
{
	(void)catalog, (void)out;
}
