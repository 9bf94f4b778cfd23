/*
 * Pairs the hits of tracepoints by the rules in span_settings. A begin is held in a table, and
 * goes to the recorder with its end if the span is wanted. What fits no span is sent as it is.
 */
#include "record/bpf/kernel/output.h"
#include "record/bpf/kernel/span_table.h"
#include "record/bpf/kernel/tasks.h"
#include "record/bpf/kernel/walk.h"

#define CHAIN_KERNEL ((uint64_t)-128)
#define NO_SLOT UINT32_MAX
#define HIT_HEAD_BYTES __builtin_offsetof(struct hit, raw)

enum {
	LET_OTHERS_SEE = 1, /* anything else would take the hit from all who trace this event */
	DEEPEST_CGROUP = 64,
	FINISHED_BYTES = 2048,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct task_struct___spans {
	struct css_set *cgroups;
	struct task_struct *group_leader;
};

#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };

const volatile struct span_settings span_settings = {0};

/* What a search found among the slots of one owner. */
struct search {
	uint64_t owner, tag;
	uint64_t same_word;
	uint32_t same;        /* the slot with that tag */
	uint32_t inner;       /* the innermost of the others */
	uint32_t inner_level; /* plus one */
	uint32_t vacant;
};

/* One CPU's room for the hit in hand. */
struct span_work {
	bool is_busy;
	bool sends_hit, begins, is_wanted;
	bool lacks_user_chain; /* the walk gave up */
	struct search search;

	uint64_t finished_size;
	struct output_span finished;
	uint8_t finished_parts[2 * FINISHED_BYTES];

	/* These three are the record of a hit that is sent alone. */
	struct output_span alone;
	struct hit hit;
	uint64_t chain[KERNEL_CHAIN_WORDS + MOST_CHAIN_WORDS];
};

/* The recorder gives each its size. */
#define SPAN_ARRAY(name, value_type, flags)       \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__uint(max_entries, 1);           \
		__type(key, uint32_t);            \
		__type(value, value_type);        \
	} name SEC(".maps")

SPAN_ARRAY(span_control, struct span_control, BPF_F_MMAPABLE);
SPAN_ARRAY(span_buckets, struct span_bucket, BPF_F_MMAPABLE);
SPAN_ARRAY(open_spans, struct open_span, BPF_F_MMAPABLE);
SPAN_ARRAY(held_chains, struct held_chain, BPF_F_MMAPABLE);
SPAN_ARRAY(span_works, struct span_work, 0);

#define ITEM(array, index) bpf_map_lookup_elem(&(array), &(uint32_t){(index)})

#define COUNT_LOSS(counter)                                           \
	do {                                                          \
		struct span_control *control = ITEM(span_control, 0); \
                                                                      \
		if (control)                                          \
			__sync_fetch_and_add(&control->counter, 1);   \
	} while (0)

typedef const volatile struct hit_rule rule_t;

static __always_inline rule_t *rule_of(const struct span_work *work)
{
	return &span_settings.rules[work->hit.rule % MOST_SPAN_RULES];
}

static __always_inline uint64_t at_most(uint64_t value, uint64_t limit)
{
	barrier_var(value);
	return value < limit ? value : limit;
}

static __always_inline uint64_t stir(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* All CPUs that have these programs are little-endian. */
static __always_inline uint64_t read_field(const struct span_work *work,
					   const volatile struct hit_field *field)
{
	uint64_t offset = field->offset, unused = field->unused_bits;

	if (!field->exists)
		return 0;
	const uint64_t *word = (const uint64_t *)&work->hit + offset / 8;
	uint64_t value = *word >> offset % 8 * 8 << unused;

	return field->is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

__noinline uint64_t span_hash_part(struct span_work *work, uint64_t hash, uint32_t part,
				   bool is_end)
{
	if (!work)
		return 0;
	rule_t *rule = rule_of(work);

	part %= MOST_KEY_PARTS;
	return stir(hash, read_field(work, is_end ? &rule->end_key[part] : &rule->begin_key[part]));
}

__noinline int span_consider(struct search *search, uint32_t slot, uint64_t word)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!search || !span || span->owner != search->owner ||
	    (word & SLOT_STATE_MASK) == SLOT_ORPHAN)
		return 0;
	if (span->tag == search->tag) {
		search->same = slot;
		search->same_word = word;
	} else if (span->level >= search->inner_level) {
		search->inner = slot;
		search->inner_level = span->level + 1;
	}
	return 0;
}

