/* What the code shows of the ways from one function to another. */
#include "unwind/binary.h"

enum {
	MAX_JUMPS = 3,
	MAX_VISITS = 4096,
	MAX_JUMPED_TO = 16,
	MAX_LOCAL_ENTRY = 8, /* powerpc's ELFv2 calls enter a function past its start */
};

size_t reach_count_calls(const struct procedure *caller, const struct procedure *callee,
			 uint64_t *return_address)
{
	size_t count = 0;

	vec_each(call, &caller->calls) {
		if (callee && call->target - callee->start <= MAX_LOCAL_ENTRY &&
		    call->target < callee->end) {
			*return_address = call->return_address;
			count++;
		}
	}
	return count;
}

struct bytes reach_stub_name(const struct binary *binary, uint64_t address)
{
	struct image_symbol stub;

	if (!binary_find_symbol(binary, address, &stub) || !ends_with(stub.name, "@plt"))
		return bytes_of("", 0);
	return bytes_of(stub.name, strlen(stub.name) - strlen("@plt"));
}

struct search {
	struct located_procedure callee;
	unsigned visits;
};

/* Whether going to `target` may end in the callee by jumps alone. */
static bool may_jump_to(struct search *search, struct binary *binary, uint64_t target, int jumps)
{
	struct bytes name = reach_stub_name(binary, target);
	const struct procedure *function;

	if (++search->visits > MAX_VISITS)
		return false;
	if (name.size) {
		binary = search->callee.binary;
		if (!binary)
			return true;
		function = binary_procedure_named(binary, name);
		/* The name of an ifunc is its resolver's, which calls nothing. */
		if (!function || !function->calls.count)
			return function;
	} else {
		function = binary_procedure(binary, target);
	}
	if (!function || function == search->callee.function || function->jumps_indirectly)
		return true;
	vec_each(next, &function->exits)
		if (jumps < MAX_JUMPS && may_jump_to(search, binary, *next, jumps + 1))
			return true;
	return false;
}

static bool search_for_frame(struct located_procedure caller, struct located_procedure callee)
{
	struct search search = {.callee = callee};
	bool has_other_way = false;
	uint64_t unused;

	vec_each(call, &caller.function->calls) {
		const struct procedure *between =
			call->target && caller.binary == callee.binary
				? binary_procedure(caller.binary, call->target)
				: NULL;

		if (between && !between->has_record &&
		    reach_count_calls(between, callee.function, &unused))
			return true;
		has_other_way = has_other_way || !call->target ||
				may_jump_to(&search, caller.binary, call->target, 0);
	}
	return !has_other_way;
}

bool reach_needs_frame(struct located_procedure caller, struct located_procedure callee)
{
	uintptr_t goal = callee.function ? (uintptr_t)callee.function : (uintptr_t)callee.binary;

	return shared_map_memo(&caller.binary->reaches, hash_pair((uintptr_t)caller.function, goal),
			       bool, search_for_frame(caller, callee));
}

/* Whether the function's record may be the first that a walk from the callee finds. */
static bool may_call(struct search *search, const struct procedure *function)
{
	struct binary *binary = search->callee.binary;

	if (!function->has_record)
		return false;
	vec_each(call, &function->calls) {
		const struct procedure *next =
			call->target ? binary_procedure(binary, call->target) : NULL;

		if (!call->target || (next && !next->has_record && next->calls.count) ||
		    may_jump_to(search, binary, call->target, 0))
			return true;
	}
	return false;
}

/* The functions that jumps lead to. */
struct jumped_to {
	const struct procedure *items[MAX_JUMPED_TO];
	size_t count;
};

static bool add_jumped_to(struct jumped_to *all, const struct procedure *function)
{
	for (size_t i = 0; i < all->count; i++)
		if (all->items[i] == function)
			return true;
	if (!function || all->count == MAX_JUMPED_TO)
		return false;
	all->items[all->count++] = function;
	return true;
}

/* False if it is not known where they all lead. */
static bool add_jumps(struct jumped_to *all, struct binary *binary, const struct procedure *from)
{
	bool is_known = !from->jumps_indirectly;

	vec_each(target, &from->exits)
		is_known = is_known && add_jumped_to(all, binary_procedure(binary, *target));
	vec_each(target, &from->branches)
		is_known = is_known && add_jumped_to(all, binary_procedure(binary, *target));
	return is_known;
}

static const struct procedure *search_for_caller(struct located_procedure called,
						 const struct procedure *callee)
{
	struct search search = {.callee = {called.binary, callee}};
	struct jumped_to all = {{called.function}, 1};
	const struct procedure *found = NULL;

	for (size_t i = 0; i < all.count; i++) {
		if (may_call(&search, all.items[i])) {
			if (found)
				return called.function;
			found = all.items[i];
		} else if (!add_jumps(&all, called.binary, all.items[i])) {
			return called.function;
		}
	}
	return found && reach_count_calls(found, callee, &(uint64_t){0}) ? found : called.function;
}

const struct procedure *reach_find_caller(struct located_procedure called,
					  const struct procedure *callee)
{
	if (!callee || called.function == callee ||
	    !(called.function->exits.count || called.function->branches.count))
		return called.function;
	return shared_map_memo(&called.binary->owners,
			       hash_pair((uintptr_t)called.function, (uintptr_t)callee),
			       const struct procedure *, search_for_caller(called, callee));
}
