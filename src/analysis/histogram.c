/*
 * Stacks differ in addresses far more often than in functions, so rows are first merged into paths
 * of nodes, a node being a function with its frame's key values. Entries are then counted per path.
 */
#include "analysis/histogram.h"

#include "base/map.h"

struct node {
	uint32_t function;
	uint32_t values; /* an id in frame_values; NO_ID for "[cut]", which gets no entry */
	uint32_t is_named;
};

struct location_nodes {
	const uint32_t *nodes;
	uint32_t count;
	uint32_t self; /* the node of a sample that was taken here */
};

/* A path's key: these two, and then its nodes. */
enum { PATH_CONTEXT, PATH_SELF, PATH_NODES };

struct builder {
	struct histogram *histogram;
	struct sort_keys *keys;
	struct locations *locations;
	struct intern nodes, paths;
	struct id_set *seen;
	VEC(struct location_nodes) by_location; /* by number in `seen` */
	VEC(struct weight) path_weights;
	VEC(uint32_t) key;
	struct map entry_by_values; /* to an index + 1 */
	VEC(uint32_t) last_path;    /* by entry: the path + 1 that it was last counted for */
	uint32_t cut_node, no_address_node;
};

static uint32_t add_node(struct builder *builder, struct frame frame)
{
	struct sort_keys *keys = builder->keys;
	uint64_t values[MOST_SORT_KEYS] = {0};

	for (const struct sort_column *column = keys->columns; column < keys->columns + keys->count;
	     column++)
		if (column->key->of_frame)
			values[column->slot] = frame.function == NO_ID
						       ? SORT_UNKNOWN
						       : column->key->of_frame(keys, frame);
	struct node node = {frame.function,
			    intern_add(&builder->histogram->frame_values, values,
				       keys->frame_count * sizeof(*values)),
			    frame.function != NO_ID &&
				    locations_function(builder->locations, frame.function)->named};

	return intern_add(&builder->nodes, &node, sizeof(node));
}

static struct node node_at(const struct builder *builder, uint32_t id)
{
	return *(const struct node *)intern_key(&builder->nodes, id).data;
}

static const struct location_nodes *nodes_of(struct builder *builder, uint32_t location)
{
	uint32_t number = id_set_add(builder->seen, location);
	struct location_nodes *known = vec_slot(&builder->by_location, number);

	if (LIKELY(known->count))
		return known;
	struct frames frames = locations_frames(builder->locations, location);
	uint32_t *nodes = arena_alloc(&builder->nodes.storage, frames.count * sizeof(*nodes));
	struct frame self = frames.items[0];

	for (uint32_t i = 0; i < frames.count; i++)
		nodes[i] = add_node(builder, frames.items[i]);
	/* As in perf: time goes to the real function, and to the innermost line. */
	self.function = frames.items[frames.count - 1].function;
	*known = (struct location_nodes){nodes, frames.count, add_node(builder, self)};
	return known;
}

static void add_row(struct builder *builder, struct profile_row row)
{
	const struct histogram_options *options = &builder->histogram->options;
	struct stack stack = locations_stack(builder->locations, row.stack);
	uint32_t depth = options->max_stack ? MIN(stack.count, options->max_stack) : stack.count;
	uint32_t context = intern_add(&builder->histogram->contexts, row.values,
				      (builder->keys->sample_count - options->hidden_keys) *
					      sizeof(*row.values));
	uint32_t self = stack.count ? nodes_of(builder, stack.locations[0])->self
				    : builder->no_address_node;

	builder->key.count = 0;
	vec_push(&builder->key, context);
	vec_push(&builder->key, self);
	if (options->children || options->chains) {
		for (uint32_t i = 0; i < depth; i++) {
			const struct location_nodes *nodes = nodes_of(builder, stack.locations[i]);

			for (uint32_t j = 0; j < nodes->count; j++)
				vec_push(&builder->key, nodes->nodes[j]);
		}
		if (stack_end_is_cut(stack.end) || depth < stack.count)
			vec_push(&builder->key, builder->cut_node);
	}
	uint32_t path = intern_add(&builder->paths, builder->key.items,
				   builder->key.count * sizeof(uint32_t));

	weight_add(vec_slot(&builder->path_weights, path), row.weight);
}

