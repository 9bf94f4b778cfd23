/* The browser's flame graph. It hangs from the top, as text is read. */
#include "base/escape.h"
#include "output/tui/tui_state.h"

/* In drawing order, which within a depth is from left to right. */
struct box {
	struct call_node *node;
	uint64_t identity; /* of its path from the root */
	uint32_t parent;
	int depth, x, width;
};

struct flame_view {
	struct view view;
	bool is_inverted;
	VEC(uint64_t) zoom; /* each box on the way to the one that fills the width */
	uint64_t chosen;
	struct scroll scroll; /* in depths */

	struct call_tree tree;
	VEC(struct box) boxes;
	uint32_t at;
};

#define FLAME_OF(base) CONTAINER_OF(base, struct flame_view, view)

static uint64_t identity_below(const struct tui *tui, const struct box *parent,
			       const struct call_node *node)
{
	return hash_pair(parent->identity, tui_function_identity(tui, node->function));
}

static void add_children(const struct tui *tui, struct flame_view *flame, uint32_t index)
{
	const struct box parent = flame->boxes.items[index];
	bool is_zoomed = (size_t)parent.depth < flame->zoom.count;
	double scale = parent.width / (double)MAX(parent.node->total.period, 1), edge = 0.5;

	call_tree_expand(&flame->tree, parent.node);
	for (uint32_t i = 0; i < parent.node->child_count; i++) {
		struct call_node *node = &parent.node->children[i];
		struct box box = {node,     identity_below(tui, &parent, node),
				  index,    parent.depth + 1,
				  parent.x, parent.width};
		double width = scale * (double)node->total.period;

		if (!is_zoomed) {
			box.x += (int)edge;
			box.width = (int)(edge + width) - (int)edge;
			edge += width;
		}
		/* What is narrower than half a column would get one only by rounding. */
		if (is_zoomed ? box.identity == flame->zoom.items[parent.depth]
			      : box.width > 0 && width >= 0.5)
			vec_push(&flame->boxes, box);
	}
}

static void lay_out(const struct tui *tui, struct flame_view *flame)
{
	flame->boxes.count = flame->at = 0;
	vec_push(&flame->boxes, (struct box){.node = &flame->tree.root, .width = tui->width});
	for (uint32_t i = 0; i < flame->boxes.count; i++) {
		add_children(tui, flame, i);
		if (flame->boxes.items[i].identity == flame->chosen)
			flame->at = i;
	}
}

static void load(struct tui *tui, struct view *view)
{
	struct flame_view *flame = FLAME_OF(view);

	call_tree_begin(&flame->tree, flame->is_inverted);
	vec_each(path, &tui->histogram.paths)
		call_tree_add(&flame->tree, path, flame->is_inverted ? 0 : path->count - 1);
	lay_out(tui, flame);
}

static const struct function *function_of(const struct tui *tui, const struct box *box)
{
	return box->depth ? locations_function(tui->locations, box->node->function) : NULL;
}

static bool matches(struct view *view, const struct function *function)
{
	return function && view->search.size &&
	       strcasestr(function->label, buf_string(&view->search));
}

static unsigned look_of(struct view *view, const struct function *function)
{
	static const enum colour colours[FUNCTION_KIND_COUNT] = {[FUNCTION_USER] = COLOUR_YELLOW,
								 [FUNCTION_KERNEL] = COLOUR_RED,
								 [FUNCTION_JIT] = COLOUR_GREEN};

	if (view->search.size)
		return matches(view, function) ? COLOUR_MAGENTA | LOOK_REVERSE : COLOUR_FAINT;
	if (!function)
		return LOOK_REVERSE;
	if (function->language)
		return COLOUR_MAGENTA | LOOK_REVERSE;
	return (function->inlined ? COLOUR_CYAN : colours[function->kind]) | LOOK_REVERSE;
}

/* Leaves out as many scopes of a name as it takes to fit. */
static const char *fitting_part(const struct function *function, size_t room)
{
	const char *name = function->label, *part = name, *end = name + strlen(name);
	const char *separator = function->language ? "." : "::";
	int nesting = 0;

	for (const char *at = name; at < end && !starts_with(at, "operator"); at++) {
		nesting += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!nesting && starts_with(at, separator) && (size_t)(end - part) > room)
			part = at + strlen(separator);
	}
	return part;
}

static void draw_box(struct tui *tui, struct flame_view *flame, const struct box *box)
{
	const struct function *function = function_of(tui, box);
	bool is_chosen = box == &flame->boxes.items[flame->at];
	const char *name = function ? fitting_part(function, (size_t)box->width - 1) : "all";
	struct terminal_field field = {2 + box->depth - (int)flame->scroll.top, box->x, box->width,
				       is_chosen ? LOOK_BOLD : look_of(&flame->view, function), 0};
	SCOPED_BUF text = {0};

	buf_putc(&text, is_chosen ? '>' : '|');
	escape_text(&text, bytes_of_string(name));
	terminal_put(tui->terminal, field, buf_string(&text));
}

static struct weight matching_weight(const struct tui *tui, struct view *view)
{
	uint32_t count = locations_function_count(tui->locations);
	SCOPED_FREE bool *is_match = xcalloc(count, sizeof(bool));
	struct weight weight = {0};

