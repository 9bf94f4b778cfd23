/*
 * The part of the quality note that is about stacks: those that are cut, and addresses without a
 * certain name. A flaw matters by its share of an event's period, not by its number of samples.
 */
#pragma once

#include "run/session.h"

/* `scale` is what one sample counts as where weights have faded and are no counts; otherwise 0. */
struct stack_flaws *stack_flaws_new(struct session *session, uint32_t scale);
void stack_flaws_free(struct stack_flaws *flaws);

void stack_flaws_add(struct stack_flaws *flaws, struct stack_weight row);

/* Appends a sentence for each flaw that matters to the kind, or with ALL_KINDS to any. */
void stack_flaws_describe(struct stack_flaws *flaws, uint32_t kind, string_list *notes);
