#include "stack/calls.h"

#include "object/image_facts.h"
#include "stack/tail_facts.h"
#include "symbol/symbolizer.h"

enum {
	MOST_MAPPINGS = 4096, /* beyond them, no name is looked for in a process's files */
	SCOPE_CACHE_SIZE = 256,
};

/* It repeats the location's code, so that a plain call costs no look into another table. */
struct known_location {
	const struct image *image; /* NULL if no call is checked that leads here */
	uint64_t offset;
	uint64_t called_start; /* see struct call_outlook */
	uint32_t called_size;
	uint32_t function;     /* the id of its start, plus 1; 0 until that is needed */
	uint32_t plain_callee; /* the latest function that it called with nothing to add */
	bool is_known, is_missing;
	bool has_call;    /* that may lead elsewhere than to the next frame */
	bool needs_facts; /* only they can say so, and one may come with any later sample */
};

/* Two locations that are neighbours in a stack, or would be but for a mark of missing frames. */
struct pair {
	uint32_t caller, callee;
	bool is_over_mark;
};

struct link {
	uint32_t id;
	bool depends_on_scope; /* the answers are in `scoped_links` */
	bool is_airtight;
	uint32_t callee_member;
	uint32_t count;
	const uint32_t *locations; /* outermost first */
};

struct cached_scope {
	uint64_t space_id;
	uint32_t scope; /* plus 1 */
};

struct calls {
	struct locations *locations;
	struct tail_finder *finder;

	VEC(struct known_location) known;
	struct map settled;      /* is_settled(), by the address of an image */
	struct intern functions; /* struct code */
	struct map links;        /* by the caller's location and the callee's function */
	struct map scoped_links; /* by the id of such a link, and a scope */
	struct arena arena;

	/* A scope is the list of files that a process has mapped. */
	const struct space *space;
	struct intern scopes;
	struct cached_scope cached_scopes[SCOPE_CACHE_SIZE];
	image_list images;

	struct tail_path carried;
	VEC(uint32_t) location_ids;
	VEC(uint64_t) ips;
};

struct call_table {
	struct locations *locations;
};

struct call_table *call_table_new(struct locations *locations)
{
	struct call_table *table = NEW(struct call_table);

	table->locations = locations;
	return table;
}

void call_table_free(struct call_table *table)
{
	free(table);
}

struct calls *calls_new(struct call_table *table)
{
	struct locations *locations = table->locations;
	struct calls *calls = NEW(struct calls);

	calls->locations = locations;
	calls->finder = tail_finder_new(locations_symbolizer(locations));
	return calls;
}

void calls_free(struct calls *calls)
{
	map_free(&calls->settled);
	map_free(&calls->links);
	map_free(&calls->scoped_links);
	arena_free(&calls->arena);
	tail_finder_free(calls->finder);
	vec_free(&calls->known);
	intern_free(&calls->functions);
	intern_free(&calls->scopes);
	vec_free(&calls->images);
	vec_free(&calls->carried.frames);
	vec_free(&calls->location_ids);
	vec_free(&calls->ips);
	free(calls);
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE((*(struct image *const *)left)->id, (*(struct image *const *)right)->id);
}

static const image_list *list_images(void *context)
{
	struct calls *calls = context;
	image_list *images = &calls->images;
	size_t seen = 0, kept = 0;

	images->count = 0;
	range_map_each(range, &calls->space->images) {
		struct image *image = range->owner;

		if (++seen > MOST_MAPPINGS) {
			images->count = 0;
			break;
		}
		if (image->key.kind == IMAGE_FILE)
			vec_push(images, image);
	}
	vec_sort(images, compare_ids);
	vec_each(image, images)
		if (!kept || *image != images->items[kept - 1])
			images->items[kept++] = *image;
	images->count = kept;
	return images;
}

static uint32_t find_scope(struct calls *calls)
{
	uint64_t id = calls->space->id;
	struct cached_scope *cached = &calls->cached_scopes[id % SCOPE_CACHE_SIZE];

	if (cached->space_id != id || !cached->scope) {
		const image_list *images = list_images(calls);

		cached->space_id = id;
		cached->scope =
			1 + intern_add(&calls->scopes, images->count ? (void *)images->items : "",
				       images->count * sizeof(struct image *));
	}
	return cached->scope;
}

/* Without DWARF we could find nothing that the recorder has not. */
static bool is_settled(struct calls *calls, struct image *image)
{
	union map_value *known = map_find(&calls->settled, (uintptr_t)image);

	if (!known) {
		known = map_slot(&calls->settled, (uintptr_t)image);
		known->number =
			image_has_all_facts(image) &&
			!symbolizer_has_source(locations_symbolizer(calls->locations), image);
	}
	return known->number;
}

