/*
 * Stacks merged by the names of their frames, so that those of different recordings and builds
 * meet. Each node has two weights, for a graph of differences. All zeroes is empty.
 */
#pragma once

#include "analysis/profile.h"

enum flame_side {
	FLAME_NEW, /* the only one, unless two profiles are compared */
	FLAME_OLD,
};

enum flame_style {
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_JIT,
	FLAME_LABEL, /* no code: a thread, a host, "[off-cpu]" */
	FLAME_CUT,
	FLAME_LANGUAGE,
	FLAME_INLINED = 8, /* added to one of the first three */
};

/* The node above all stacks. It exists once anything was added. */
#define FLAME_ROOT 0

struct flame_node {
	uint32_t parent; /* always an earlier node */
	uint32_t style;  /* enum flame_style */
	const char *name;
	uint64_t weight[2]; /* by side, with all that it calls */
};

struct flame {
	VEC(struct flame_node) nodes;
	struct intern names, edges;
};

uint32_t flame_style_of(const struct function *function);

/* Adds weight to the child of that name, and returns it. Below the root, the root gains it too. */
uint32_t flame_add_frame(struct flame *flame, uint32_t parent, const char *name, uint32_t style,
			 enum flame_side side, uint64_t weight);

/* Events cannot be added up: the session then shows the first with rows. Notes the others. */
void flame_choose_kind(const struct profile *profile, string_list *notes);

/* Adds the rows of one kind of event. Each of the profile's sample keys becomes a leading frame. */
void flame_add_profile(struct flame *flame, const struct profile *profile, uint32_t kind,
		       bool by_period);

void flame_free(struct flame *flame);
