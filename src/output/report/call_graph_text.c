#include "output/report/call_graph_text.h"

#include "base/escape.h"
#include "base/format.h"

enum { MARGIN = 12 };

struct drawing {
	struct call_tree *tree;
	const struct locations *locations;
	const struct graph_options *options;
	uint64_t whole;
	struct sink *sink;
	struct buf indent; /* what starts each line at this depth */
	uint64_t lines;
	VEC(uint32_t) trail; /* the functions from the root down to here */
	VEC(struct ending) endings;
	struct arena arena;
};

/* A whole chain, for the flat and folded styles. */
struct ending {
	struct weight weight;
	const uint32_t *functions;
	size_t count, order;
};

static bool parse_word(struct graph_options *options, const char *word, bool *has_number)
{
	static const char *const styles[] = {"none", "graph", "fractal", "flat", "folded"};
	static const char *const orders[] = {NULL, "caller", "callee"};
	static const char *const values[] = {"percent", "period", "count"};
	int style = FIND_WORD(word, styles);
	int order = FIND_WORD(word, orders);
	int value = FIND_WORD(word, values);

	if (style >= 0)
		options->style = (enum graph_style)style;
	else if (order >= 0)
		options->order = (enum graph_order)order;
	else if (value >= 0)
		options->value = (enum graph_value)value;
	else if (*has_number && parse_u64(word, &options->line_limit))
		return true;
	else if (!streq(word, "function"))
		return options->has_threshold = *has_number =
			       parse_double(word, &options->threshold);
	return true;
}

bool graph_options_parse(void *options, const char *text, struct error *err)
{
	SCOPED_STRING_LIST words = {0};
	bool has_number = false;

	string_list_split(&words, text ? text : "graph", ",");
	vec_each(word, &words)
		if (!parse_word(options, *word, &has_number))
			return error_usage(
				err,
				"'%s' is none of graph, fractal, flat, folded, none, caller, callee, function, percent, period, count, or a threshold in percent",
				*word);
	return true;
}

static void put_function(struct drawing *drawing, uint32_t id)
{
	const struct function *function = locations_function(drawing->locations, id);

	escape_text(&drawing->sink->buf, bytes_of_string(function->label));
	if (function->inlined)
		buf_puts(&drawing->sink->buf, " (inlined)");
}

static void put_value(struct drawing *drawing, struct weight weight, uint64_t whole)
{
	struct buf *out = &drawing->sink->buf;

	if (drawing->options->value == GRAPH_PERCENT)
		format_percent(out, percent_of(weight.period, whole), 0);
	else
		buf_put_dec(out, drawing->options->value == GRAPH_PERIOD ? weight.period
									 : weight.samples);
}

static bool is_shown(const struct drawing *drawing, struct weight weight, uint64_t whole)
{
	return 100.0 * (double)weight.period >= drawing->options->threshold * (double)whole;
}

static bool has_room(const struct drawing *drawing)
{
	return !drawing->options->line_limit || drawing->lines < drawing->options->line_limit;
}

static void begin_line(struct drawing *drawing, const char *text)
{
	sink_commit(drawing->sink);
	buf_put_bytes(&drawing->sink->buf, buf_bytes(&drawing->indent));
	buf_puts(&drawing->sink->buf, text);
}

static void end_function_line(struct drawing *drawing, uint32_t function)
{
	put_function(drawing, function);
	buf_putc(&drawing->sink->buf, '\n');
	drawing->lines++;
}

static void draw_branches(struct drawing *drawing, struct call_node *node);

/* Ends the node's line, gives one to each function that all its paths share, then the rest. */
static void draw_run(struct drawing *drawing, struct call_node *node, const char *more_indent)
{
	size_t outer = drawing->indent.size;

	buf_puts(&drawing->indent, more_indent);
	end_function_line(drawing, node->function);
	call_tree_expand(drawing->tree, node);
	while (node->child_count == 1 && weight_is_zero(node->own)) {
		node = node->children;
		begin_line(drawing, "");
		end_function_line(drawing, node->function);
		call_tree_expand(drawing->tree, node);
	}
	draw_branches(drawing, node);
	drawing->indent.size = outer;
}

static void begin_branch(struct drawing *drawing, bool is_last, struct weight weight,
			 uint64_t whole)
{
	begin_line(drawing, "|          \n");
	begin_line(drawing, is_last ? " --" : "|--");
	put_value(drawing, weight, whole);
	buf_puts(&drawing->sink->buf, "--");
}

