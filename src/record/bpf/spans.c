#include "record/bpf/spans.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "perfdata/format.h"
#include "record/bpf/programs.h"
#include "record/bpf/skeleton.h"

struct paired_event {
	const struct perf_event_attr *attr; /* NULL until it is attached */
	uint64_t id;
	int link;
};

struct span_engine {
	struct sonde_bpf *bpf;
	const struct span_settings *settings;
	const struct span_plan *plan;
	struct paired_event events[MOST_SPAN_RULES];

	/* The kernel's arrays. */
	struct span_control *control;
	uint64_t *words;
	struct open_span *spans;
	struct held_chain *chains;
	struct cpu_tally *tallies;

	struct span_losses losses;
	uint64_t told_losses;
};

/* A hit, with what follows it in a record. */
struct whole_hit {
	struct hit hit;
	struct words chain;
};

void span_engine_prepare(struct sonde_bpf *bpf, const struct span_settings *settings, bool unwinds)
{
	struct bpf_map *const maps[] = {bpf->maps.span_control, bpf->maps.span_buckets,
					bpf->maps.open_spans,   bpf->maps.held_chains,
					bpf->maps.span_works,   bpf->maps.span_tallies};
	bool is_raw = settings && settings->is_raw;

	assert(!is_raw || !unwinds);
	bpf_program__set_autoload(bpf->progs.pair_first_raw, is_raw);
	bpf_program__set_autoload(bpf->progs.pair_second_raw, is_raw);
	bpf_program__set_autoload(bpf->progs.pair_hit, settings && !is_raw && !unwinds);
	bpf_program__set_autoload(bpf->progs.pair_and_unwind, settings && unwinds);
	bpf_program__set_autoload(bpf->progs.forget_thread, settings && !settings->is_keyed);
	for (size_t i = 0; i < COUNT_OF(maps); i++)
		bpf_map__set_autocreate(maps[i], settings);
	if (!settings)
		return;
	uint32_t slots = settings->bucket_count * SLOTS_IN_BUCKET;
	uint32_t cpus = (uint32_t)MAX(libbpf_num_possible_cpus(), 1);

	bpf->rodata->span_settings = *settings;
	bpf_map__set_max_entries(bpf->maps.span_buckets, settings->bucket_count);
	bpf_map__set_max_entries(bpf->maps.open_spans, slots);
	bpf_map__set_max_entries(bpf->maps.held_chains,
				 settings->takes_kernel_chains || unwinds ? slots : 1);
	bpf_map__set_max_entries(bpf->maps.span_works, cpus);
	bpf_map__set_max_entries(bpf->maps.span_tallies, cpus);
}

static size_t size_of(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *map_array(const struct bpf_map *map)
{
	return map_memory(map, size_of(map));
}

static void unmap_array(void *memory, const struct bpf_map *map)
{
	if (memory)
		munmap(memory, size_of(map));
}

struct span_engine *span_engine_new(struct sonde_bpf *bpf, const struct span_plan *plan,
				    struct error *err)
{
	struct span_engine *self = NEW(struct span_engine);

	*self = (struct span_engine){bpf, &bpf->rodata->span_settings, .plan = plan};
	if ((self->control = map_array(bpf->maps.span_control)) &&
	    (self->words = map_array(bpf->maps.span_buckets)) &&
	    (self->spans = map_array(bpf->maps.open_spans)) &&
	    (self->tallies = map_array(bpf->maps.span_tallies)) &&
	    (self->chains = map_array(bpf->maps.held_chains)))
		return self;
	error_errno(err, "cannot map the table of spans");
	span_engine_free(self);
	return NULL;
}

void span_engine_free(struct span_engine *engine)
{
	if (!engine)
		return;
	for (size_t i = 0; i < MOST_SPAN_RULES; i++)
		if (engine->events[i].attr)
			close(engine->events[i].link);
	unmap_array(engine->control, engine->bpf->maps.span_control);
	unmap_array(engine->words, engine->bpf->maps.span_buckets);
	unmap_array(engine->spans, engine->bpf->maps.open_spans);
	unmap_array(engine->chains, engine->bpf->maps.held_chains);
	unmap_array(engine->tallies, engine->bpf->maps.span_tallies);
	free(engine);
}

void span_engine_switch(struct span_engine *engine, bool is_on)
{
	if (engine)
		__atomic_store_n(&engine->control->is_on, is_on, __ATOMIC_SEQ_CST);
}

static int program_of(const struct span_engine *self, uint32_t event)
{
	const struct sonde_bpf *bpf = self->bpf;

	if (self->settings->is_raw)
		return bpf_program__fd(event ? bpf->progs.pair_second_raw
					     : bpf->progs.pair_first_raw);
	return bpf_program__fd(bpf_program__autoload(bpf->progs.pair_hit)
				       ? bpf->progs.pair_hit
				       : bpf->progs.pair_and_unwind);
}

bool span_engine_attach(struct span_engine *engine, uint32_t event,
			const struct perf_event_attr *attr, int fd, uint64_t id)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = event);

	if (engine->events[event].attr)
		return true;
	const char *name = strchr(engine->plan->rules.items[event].event, ':') + 1;
	int program = program_of(engine, event);
	int link = engine->settings->is_raw
			   ? bpf_raw_tracepoint_open(name, program)
			   : bpf_link_create(program, fd, BPF_PERF_EVENT, &options);

	if (link >= 0)
		engine->events[event] = (struct paired_event){attr, id, link};
	return link >= 0;
}