/* An owner is a hash, and all its spans are in one bucket. */
__noinline int span_search(struct search *search)
{
	if (!search)
		return 0;
	uint32_t index = (uint32_t)search->owner % span_settings.bucket_count;
	const volatile struct span_bucket *bucket = ITEM(span_buckets, index);
	uint64_t hash = search->owner >> 32;

	search->same = search->inner = search->vacant = NO_SLOT;
	search->inner_level = 0;
	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		uint64_t word = bucket->words[i];

		if (word >> 32 == hash)
			span_consider(search, index * SLOTS_IN_BUCKET + i, word);
	}
	return 0;
}

/* A task's address tells the idle ones apart too. Its hash is never that of a free slot. */
static __always_inline uint64_t as_owner(uint64_t key)
{
	return stir(stir(0, key), 0) | UINT64_C(1) << 63;
}

__noinline int span_find(struct span_work *work, bool is_end)
{
	if (!work)
		return 0;
	uint64_t key = span_settings.is_keyed ? 0 : bpf_get_current_task();

	for (uint32_t part = 0; span_settings.is_keyed && part < MOST_KEY_PARTS; part++)
		key = span_hash_part(work, key, part, is_end);
	work->search.owner = as_owner(key);
	work->search.tag = rule_of(work)->tag + read_field(work, &rule_of(work)->tag_field);
	return span_search(&work->search);
}

static __always_inline uint64_t *word_of(uint32_t slot)
{
	struct span_bucket *bucket = ITEM(span_buckets, slot / SLOTS_IN_BUCKET);

	return bucket ? &bucket->words[slot % SLOTS_IN_BUCKET] : NULL;
}

/* Makes the slot busy. Returns the state that it had, or 0 if another CPU came first. */
__noinline int slot_take(uint32_t slot, uint64_t expected)
{
	uint64_t *word = word_of(slot), told = (expected & ~(uint64_t)SLOT_STATE_MASK) | SLOT_TOLD;

	if (!word)
		return 0;
	if (__sync_val_compare_and_swap(word, expected, SLOT_BUSY) == expected)
		return (int)(expected & SLOT_STATE_MASK);
	return __sync_val_compare_and_swap(word, told, SLOT_BUSY) == told ? SLOT_TOLD : 0;
}

__noinline int slot_release(uint32_t slot, uint64_t value)
{
	uint64_t *word = word_of(slot);

	return word && __sync_val_compare_and_swap(word, SLOT_BUSY, value) == SLOT_BUSY;
}

/* Sets `search->vacant`, and makes that slot busy. */
__noinline int slot_take_vacant(struct search *search)
{
	if (!search)
		return false;
	uint32_t index = (uint32_t)search->owner % span_settings.bucket_count;
	struct span_bucket *bucket = ITEM(span_buckets, index);

	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		if (!bucket->words[i] &&
		    !__sync_val_compare_and_swap(&bucket->words[i], 0, SLOT_BUSY)) {
			search->vacant = index * SLOTS_IN_BUCKET + i;
			return true;
		}
	}
	return false;
}

__noinline int span_want(uint32_t slot)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (span)
		span->is_wanted = true;
	return 0;
}

__noinline int span_add(uint32_t slot, uint32_t index, uint64_t hits, uint64_t first,
			uint64_t second)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!span)
		return 0;
	if (!span->has_sums)
		span->sums = (struct span_sums){0};
	span->has_sums = true;
	struct span_sum *sum = &span->sums.each[index % SPAN_SUMS];

	sum->hits += hits;
	sum->values[0] += first;
	sum->values[1] += second;
	return 0;
}

static __always_inline void append(struct span_work *work, const void *data, uint64_t size)
{
	uint64_t start = at_most(work->finished_size, FINISHED_BYTES);

	size = at_most(size, FINISHED_BYTES);
	bpf_probe_read_kernel(work->finished_parts + start, size, data);
	work->finished_size = start + size;
}

/* Starts the record of a span with what the recorder does not have of it yet. */
__noinline int span_put(struct span_work *work, uint32_t slot, bool has_begin, uint64_t time)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!work || !span)
		return 0;
	work->finished = (struct output_span){OUTPUT_SPAN, has_begin, span->has_sums, .time = time};
	if (has_begin)
		append(work, &span->begin, HIT_HEAD_BYTES + span->begin.raw_size);
	if (has_begin && span->begin.chain_words)
		append(work, ITEM(held_chains, slot), 8 * (uint64_t)span->begin.chain_words);
	if (span->has_sums)
		append(work, &span->sums, sizeof(span->sums));
	return 0;
}

