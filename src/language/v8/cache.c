#include "language/v8/cache.h"

#include "base/clock.h"

/* To free an address and fill it again takes a full collection, and then a compilation. */
#define LATELY_NS (200 * NS_PER_MS)
#define JUST_NOW_NS (16 * NS_PER_MS) /* two of the recorder's rounds */
#define RESTLESS_NS NS_PER_SEC

enum { LARGEST_LIBRARY = 64 << 20, LONGEST_CALL = 8, TRAP = 0xcc };

struct entry {
	struct v8_unit unit;
	uint64_t read_at; /* or before */
	bool has_eval;
	bool is_successor;      /* another was there a moment before */
	v8_tagged closure;      /* the latest that a frame of it had */
	struct v8_witness link; /* that this leads to its SharedFunctionInfo */
};

enum verdict { CONFIRMED, UNPROVEN, REFUTED };

void v8_cache_free(struct v8_cache *cache)
{
	v8_library_clear(&cache->library);
	v8_code_search_free(&cache->search);
	map_free(&cache->by_bytecode);
	range_map_free(&cache->by_pc);
	vec_free(&cache->summoned);
}

void v8_cache_begin(struct v8_cache *cache, struct language_sample *sample)
{
	if (cache->library.size > LARGEST_LIBRARY)
		v8_cache_free(cache);
	cache->summoned.count = 0;
	cache->sample = sample;
	cache->time = sample->time;
	cache->now = sample->time + sample->age;
}

static struct entry *known_code(const struct v8_cache *cache, uint64_t pc)
{
	const struct range *range = range_map_find(&cache->by_pc, pc);

	return range ? range->owner : NULL;
}

static void aim_link(const struct v8_cache *cache, struct entry *entry, v8_tagged closure)
{
	entry->closure = closure;
	entry->link = (struct v8_witness){0};
	v8_witness_add(&entry->link, closure, cache->library.heap.layout->function_shared,
		       bytes_of(&entry->unit.shared, sizeof(v8_tagged)));
}

static void expect(struct v8_cache *cache, struct entry *entry, v8_tagged closure)
{
	if (!entry)
		return;
	v8_witness_summon(&entry->unit.witness, cache->time, cache->now, &cache->summoned);
	if (!closure || !entry->unit.shared)
		return;
	if (closure != entry->closure)
		aim_link(cache, entry, closure);
	v8_witness_summon(&entry->link, cache->time, cache->now, &cache->summoned);
}

void v8_cache_expect_code(struct v8_cache *cache, uint64_t pc, v8_tagged closure)
{
	expect(cache, known_code(cache, pc), closure);
}

void v8_cache_expect_bytecode(struct v8_cache *cache, v8_tagged bytecode, v8_tagged closure)
{
	expect(cache, map_get(&cache->by_bytecode, bytecode), closure);
}

static bool have_same_names(const struct v8_function *one, const struct v8_function *other)
{
	if (!one || !other)
		return one == other;
	return streq(one->names.name, other->names.name) &&
	       streq(one->names.file, other->names.file) &&
	       one->names.first_line == other->names.first_line;
}

static enum verdict ask_clues(struct v8_cache *cache, struct entry *entry, struct v8_clues clues)
{
	struct v8_heap *heap = &cache->library.heap;
	struct v8_unit *unit = &entry->unit;
	const struct v8_function *function;
	struct v8_object shared;

	if (!unit->shared ||
	    (clues.closure == entry->closure && entry->link.seen_at >= cache->time))
		return CONFIRMED;
	if (unit->bytecode ? !v8_find_owner(heap, unit->bytecode, clues, &shared)
			   : !v8_read(heap, v8_shared_of(heap, clues.closure), &shared))
		return UNPROVEN;
	if (shared.self == unit->shared)
		return CONFIRMED;
	if (!(function = v8_function_read(&cache->library, &shared)))
		return UNPROVEN;
	if (!have_same_names(function, unit->positions.function))
		return REFUTED;
	/* It has moved. */
	unit->shared = shared.self;
	aim_link(cache, entry, clues.closure);
	return CONFIRMED;
}

