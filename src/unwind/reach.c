#include "unwind/reach.h"

enum {
	MAX_JUMPS = 3,
	MAX_VISITS = 4096,
	MAX_JUMPED_TO = 16,
	MAX_LOCAL_ENTRY = 8, /* powerpc's ELFv2 calls enter a function past its start */
};

size_t reach_count_calls(const struct function *caller, const struct function *callee,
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

struct bytes reach_stub_name(const struct module *module, uint64_t address)
{
	struct image_symbol stub;

	if (!module_find_symbol(module, address, &stub) || !ends_with(stub.name, "@plt"))
		return bytes_of("", 0);
	return bytes_of(stub.name, strlen(stub.name) - strlen("@plt"));
}

struct search {
	struct located_function callee;
	unsigned visits;
};

/* Whether going to `target` may end in the callee by jumps alone. */
static bool may_jump_to(struct search *search, struct module *module, uint64_t target, int jumps)
{
	struct bytes name = reach_stub_name(module, target);
	const struct function *function;

	if (++search->visits > MAX_VISITS)
		return false;
	if (name.size) {
		module = search->callee.module;
		if (!module || !module->file)
			return true;
		function = module_function_named(module, name);
		/* The name of an ifunc is its resolver's, which calls nothing. */
		if (!function || !function->calls.count)
			return function;
	} else {
		function = module_function(module, target);
	}
	if (!function || function == search->callee.function || function->jumps_indirectly)
		return true;
	vec_each(next, &function->exits)
		if (jumps < MAX_JUMPS && may_jump_to(search, module, *next, jumps + 1))
			return true;
	return false;
}

static bool search_for_frame(struct located_function caller, struct located_function callee)
{
	struct search search = {.callee = callee};
	bool has_other_way = false;
	uint64_t unused;

	vec_each(call, &caller.function->calls) {
		const struct function *between =
			call->target && caller.module == callee.module
				? module_function(caller.module, call->target)
				: NULL;

		if (between && !between->has_record &&
		    reach_count_calls(between, callee.function, &unused))
			return true;
		has_other_way = has_other_way || !call->target ||
				may_jump_to(&search, caller.module, call->target, 0);
	}
	return !has_other_way;
}

bool reach_needs_frame(struct located_function caller, struct located_function callee)
{
	uintptr_t goal = callee.function ? (uintptr_t)callee.function : (uintptr_t)callee.module;
	union map_value *known =
		map_slot(&caller.module->reaches, hash_pair(caller.function->start, goal));

	if (!known->number)
		known->number = 1 + search_for_frame(caller, callee);
	return known->number - 1;
}

/* Whether the function's record may be the first that a walk from the callee finds. */
static bool may_call(struct search *search, const struct function *function)
{
	struct module *module = search->callee.module;

	if (!function->has_record)
		return false;
	vec_each(call, &function->calls) {
		const struct function *next =
			call->target ? module_function(module, call->target) : NULL;

		if (!call->target || (next && !next->has_record && next->calls.count) ||
		    may_jump_to(search, module, call->target, 0))
			return true;
	}
	return false;
}

/* The functions that jumps lead to. */
struct jumped_to {
	const struct function *items[MAX_JUMPED_TO];
	size_t count;
};

static bool add_jumped_to(struct jumped_to *all, const struct function *function)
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
static bool add_jumps(struct jumped_to *all, struct module *module, const struct function *from)
{
	bool is_known = !from->jumps_indirectly;

	vec_each(target, &from->exits)
		is_known = is_known && add_jumped_to(all, module_function(module, *target));
	vec_each(target, &from->branches)
		is_known = is_known && add_jumped_to(all, module_function(module, *target));
	return is_known;
}

static const struct function *search_for_caller(struct located_function called,
						const struct function *callee)
{
	struct search search = {.callee = {called.module, callee}};
	struct jumped_to all = {{called.function}, 1};
	const struct function *found = NULL;

	for (size_t i = 0; i < all.count; i++) {
		if (may_call(&search, all.items[i])) {
			if (found)
				return called.function;
			found = all.items[i];
		} else if (!add_jumps(&all, called.module, all.items[i])) {
			return called.function;
		}
	}
	return found && reach_count_calls(found, callee, &(uint64_t){0}) ? found : called.function;
}

const struct function *reach_find_caller(struct located_function called,
					 const struct function *callee)
{
	if (!callee || called.function == callee ||
	    !(called.function->exits.count || called.function->branches.count))
		return called.function;
	union map_value *known =
		map_slot(&called.module->owners, hash_pair(called.function->start, callee->start));

	if (!known->pointer)
		known->pointer = (void *)search_for_caller(called, callee);
	return known->pointer;
}
