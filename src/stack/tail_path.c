#include "stack/tail_path.h"

#include "symbol/fold.h"

enum { MOST_NODES = MOST_TAIL_FRAMES, NO_NODE = MOST_NODES };

_Static_assert(MOST_NODES <= 256, "a node's number is a byte");

/* Node 0 is the next frame, and node 1 the call. Each other is a routine on the way. */
enum { GOAL, CALL };

struct edge {
	uint32_t from, to;
	struct transfer transfer;
	bool is_assumed; /* its target is unknown, and so may be the goal */
	bool continues;  /* it leads to another part of the same function */
};

struct node {
	struct routine *routine;
	uint32_t first_edge, end_edge;
	const struct edge *reached_by; /* in the latest search */
};

struct tail_finder {
	struct symbolizer *symbolizer;

	const struct tail_question *question;
	struct binary *goal_binary;
	bool has_loose_end; /* a jump whose target is not in the graph */
	VEC(struct node) nodes;
	uint8_t by_routine[2 * MOST_NODES]; /* a hash table of the nodes after the call */
	VEC(struct edge) edges;
	VEC(uint32_t) queue, route;
	struct tail_path path;
};

struct tail_finder *tail_finder_new(struct symbolizer *symbolizer)
{
	struct tail_finder *finder = NEW(struct tail_finder);

	finder->symbolizer = symbolizer;
	return finder;
}

void tail_finder_free(struct tail_finder *finder)
{
	vec_free(&finder->nodes);
	vec_free(&finder->edges);
	vec_free(&finder->queue);
	vec_free(&finder->route);
	vec_free(&finder->path.frames);
	free(finder);
}

static struct image *image_of(const struct routine *routine)
{
	return routine->binary->image;
}

static uint64_t offset_in(const struct routine *routine, uint64_t address)
{
	uint64_t offset = 0;

	elf_file_offset_of(routine->binary->file, address, &offset);
	return offset;
}

static struct source_call ask_dwarf(struct tail_finder *finder, const struct routine *routine,
				    const struct transfer *transfer, uint32_t member)
{
	if (!transfer->end || routine->is_stub)
		return (struct source_call){0};
	return symbolizer_find_call(finder->symbolizer, image_of(routine),
				    offset_in(routine, transfer->start),
				    transfer->end - transfer->start, member);
}

enum reach {
	REACHES_ANYTHING,
	REACHES_ITS_FILE, /* an ifunc chooses among the functions of its own file */
	REACHES_ADDRESS,
};

struct target {
	enum reach reach;
	struct binary *binary;
	uint64_t address;
};

static bool find_export(struct binary *binary, const char *name, struct target *target)
{
	uint64_t address = 0;
	enum binding binding =
		binary ? linkage_find_dynamic(&binary->linkage, name, &address) : BINDING_ABSENT;

	if (binding == BINDING_DEFINED)
		*target = (struct target){REACHES_ADDRESS, binary, address};
	else if (binding == BINDING_CHOSEN_LATER)
		*target = (struct target){.reach = REACHES_ITS_FILE, .binary = binary};
	return binding == BINDING_DEFINED || binding == BINDING_CHOSEN_LATER;
}

/* The order in which the dynamic linker searched is unknown, so only one file may define it. */
static struct target bind(struct tail_finder *finder, struct binary *from, const char *name)
{
	const struct routine *goal = finder->nodes.items[GOAL].routine;
	struct target target = {0};
	uint64_t unused;
	size_t count = 0;

	if (linkage_find_dynamic(&from->linkage, name, &unused) == BINDING_ABSENT)
		return (struct target){.reach = REACHES_ITS_FILE, .binary = from};
	if (find_export(finder->goal_binary, name, &target) &&
	    (target.reach == REACHES_ITS_FILE || (goal && target.address == goal->start)))
		return target;
	finder->path.asked_for_images = true;
	const image_list *images = finder->question->list_images(finder->question->context);

	vec_each(image, images)
		count += find_export(routine_binary_of(*image), name, &target);
	return count == 1 ? target : (struct target){0};
}

/* A call through a pointer whose value the compiler knew. */
static struct destination destination_in_source(struct binary *binary, struct source_call call)
{
	uint64_t address;