static bool is_restless(const struct v8_cache *cache)
{
	return cache->time < cache->restless_until;
}

/* REFUTED asks for a new reading. */
static enum verdict verify(struct v8_cache *cache, struct entry *entry, struct v8_clues clues)
{
	if (!entry)
		return REFUTED;
	expect(cache, entry, clues.closure);
	v8_witnesses_ask(cache->library.heap.memory, &cache->summoned);
	if (entry->unit.witness.seen_at < cache->time)
		return REFUTED;
	enum verdict verdict = ask_clues(cache, entry, clues);

	if (verdict != REFUTED)
		return verdict;
	/* Without bytecode to tell by, any other JSFunction may have taken the place of a young
	 * one. */
	if (!entry->unit.bytecode)
		return UNPROVEN;
	cache->restless_until = cache->now + RESTLESS_NS;
	return REFUTED;
}

static bool was_seen_within(const struct v8_cache *cache, const struct entry *entry, uint64_t ns)
{
	return entry->unit.witness.seen_at + ns >= cache->time;
}

/* What eval makes may soon give way to its like, down to the address of each object. */
static bool is_of_eval(const struct v8_function *function)
{
	return function && function->script->is_nameless;
}

static bool has_eval(const struct v8_positions *positions)
{
	for (size_t i = 0; i < positions->inlining_count; i++)
		if (is_of_eval(positions->inlinings[i].function))
			return true;
	return is_of_eval(positions->function);
}

/* `before` is what was last known at its address, or NULL. */
static struct entry *add_entry(struct v8_cache *cache, const struct v8_unit *unit,
			       const struct entry *before)
{
	struct entry entry = {*unit, .read_at = language_sample_now(cache->sample),
			      .has_eval = has_eval(&unit->positions)};

	entry.unit.witness.asked_at = entry.unit.witness.seen_at = cache->now;
	if (before && was_seen_within(cache, before, LATELY_NS)) {
		bool fits = before->unit.start == unit->start && before->unit.size == unit->size;

		entry.is_successor = !fits || !have_same_names(before->unit.positions.function,
							       unit->positions.function);
		if (fits && entry.is_successor)
			cache->restless_until = cache->now + RESTLESS_NS;
	}
	return v8_library_keep(&cache->library, &entry, sizeof(entry));
}

static const struct v8_unit *if_sure(const struct v8_cache *cache, const struct entry *entry,
				     enum verdict verdict)
{
	bool needs_proof = entry->has_eval || is_restless(cache);

	if (needs_proof && verdict != CONFIRMED)
		return NULL;
	if (cache->time < entry->read_at && (needs_proof || entry->is_successor))
		return NULL;
	return &entry->unit;
}

/* For the last samples of an isolate, and for what has moved out of a page that is gone. */
static const struct v8_unit *if_only_unreadable(struct v8_cache *cache, struct entry *entry,
						struct v8_clues clues)
{
	if (!entry || entry->unit.witness.testimony != V8_UNREADABLE)
		return NULL;
	bool has_same_closure = clues.closure == entry->closure && entry->link.seen_at;
	bool is_sure = has_same_closure || was_seen_within(cache, entry, LATELY_NS);

	/* No slot tells it from other code, even its function's, that the page held in between. */
	if (entry->unit.kind == V8_UNIT_OPTIMIZED)
		is_sure = was_seen_within(cache, entry, JUST_NOW_NS) &&
			  (has_same_closure || cache->library.heap.memory->is_gone ||
			   ask_clues(cache, entry, clues) == CONFIRMED);
	return is_sure ? if_sure(cache, entry, UNPROVEN) : NULL;
}

