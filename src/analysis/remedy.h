/*
 * Why a stack is cut, or lacks a frame or a name, and what can be done about it. That depends on
 * the code there and on how the stack was recorded. Where nothing would work, nothing is advised.
 */
#pragma once

#include "run/session.h"
#include "unwind/bounds.h"

/* All zeroes is empty. */
struct remedies {
	struct map traits;  /* by location; plus one */
	struct map methods; /* by event */
};

void remedies_free(struct remedies *remedies);

void remedy_put_cut(struct remedies *remedies, struct session *session, struct stack_weight row,
		    struct buf *out);

/* For the stack's location at `index`, which is a missing frame. */
void remedy_put_missing(struct remedies *remedies, struct session *session, struct stack_weight row,
			uint32_t index, struct buf *out);

/* `image` is NULL outside every mapping, and `problem` if the file is at hand. */
void remedy_put_unnamed(struct remedies *remedies, struct session *session, uint32_t kind,
			struct image *image, const char *problem, struct buf *out);