	for (uint32_t id = 0; id < count; id++)
		is_match[id] = matches(view, locations_function(tui->locations, id));
	vec_each(path, &tui->histogram.paths)
		for (uint32_t i = 0; i < path->count; i++)
			if (is_match[path->functions[i]]) {
				weight_add(&weight, path->weight);
				break;
			}
	return weight;
}

static void draw_details(struct tui *tui, struct flame_view *flame)
{
	const struct box *box = &flame->boxes.items[flame->at];
	const struct function *function = function_of(tui, box);
	SCOPED_BUF text = {0};

	if (flame->view.search.size)
		buf_printf(&text, "%.2f%% match | ",
			   weight_percent(matching_weight(tui, &flame->view), tui->whole));
	buf_printf(&text, "%s%.2f%% %s", flame->is_inverted ? "inverted | " : "",
		   weight_percent(box->node->total, tui->whole),
		   function ? function->label : "all");
	if (function && function_is_code(function))
		buf_printf(&text, " (%sin %s)", function->inlined ? "inlined " : "", function->dso);
	escape_text_in_place(&text, 0);
	tui_put_line(tui, 1, LOOK_BOLD, 0, buf_string(&text));
}

static void draw(struct tui *tui, struct view *view)
{
	struct flame_view *flame = FLAME_OF(view);
	int height = tui->body_height - 1;

	lay_out(tui, flame);
	size_t depths = (size_t)vec_last(&flame->boxes)->depth + 1;
	size_t depth = (size_t)flame->boxes.items[flame->at].depth;

	/* First with some of what is below the chosen box, then the box itself. */
	flame->scroll.at = depth + (size_t)height / 2;
	scroll_settle(&flame->scroll, depths, height);
	flame->scroll.at = depth;
	scroll_settle(&flame->scroll, depths, height);
	vec_each(box, &flame->boxes)
		if ((size_t)box->depth - flame->scroll.top < (size_t)height)
			draw_box(tui, flame, box);
	draw_details(tui, flame);
}

static void zoom_to(struct flame_view *flame, const struct box *box)
{
	flame->zoom.count = 0;
	for (; box->depth; box = &flame->boxes.items[box->parent])
		*vec_slot(&flame->zoom, box->depth - 1) = box->identity;
}

static const struct box *neighbour(const struct flame_view *flame, int key)
{
	const struct box *box = &flame->boxes.items[flame->at], *end = vec_last(&flame->boxes) + 1;

	if (key == PRESS_UP || key == 'k')
		return &flame->boxes.items[box->parent];
	if (key == PRESS_LEFT)
		return box->depth && box[-1].depth == box->depth ? box - 1 : box;
	if (key == PRESS_RIGHT)
		return box + 1 < end && box[1].depth == box->depth ? box + 1 : box;
	if (key != PRESS_DOWN && key != 'j')
		return NULL;
	for (const struct box *below = box + 1; below < end; below++)
		if (below->parent == flame->at)
			return below;
	return box;
}

static const struct box *next_match(const struct tui *tui, struct flame_view *flame)
{
	for (size_t i = 1; i <= flame->boxes.count; i++) {
		const struct box *box = &flame->boxes.items[(flame->at + i) % flame->boxes.count];

		if (matches(&flame->view, function_of(tui, box)))
			return box;
	}
	return NULL;
}

static bool press(struct tui *tui, struct view *view, int key)
{
	struct flame_view *flame = FLAME_OF(view);
	const struct box *next = key == 'n' ? next_match(tui, flame) : neighbour(flame, key);

	if (next) {
		flame->chosen = next->identity;
	} else if (key == PRESS_ENTER) {
		zoom_to(flame, &flame->boxes.items[flame->at]);
	} else if (key == PRESS_ESCAPE && flame->zoom.count && !view->search.size) {
		flame->zoom.count = 0;
	} else if (key == 'i') {
		flame->is_inverted = !flame->is_inverted;
		flame->zoom.count = flame->chosen = 0;
		load(tui, view);
	} else if (key == 'f') {
		tui_pop(tui);
	} else {
		return false;
	}
	return true;
}

static void search(struct tui *tui, struct view *view)
{
	struct flame_view *flame = FLAME_OF(view);

	if (!matches(view, function_of(tui, &flame->boxes.items[flame->at])))
		press(tui, view, 'n');
}

static uint32_t chosen_function(const struct view *view)
{
	const struct flame_view *flame = FLAME_OF(view);

	return flame->boxes.items[flame->at].node->function;
}

static void flame_view_free(struct view *view)
{
	struct flame_view *flame = FLAME_OF(view);

	vec_free(&flame->zoom);
	vec_free(&flame->boxes);
	call_tree_free(&flame->tree);
	free(flame);
}

struct view *flame_view_new(void)
{
	static const char hints[] =
		"Enter: zoom in  Esc: zoom out  i: invert  /: search  a: annotate  q: back";
	struct flame_view *flame = NEW(struct flame_view);

	flame->view = (struct view){
		hints, load, draw, press, search, chosen_function, .free = flame_view_free};
	return &flame->view;
}