/* The work in a span that is left out was that of the one around it too. */
__noinline int span_leave_out(struct span_work *work, uint32_t slot)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!work || !span || work->search.inner == NO_SLOT)
		return 0;
	if (rule_of(work)->adds_length)
		span_add(work->search.inner, LENGTH_SUM, 1, work->hit.time - span->begin.time, 0);
	for (uint32_t i = 0; span->has_sums && i < SPAN_SUMS; i++)
		span_add(work->search.inner, i, span->sums.each[i].hits,
			 span->sums.each[i].values[0], span->sums.each[i].values[1]);
	return 0;
}

static __always_inline void send_alone(struct span_work *work, enum hit_part part)
{
	work->sends_hit = true;
	work->hit.parts |= part;
	span_want(work->search.inner);
}

__noinline int span_end(struct span_work *work)
{
	if (!work)
		return 0;
	span_find(work, true);
	uint32_t slot = work->search.same;
	struct open_span *span = ITEM(open_spans, slot);
	int state = span && !span->nested ? slot_take(slot, work->search.same_word) : 0;

	if (!span || !state) {
		if (span && span->nested)
			span->nested--;
		send_alone(work, HIT_AS_END);
		return 0;
	}
	if (state == SLOT_TOLD || span->is_wanted ||
	    work->hit.time - span->begin.time >= rule_of(work)->shortest) {
		span_put(work, slot, state == SLOT_HELD, work->hit.time);
		work->finished.has_hit = true;
		work->hit.parts = HIT_AS_END;
		append(work, &work->hit, HIT_HEAD_BYTES + work->hit.raw_size);
		work->hit.parts = 0;
		span_want(work->search.inner);
	} else {
		span_leave_out(work, slot);
	}
	return slot_release(slot, 0);
}

/* Sets `work->begins`, after dealing with the span that this begin may find open. */
__noinline int span_prepare_begin(struct span_work *work)
{
	if (!work)
		return 0;
	span_find(work, false);
	rule_t *rule = rule_of(work);
	uint32_t slot = work->search.same;
	struct open_span *span = ITEM(open_spans, slot);

	work->begins = true;
	work->is_wanted = span;
	if (!span)
		return 0;
	if (rule->nests) {
		work->begins = false;
		span->nested++;
		span->is_wanted = true;
		send_alone(work, HIT_AS_BEGIN);
		return 0;
	}
	if (rule->continues &&
	    (!rule->class_mask || read_field(work, &rule->class_field) & rule->class_mask)) {
		work->begins = false;
		work->sends_hit |= rule->shows_repeats;
		return 0;
	}
	int state = slot_take(slot, work->search.same_word);

	if (!state)
		return 0;
	span_put(work, slot, state == SLOT_HELD, work->hit.time - 1);
	return slot_release(slot, 0);
}

__noinline int span_begin(struct span_work *work)
{
	if (!work)
		return 0;
	if (!slot_take_vacant(&work->search)) {
		COUNT_LOSS(crowded_out);
		return 0;
	}
	uint32_t slot = work->search.vacant;
	struct open_span *span = ITEM(open_spans, slot);
	uint64_t words = work->hit.chain_words, state = SLOT_HELD;

	if (!span)
		return 0;
	span->owner = work->search.owner;
	span->tag = work->search.tag;
	span->level = work->search.inner_level;
	span->nested = 0;
	span->is_wanted = work->is_wanted;
	span->has_sums = false;
	span->begin = work->hit;
	span->begin.parts = HIT_AS_BEGIN;
	if (words > HELD_CHAIN_WORDS || work->lacks_user_chain) {
		state = SLOT_TOLD;
		send_alone(work, HIT_AS_BEGIN);
	} else if (words) {
		struct held_chain *chain = ITEM(held_chains, slot);

		if (chain)
			bpf_probe_read_kernel(chain, 8 * at_most(words, HELD_CHAIN_WORDS),
					      work->chain);
	}
	return slot_release(slot,
			    span->owner >> 32 << 32 | (uint32_t)(work->hit.time << 3) | state);
}

