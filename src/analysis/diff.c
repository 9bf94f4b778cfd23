#include "analysis/diff.h"

#include <math.h>

#include "analysis/diff_noise.h"
#include "stack/frames.h"

struct builder {
	struct diff *diff;
	struct locations *locations;
	VEC(uint32_t) row_by_function; /* by number in the naming's set; an index + 1 */
	VEC(struct row_state) states;
	number_list path;
	uint64_t visit;
	bool is_cut;     /* the stack that is being added */
	uint64_t cut[2]; /* the periods of all cut stacks */
};

struct row_state {
	uint64_t last_visit;
	uint64_t cut[2]; /* the periods of the cut stacks that it is in */
	const char *dsos[2];
	bool is_in_several;
};

static uint32_t add_row(struct builder *builder, const struct function *function)
{
	struct diff *diff = builder->diff;
	SCOPED_BUF key = {0};

	diff_name(&diff->of->naming, function, &key);
	buf_putc(&key, '\0');
	buf_putc(&key, function && function->kind == FUNCTION_KERNEL ? 'k' : 'u');
	buf_puts(&key, function && function->language ? function->language : "");
	uint32_t id = intern_add(&diff->names, key.data, key.size);

	vec_slot(&diff->rows, id)->name = intern_string(&diff->names, id);
	(void)vec_slot(&builder->states, id);
	return id;
}

static uint32_t row_of(struct builder *builder, uint32_t function_id, enum flame_side side)
{
	const struct function *function = locations_function(builder->locations, function_id);
	uint32_t seen = id_set_add(&builder->diff->of->naming.functions, function_id);
	uint32_t *number = vec_slot(&builder->row_by_function, seen);

	if (!*number) {
		*number = add_row(builder, function) + 1;
		struct row_state *state = &builder->states.items[*number - 1];

		state->is_in_several |=
			state->dsos[side] && !streq(state->dsos[side], function->dso);
		state->dsos[side] = function->dso;
	}
	return *number - 1;
}

static void count_caller(struct builder *builder, uint32_t row, enum flame_side side,
			 const struct diff_tally *tally)
{
	struct row_state *state = &builder->states.items[row];

	if (state->last_visit == builder->visit)
		return;
	state->last_visit = builder->visit;
	state->cut[side] += builder->is_cut ? tally->weight.period : 0;
	diff_tally_add(&builder->diff->rows.items[row].children.tallies[side], tally);
}

static void add_stack(struct builder *builder, struct stack stack, enum flame_side side,
		      const struct diff_tally *tally)
{
	uint32_t self =
		stack.count
			? row_of(builder,
				 locations_real_function(builder->locations, stack.locations[0]),
				 side)
			: add_row(builder, NULL);

	builder->visit++;
	builder->is_cut = stack_end_is_cut(stack.end);
	builder->cut[side] += builder->is_cut ? tally->weight.period : 0;
	diff_tally_add(&builder->diff->totals[side], tally);
	diff_tally_add(&builder->diff->rows.items[self].self.tallies[side], tally);
	count_caller(builder, self, side, tally);
	if (builder->diff->has_chains)
		for (struct frame_walk at = walk_frames(builder->locations, stack, WITHOUT_CUT);
		     frame_next(&at);)
			count_caller(builder, row_of(builder, at.frame.function, side), side,
				     tally);
}

static void add_side(struct builder *builder, enum flame_side side)
{
	struct diff_names *naming = &builder->diff->of->naming;

	builder->row_by_function.count = 0;
	id_set_clear(&naming->functions);
	vec_each(each, &diff_side(builder->diff, side)->stacks)
		add_stack(builder,
			  diff_lasting_stack(naming,
					     locations_stack(builder->locations, each->stack),
					     &builder->path),
			  side, &each->tally);
}

static bool has_chains(const struct diff *diff, enum flame_side side)
{
	const struct session *session = diff->of->session;

	vec_each(each, &diff_side(diff, side)->stacks)
		if (session_stack(session, each->stack).count > 1)
			return true;
	return session_kind(session, diff->kinds[side])->desc->sample_fields & SAMPLE_CALLCHAIN;
}

/* The period that is one point on that side. */
static double point_of(const struct diff *diff, enum flame_side side)
{
	return (double)MAX(diff->totals[diff->of->absolute ? FLAME_OLD : side].weight.period, 1) /
	       100;
}

/*
 * A function may be in the lost part of a cut stack. What the lower side has more of those may
 * explain a change in Children, though not the part that Self shows.
 */
static double doubt_of(const struct builder *builder, size_t index)
{
	const struct diff_row *row = &builder->diff->rows.items[index];
	double change = diff_change(&row->children), hidden[2];
	enum flame_side lower = change > 0 ? FLAME_OLD : FLAME_NEW;
	double own = fmax(0, change > 0 ? diff_change(&row->self) : -diff_change(&row->self));

	for (enum flame_side side = 0; side < 2; side++)
		hidden[side] =
			(double)(builder->cut[side] - builder->states.items[index].cut[side]) /
			point_of(builder->diff, side);
	return fmax(0, fmin(hidden[lower] - hidden[!lower], fabs(change) - own));
}

