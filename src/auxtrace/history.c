#include "auxtrace/history.h"

#include "event/flow.h"

enum { DEEPEST_STACK = 4096, FLOW_EXCEPTIONAL = FLOW_INTERRUPT | FLOW_SYSTEM_CALL };

#define DROP_OLDEST(vec, kept)                                       \
	(memmove((vec)->items, (vec)->items + (vec)->count - (kept), \
		 (kept) * sizeof(*(vec)->items)),                    \
	 (void)((vec)->count = (kept)))

/* How many calls stay open after a return. */
static size_t depth_after_return(const struct history *history, const struct transfer *transfer)
{
	const struct open_call *calls = history->calls.items;
	size_t count = history->calls.count;

	/* A longjmp or an exception leaves several functions at once. */
	for (size_t i = count; transfer->to && i--;)
		if (calls[i].return_address == transfer->to)
			return i;
	if (transfer->flags & FLOW_EXCEPTIONAL) {
		for (size_t i = count; i--;)
			if (calls[i].flags & FLOW_EXCEPTIONAL)
				return i;
		return 0;
	}
	if (!transfer->to)
		return count && !calls[count - 1].left_trace ? count - 1 : count;
	return count ? count - 1 : 0;
}

static void follow_return(struct history *history, struct transfer *transfer)
{
	size_t depth = depth_after_return(history, transfer);

	if (depth < history->calls.count && transfer->flags & FLOW_INTERRUPT &&
	    history->calls.items[depth].flags & FLOW_SYSTEM_CALL)
		transfer->flags ^= FLOW_EXCEPTIONAL;
	history->calls.count = depth;
}

static void remember_branch(struct history *history, const struct transfer *transfer, size_t kept)
{
	if (history->branches.count >= 2 * kept)
		DROP_OLDEST(&history->branches, kept);
	vec_push(&history->branches, (struct branch){.from = transfer->from, .to = transfer->to});
}

uint32_t history_add(struct history *history, struct transfer *transfer, size_t kept)
{
	uint32_t flags = transfer->flags;
	/* Code that wants its own address calls the next instruction. */
	bool is_call = flags & FLOW_CALL && transfer->to != transfer->return_address;

	if (kept)
		remember_branch(history, transfer, kept);
	if (flags & FLOW_RETURN)
		follow_return(history, transfer);
	else if (flags & FLOW_TRACE_BEGIN && history->calls.count &&
		 vec_last(&history->calls)->left_trace &&
		 vec_last(&history->calls)->return_address == transfer->to)
		history->calls.count--;
	if (history->calls.count >= DEEPEST_STACK)
		DROP_OLDEST(&history->calls, DEEPEST_STACK / 2);
	if (is_call)
		vec_push(&history->calls,
			 (struct open_call){transfer->return_address, flags, false});
	if (flags & FLOW_TRACE_END && !(flags & FLOW_RETURN) &&
	    (is_call || !(flags & FLOW_ASYNC)) && history->calls.count)
		vec_last(&history->calls)->left_trace = true;
	return (uint32_t)history->calls.count - is_call;
}

void history_clear(struct history *history)
{
	history->calls.count = history->branches.count = 0;
}

void history_free(struct history *history)
{
	vec_free(&history->calls);
	vec_free(&history->branches);
}