/* For a hit that neither begins nor ends a span. */
__noinline int span_note(struct span_work *work)
{
	struct span_control *control = ITEM(span_control, 0);

	if (!work || !control)
		return 0;
	rule_t *rule = rule_of(work);

	if (rule->comments) {
		work->sends_hit = true;
		return 0;
	}
	span_find(work, false);
	if (!rule->adds || work->search.inner == NO_SLOT) {
		send_alone(work, 0);
		return 0;
	}
	uint64_t class = read_field(work, &rule->class_field) & rule->class_mask;
	uint64_t bit = UINT64_C(1) << work->hit.rule % MOST_SPAN_RULES;

	span_add(work->search.inner, rule->first_sum + (class >> rule->class_shift), 1,
		 read_field(work, &rule->summed[0]), read_field(work, &rule->summed[1]));
	/* The recorder must know whether this kernel fires the event at all. */
	if (!(control->added_rules & bit)) {
		control->added_rules |= bit;
		span_want(work->search.inner);
	}
	return 0;
}

/* In the hierarchy that perf events go by. */
static __always_inline struct cgroup_subsys_state *own_cgroup(void)
{
	struct task_struct___spans *task = (void *)bpf_get_current_task();
	struct cgroup_subsys_state *state = NULL;

	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		bpf_probe_read_kernel(
			&state, sizeof(state),
			(char *)BPF_CORE_READ(task, cgroups) +
				bpf_core_field_offset(struct css_set, subsys) +
				8 * bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
	return state;
}

__noinline int cgroup_is_target(uint64_t id)
{
	for (uint32_t i = 0; i < MOST_CGROUPS && i < span_settings.cgroup_count; i++)
		if (span_settings.cgroups[i] == id)
			return true;
	return false;
}

/* A task's own events would end with its exit, where its samples on a CPU go on. */
__noinline int span_is_of_target(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct span_control *control = ITEM(span_control, 0);

	if (!control || !control->is_on)
		return false;
	if (settings.filters_tasks)
		return task_is_target(task) && task_has_perf_events(task);
	if (!span_settings.cgroup_count)
		return true;
	struct cgroup_subsys_state *state = own_cgroup();

	for (int i = 0; state && i < DEEPEST_CGROUP; i++) {
		if (cgroup_is_target(BPF_CORE_READ(state, cgroup, kn, id)))
			return true;
		state = BPF_CORE_READ(state, parent);
	}
	return false;
}

/* Fills in when and where the hit is, as the kernel would in a sample. */
__noinline int span_describe(struct span_work *work)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct *leader = ((struct task_struct___spans *)task)->group_leader;

	if (!work)
		return 0;
	work->hit.time = bpf_ktime_get_ns();
	work->hit.cpu = bpf_get_smp_processor_id();
	work->hit.pid = task->thread_pid ? task_tid(leader) : UINT32_MAX;
	work->hit.tid = task->thread_pid ? task_tid(task) : UINT32_MAX;
	/* The context has the registers' address in place of the common fields. */
	uint64_t *regs = rule_of(work)->is_syscall ? (uint64_t *)bpf_task_pt_regs(task)
						   : *(uint64_t **)work->hit.raw;

	if (span_settings.takes_stacks)
		bpf_probe_read_kernel(&work->hit.ip, sizeof(work->hit.ip),
				      regs + settings.cpu.in_pt_regs.pc);
	*(uint64_t *)work->hit.raw = (uint64_t)task->pid << 32;
	if (span_settings.tells_cgroups) {
		struct cgroup_subsys_state *state = own_cgroup();

		work->hit.cgroup = BPF_CORE_READ(state, cgroup, kn, id);
	}
	return 0;
}

static __always_inline void take_user_chain(struct span_work *work)
{
	struct walk *walk = walk_acquire();

	work->lacks_user_chain = true;
	if (!walk)
		return;
	work->hit.stack_end = walk_run(walk, 0);
	if (work->hit.stack_end != STACK_END_UNKNOWN) {
		uint64_t size = walk_chain_bytes(walk);

		bpf_probe_read_kernel(work->chain +
					      at_most(work->hit.chain_words, KERNEL_CHAIN_WORDS),
				      size, walk->chain);
		work->hit.chain_words += size / 8;
		work->lacks_user_chain = false;
	}
	walk_release(walk);
}