/* The kernel patches its calls, so its file does not tell where they go. */
static void learn_location(struct calls *calls, uint32_t id, struct known_location *known)
{
	const struct location *location = locations_get(calls->locations, id);

	known->is_known = true;
	known->is_missing = location->flags & LOCATION_MISSING;
	if (location->mode != MODE_USER || !location->code.image ||
	    location->flags & LOCATION_SIGNAL)
		return;
	known->image = location->code.image;
	known->offset = location->code.offset;
	if (!(location->flags & LOCATION_RETURN) || location->code.name)
		return;
	struct call_outlook outlook = {0};

	if (!is_settled(calls, location->code.image))
		outlook = tail_finder_look(calls->finder, location);
	known->has_call = outlook.has_code && !outlook.is_blind;
	known->needs_facts = !outlook.has_code;
	known->called_start = outlook.start;
	known->called_size = (uint32_t)outlook.size;
}

/* The result lasts until the next call. */
static inline struct known_location *know(struct calls *calls, uint32_t id)
{
	struct known_location *known = vec_slot(&calls->known, id);

	if (UNLIKELY(!known->is_known))
		learn_location(calls, id, known);
	return known;
}

static uint32_t function_at(struct calls *calls, uint32_t id)
{
	struct known_location *known = know(calls, id);

	if (!known->function) {
		struct code start = tail_callee_of(calls->locations,
						   &locations_get(calls->locations, id)->code);

		known->function = 1 + intern_add(&calls->functions, &start, sizeof(start));
	}
	return known->function;
}

static struct link *make_link(struct calls *calls, const struct tail_path *path)
{
	struct link *link = ARENA_NEW(&calls->arena, struct link);
	uint32_t *locations = arena_alloc(&calls->arena, path->frames.count * sizeof(*locations));

	link->callee_member = path->callee_member;
	link->is_airtight = path->is_airtight;
	link->locations = locations;
	vec_each(frame, &path->frames) {
		struct location location = {
			.code = {.image = frame->image, .offset = frame->offset},
			.mode = MODE_USER,
			.flags = LOCATION_TAIL_CALL | (frame->is_placed ? 0 : LOCATION_UNPLACED),
			.member = frame->member,
		};

		locations[link->count++] = locations_add(calls->locations, &location);
	}
	return link;
}

static bool may_tell_more(struct calls *calls, struct image *image, uint64_t offset)
{
	return image->key.kind == IMAGE_FILE &&
	       (!is_settled(calls, image) ||
		symbolizer_find_fold(locations_symbolizer(calls->locations), image, offset));
}

/* A recording does not say which folded function ran, or what DWARF shows on the way. */
static bool files_may_tell_more(struct calls *calls, const struct code *callee)
{
	vec_each(frame, &calls->carried.frames)
		if (may_tell_more(calls, frame->image, frame->offset))
			return true;
	return may_tell_more(calls, callee->image, callee->offset);
}

/* The files tell at least what a recorder could, unless one of them is gone. */
static struct link *work_out(struct calls *calls, struct pair pair)
{
	struct tail_question question = {locations_get(calls->locations, pair.caller),
					 locations_get(calls->locations, pair.callee), list_images,
					 calls};
	const struct code *function =
		(const void *)intern_key(&calls->functions, function_at(calls, pair.callee) - 1)
			.data;
	struct tail_path *carried = &calls->carried;
	const struct tail_path *found = carried;

	carried->frames.count = 0;
	carried->asked_for_images = false;
	bool is_carried = tail_facts_find(&question, function, carried);

	if (!is_settled(calls, question.caller->code.image) ||
	    (is_carried && (pair.is_over_mark || files_may_tell_more(calls, function))))
		found = tail_finder_run(calls->finder, &question);
	struct link *link =
		make_link(calls, carried->frames.count > found->frames.count ? carried : found);

	link->depends_on_scope = found->asked_for_images || carried->asked_for_images;
	return link;
}

static const struct link *find_link(struct calls *calls, struct pair pair, uint32_t function)
{
	union map_value *slot = map_slot(
		&calls->links, map_key_pair(pair.caller, function << 1 | pair.is_over_mark));
	bool is_new = !slot->pointer;

	if (is_new) {
		struct link *link = slot->pointer = work_out(calls, pair);

		link->id = (uint32_t)calls->links.count;
	}
	struct link *first = slot->pointer;

	if (!first->depends_on_scope)
		return first;
	slot = map_slot(&calls->scoped_links, map_key_pair(first->id, find_scope(calls)));
	if (!slot->pointer)
		slot->pointer = is_new ? first : work_out(calls, pair);
	return slot->pointer;
}

