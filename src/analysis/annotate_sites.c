#include "analysis/annotate_sites.h"

#include "base/clock.h"
#include "stack/code_filter.h"
#include "stack/frames.h"
#include "symbol/fold.h"

struct site_ref {
	bool is_known;
	uint32_t function, site;
};

struct collector {
	struct sampled_functions *all;
	uint64_t recorded_at;
	struct intern identities;
	struct id_set *seen;
	VEC(struct site_ref) by_location; /* by number in `seen` */
	VEC(uint32_t) last_row; /* by function: the row + 1 that its calls were last counted for */
};

static uint32_t function_at(struct collector *collector, uint32_t location)
{
	struct sampled_functions *all = collector->all;
	const struct code *code = &locations_get(all->locations, location)->code;
	uint32_t id = locations_real_function(all->locations, location);
	const struct function *function = locations_function(all->locations, id);
	struct image_symbol symbol = {function->name, function->start, function->size};
	struct {
		uint64_t start, image, function;
		uint8_t build_id[ALIGN_UP(BUILD_ID_MAX, 8)];
	} identity = {.function = id};

	if (code->name)
		symbol = (struct image_symbol){function->name, code->name_start, code->name->size};
	else if (code->image && function->named)
		image_find_symbol(code->image, code->offset, &symbol);
	uint32_t member = locations_get(all->locations, location)->member;

	if (member)
		symbol.name = fold_symbol(symbolizer_find_fold(locations_symbolizer(all->locations),
							       code->image, code->offset),
					  member);
	identity.start = symbol.start;
	if (code->image && code->image->key.kind == IMAGE_FILE && image_build_id(code->image)->size)
		memcpy(identity.build_id, image_contents_id(code->image).bytes, BUILD_ID_MAX);
	else
		identity.image = (uintptr_t)code->image;
	uint32_t index = intern_add(&collector->identities, &identity, sizeof(identity));

	if (index == all->functions.count)
		vec_push(&all->functions,
			 (struct sampled_function){.function = function,
						   .order = index,
						   .image = code->image,
						   .symbol = symbol.name,
						   .is_member = member,
						   .start = symbol.start,
						   .size = symbol.size,
						   .recorded_at = collector->recorded_at});
	return index;
}

static struct site_ref site_at(struct collector *collector, uint32_t location)
{
	struct sampled_functions *all = collector->all;
	uint32_t number = id_set_add(collector->seen, location);
	struct site_ref *ref = vec_slot(&collector->by_location, number);

	if (!ref->is_known) {
		uint32_t index = function_at(collector, location);
		struct sampled_function *sampled = &all->functions.items[index];
		const struct location *at = locations_get(all->locations, location);

		*ref = (struct site_ref){true, index, (uint32_t)sampled->sites.count};
		vec_push(&sampled->sites, (struct site){.location = location,
							.offset = at->code.offset,
							.is_return = at->flags & LOCATION_RETURN});
	}
	return *ref;
}

/* A frame that the unwinder restored points at its function's start if the call is not certain. */
static bool is_unplaced(const struct locations *locations, const struct sampled_function *sampled,
			const uint32_t *caller)
{
	const struct location *location = locations_get(locations, *caller);

	if (location->flags & LOCATION_UNPLACED)
		return true;
	return sampled->size && location->code.offset == sampled->start && !location->flags &&
	       locations_get(locations, caller[-1])->mode == location->mode;
}

static void add_row(struct collector *collector, struct profile_row row, uint32_t row_number)
{
	struct stack stack = locations_stack(collector->all->locations, row.stack);

	for (uint32_t i = 0; i < stack.count; i++) {
		struct site_ref ref = site_at(collector, stack.locations[i]);
		struct sampled_function *sampled = &collector->all->functions.items[ref.function];
		struct site *site = &sampled->sites.items[ref.site];
		uint32_t *last_row = vec_slot(&collector->last_row, ref.function);

		if (i == 0) {
			weight_add(&site->self, row.weight);
			weight_add(&sampled->self, row.weight);
		} else if (*last_row != row_number) {
			*last_row = row_number;
			weight_add(
				is_unplaced(collector->all->locations, sampled, &stack.locations[i])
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
	return a->calls.period != b->calls.period ? COMPARE(b->calls.period, a->calls.period)
						  : COMPARE(a->order, b->order);
}

/* That of the oldest file. What is live has none, and no source is newer. */
static uint64_t recorded_at(const struct session *session)
{
	uint64_t oldest = UINT64_MAX;

	vec_each(stream, session_streams(session))
		if (S_ISREG((*stream)->source->file.st_mode))
			oldest = MIN(oldest, timespec_ns((*stream)->source->file.st_mtim));
	return oldest;
}

void sampled_functions_collect(struct sampled_functions *all, struct profile *profile,
			       const struct histogram_options *rows)
{
	const struct session *session = profile->keys.session;
	struct collector collector = {all, recorded_at(session), .seen = &profile->locations};

	*all = (struct sampled_functions){.locations = session_locations(session)};
	id_set_clear(collector.seen);
	session_name_all(session);
	for (uint32_t i = 0; i < profile_kind_row_count(profile, rows->kind); i++) {
		struct profile_row row = profile_kind_row(profile, rows->kind, i);

		if (histogram_takes_row(rows, row))
			add_row(&collector, row, i + 1);
	}
	vec_sort(&all->functions, heaviest_first);
	intern_free(&collector.identities);
	vec_free(&collector.by_location);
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
	vec_each(site, &sampled->sites)
		for (struct frame_walk at =
			     walk_frames(all->locations, stack_of_one(&site->location), FROM_LEAF);
		     frame_next(&at);)
			if (at.inline_depth && function_is_named(frame_function(&at), name, ""))
				return NAME_INLINED;
	return NAME_DIFFERS;
}