	if (call.address || !call.name)
		return (struct destination){.address = call.address};
	if (linkage_find_dynamic(&binary->linkage, call.name, &address) == BINDING_ABSENT &&
	    linkage_find_own(&binary->linkage, call.name, &address) == BINDING_DEFINED)
		return (struct destination){.address = address};
	return (struct destination){.name = call.name};
}

static bool have_one_stem(const struct routine *a, const struct routine *b)
{
	return a->name && b->name && a->binary == b->binary &&
	       bytes_equal(clone_stem(a->name), clone_stem(b->name));
}

static uint32_t node_of(struct tail_finder *finder, struct routine *routine)
{
	const struct routine *goal = finder->nodes.items[GOAL].routine;

	/* No jump shows the way from a function to the handlers in its cold part. */
	if (goal && (routine == goal || (have_one_stem(routine, goal) && goal->is_fragment)))
		return GOAL;
	size_t at = hash_u64((uintptr_t)routine) % sizeof(finder->by_routine);

	for (; finder->by_routine[at]; at = (at + 1) % sizeof(finder->by_routine))
		if (finder->nodes.items[finder->by_routine[at]].routine == routine)
			return finder->by_routine[at];
	if (finder->nodes.count == MOST_NODES)
		return NO_NODE;
	vec_push(&finder->nodes, (struct node){.routine = routine});
	return finder->by_routine[at] = (uint8_t)(finder->nodes.count - 1);
}

/* Without names, a cold part is what is not entered as a function is. */
static bool continues_function(const struct routine *next, const struct transfer *jump,
			       uint64_t address)
{
	if (next->is_fragment)
		return true;
	return !next->name && !next->is_stub &&
	       (jump->is_conditional || !routine_is_entered_at(next, address));
}

/* What an ifunc chooses may jump on, but the C library's choices go no further than the vdso. */
static bool ifunc_may_reach_goal(const struct tail_finder *finder, const struct binary *binary)
{
	return binary == finder->goal_binary || !image_is_libc(binary->image) ||
	       finder->question->callee->code.image->key.kind == IMAGE_VDSO;
}

static void add_edge(struct tail_finder *finder, uint32_t from, struct transfer transfer)
{
	const struct routine *routine = finder->nodes.items[from].routine;
	struct destination to = transfer.to;
	struct edge edge = {from, NO_NODE, .transfer = transfer};

	if (!to.name && !to.address) {
		struct source_call call = ask_dwarf(finder, routine, &transfer, ANY_MEMBER);

		if (call.is_no_tail_call && from != CALL && !transfer.may_lack_call_site)
			return;
		to = destination_in_source(routine->binary, call);
	}
	struct target target = {to.address ? REACHES_ADDRESS : REACHES_ANYTHING, routine->binary,
				to.address};

	if (to.name)
		target = bind(finder, routine->binary, to.name);
	finder->has_loose_end |= target.reach != REACHES_ADDRESS;
	if (target.reach == REACHES_ITS_FILE && !ifunc_may_reach_goal(finder, target.binary))
		return;
	struct routine *next =
		target.reach == REACHES_ADDRESS ? routine_at(target.binary, target.address) : NULL;

	if (next && (from != CALL || routine_is_entered_at(next, target.address))) {
		edge.to = node_of(finder, next);
		edge.continues = continues_function(next, &transfer, target.address);
	}
	if (edge.to == NO_NODE)
		edge = (struct edge){from, GOAL, transfer, .is_assumed = true};
	finder->has_loose_end |= edge.is_assumed;
	vec_push(&finder->edges, edge);
}

static void build_graph(struct tail_finder *finder, const struct transfer *call)
{
	memset(finder->by_routine, 0, sizeof(finder->by_routine));
	for (uint32_t i = CALL; i < finder->nodes.count; i++) {
		finder->nodes.items[i].first_edge = (uint32_t)finder->edges.count;
		if (i == CALL) {
			add_edge(finder, i, *call);
		} else {
			const transfer_list *exits = routine_exits(finder->nodes.items[i].routine);

			vec_each(jump, exits)
				add_edge(finder, i, *jump);
		}
		finder->nodes.items[i].end_edge = (uint32_t)finder->edges.count;
	}
}