static double unsampled_of(const struct diff_tally *tally)
{
	return (double)tally->weight.period - (double)tally->sampled - (double)tally->waited;
}

/*
 * From run to run, some of the same time is sampled or not. So a change may be no more than what
 * the lower side has more of the other kind, both as a share and in itself.
 */
static double resampling_of(const struct diff *diff, const struct diff_measure *measure,
			    enum flame_side lower)
{
	bool is_unsampled = !measure->tallies[!lower].weight.samples;
	double other[2];

	for (enum flame_side side = 0; side < 2; side++)
		other[side] = is_unsampled ? (double)diff->totals[side].sampled
					   : unsampled_of(&diff->totals[side]);
	double as_share =
		other[lower] / point_of(diff, lower) - other[!lower] / point_of(diff, !lower);

	return fmax(0, fmin(as_share, (other[lower] - other[!lower]) / point_of(diff, lower)));
}

static void test(const struct diff *diff, struct diff_measure *measure)
{
	struct diff_tally parts[] = {measure->tallies[0], measure->tallies[1]};
	enum flame_side lower = diff_change(measure) > 0 ? FLAME_OLD : FLAME_NEW;
	double left_out = diff_noise_left_out(&parts[lower], &parts[!lower], &diff->totals[lower]);

	if (left_out > 0)
		measure->doubt = left_out / point_of(diff, lower);
	measure->doubt = fmin(measure->doubt + resampling_of(diff, measure, lower),
			      fabs(diff_change(measure)));
	parts[lower].weight.period +=
		(uint64_t)fmin(measure->doubt * point_of(diff, lower), 0x1p63);
	measure->p_value = diff_noise_p_value(parts, diff->totals, diff->of->absolute);
}

static void judge(struct builder *builder)
{
	struct diff *diff = builder->diff;
	SCOPED_VEC VEC(struct diff_measure *) tested = {0};

	vec_each(row, &diff->rows) {
		for (enum flame_side side = 0; side < 2; side++) {
			struct weight whole =
				diff->totals[diff->of->absolute ? FLAME_OLD : side].weight;

			row->self.percent[side] =
				weight_percent(row->self.tallies[side].weight, whole);
			row->children.percent[side] =
				weight_percent(row->children.tallies[side].weight, whole);
		}
		row->children.doubt = doubt_of(builder, (size_t)(row - diff->rows.items));
		test(diff, &row->self);
		test(diff, &row->children);
		if (!diff_measure_is_empty(&row->self))
			vec_push(&tested, &row->self);
		if (diff->has_chains)
			vec_push(&tested, &row->children);
	}
	diff->test_count = tested.count;
	diff_noise_judge(tested.items, tested.count);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	if (a->self.is_real != b->self.is_real)
		return COMPARE(b->self.is_real, a->self.is_real);
	if (!a->self.is_real && a->children.is_real != b->children.is_real)
		return COMPARE(b->children.is_real, a->children.is_real);
	bool by_children = !a->self.is_real && a->children.is_real;
	double first = fabs(diff_change(by_children ? &a->children : &a->self));
	double second = fabs(diff_change(by_children ? &b->children : &b->self));

	if (first != second)
		return COMPARE(second, first);
	first = a->children.percent[FLAME_NEW];
	second = b->children.percent[FLAME_NEW];
	return first != second ? COMPARE(second, first) : strcmp(a->name, b->name);
}

static void add_diff(struct comparison *of, uint32_t old, uint32_t new)
{
	vec_push(&of->diffs,
		 (struct diff){.of = of, .kinds = {[FLAME_OLD] = old, [FLAME_NEW] = new}});
	struct diff *diff = vec_last(&of->diffs);
	struct builder builder = {.diff = diff, .locations = session_locations(of->session)};

	diff->has_chains = has_chains(diff, FLAME_OLD) && has_chains(diff, FLAME_NEW);
	add_side(&builder, FLAME_OLD);
	add_side(&builder, FLAME_NEW);
	for (size_t i = 0; i < diff->rows.count; i++) {
		const struct row_state *state = &builder.states.items[i];

		if (!state->is_in_several)
			diff->rows.items[i].dso =
				state->dsos[state->dsos[FLAME_NEW] ? FLAME_NEW : FLAME_OLD];
	}
	judge(&builder);
	vec_sort(&diff->rows, most_telling_first);
	vec_free(&builder.row_by_function);
	vec_free(&builder.states);
	vec_free(&builder.path);
}

