#include "analysis/flame.h"

#include "stack/frames.h"

uint32_t flame_style_of(const struct function *function)
{
	static const uint32_t styles[] = {
		[FUNCTION_USER] = FLAME_USER,       [FUNCTION_KERNEL] = FLAME_KERNEL,
		[FUNCTION_JIT] = FLAME_JIT,         [FUNCTION_LABEL] = FLAME_LABEL,
		[FUNCTION_UNSAMPLED] = FLAME_LABEL, [FUNCTION_MISSING] = FLAME_CUT,
		[FUNCTION_CUT] = FLAME_CUT,
	};

	if (function->language)
		return FLAME_LANGUAGE;
	return styles[function->kind] | (function->inlined ? FLAME_INLINED : 0);
}

static uint32_t add_child(struct flame *flame, uint32_t parent, uint32_t name, uint32_t style,
			  enum flame_side side, uint64_t weight)
{
	uint32_t edge[] = {parent, name, style};
	uint32_t child = 1 + intern_add(&flame->edges, edge, sizeof(edge));

	if (!flame->nodes.count)
		vec_push(&flame->nodes, (struct flame_node){.style = FLAME_LABEL, .name = "all"});
	if (child == flame->nodes.count)
		vec_push(&flame->nodes,
			 (struct flame_node){
				 parent, style, intern_string(&flame->names, name), {0}});
	if (parent == FLAME_ROOT)
		flame->nodes.items[FLAME_ROOT].weight[side] += weight;
	flame->nodes.items[child].weight[side] += weight;
	return child;
}

uint32_t flame_add_frame(struct flame *flame, uint32_t parent, const char *name, uint32_t style,
			 enum flame_side side, uint64_t weight)
{
	return add_child(flame, parent, intern_add_string(&flame->names, name), style, side,
			 weight);
}

void flame_choose_kind(const struct profile *profile, string_list *notes)
{
	struct session *session = profile->keys.session;
	SCOPED_BUF others = {0};
	uint32_t first = NO_ID;

	for (uint32_t kind = 0; kind < session_kinds(session)->count; kind++) {
		if (!profile_kind_row_count(profile, kind))
			continue;
		if (first == NO_ID)
			first = kind;
		else
			buf_printf(&others, "%s%s", others.size ? ", " : "",
				   session_kind(session, kind)->name);
	}
	if (others.size)
		string_list_printf(notes, "this shows only %s; --event can choose %s",
				   session_kind(session, first)->name, buf_string(&others));
	session_show_only(session, first);
}

void flame_add_profile(struct flame *flame, const struct profile *profile, uint32_t kind,
		       bool by_period)
{
	const struct sort_keys *keys = &profile->keys;
	struct locations *locations = session_locations(keys->session);
	VEC(uint32_t) name_by_function = {0}; /* plus one */
	SCOPED_BUF value = {0};

	session_name_all(keys->session);
	for (uint32_t i = 0; i < profile_kind_row_count(profile, kind); i++) {
		struct profile_row row = profile_kind_row(profile, kind, i);
		uint64_t weight = by_period ? row.weight.period : row.weight.samples;
		uint32_t node = FLAME_ROOT;

		vec_each(column, keys) {
			if (!column->key->of_sample)
				continue;
			value.size = 0;
			sort_keys_put(keys, column, row.values[column->slot], &value);
			node = flame_add_frame(flame, node, buf_string(&value), FLAME_LABEL,
					       FLAME_NEW, weight);
		}
		struct frame_walk at = walk_frames(locations, locations_stack(locations, row.stack),
						   FROM_ROOT | NAMING_EMPTY);

		while (frame_next(&at)) {
			const struct function *function = frame_function(&at);
			uint32_t *name = vec_slot(&name_by_function, at.frame.function);

			if (!*name)
				*name = 1 + intern_add_string(&flame->names, function->label);
			node = add_child(flame, node, *name - 1, flame_style_of(function),
					 FLAME_NEW, weight);
		}
	}
	vec_free(&name_by_function);
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->nodes);
	intern_free(&flame->names);
	intern_free(&flame->edges);
}