/* Whether a way leads from `start` to the goal, around the node `avoided`. */
static bool search(struct tail_finder *finder, uint32_t start, uint32_t avoided, bool may_assume)
{
	struct node *nodes = finder->nodes.items;

	vec_each(node, &finder->nodes)
		node->reached_by = NULL;
	finder->queue.count = 0;
	vec_push(&finder->queue, start);
	for (size_t i = 0; i < finder->queue.count; i++) {
		const struct node *node = &nodes[finder->queue.items[i]];

		if (node == &nodes[GOAL])
			return true;
		for (uint32_t j = node->first_edge; j < node->end_edge; j++) {
			const struct edge *edge = &finder->edges.items[j];

			if (edge->to == avoided || edge->to == start ||
			    nodes[edge->to].reached_by || (edge->is_assumed && !may_assume))
				continue;
			nodes[edge->to].reached_by = edge;
			vec_push(&finder->queue, edge->to);
		}
	}
	return false;
}

/*
 * Some code comes to run without a jump from the function that was called: the lazy binder and
 * its stubs, exception handlers, and what Go's runtime pretends was called.
 */
static bool pointer_may_lead_to_goal(const struct tail_finder *finder)
{
	const struct routine *goal = finder->nodes.items[GOAL].routine;

	if (finder->goal_binary &&
	    (finder->goal_binary->is_go || image_is_dynamic_linker(finder->goal_binary->image)))
		return false;
	return !goal || (!goal->is_stub && !goal->is_fragment);
}

/* The edges of one way from the call to the goal, last first. */
static bool find_route(struct tail_finder *finder)
{
	finder->route.count = 0;
	if (!search(finder, CALL, NO_NODE, false) &&
	    !(pointer_may_lead_to_goal(finder) && search(finder, CALL, NO_NODE, true)))
		return false;
	for (const struct edge *edge = finder->nodes.items[GOAL].reached_by; edge;
	     edge = finder->nodes.items[edge->from].reached_by)
		vec_push(&finder->route, (uint32_t)(edge - finder->edges.items));
	return true;
}

/* Whether `taken` is the only exit of its routine that leads on without coming back. */
static bool is_only_way_on(struct tail_finder *finder, const struct edge *taken)
{
	const struct node *node = &finder->nodes.items[taken->from];

	for (uint32_t i = node->first_edge; i < node->end_edge; i++) {
		const struct edge *edge = &finder->edges.items[i];

		if (edge != taken && edge->to != taken->from &&
		    search(finder, edge->to, taken->from, true))
			return false;
	}
	return true;
}

static const struct fold *fold_of(struct tail_finder *finder, const struct routine *routine)
{
	return symbolizer_find_fold(finder->symbolizer, image_of(routine),
				    offset_in(routine, routine->start));
}

/* Which of the functions folded into the target of `edge` its call site names; or 0. */
static uint32_t member_called(struct tail_finder *finder, const struct edge *edge, uint32_t member)
{
	const struct routine *from = finder->nodes.items[edge->from].routine;
	const struct routine *to = finder->nodes.items[edge->to].routine;
	const char *name = edge->transfer.to.name;
	const struct fold *fold = to && !edge->is_assumed ? fold_of(finder, to) : NULL;

	if (!fold)
		return 0;
	if (!name && edge->continues) {
		const struct fold *own = fold_of(finder, from);

		name = own ? fold_symbol(own, member) : from->name;
	} else if (!name) {
		name = ask_dwarf(finder, from, &edge->transfer, member).name;
	}
	return name ? fold_member_named(fold, name) : 0;
}

static void add_frame(struct tail_finder *finder, const struct edge *exit, bool is_placed,
		      uint32_t member)
{
	const struct routine *routine = finder->nodes.items[exit->from].routine;

	is_placed = is_placed && exit->transfer.end;
	vec_push(&finder->path.frames,
		 (struct tail_frame){
			 image_of(routine),
			 offset_in(routine, is_placed ? exit->transfer.start : routine->start),
			 is_placed, member});
}