/* Returns how many kinds have samples, and gives the last of them. */
static size_t add_names(struct comparison *self, enum flame_side side, uint32_t *last)
{
	struct locations *locations = session_locations(self->session);
	const struct diff_profile *profile = &self->profiles[side];
	size_t count = 0;

	for (uint32_t kind = 0; kind < profile->kinds.count; kind++) {
		vec_each(each, &profile->kinds.items[kind].stacks)
			diff_names_add(&self->naming, locations,
				       locations_stack(locations, each->stack), side);
		if (diff_profile_has_kind(profile, kind)) {
			*last = kind;
			count++;
		}
	}
	return count;
}

bool comparison_finish(struct comparison *self, struct error *err)
{
	const struct event_kind *events = session_kinds(self->session)->items;
	uint32_t old = 0, new = 0;
	size_t count = 0;

	session_name_all(self->session);
	for (enum flame_side side = 0; side < 2; side++) {
		size_t kinds = add_names(self, side, side == FLAME_OLD ? &old : &new);

		if (!kinds)
			return error_set(err, "%s has no samples to compare", self->paths[side]);
		count += kinds;
	}
	diff_places_match(&self->naming.places);
	if (count == 2 && old != new && !self->absolute) {
		string_list_printf(&self->warnings, "different events are compared: %s with %s",
				   events[old].name, events[new].name);
		add_diff(self, old, new);
		return true;
	}
	for (enum flame_side side = 0; side < 2; side++)
		for (uint32_t kind = 0; kind < session_kinds(self->session)->count; kind++) {
			if (!diff_profile_has_kind(&self->profiles[side], kind))
				continue;
			if (!diff_profile_has_kind(&self->profiles[!side], kind))
				string_list_printf(&self->warnings,
						   "%s is left out: only %s has samples of it",
						   events[kind].name, self->paths[side]);
			else if (side == FLAME_NEW)
				add_diff(self, kind, kind);
		}
	return self->diffs.count ||
	       error_set(err, "%s and %s have no event in common; record both with the same -e",
			 self->paths[FLAME_OLD], self->paths[FLAME_NEW]);
}

void comparison_free(struct comparison *self)
{
	vec_each(diff, &self->diffs) {
		vec_free(&diff->rows);
		intern_free(&diff->names);
	}
	vec_free(&self->diffs);
	diff_names_free(&self->naming);
	diff_profile_free(&self->profiles[0]);
	diff_profile_free(&self->profiles[1]);
	string_list_free(&self->warnings);
}

static uint32_t add_flame_frame(struct diff_flame *graph, uint32_t parent, const char *name,
				uint32_t style, enum flame_side side,
				const struct diff_tally *tally)
{
	uint32_t node =
		flame_add_frame(&graph->flame, parent, name, style, side, tally->weight.period);

	diff_tally_add(&vec_slot(&graph->measures, node)->tallies[side], tally);
	return node;
}

static void add_flame_stack(struct diff_flame *graph, const struct diff *diff,
			    const struct diff_stack *added, enum flame_side side)
{
	struct locations *locations = session_locations(diff->of->session);
	SCOPED_VEC number_list path = {0};
	struct stack stack = diff_lasting_stack(&diff->of->naming,
						locations_stack(locations, added->stack), &path);
	uint32_t node = FLAME_ROOT;
	SCOPED_BUF name = {0};

	if (!stack.count && !stack_end_is_cut(stack.end))
		add_flame_frame(graph, node, diff_name(&diff->of->naming, NULL, &name), FLAME_LABEL,
				side, &added->tally);
	/* What one build inlines, the next may call. */
	for (struct frame_walk at = walk_frames(locations, stack, FROM_ROOT); frame_next(&at);)
		node = add_flame_frame(
			graph, node, diff_name(&diff->of->naming, frame_function(&at), &name),
			flame_style_of(frame_function(&at)) & ~FLAME_INLINED, side, &added->tally);
}

void diff_flame_build(struct diff_flame *graph, const struct diff *diff)
{
	*graph = (struct diff_flame){.diff = diff};
	for (enum flame_side side = 0; side < 2; side++)
		vec_each(each, &diff_side(diff, side)->stacks)
			add_flame_stack(graph, diff, each, side);
	for (size_t node = 0; node < graph->flame.nodes.count; node++) {
		const uint64_t *weight = graph->flame.nodes.items[node].weight;

		map_slot(&graph->nodes, hash_pair(weight[0], weight[1]))->number = node;
	}
}

bool diff_flame_is_real(const struct diff_flame *graph, const uint64_t weight[2])
{
	const union map_value *node = map_find(&graph->nodes, hash_pair(weight[0], weight[1]));
	const struct diff_tally sums[] = {{.weight.period = weight[0]},
					  {.weight.period = weight[1]}};
	const struct diff_tally *parts = node ? graph->measures.items[node->number].tallies : sums;

	return diff_noise_p_value(parts, graph->diff->totals, false) *
		       (double)graph->flame.nodes.count <=
	       DIFF_FALSE_ALARM_RATE;
}

void diff_flame_free(struct diff_flame *graph)
{
	flame_free(&graph->flame);
	vec_free(&graph->measures);
	map_free(&graph->nodes);
}