/* `copy` is the record that has the user's registers and stack for it; or NULL. */
static void put_hit(const struct span_engine *self, const struct whole_hit *whole,
		    struct span_note note, const struct output *copy, struct output_sink out)
{
	const struct hit *hit = &whole->hit;
	const struct paired_event *event = &self->events[hit->rule];
	const struct hit_rule *rule = &self->settings->rules[hit->rule];
	const uint16_t common_type = (uint16_t)event->attr->config;
	uint8_t raw[HIT_RAW_BYTES + sizeof(note)];
	struct output place = {
		.misc = rule->is_syscall ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
		.ip = hit->ip,
		.time = hit->time + note.delayed,
		.cgroup = hit->cgroup,
		.pid = hit->pid,
		.tid = hit->tid,
		.cpu = hit->cpu,
	};
	struct cursor stack = cursor_over(
		bytes_of(whole->chain.data, 8 * (size_t)whole->chain.count), host_is_big_endian());
	struct words chain = cursor_words(&stack, whole->chain.count - hit->sighting_words);
	struct output_parts parts = {event->id,
				     1,
				     bytes_of(chain.data, 8 * (size_t)chain.count),
				     (uint8_t)hit->stack_end,
				     bytes_of(raw, rule->raw_size + sizeof(note)),
				     cursor_words(&stack, hit->sighting_words)};

	if (copy) {
		place.kernel_chain = chain;
		place.user_state = copy->user_state;
		parts.user_chain =
			bytes_of(copy->kernel_chain.data, 8 * (size_t)copy->kernel_chain.count);
	}
	if (hit->parts == HIT_AS_BEGIN || hit->parts == HIT_AS_END)
		note.has = hit->parts == HIT_AS_END ? SAMPLE_ONLY_ENDS : SAMPLE_ONLY_BEGINS;
	memcpy(raw, hit->raw, rule->raw_size);
	memcpy(raw, &common_type, sizeof(common_type));
	memcpy(raw + rule->raw_size, &note, sizeof(note));
	out.put(out.context, &place, parts);
}

/* It must not pass its span's end, at `latest`. */
static void put_begin(const struct span_engine *self, const struct whole_hit *begin,
		      uint64_t latest, const struct output *copy, struct output_sink out)
{
	bool follows_end = self->settings->rules[begin->hit.rule].ends && begin->hit.time < latest;

	put_hit(self, begin, (struct span_note){.delayed = follows_end}, copy, out);
}

static void set_field(struct hit *hit, struct hit_field field, uint64_t value)
{
	if (field.exists)
		memcpy((uint8_t *)hit + field.offset, &value, (64 - field.unused_bits) / 8);
}

static bool has_sum(const struct hit_rule *rule, uint32_t index)
{
	if (index == LENGTH_SUM)
		return rule->adds_length && rule->ends;
	return rule->adds && index - rule->first_sum <= rule->class_mask >> rule->class_shift;
}

/* Each becomes one sample of the event that it is of, at the place of `where`. */
static void put_sums(const struct span_engine *self, const struct span_sums *sums,
		     const struct hit *where, struct output_sink out)
{
	for (uint32_t i = 0; i < SPAN_SUMS; i++) {
		const struct span_sum *sum = &sums->each[i];
		struct whole_hit made = {.hit = {where->time, where->ip, .pid = where->pid,
						 .tid = where->tid, .cpu = where->cpu}};
		const struct hit_rule *rule = self->settings->rules;

		if (!sum->hits)
			continue;
		while (!has_sum(rule, i))
			rule++;
		made.hit.rule = (uint8_t)(rule - self->settings->rules);
		set_field(&made.hit, rule->class_field, (i - rule->first_sum) << rule->class_shift);
		set_field(&made.hit, rule->summed[0], sum->values[0]);
		set_field(&made.hit, rule->summed[1], sum->values[1]);
		put_hit(self, &made,
			(struct span_note){i == LENGTH_SUM ? sum->values[0] : sum->hits,
					   .has = SAMPLE_SUM},
			NULL, out);
	}
}

static void read_into(void *to, struct cursor *in, size_t size)
{
	struct bytes bytes = cursor_bytes(in, size);

	assert(!in->failed);
	memcpy(to, bytes.data, size);
}