/* Whether the route goes on in the same function: in its cold part, or in a clone. */
static bool stays_in_function(const struct tail_finder *finder, const struct edge *exit)
{
	const struct routine *from = finder->nodes.items[exit->from].routine;
	const struct routine *to = finder->nodes.items[exit->to].routine;

	return exit->continues || (to && have_one_stem(from, to));
}

static void follow_route(struct tail_finder *finder)
{
	uint32_t member = finder->question->caller->member;
	bool is_certain = true; /* every way leads through the routine that `edge` leaves */

	for (size_t i = finder->route.count; i--;) {
		const struct edge *edge = &finder->edges.items[finder->route.items[i]];
		bool is_call = edge->from == CALL;
		bool reaches_certain = edge->to == GOAL || !search(finder, CALL, edge->to, true);
		bool is_only = is_certain && is_only_way_on(finder, edge);
		bool stays = !is_call && reaches_certain && stays_in_function(finder, edge);
		bool keeps_member = is_certain && stays && edge->continues;

		if (is_certain && !is_call && !stays &&
		    !finder->nodes.items[edge->from].routine->is_stub)
			add_frame(finder, edge, is_only, member);
		member = is_only || keeps_member ? member_called(finder, edge, member) : 0;
		is_certain = reaches_certain;
	}
	finder->path.callee_member = member;
}

static bool is_airtight(const struct tail_finder *finder)
{
	if (finder->has_loose_end)
		return false;
	for (uint32_t i = 0; i < finder->nodes.count; i++)
		if (i != CALL && routine_makes_calls(finder->nodes.items[i].routine))
			return false;
	return !routine_exits(finder->nodes.items[GOAL].routine)->count;
}

struct call_outlook tail_finder_look(struct tail_finder *finder, const struct location *caller)
{
	const struct code *code = &caller->code;
	struct binary *binary = routine_binary_of(code->image);
	struct call_outlook outlook = {.has_code = binary, .is_blind = true};
	struct transfer call;
	uint64_t address;

	if (!binary || !elf_file_address_of(binary->file, code->offset, &address) ||
	    !routine_peek_call(binary, address + 1, &call))
		return outlook;
	if (!call.to.name && !call.to.address) {
		struct source_call source = symbolizer_find_call(finder->symbolizer, code->image,
								 code->offset, 1, ANY_MEMBER);

		outlook.is_blind = !source.name && !source.address;
		return outlook;
	}
	const struct routine *called = call.to.name ? NULL : routine_at(binary, call.to.address);

	outlook.is_blind = false;
	if (called && !called->is_stub && !fold_of(finder, called)) {
		outlook.start = offset_in(called, called->start);
		outlook.size = called->end - called->start;
	}
	return outlook;
}

static void forget_path(struct tail_path *path)
{
	path->frames.count = path->callee_member = 0;
	path->is_airtight = false;
}

const struct tail_path *tail_finder_run(struct tail_finder *finder,
					const struct tail_question *question)
{
	const struct code *from = &question->caller->code, *to = &question->callee->code;
	struct binary *binary = routine_binary_of(from->image);
	struct tail_path *path = &finder->path;
	struct routine *goal = NULL;
	struct transfer call;
	uint64_t address, goal_address;

	finder->question = question;
	finder->goal_binary = routine_binary_of(to->image);
	finder->nodes.count = finder->edges.count = 0;
	finder->path.asked_for_images = finder->has_loose_end = false;
	forget_path(path);
	if (!binary || !image_address_of(from->image, from->offset, &address) ||
	    !routine_peek_call(binary, address + 1, &call))
		return path;
	if (finder->goal_binary && image_address_of(to->image, to->offset, &goal_address))
		goal = routine_at(finder->goal_binary, goal_address);
	struct routine *caller = routine_at(binary, address);

	if (!caller)
		return path;
	vec_push(&finder->nodes, (struct node){.routine = goal});
	vec_push(&finder->nodes, (struct node){.routine = caller});
	build_graph(finder, &call);
	if (find_route(finder))
		follow_route(finder);
	/* Decoding the whole caller is dear, so it is left until there is something to prove. */
	if (!path->frames.count && !path->callee_member)
		return path;
	if (routine_has_call(caller, &call))
		path->is_airtight = is_airtight(finder);
	else
		forget_path(path);
	return path;
}
