#include "stack/calls.h"

#include "base/shared_vec.h"
#include "stack/tail_path.h"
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
	_Atomic(uint32_t) function;     /* the id of its start, plus 1; 0 until that is needed */
	_Atomic(uint32_t) plain_callee; /* the latest function that it called with nothing to add */
	atomic_bool is_known;
	bool is_missing;
	bool has_call;    /* that may lead elsewhere than to the next frame */
	bool needs_facts; /* only they can say so, and one may come with any later sample */
};

/* Two locations that are neighbours in a stack, or would be but for a mark of missing frames. */
struct pair {
	uint32_t caller, callee;
	bool is_over_mark;
};

struct link {
	bool depends_on_scope; /* the answers are in `scoped_links` */
	bool is_airtight;
	uint32_t callee_member;
	uint32_t count;
	uint32_t locations[]; /* outermost first */
};

struct cached_scope {
	uint64_t space_id;
	uint32_t scope; /* plus 1 */
};

struct call_table {
	struct locations *locations;

	pthread_mutex_t lock; /* for the making of a known location */
	SHARED_VEC(struct known_location) known;
	struct shared_map settled;      /* is_settled(), by the address of an image */
	struct intern functions;        /* struct tail_callee */
	struct shared_map links;        /* by the caller's location and the callee's function */
	struct shared_map scoped_links; /* by such a link, and a scope */
	struct intern scopes;           /* each a list of the files that a process has mapped */
};

struct calls {
	struct call_table *table;
	struct locations *locations;
	struct tail_finder *finder;

	const struct space *space;
	struct cached_scope cached_scopes[SCOPE_CACHE_SIZE];
	image_list images;

	struct tail_path carried;
	struct buf link;
	struct addressed_stack from_root;
};

struct call_table *call_table_new(struct locations *locations)
{
	struct call_table *table = NEW(struct call_table);

	table->locations = locations;
	return table;
}

void call_table_free(struct call_table *table)
{
	shared_vec_free(&table->known);
	shared_map_free(&table->settled, NULL);
	intern_free(&table->functions);
	shared_map_free(&table->links, NULL);
	shared_map_free(&table->scoped_links, NULL);
	intern_free(&table->scopes);
	free(table);
}

struct calls *calls_new(struct call_table *table)
{
	struct calls *calls = NEW(struct calls);

	calls->table = table;
	calls->locations = table->locations;
	calls->finder = tail_finder_new(locations_symbolizer(table->locations));
	return calls;
}

void calls_free(struct calls *calls)
{
	tail_finder_free(calls->finder);
	buf_free(&calls->link);
	vec_free(&calls->images);
	vec_free(&calls->carried.frames);
	vec_free(&calls->from_root.locations);
	vec_free(&calls->from_root.ips);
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
		cached->scope = 1 + intern_add(&calls->table->scopes,
					       images->count ? (void *)images->items : "",
					       images->count * sizeof(struct image *));
	}
	return cached->scope;
}

/* Without DWARF we could find nothing that the recorder has not. */
static bool is_settled(struct calls *calls, struct image *image)
{
	return shared_map_memo(
		&calls->table->settled, (uintptr_t)image, bool,
		image_has_all_facts(image) &&
			!symbolizer_has_source(locations_symbolizer(calls->locations), image));
}

/* The kernel patches its calls, so its file does not tell where they go. */
static void learn_location(struct calls *calls, uint32_t id, struct known_location *known)
{
	const struct location *location = locations_get(calls->locations, id);
	bool is_checked = location->mode == MODE_USER && location->code.image &&
			  !(location->flags & LOCATION_SIGNAL);
	bool is_return = is_checked && location->flags & LOCATION_RETURN && !location->code.name;
	struct call_outlook outlook = {0};

	if (is_return && !is_settled(calls, location->code.image))
		outlook = tail_finder_look(calls->finder, location);
	HOLD(&calls->table->lock);
	if (known->is_known)
		return;
	known->is_missing = location->flags & LOCATION_MISSING;
	known->image = is_checked ? location->code.image : NULL;
	known->offset = location->code.offset;
	known->has_call = outlook.has_code && !outlook.is_blind;
	known->needs_facts = is_return && !outlook.has_code;
	known->called_start = outlook.start;
	known->called_size = (uint32_t)outlook.size;
	known->is_known = true;
}

static inline struct known_location *know(struct calls *calls, uint32_t id)
{
	struct known_location *known = shared_vec_slot(&calls->table->known, id);

	if (UNLIKELY(!known->is_known))
		learn_location(calls, id, known);
	return known;
}

static uint32_t function_at(struct calls *calls, uint32_t id)
{
	struct known_location *known = know(calls, id);

	if (!known->function) {
		struct tail_callee callee =
			tail_callee_of(&locations_get(calls->locations, id)->code);

		known->function = 1 + intern_add(&calls->table->functions, &callee, sizeof(callee));
	}
	return known->function;
}

/* The result lasts until the next call. */
static struct link *make_link(struct calls *calls, const struct tail_path *path)
{
	struct link link = {.is_airtight = path->is_airtight,
			    .callee_member = path->callee_member,
			    .count = (uint32_t)path->frames.count};

