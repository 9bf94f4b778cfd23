/* The call tree below a row of `sonde report`, drawn as perf draws it. */
#pragma once

#include "analysis/call_tree.h"
#include "base/sink.h"

enum graph_style { GRAPH_NONE, GRAPH_TREE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED };
enum graph_order { GRAPH_ORDER_DEFAULT, GRAPH_ORDER_CALLER, GRAPH_ORDER_CALLEE };
enum graph_value { GRAPH_PERCENT, GRAPH_PERIOD, GRAPH_COUNT };

struct graph_options {
	enum graph_style style;
	enum graph_order order;
	enum graph_value value;
	double threshold;    /* in percent; lighter branches are left out */
	bool has_threshold;  /* the user gave one */
	uint64_t line_limit; /* for each row; 0 for none */
};

#define GRAPH_DEFAULTS ((struct graph_options){.style = GRAPH_TREE, .threshold = 0.5})

/* perf's "STYLE,THRESHOLD,LIMIT,ORDER,function,VALUE", in any order. Fits OPT_CALLBACK. */
bool graph_options_parse(void *options, const char *text, struct error *err);

/* `whole` is the period that is 100%. `tree` is scratch. */
void call_graph_print(const struct histogram *histogram, const struct histogram_entry *entry,
		      const struct graph_options *options, uint64_t whole, struct call_tree *tree,
		      struct sink *sink);