static uint32_t entry_for(struct builder *builder, uint32_t context, struct node node)
{
	struct histogram *histogram = builder->histogram;
	union map_value *index =
		map_slot(&builder->entry_by_values, map_key_pair(context, node.values));

	if (!index->number) {
		struct histogram_entry entry = {
			.sample_values =
				(const uint64_t *)intern_key(&histogram->contexts, context).data,
			.frame_values =
				(const uint64_t *)intern_key(&histogram->frame_values, node.values)
					.data,
			.function = node.function,
			.depth = UINT32_MAX,
			.order = (uint32_t)histogram->entries.count,
		};

		vec_push(&histogram->entries, entry);
		vec_push(&builder->last_path, 0);
		index->number = histogram->entries.count;
	}
	histogram->entries.items[index->number - 1].is_named |= node.is_named;
	return (uint32_t)index->number - 1;
}

static void count_use(struct builder *builder, uint32_t index, struct path_use use, uint32_t depth)
{
	struct histogram *histogram = builder->histogram;
	struct histogram_entry *entry = &histogram->entries.items[index];
	const struct path *path = &histogram->paths.items[use.path];

	if (builder->last_path.items[index] == use.path + 1)
		return;
	builder->last_path.items[index] = use.path + 1;
	weight_add(&entry->children, path->weight);
	entry->depth = MIN(entry->depth, depth);
	if (histogram->options.chains && path->count)
		vec_push(&entry->uses, use);
}

static void count_path(struct builder *builder, uint32_t id)
{
	struct histogram *histogram = builder->histogram;
	struct bytes bytes = intern_key(&builder->paths, id);
	const uint32_t *key = (const uint32_t *)bytes.data, *nodes = key + PATH_NODES;
	uint32_t count = (uint32_t)(bytes.size / sizeof(*key)) - PATH_NODES;
	uint32_t *functions = arena_alloc(&histogram->arena, count * sizeof(*functions));
	struct weight weight = builder->path_weights.items[id];
	bool from_leaf = histogram->options.callee_order;
	uint32_t self = entry_for(builder, key[PATH_CONTEXT], node_at(builder, key[PATH_SELF]));

	vec_push(&histogram->paths, (struct path){functions, count, weight});
	weight_add(&histogram->entries.items[self].self, weight);
	weight_add(&histogram->total, weight);
	count_use(builder, self, (struct path_use){id, from_leaf ? 0 : count - 1}, count);
	for (uint32_t step = 0; step < count; step++) {
		uint32_t at = from_leaf ? step : count - 1 - step;
		struct node node = node_at(builder, nodes[at]);

		functions[at] = node.function;
		if (histogram->options.children && node.values != NO_ID)
			count_use(builder, entry_for(builder, key[PATH_CONTEXT], node),
				  (struct path_use){id, at}, count - at);
	}
}

static int heaviest_first(const void *left, const void *right)
{
	const struct histogram_entry *a = left, *b = right;

	if (a->children.period != b->children.period)
		return COMPARE(b->children.period, a->children.period);
	if (a->self.period != b->self.period)
		return COMPARE(b->self.period, a->self.period);
	return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->order, b->order);
}

void histogram_build(struct histogram *histogram, struct profile *profile,
		     const struct histogram_options *options)
{
	struct session *session = profile->keys.session;
	struct builder builder = {.histogram = histogram,
				  .keys = &profile->keys,
				  .locations = session_locations(session),
				  .seen = &profile->locations};

	*histogram = (struct histogram){.options = *options, .profile = profile};
	id_set_clear(builder.seen);
	session_name_all(session);
	struct node cut = {
		locations_real_function(session_locations(session),
					locations_add_label(session_locations(session), "[cut]")),
		NO_ID, false};

	builder.cut_node = intern_add(&builder.nodes, &cut, sizeof(cut));
	builder.no_address_node = add_node(&builder, (struct frame){.function = NO_ID});
	for (uint32_t i = 0; i < profile_kind_row_count(profile, options->kind); i++) {
		struct profile_row row = profile_kind_row(profile, options->kind, i);

		if (histogram_takes_row(options, row))
			add_row(&builder, row);
	}
	for (uint32_t id = 0; id < intern_count(&builder.paths); id++)
		count_path(&builder, id);
	vec_sort(&histogram->entries, heaviest_first);

	intern_free(&builder.nodes);
	intern_free(&builder.paths);
	vec_free(&builder.by_location);
	vec_free(&builder.path_weights);
	vec_free(&builder.key);
	map_free(&builder.entry_by_values);
	vec_free(&builder.last_path);
}

void histogram_free(struct histogram *histogram)
{
	vec_each(entry, &histogram->entries)
		vec_free(&entry->uses);
	vec_free(&histogram->entries);
	vec_free(&histogram->paths);
	intern_free(&histogram->contexts);
	intern_free(&histogram->frame_values);
	arena_free(&histogram->arena);
}