/* `near` has the addresses of the frames around it, whose mappings are tried first. */
static uint64_t address_of(const struct calls *calls, const struct code *code,
			   const uint64_t near[2])
{
	const range_map *images = &calls->space->images;
	size_t seen = 0;

	for (int i = 0; i < 2; i++) {
		const struct range *range = range_map_find(images, near[i]);

		if (range && range->owner == code->image &&
		    code->offset + range->bias - range->start < range->end - range->start)
			return code->offset + range->bias;
	}
	range_map_each(range, images) {
		if (range->owner == code->image &&
		    code->offset + range->bias - range->start < range->end - range->start)
			return code->offset + range->bias;
		if (++seen == MOST_MAPPINGS)
			break;
	}
	return 0;
}

static uint32_t as_member(struct calls *calls, uint32_t id, uint32_t member)
{
	struct location location = *locations_get(calls->locations, id);

	location.member = member;
	return locations_add(calls->locations, &location);
}

static const struct link *find_addition(struct calls *calls, struct pair pair)
{
	uint32_t function = function_at(calls, pair.callee);

	if (calls->known.items[pair.caller].plain_callee == function)
		return NULL;
	const struct link *link = find_link(calls, pair, function);

	if (link->count || link->callee_member)
		return link;
	if (!link->depends_on_scope)
		calls->known.items[pair.caller].plain_callee = function;
	return NULL;
}

/* NULL if there is nothing to add. */
static inline const struct link *link_between(struct calls *calls, struct pair pair)
{
	const struct known_location *site = know(calls, pair.caller);

	if (!site->has_call &&
	    !(site->needs_facts && image_may_have_facts(site->image, site->offset + 1)))
		return NULL;
	const struct known_location *to = know(calls, pair.callee),
				    *from = &calls->known.items[pair.caller];

	if (LIKELY(to->image == from->image && to->offset - from->called_start < from->called_size))
		return NULL;
	return to->image ? find_addition(calls, pair) : NULL;
}

static void push(struct calls *calls, uint32_t location, uint64_t ip)
{
	vec_push(&calls->location_ids, location);
	vec_push(&calls->ips, ip);
}

static void turn_around(struct calls *calls)
{
	for (size_t i = 0, j = calls->ips.count - 1; i < j; i++, j--) {
		uint32_t location = calls->location_ids.items[i];
		uint64_t ip = calls->ips.items[i];

		calls->location_ids.items[i] = calls->location_ids.items[j];
		calls->location_ids.items[j] = location;
		calls->ips.items[i] = calls->ips.items[j];
		calls->ips.items[j] = ip;
	}
}

/* A frame-pointer walk's mark for frames that it may have skipped goes, if only jumps are left. */
static const struct link *link_over_mark(struct calls *calls, uint32_t caller,
					 const uint32_t *locations, uint32_t mark)
{
	const struct link *link =
		mark && know(calls, locations[mark])->is_missing
			? link_between(calls, (struct pair){caller, locations[mark - 1], true})
			: NULL;

	return link && link->is_airtight ? link : NULL;
}

/* How many of the innermost frames are left when the first one needs a change. */
static uint32_t skip_plain_calls(struct calls *calls, struct addressed_stack stack)
{
	uint32_t left = stack.count ? stack.count - 1 : 0;

	while (left &&
	       !link_between(calls, (struct pair){stack.locations[left], stack.locations[left - 1],
						  false}) &&
	       !link_over_mark(calls, stack.locations[left], stack.locations, left - 1))
		left--;
	return left;
}

/* From the root, as the call site of a folded function counts only once its own name is known. */
struct addressed_stack calls_complete(struct calls *calls, const struct space *space,
				      struct addressed_stack stack)
{
	calls->space = space;
	uint32_t left = skip_plain_calls(calls, stack);

	if (!left)
		return stack;
	calls->location_ids.count = calls->ips.count = 0;
	for (uint32_t i = stack.count; i-- > left;)
		push(calls, stack.locations[i], stack.ips[i]);
	for (uint32_t i = left; i--;) {
		uint32_t caller = *vec_last(&calls->location_ids);
		const struct link *link =
			link_between(calls, (struct pair){caller, stack.locations[i], false});

		if (!link && (link = link_over_mark(calls, caller, stack.locations, i)))
			i--;
		uint64_t near[] = {stack.ips[i], *vec_last(&calls->ips)};

		for (uint32_t j = 0; link && j < link->count; j++)
			push(calls, link->locations[j],
			     address_of(calls,
					&locations_get(calls->locations, link->locations[j])->code,
					near));
		push(calls,
		     link && link->callee_member
			     ? as_member(calls, stack.locations[i], link->callee_member)
			     : stack.locations[i],
		     stack.ips[i]);
	}
	turn_around(calls);
	return (struct addressed_stack){calls->location_ids.items, calls->ips.items,
					(uint32_t)calls->ips.count};
}