const struct v8_unit *v8_cache_bytecode(struct v8_cache *cache, v8_tagged bytecode,
					struct v8_clues clues)
{
	if (!bytecode)
		return NULL;
	struct entry *entry = map_get(&cache->by_bytecode, bytecode);
	enum verdict verdict = verify(cache, entry, clues);
	struct v8_unit unit = {0};

	if (verdict != REFUTED)
		return if_sure(cache, entry, verdict);
	if (!v8_unit_read_bytecode(&cache->library, bytecode, clues, &unit))
		return if_only_unreadable(cache, entry, clues);
	entry = map_slot(&cache->by_bytecode, bytecode)->pointer = add_entry(cache, &unit, entry);
	return if_sure(cache, entry, CONFIRMED);
}

static struct entry *read_code(struct v8_cache *cache, uint64_t pc, struct v8_clues clues,
			       const struct entry *before)
{
	struct v8_unit unit = {0};
	struct v8_code code;

	if (!v8_code_find(&cache->search, &cache->library.heap, pc, cache->now, &code) ||
	    !v8_unit_read_code(&cache->library, &code, clues, &unit))
		return NULL;
	struct entry *entry = add_entry(cache, &unit, before);

	range_map_set(&cache->by_pc,
		      (struct range){code.start, code.start + code.size, .owner = entry});
	return entry;
}

/* V8 14 fills deoptimized code with traps. */
static bool may_be_at(struct v8_cache *cache, const struct v8_unit *unit, struct chain_frame frame)
{
	const struct arch *arch = cache->library.heap.layout->arch;
	uint8_t code[LONGEST_CALL];
	struct insn call;

	return !(frame.flags & FRAME_RETURN) ||
	       frame.ip - unit->start >= unit->positions.first_exit ||
	       !target_read(cache->library.heap.memory, frame.ip - sizeof(code), code,
			    sizeof(code)) ||
	       (arch == &arch_x86_64 && code[sizeof(code) - 1] == TRAP) ||
	       arch->ends_in_call(bytes_of(code, sizeof(code)), false, &call);
}

/* A frame that is not built yet has its JSFunction in a register. */
static bool is_vouched_for(struct v8_cache *cache, struct entry *entry, struct v8_clues clues)
{
	return ask_clues(cache, entry, clues) == CONFIRMED ||
	       v8_shared_of(&cache->library.heap, clues.callee) == entry->unit.shared;
}

const struct v8_unit *v8_cache_code(struct v8_cache *cache, struct chain_frame frame,
				    struct v8_clues clues)
{
	uint64_t pc = chain_frame_pc(frame);
	struct entry *known = known_code(cache, pc), *entry = known;
	enum verdict verdict = verify(cache, entry, clues);

	if (verdict == REFUTED && !(entry = read_code(cache, pc, clues, known)))
		return if_only_unreadable(cache, known, clues);
	/* It may have come there after the sample. Baseline code has a slot to tell that by. */
	if (entry->unit.kind == V8_UNIT_OPTIMIZED && cache->time < entry->read_at &&
	    !(may_be_at(cache, &entry->unit, frame) && is_vouched_for(cache, entry, clues)))
		return NULL;
	return if_sure(cache, entry, verdict);
}

bool v8_cache_code_has_frame(struct v8_cache *cache, uint64_t pc, v8_tagged closure,
			     v8_tagged bytecode)
{
	const struct entry *entry = known_code(cache, pc);

	if (!entry || !entry->unit.shared)
		return false;
	return entry->unit.bytecode
		       ? entry->unit.bytecode == bytecode
		       : v8_shared_of(&cache->library.heap, closure) == entry->unit.shared;
}

bool v8_cache_is_belied(struct v8_cache *cache, const struct v8_unit *unit, v8_tagged closure)
{
	return unit->kind == V8_UNIT_OPTIMIZED &&
	       ask_clues(cache, CONTAINER_OF(unit, struct entry, unit),
			 (struct v8_clues){.closure = closure}) == REFUTED;
}