static void draw_branches(struct drawing *drawing, struct call_node *node)
{
	bool is_fractal = drawing->options->style == GRAPH_FRACTAL;
	uint64_t whole = is_fractal ? node->total.period : drawing->whole;
	struct weight rest = node->total;
	uint32_t shown = 0;

	for (; shown < node->child_count && is_shown(drawing, node->children[shown].total, whole);
	     shown++) {
		rest.samples -= node->children[shown].total.samples;
		rest.period -= node->children[shown].total.period;
	}
	bool shows_rest = is_fractal && shown && !weight_is_zero(rest);

	for (uint32_t i = 0; i < shown && has_room(drawing); i++) {
		bool is_last = i + 1 == shown && !shows_rest;

		begin_branch(drawing, is_last, node->children[i].total, whole);
		draw_run(drawing, &node->children[i], is_last ? "           " : "|          ");
	}
	if (shows_rest && has_room(drawing)) {
		begin_branch(drawing, true, rest, whole);
		buf_puts(&drawing->sink->buf, "[...]\n");
	}
}

static void draw_tree(struct drawing *drawing, struct call_node *root)
{
	buf_fill(&drawing->indent, ' ', MARGIN);
	call_tree_expand(drawing->tree, root);
	if (root->child_count == 1) {
		begin_line(drawing, "|\n");
		begin_line(drawing, "---");
		draw_run(drawing, root->children, "   ");
	} else {
		draw_branches(drawing, root);
	}
}

static void add_ending(struct drawing *drawing, struct weight weight)
{
	struct ending ending = {
		.weight = weight,
		.functions = arena_copy(&drawing->arena, drawing->trail.items,
					drawing->trail.count * sizeof(uint32_t)),
		.count = drawing->trail.count,
		.order = drawing->endings.count,
	};

	vec_push(&drawing->endings, ending);
}

/* It recurses only where the tree branches: with inlined frames, one stack can be very deep. */
static void collect_endings(struct drawing *drawing, struct call_node *node)
{
	size_t outer = drawing->trail.count;

	for (;;) {
		call_tree_expand(drawing->tree, node);
		if (!weight_is_zero(node->own) && is_shown(drawing, node->own, drawing->whole))
			add_ending(drawing, node->own);
		if (node->child_count != 1 ||
		    !is_shown(drawing, node->children->total, drawing->whole))
			break;
		node = node->children;
		vec_push(&drawing->trail, node->function);
	}
	for (uint32_t i = 0;
	     i < node->child_count && is_shown(drawing, node->children[i].total, drawing->whole);
	     i++) {
		vec_push(&drawing->trail, node->children[i].function);
		collect_endings(drawing, &node->children[i]);
		drawing->trail.count--;
	}
	drawing->trail.count = outer;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct ending *a = left, *b = right;

	return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
						    : COMPARE(a->order, b->order);
}

static void draw_endings(struct drawing *drawing, struct call_node *root)
{
	bool is_flat = drawing->options->style == GRAPH_FLAT;
	struct buf *out = &drawing->sink->buf;

	collect_endings(drawing, root);
	vec_sort(&drawing->endings, heaviest_first);
	vec_each(ending, &drawing->endings) {
		if (!has_room(drawing))
			break;
		begin_line(drawing, is_flat ? "           " : "");
		put_value(drawing, ending->weight, drawing->whole);
		for (size_t i = 0; i < ending->count; i++) {
			buf_puts(out, is_flat ? "\n                " : i ? ";" : " ");
			put_function(drawing, ending->functions[i]);
		}
		buf_puts(out, is_flat ? "\n\n" : "\n");
		drawing->lines++;
	}
}

void call_graph_print(const struct histogram *histogram, const struct histogram_entry *entry,
		      const struct graph_options *options, uint64_t whole, struct call_tree *tree,
		      struct sink *sink)
{
	struct drawing drawing = {.tree = tree,
				  .locations = session_locations(histogram->profile->keys.session),
				  .options = options,
				  .whole = whole,
				  .sink = sink};

	if (!entry->uses.count || !is_shown(&drawing, entry->children, whole))
		return;
	call_tree_begin(tree, histogram->options.callee_order);
	vec_each(use, &entry->uses)
		call_tree_add(tree, &histogram->paths.items[use->path], use->start);
	if (!is_shown(&drawing, tree->root.total, whole))
		return;
	if (options->style == GRAPH_FLAT || options->style == GRAPH_FOLDED) {
		draw_endings(&drawing, &tree->root);
	} else {
		draw_tree(&drawing, &tree->root);
		buf_putc(&sink->buf, '\n');
	}
	buf_free(&drawing.indent);
	vec_free(&drawing.trail);
	vec_free(&drawing.endings);
	arena_free(&drawing.arena);
}
