/* A function of a language has no instructions to show. Its lines take their place. */
#include "analysis/annotate.h"

enum { CONTEXT_LINES = 8 }; /* before and after each sampled line, within the function */

static int by_number(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

static void add_line(struct annotation *annotation, const char *file, uint32_t number)
{
	vec_push(&annotation->lines, (struct annotated_line){.file = file, .number = number});
}

/* Where the function ends is not known, so the last line is the last with samples. */
static void list_lines(struct annotation *annotation, const struct sampled_function *sampled,
		       const char *file)
{
	SCOPED_VEC VEC(struct site) sites = {0};
	uint32_t first = sampled->function->first_line;
	uint64_t next = 0, context_end = 0;

	vec_each(site, &sampled->sites)
		vec_push(&sites, *site);
	if (first)
		vec_push(&sites, (struct site){.offset = first});
	vec_sort(&sites, by_number);
	vec_each(site, &sites) {
		for (; next && next <= site->offset; next++) {
			if (next > context_end)
				next = MAX(next, site->offset - MIN(site->offset, CONTEXT_LINES));
			add_line(annotation, file, (uint32_t)next);
		}
		if (!annotation->lines.count ||
		    vec_last(&annotation->lines)->number != site->offset)
			add_line(annotation, file, (uint32_t)site->offset);
		next = site->offset ? site->offset + 1 : 0;
		context_end = site->offset + CONTEXT_LINES;
		weight_add(&vec_last(&annotation->lines)->self, site->self);
		weight_add(&vec_last(&annotation->lines)->calls, site->calls);
	}
}

static const char *path_of(const struct function *function)
{
	const char *path = function->file ? function->path : "?";

	return path + (starts_with(path, "file:///") ? strlen("file://") : 0);
}

void annotation_list_source(struct annotation *annotation, const struct sampled_function *sampled,
			    const struct source_search *search)
{
	const struct function *function = sampled->function;
	const char *path = path_of(function);

	annotation->is_source = true;
	list_lines(annotation, sampled, arena_strdup(&annotation->arena, path));
	if (!function->file || MATCHES_ANY(starts_with, path, "<", "[", "node:"))
		string_list_printf(&annotation->notes, "its source is in no file");
	else
		annotation_read_sources(annotation, sampled, search);
	for (uint32_t i = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];

		if (line->text || !weight_is_zero(line->self) || !weight_is_zero(line->calls))
			vec_push(&annotation->instructions,
				 (struct annotated_instruction){
					 line->number, .line = i, .self = line->self,
					 .calls = line->calls, .target_index = NO_ID});
	}
}