	calls->link.size = 0;
	buf_put(&calls->link, &link, sizeof(link));
	vec_each(frame, &path->frames) {
		struct location location = {
			.code = {.image = frame->image, .offset = frame->offset},
			.mode = MODE_USER,
			.flags = LOCATION_TAIL_CALL | (frame->is_placed ? 0 : LOCATION_UNPLACED),
			.member = frame->member,
		};
		uint32_t id = locations_add(calls->locations, &location);

		buf_put(&calls->link, &id, sizeof(id));
	}
	return (struct link *)calls->link.data;
}

static bool may_tell_more(struct calls *calls, struct image *image, uint64_t offset)
{
	return image->key.kind == IMAGE_FILE &&
	       (!is_settled(calls, image) ||
		symbolizer_find_fold(locations_symbolizer(calls->locations), image, offset));
}

/* A recording does not say which folded function ran, or what DWARF shows on the way. */
static bool files_may_tell_more(struct calls *calls, const struct tail_callee *callee)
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
	const struct tail_callee *function =
		(const void *)intern_key(&calls->table->functions,
					 function_at(calls, pair.callee) - 1)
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
	struct call_table *table = calls->table;
	uint64_t key = map_key_pair(pair.caller, function << 1 | pair.is_over_mark);
	const struct link *link = shared_map_get(&table->links, key), *made = NULL;

	if (!link) {
		made = work_out(calls, pair);
		link = shared_map_add_copy(&table->links, key, made, calls->link.size);
	}
	if (!link->depends_on_scope)
		return link;
	key = hash_pair(key, find_scope(calls));
	link = shared_map_get(&table->scoped_links, key);
	if (link)
		return link;
	if (!made)
		made = work_out(calls, pair);
	return shared_map_add_copy(&table->scoped_links, key, made, calls->link.size);
}

/* `near` has the addresses of the frames around it, whose mappings are tried first. */
static uint64_t address_of(const struct calls *calls, uint32_t id, const uint64_t near[2])
{
	const struct code *code = &locations_get(calls->locations, id)->code;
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

static uint32_t as_member(struct calls *calls, uint32_t id, const struct link *link)
{
	if (!link || !link->callee_member)
		return id;
	struct location location = *locations_get(calls->locations, id);

	location.member = link->callee_member;
	return locations_add(calls->locations, &location);
}

static const struct link *find_addition(struct calls *calls, struct pair pair)
{
	struct known_location *site = know(calls, pair.caller);
	uint32_t function = function_at(calls, pair.callee);

	if (site->plain_callee == function)
		return NULL;
	const struct link *link = find_link(calls, pair, function);

	if (link->count || link->callee_member)
		return link;
	if (!link->depends_on_scope)
		site->plain_callee = function;
	return NULL;
}

/* A quick test for "no". */
static inline bool may_add(const struct known_location *site, const struct known_location *to)
{
	if (LIKELY(to->image == site->image && to->offset - site->called_start < site->called_size))
		return false;
	return to->image &&
	       (site->has_call ||
		(site->needs_facts && image_may_have_facts(site->image, site->offset + 1)));
}

/* NULL if there is nothing to add. */
static const struct link *link_between(struct calls *calls, struct pair pair)
{
	return may_add(know(calls, pair.caller), know(calls, pair.callee))
		       ? find_addition(calls, pair)
		       : NULL;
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
static uint32_t skip_plain_calls(struct calls *calls, const uint32_t *locations, uint32_t count)
{
	if (count < 2)
		return 0;
	const struct known_location *site = know(calls, locations[count - 1]), *to;

	for (uint32_t left = count - 1; left; left--, site = to) {
		struct pair pair = {locations[left], locations[left - 1], false};

		to = know(calls, pair.callee);
		if ((may_add(site, to) && find_addition(calls, pair)) ||
		    (to->is_missing && link_over_mark(calls, pair.caller, locations, left - 1)))
			return left;
	}
	return 0;
}

/* From the root, as the call site of a folded function counts only once its own name is known. */
void calls_complete(struct calls *calls, const struct space *space, struct addressed_stack *stack)
{
	struct addressed_stack *made = &calls->from_root;
	const uint32_t *ids = stack->locations.items;
	const uint64_t *ips = stack->ips.items;

	calls->space = space;
	uint32_t left = skip_plain_calls(calls, ids, (uint32_t)stack->ips.count);

	if (!left)
		return;
	made->locations.count = made->ips.count = 0;
	for (size_t i = stack->ips.count; i-- > left;)
		addressed_push(made, ids[i], ips[i]);
	for (uint32_t i = left; i--;) {
		uint32_t caller = *vec_last(&made->locations);
		const struct link *link = link_between(calls, (struct pair){caller, ids[i], false});

		if (!link && (link = link_over_mark(calls, caller, ids, i)))
			i--;
		uint64_t near[] = {ips[i], *vec_last(&made->ips)};

		for (uint32_t j = 0; link && j < link->count; j++)
			addressed_push(made, link->locations[j],
				       address_of(calls, link->locations[j], near));
		addressed_push(made, as_member(calls, ids[i], link), ips[i]);
	}
	stack->locations.count = stack->ips.count = 0;
	for (size_t i = made->ips.count; i--;)
		addressed_push(stack, made->locations.items[i], made->ips.items[i]);
}
