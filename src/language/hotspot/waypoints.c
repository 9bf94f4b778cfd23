#include "language/hotspot/waypoints.h"

enum { LONGEST_TRAP = 24, MOST_PASSED = 64 };

/*
 * A failed check branches to a call that the compiler has put out of line. That call's scope is the
 * check's, and checks are far more common than calls.
 */
static uint32_t scope_of_trap(const struct code_blob *blob, uint64_t at)
{
	struct insn insn;

	for (int i = 0; i < LONGEST_TRAP && code_decode(&blob->code, at, &insn); i++) {
		at += insn.length;
		if (insn.flow != FLOW_NEXT)
			return insn_is_call(&insn) ? blob_scope_at(blob, at) : 0;
	}
	return 0;
}

static void survey(struct code_blob *blob)
{
	const uint64_t start = blob->code.address;
	bool follows_call = false;
	struct insn insn;

	for (uint64_t at = start; code_decode(&blob->code, at, &insn); at += insn.length) {
		uint64_t target = at + (uint64_t)insn.target;
		struct waypoint point = {(uint32_t)(at - start), (uint32_t)(target - start),
					 follows_call ? 0 : blob_scope_at(blob, at), insn.flow};

		follows_call = insn_is_call(&insn);
		if (follows_call)
			point.scope = blob_scope_at(blob, at + insn.length);
		else if (insn.flow == FLOW_BRANCH && !point.scope)
			point.scope = scope_of_trap(blob, target);
		if (point.scope || (insn.flow != FLOW_NEXT && !follows_call))
			vec_push(&blob->nmethod.waypoints, point);
	}
	vec_push(&blob->nmethod.waypoints, (struct waypoint){UINT32_MAX, .flow = FLOW_TRAP});
}

static size_t first_from(const struct nmethod *nmethod, uint32_t offset)
{
	return COUNT_LEADING(i, nmethod->waypoints.count,
			     nmethod->waypoints.items[i].offset < offset);
}

static bool falls_through(const struct waypoint *point)
{
	return point->flow != FLOW_JUMP && point->flow != FLOW_JUMP_INDIRECT &&
	       point->flow != FLOW_RETURN && point->flow != FLOW_TRAP;
}

/* The nearest one that has a scope, or that control does not pass. NULL at the start. */
static const struct waypoint *find_previous(const struct nmethod *nmethod, size_t index)
{
	while (index--) {
		const struct waypoint *point = &nmethod->waypoints.items[index];

		if (point->scope || !falls_through(point))
			return point;
	}
	return NULL;
}

struct neighbours waypoints_around(struct code_blob *blob, uint64_t address)
{
	const struct nmethod *nmethod = &blob->nmethod;
	const uint32_t offset = (uint32_t)(address - blob->code.address);

	if (!nmethod->waypoints.count)
		survey(blob);
	size_t index = first_from(nmethod, offset);
	const struct waypoint *previous = find_previous(nmethod, index);
	uint32_t first = 0, latest = 0;

	/* The compilers lay code out so that the likely way falls through. */
	for (int i = 0; i < MOST_PASSED; i++) {
		const struct waypoint *point = &nmethod->waypoints.items[index];
		bool is_direct = point->flow == FLOW_BRANCH || point->flow == FLOW_JUMP;

		latest = point->scope ? point->scope : latest;
		first = first ? first : latest;
		/* At the head of a loop, control has mostly come from its end. */
		if (latest && is_direct && point->target <= offset &&
		    (!previous || point->target > previous->offset))
			return (struct neighbours){latest, first};
		if (!falls_through(point) && !is_direct)
			break;
		index = point->flow == FLOW_JUMP ? first_from(nmethod, point->target) : index + 1;
	}
	if (!previous)
		return (struct neighbours){0, first};
	return (struct neighbours){falls_through(previous) ? previous->scope : first, first};
}
