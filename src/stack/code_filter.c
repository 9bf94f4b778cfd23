#include "stack/code_filter.h"

#include "stack/function_name.h"

/* A comma may be part of a name, as in "f(int, char)", so the lists cannot be split beforehand. */
static bool lists_function(const string_list *symbols, const struct function *function)
{
	vec_each(list, symbols)
		for (const char *at = *list; *at; at += strspn(at, ",")) {
			if (function_is_named(function, at, ","))
				return true;
			at += strcspn(at, ",");
		}
	return false;
}

bool filter_passes_code(const struct filter *filter, struct locations *locations, uint32_t location)
{
	const struct image *image = locations_get(locations, location)->code.image;

	if (filter->dsos.count &&
	    !string_list_has(&filter->dsos, location_dso(locations_get(locations, location))) &&
	    !(image && string_list_has(&filter->dsos, image->key.path)))
		return false;
	if (!filter->symbols.count)
		return true;
	struct frames frames = locations_frames(locations, location);

	for (uint32_t i = 0; i < frames.count; i++)
		if (lists_function(&filter->symbols,
				   locations_function(locations, frames.items[i].function)))
			return true;
	return false;
}

bool filter_passes_sample(const struct filter *filter, const struct event *event, const char *comm,
			  struct locations *locations, uint32_t stack_id)
{
	if (!filter_passes_moment(filter, event) || !filter_passes_task(filter, event, comm))
		return false;
	if (!filter_chooses_code(filter))
		return true;
	struct stack stack = locations_stack(locations, stack_id);

	return stack.count && filter_passes_code(filter, locations, stack.locations[0]);
}
