#include "analysis/diff.h"

#include <math.h>

#include "analysis/annotate_sites.h"
#include "analysis/diff_noise.h"

struct builder {
	struct diff *diff;
	struct places *places;
	VEC(uint32_t) row_by_function; /* an index + 1 */
	VEC(struct row_state) states;
	uint64_t visit;
};

struct row_state {
	uint64_t last_visit;
	const char *dsos[2];
	bool is_in_several;
};

static struct places *places_of(const struct diff *diff)
{
	return diff->input.profiles[FLAME_NEW]->keys.session->places;
}

/* What a rebuild leaves alone: no offset, no clone's number, and not the file's own name. */
static const char *lasting_name(struct buf *out, const struct function *function)
{
	out->size = 0;
	if (function && function->named)
		buf_put(out, function->name, name_without_clone_suffix(function->name));
	else
		buf_printf(out, "[unnamed in %s]", function ? function->dso : "[unknown]");
	return buf_string(out);
}

static uint32_t add_row(struct builder *builder, const struct function *function)
{
	struct diff *diff = builder->diff;
	SCOPED_BUF key = {0};

	lasting_name(&key, function);
	buf_putc(&key, '\0');
	buf_putc(&key, function && function->kind == FUNCTION_KERNEL ? 'k' : 'u');
	uint32_t id = intern_add(&diff->names, key.data, key.size);

	vec_slot(&diff->rows, id)->name = intern_string(&diff->names, id);
	(void)vec_slot(&builder->states, id);
	return id;
}

static uint32_t row_of(struct builder *builder, uint32_t function_id, enum flame_side side)
{
	const struct function *function = places_function(builder->places, function_id);
	uint32_t *number = vec_slot(&builder->row_by_function, function_id);

	if (!*number) {
		*number = add_row(builder, function) + 1;
		struct row_state *state = &builder->states.items[*number - 1];

		state->is_in_several |=
			state->dsos[side] && !streq(state->dsos[side], function->dso);
		state->dsos[side] = function->dso;
	}
	return *number - 1;
}

/* A profile's row stands for samples of about one period. */
static void tally_add(struct diff_tally *tally, struct weight weight)
{
	weight_add(&tally->weight, weight);
	tally->squares += (double)weight.period * (double)weight.period / (double)weight.samples;
}

static void count_caller(struct builder *builder, uint32_t row, enum flame_side side,
			 struct weight weight)
{
	if (builder->states.items[row].last_visit != builder->visit)
		tally_add(&builder->diff->rows.items[row].children.tallies[side], weight);
	builder->states.items[row].last_visit = builder->visit;
}

static void add_stack(struct builder *builder, struct stack stack, enum flame_side side,
		      struct weight weight)
{
	uint32_t self =
		stack.count ? row_of(builder,
				     places_real_function(builder->places, stack.places[0]), side)
			    : add_row(builder, NULL);

	builder->visit++;
	tally_add(&builder->diff->totals[side], weight);
	tally_add(&builder->diff->rows.items[self].self.tallies[side], weight);
	count_caller(builder, self, side, weight);
	for (uint32_t i = 0; builder->diff->has_chains && i < stack.count; i++) {
		struct frames frames = places_frames(builder->places, stack.places[i]);

		for (uint32_t j = 0; j < frames.count; j++)
			count_caller(builder, row_of(builder, frames.items[j].function, side), side,
				     weight);
	}
}

static void add_side(struct builder *builder, enum flame_side side)
{
	const struct diff_input *input = &builder->diff->input;

	builder->row_by_function.count = 0;
	for (uint32_t i = 0; i < profile_row_count(input->profiles[side]); i++) {
		struct profile_row row = profile_row(input->profiles[side], i);

		if (row.kind == input->kinds[side])
			add_stack(builder, places_stack(builder->places, row.stack), side,
				  row.weight);
	}
}

