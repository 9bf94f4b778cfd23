#include "analysis/annotate_sites.h"

#include "pipeline/function_name.h"
#include "symbol/fold.h"

struct site_ref {
	bool is_known;
	uint32_t function, site;
};

struct collector {
	struct sampled_functions *all;
	struct intern identities;
	struct id_set *seen;
	VEC(struct site_ref) by_place; /* by number in `seen` */
	VEC(uint32_t) last_row; /* by function: the row + 1 that its calls were last counted for */
};

static uint32_t function_at(struct collector *collector, uint32_t place)
{
	struct sampled_functions *all = collector->all;
	const struct code *code = &places_get(all->places, place)->code;
	uint32_t id = places_real_function(all->places, place);
	const struct function *function = places_function(all->places, id);
	struct image_symbol symbol = {function->name, function->start, function->size};
	struct {
		uint64_t start, image, function;
		uint8_t build_id[ALIGN_UP(BUILD_ID_MAX, 8)];
	} identity = {.function = id};

	if (code->name)
		symbol = (struct image_symbol){function->name, code->name_start, code->name->size};
	else if (code->image && function->named)
		image_find_symbol(code->image, code->offset, &symbol);
	uint32_t member = places_get(all->places, place)->member;

	if (member)
		symbol.name = fold_symbol(symbolizer_find_fold(places_symbolizer(all->places),
							       code->image, code->offset),
					  member);
	identity.start = symbol.start;
	if (code->image && code->image->key.kind == IMAGE_FILE && image_build_id(code->image)->size)
		memcpy(identity.build_id, image_contents_id(code->image).bytes, BUILD_ID_MAX);
	else
		identity.image = (uintptr_t)code->image;
	uint32_t index = intern_add(&collector->identities, &identity, sizeof(identity));

	if (index == all->functions.count)
		vec_push(&all->functions, (struct sampled_function){.function = function,
								    .image = code->image,
								    .symbol = symbol.name,
								    .is_member = member,
								    .start = symbol.start,
								    .size = symbol.size});
	return index;
}

static struct site_ref site_at(struct collector *collector, uint32_t place)
{
	struct sampled_functions *all = collector->all;
	uint32_t number = id_set_add(collector->seen, place);
	struct site_ref *ref = vec_slot(&collector->by_place, number);

	if (!ref->is_known) {
		uint32_t index = function_at(collector, place);
		struct sampled_function *sampled = &all->functions.items[index];
		const struct place *at = places_get(all->places, place);

		*ref = (struct site_ref){true, index, (uint32_t)sampled->sites.count};
		vec_push(&sampled->sites, (struct site){.place = place,
							.offset = at->code.offset,
							.is_return = at->flags & PLACE_RETURN});
	}
	return *ref;
}

/* A frame that the unwinder restored points at its function's start if the call is not certain. */
static bool is_unplaced(const struct places *places, const struct sampled_function *sampled,
			const uint32_t *caller)
{
	const struct place *place = places_get(places, *caller);

	if (place->flags & PLACE_UNPLACED)
		return true;
	return sampled->size && place->code.offset == sampled->start && !place->flags &&
	       places_get(places, caller[-1])->mode == place->mode;
}

static void add_row(struct collector *collector, struct profile_row row, uint32_t row_number)
{
	struct stack stack = places_stack(collector->all->places, row.stack);

	weight_add(&collector->all->total, row.weight);
	for (uint32_t i = 0; i < stack.count; i++) {
		struct site_ref ref = site_at(collector, stack.places[i]);
		struct sampled_function *sampled = &collector->all->functions.items[ref.function];
		struct site *site = &sampled->sites.items[ref.site];
		uint32_t *last_row = vec_slot(&collector->last_row, ref.function);

		if (i == 0) {
			weight_add(&site->self, row.weight);
			weight_add(&sampled->self, row.weight);
		} else if (*last_row != row_number) {
			*last_row = row_number;
			weight_add(is_unplaced(collector->all->places, sampled, &stack.places[i])
					   ? &sampled->unplaced
					   : &site->calls,
				   row.weight);
			weight_add(&sampled->calls, row.weight);
		}
	}
}

static int heaviest_first(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;

	if (a->self.period != b->self.period)
		return COMPARE(b->self.period, a->self.period);
	return a->calls.period != b->calls.period
		       ? COMPARE(b->calls.period, a->calls.period)
		       : COMPARE(a->sites.items->place, b->sites.items->place);
}

void sampled_functions_collect(struct sampled_functions *all, struct profile *profile,
			       const struct histogram_options *rows)
{
	const struct session *session = profile->keys.session;
	struct collector collector = {.all = all, .seen = &profile->places};

	*all = (struct sampled_functions){.places = session->places};
	id_set_clear(collector.seen);
	places_name_all(session->places, session->options.jobs);
	for (uint32_t i = 0; i < profile_kind_row_count(profile, rows->kind); i++) {
		struct profile_row row = profile_kind_row(profile, rows->kind, i);

		if (histogram_takes_row(rows, row))
			add_row(&collector, row, i + 1);
	}
	vec_sort(&all->functions, heaviest_first);
	intern_free(&collector.identities);
	vec_free(&collector.by_place);
	vec_free(&collector.last_row);
}

void sampled_functions_free(struct sampled_functions *all)
{
	vec_each(sampled, &all->functions)
		vec_free(&sampled->sites);
	vec_free(&all->functions);
}

enum name_match sampled_function_match(const struct sampled_functions *all,
				       const struct sampled_function *sampled, const char *name)
{
	if (function_is_named(sampled->function, name, "") || streq(sampled->symbol, name))
		return NAME_MATCHES;
	vec_each(site, &sampled->sites) {
		struct frames frames = places_frames(all->places, site->place);

		for (uint32_t i = 0; i + 1 < frames.count; i++)
			if (function_is_named(
				    places_function(all->places, frames.items[i].function), name,
				    ""))
				return NAME_INLINED;
	}
	return NAME_DIFFERS;
}