static struct whole_hit read_hit(struct cursor *in)
{
	struct whole_hit whole = {0};

	read_into(&whole.hit, in, offsetof(struct hit, raw));
	read_into(whole.hit.raw, in, whole.hit.raw_size);
	whole.chain = cursor_words(in, whole.hit.chain_words);
	return whole;
}

void span_engine_convert(struct span_engine *engine, const struct output *output,
			 struct output_sink out)
{
	struct cursor in = cursor_over(output->data, host_is_big_endian());
	const struct output *copy = output->user_state.size ? output : NULL;
	struct output_span head;
	struct span_sums sums;
	struct whole_hit whole;

	read_into(&head, &in, sizeof(head));
	if (head.has_begin) {
		whole = read_hit(&in);
		put_begin(engine, &whole, head.time, NULL, out);
	}
	if (head.has_sums) {
		read_into(&sums, &in, sizeof(sums));
		put_sums(engine, &sums,
			 &(struct hit){head.time, output->ip, .pid = output->pid,
				       .tid = output->tid, .cpu = output->cpu},
			 out);
	}
	if (!head.has_hit)
		return;
	whole = read_hit(&in);
	if (whole.hit.parts == HIT_AS_BEGIN)
		put_begin(engine, &whole, UINT64_MAX, copy, out);
	else
		put_hit(engine, &whole, (struct span_note){0}, copy, out);
}

/* A program may take the slot at any moment. The copy counts only if the word is still the same. */
static void take_begin(struct span_engine *self, size_t slot, uint64_t word, struct output_sink out)
{
	struct whole_hit begin = {.hit = self->spans[slot].begin};
	uint32_t words = MIN(begin.hit.chain_words, HELD_CHAIN_WORDS);
	uint64_t next = (word & SLOT_STATE_MASK) == SLOT_ORPHAN ? 0 : word - SLOT_HELD + SLOT_TOLD;
	struct held_chain chain;

	if (words)
		memcpy(&chain, &self->chains[slot], 8 * (size_t)words);
	begin.chain = (struct words){(const uint8_t *)&chain, words, host_is_big_endian()};
	if (__atomic_compare_exchange_n(&self->words[slot], &word, next, false, __ATOMIC_SEQ_CST,
					__ATOMIC_SEQ_CST))
		put_begin(self, &begin, UINT64_MAX, NULL, out);
}

static void take_last_sums(struct span_engine *self, struct open_span *span, struct output_sink out)
{
	struct hit where = span->begin;

	where.time = clock_now_ns();
	if (span->has_sums)
		put_sums(self, &span->sums, &where, out);
	span->has_sums = false;
}

void span_engine_sweep(struct span_engine *engine, struct output_sink out)
{
	size_t slots = (size_t)engine->settings->bucket_count * SLOTS_IN_BUCKET;

	for (size_t slot = 0; slot < slots; slot++) {
		uint64_t word = __atomic_load_n(&engine->words[slot], __ATOMIC_ACQUIRE);
		uint64_t state = word & SLOT_STATE_MASK;

		if (state <= SLOT_BUSY)
			continue;
		if (state != SLOT_TOLD)
			take_begin(engine, slot, word, out);
		if (state != SLOT_ORPHAN && !engine->control->is_on)
			take_last_sums(engine, &engine->spans[slot], out);
	}
}

/* The kernel counts these since Linux 6.7. Before, they show only as ends without begins. */
static uint64_t count_skipped(const struct span_engine *self)
{
	uint64_t count = __atomic_load_n(&self->control->nested, __ATOMIC_RELAXED);

	for (uint32_t event = 0; event <= self->settings->is_raw; event++) {
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);

		bpf_obj_get_info_by_fd(program_of(self, event), &info, &size);
		count += info.recursion_misses;
	}
	return count;
}

uint64_t span_engine_take_losses(struct span_engine *engine)
{
	uint64_t lost = __atomic_load_n(&engine->control->missed, __ATOMIC_RELAXED);

	engine->losses.crowded_out =
		__atomic_load_n(&engine->control->crowded_out, __ATOMIC_RELAXED);
	lost += engine->losses.crowded_out;
	if (engine->plan->is_safe_from_interrupts)
		engine->losses.skipped = count_skipped(engine);
	else
		lost += count_skipped(engine);
	return take_growth(&engine->told_losses, lost);
}

uint64_t span_engine_count_short(const struct span_engine *engine)
{
	uint64_t count = 0;

	for (uint32_t cpu = 0; cpu < bpf_map__max_entries(engine->bpf->maps.span_tallies); cpu++)
		count += __atomic_load_n(&engine->tallies[cpu].too_short, __ATOMIC_RELAXED);
	return count;
}

struct span_losses span_engine_losses(const struct span_engine *engine)
{
	return engine->losses;
}