static void measure(const struct diff *diff, struct diff_measure *measure)
{
	for (enum flame_side side = 0; side < 2; side++)
		measure->percent[side] = weight_percent(
			measure->tallies[side].weight,
			diff->totals[diff->input.absolute ? FLAME_OLD : side].weight);
	measure->p_value = diff_noise_p_value(measure->tallies, diff->totals, diff->input.absolute);
}

static bool has_samples(const struct diff_measure *measure)
{
	return measure->tallies[0].weight.samples || measure->tallies[1].weight.samples;
}

static void judge(struct diff *diff)
{
	VEC(struct diff_measure *) tested = {0};

	vec_each(row, &diff->rows) {
		measure(diff, &row->self);
		measure(diff, &row->children);
		if (has_samples(&row->self))
			vec_push(&tested, &row->self);
		if (diff->has_chains)
			vec_push(&tested, &row->children);
	}
	diff->test_count = tested.count;
	diff_noise_judge(tested.items, tested.count);
	vec_free(&tested);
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

void diff_build(struct diff *diff, const struct diff_input *input)
{
	*diff = (struct diff){.input = *input};
	struct builder builder = {.diff = diff, .places = places_of(diff)};

	places_name_all(builder.places, input->profiles[FLAME_NEW]->keys.session->options.jobs);
	diff->has_chains = profile_has_chains(input->profiles[0], input->kinds[0]) &&
			   profile_has_chains(input->profiles[1], input->kinds[1]);
	add_side(&builder, FLAME_OLD);
	add_side(&builder, FLAME_NEW);
	for (size_t i = 0; i < diff->rows.count; i++) {
		const struct row_state *state = &builder.states.items[i];

		if (!state->is_in_several)
			diff->rows.items[i].dso =
				state->dsos[state->dsos[FLAME_NEW] ? FLAME_NEW : FLAME_OLD];
	}
	judge(diff);
	vec_sort(&diff->rows, most_telling_first);
	vec_free(&builder.row_by_function);
	vec_free(&builder.states);
}

void diff_free(struct diff *diff)
{
	vec_free(&diff->rows);
	intern_free(&diff->names);
}

static void add_flame_stack(struct flame *flame, struct places *places, struct stack stack,
			    enum flame_side side, uint64_t period)
{
	uint32_t node = FLAME_ROOT;
	SCOPED_BUF name = {0};

	if (stack_end_is_cut(stack.end))
		node = flame_add_frame(flame, node, "[cut]", FLAME_CUT, side, period);
	else if (!stack.count)
		flame_add_frame(flame, node, lasting_name(&name, NULL), FLAME_LABEL, side, period);
	for (uint32_t i = stack.count; i--;) {
		struct frames frames = places_frames(places, stack.places[i]);

		for (uint32_t j = frames.count; j--;) {
			const struct function *function =
				places_function(places, frames.items[j].function);

			/* What one build inlines, the next may call. */
			node = flame_add_frame(flame, node, lasting_name(&name, function),
					       flame_style_of(function) & ~FLAME_INLINED, side,
					       period);
		}
	}
}

void diff_add_to_flame(const struct diff *diff, struct flame *flame)
{
	for (enum flame_side side = 0; side < 2; side++)
		for (uint32_t i = 0; i < profile_row_count(diff->input.profiles[side]); i++) {
			struct profile_row row = profile_row(diff->input.profiles[side], i);

			if (row.kind == diff->input.kinds[side])
				add_flame_stack(flame, places_of(diff),
						places_stack(places_of(diff), row.stack), side,
						row.weight.period);
		}
}

bool diff_is_real(const struct diff *diff, const uint64_t periods[2], size_t test_count)
{
	const struct diff_tally parts[] = {{.weight.period = periods[0]},
					   {.weight.period = periods[1]}};

	return diff_noise_p_value(parts, diff->totals, false) * (double)test_count <=
	       DIFF_FALSE_ALARM_RATE;
}
