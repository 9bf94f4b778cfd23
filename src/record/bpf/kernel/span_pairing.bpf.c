#include "record/bpf/kernel/span_pairing.h"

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
	struct cpu_tally *tally = ITEM(span_tallies, own_cpu());

	if (!work || !span || !tally)
		return 0;
	tally->too_short += rule_of(work)->shortest != UINT64_MAX;
	if (work->search.inner == NO_SLOT)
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
		/* A raw tracepoint tells its place only by a stack, and an end takes none. */
		if (span_settings.is_raw)
			work->hit.ip = span->begin.ip;
		append(work, &work->hit, HIT_HEAD_BYTES + work->hit.raw_size);
		work->hit.parts = 0;
		span_want(work->search.inner);
	} else {
		span_leave_out(work, slot);
	}
	return slot_release(slot, 0);
}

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