/* The sample of a system call's event is one of the user's code. */
static __always_inline void take_stack(void *context, struct span_work *work, bool unwinds)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (span_settings.takes_kernel_chains && !rule_of(work)->is_syscall) {
		long size =
			bpf_get_stack(context, work->chain + 1, 8 * (KERNEL_CHAIN_WORDS - 1), 0);

		work->chain[0] = CHAIN_KERNEL;
		work->hit.chain_words = size > 0 ? 1 + (uint64_t)size / 8 : 0;
	}
	if (unwinds && task->mm)
		take_user_chain(work);
}

static __always_inline void send_finished(void *context, struct span_work *work)
{
	if (work->finished_size &&
	    !output(context, &work->finished,
		    sizeof(work->finished) + at_most(work->finished_size, FINISHED_BYTES)))
		COUNT_LOSS(missed);
	work->finished_size = 0;
}

static __always_inline void send_hit(void *context, struct span_work *work)
{
	uint64_t words = at_most(work->hit.chain_words, KERNEL_CHAIN_WORDS + MOST_CHAIN_WORDS);

	if (words)
		work->hit.raw_size = HIT_RAW_BYTES;
	uint64_t size = sizeof(work->alone) + HIT_HEAD_BYTES +
			at_most(work->hit.raw_size, HIT_RAW_BYTES) + 8 * words;

	work->alone = (struct output_span){OUTPUT_SPAN, .has_hit = true};
	if (!(work->lacks_user_chain ? output_with_copy(context, &work->alone, size)
				     : output(context, &work->alone, size)))
		COUNT_LOSS(missed);
}

__noinline int span_start(struct span_work *work)
{
	if (!work)
		return 0;
	work->sends_hit = work->begins = work->lacks_user_chain = false;
	work->hit.chain_words = work->hit.parts = work->hit.stack_end = 0;
	span_describe(work);
	if (rule_of(work)->ends)
		span_end(work);
	else if (!rule_of(work)->begins)
		span_note(work);
	return 0;
}

static __always_inline int pair(void *context, bool unwinds)
{
	if (!span_is_of_target())
		return LET_OTHERS_SEE;
	struct span_work *work = ITEM(span_works, bpf_get_smp_processor_id());

	if (!work || work->is_busy) {
		COUNT_LOSS(missed);
		return LET_OTHERS_SEE;
	}
	work->is_busy = true;
	work->hit.rule = bpf_get_attach_cookie(context);
	work->hit.raw_size = rule_of(work)->raw_size;
	bpf_probe_read_kernel(work->hit.raw, at_most(work->hit.raw_size, HIT_RAW_BYTES), context);
	span_start(work);
	send_finished(context, work);
	if (rule_of(work)->begins) {
		span_prepare_begin(work);
		send_finished(context, work);
	}
	if ((work->begins || work->sends_hit) && rule_of(work)->needs_stack)
		take_stack(context, work, unwinds);
	if (work->begins)
		span_begin(work);
	if (work->sends_hit)
		send_hit(context, work);
	barrier();
	work->is_busy = false;
	return LET_OTHERS_SEE;
}

SEC("tracepoint")
int pair_hit(void *context)
{
	return pair(context, false);
}

SEC("tracepoint")
int pair_and_unwind(void *context)
{
	return pair(context, true);
}

__noinline int span_orphan(uint32_t slot, uint64_t word, uint64_t owner)
{
	struct open_span *span = ITEM(open_spans, slot);

	if (!span || span->owner != owner || (word & SLOT_STATE_MASK) == SLOT_ORPHAN)
		return 0;
	int state = slot_take(slot, word);

	return state && slot_release(slot, state == SLOT_HELD ? word - SLOT_HELD + SLOT_ORPHAN : 0);
}

/* The next task at this address must not find these spans. */
SEC("raw_tp/sched_process_free")
int forget_thread(struct bpf_raw_tracepoint_args *context)
{
	uint64_t owner = as_owner(context->args[0]);
	uint32_t index = (uint32_t)owner % span_settings.bucket_count;
	const volatile struct span_bucket *bucket = ITEM(span_buckets, index);

	for (uint32_t i = 0; bucket && i < SLOTS_IN_BUCKET; i++) {
		uint64_t word = bucket->words[i];

		if (word >> 32 == owner >> 32)
			span_orphan(index * SLOTS_IN_BUCKET + i, word, owner);
	}
	return 0;
}
