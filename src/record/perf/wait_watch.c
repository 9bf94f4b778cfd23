#include "record/perf/wait_watch.h"

#include "base/clock.h"
#include "base/proc.h"
#include "perfdata/encode.h"
#include "record/host/host.h"
#include "record/host/task_times.h"

#define CALM_NS (250 * NS_PER_MS)
#define COUNT_EVERY_NS (100 * NS_PER_MS)

/* For a register that /proc does not show. No unwinder takes it for an address, or for the root. */
#define UNKNOWN_REGISTER UINT64_C(0xdead000000000001)

static void drop_repeats(number_list *tids)
{
	size_t kept = 0;

	number_list_sort(tids);
	vec_each(tid, tids)
		if (!kept || *tid != tids->items[kept - 1])
			tids->items[kept++] = *tid;
	tids->count = kept;
}

/* Those that are recorded from the start. */
static void list_threads(const struct drain *drain, number_list *tids)
{
	const struct target *target = drain->target;
	number_list pids = {0};

	if (target_is_cpu_wide(target))
		target_processes(target, &pids);
	vec_each(pid, &pids)
		process_threads(*pid, tids);
	vec_each(counter, &drain->counters->counters)
		if (counter->tid > 0)
			vec_push(tids, (uint32_t)counter->tid);
	/* A thread that has no counters would seem to sleep for good. */
	if (drain->events->specs.items[0].attr.inherit) {
		target_threads(target, tids);
		for (struct map_entry *entry = NULL; (entry = map_next(&drain->births, entry));)
			if ((int64_t)entry->value.number > 0)
				vec_push(tids, (uint32_t)entry->key);
	}
	drop_repeats(tids);
	vec_free(&pids);
}

struct sleeper {
	uint64_t sp, pc;
	struct buf stack;
};

/* The file ends in the user's stack pointer and program counter, unless the thread runs. */
static bool read_sleeper(struct sighting_crew *crew, const struct side_band *whose,
			 size_t stack_bytes, struct sleeper *sleeper)
{
	uint32_t tid = whose->tid;
	struct schedstat first = {0}, last = {0};
	SCOPED_BUF before = {0};
	SCOPED_BUF after = {0};
	SCOPED_STRING_LIST words = {0};

	task_schedstat(tid, &first);
	string_list_split(&words, proc_read(tid, "syscall", &before), " \n");
	if (words.count < 3 || !parse_u64(words.items[words.count - 2], &sleeper->sp) ||
	    !parse_u64(words.items[words.count - 1], &sleeper->pc) || !sleeper->sp)
		return false;
	void *stack = buf_reserve(&sleeper->stack, stack_bytes);

	sleeper->stack.size =
		process_memory_read((int32_t)tid, sleeper->sp, stack, stack_bytes) / 8 * 8;
	bool is_sighted = sighting_crew_look(crew, whose->pid,
					     (struct stopped_thread){(int32_t)tid, sleeper->sp});

	if (!sleeper->stack.size || !streq(buf_string(&before), proc_read(tid, "syscall", &after)))
		return false;
	/* It may be back in the same system call from another line of its language. */
	if (is_sighted && task_schedstat(tid, &last) && last.turns == first.turns)
		sighting_crew_keep(crew, tid, whose->time);
	return true;
}

static void encode_registers(struct encoder to, uint64_t mask, const struct sleeper *sleeper)
{
	const struct arch *arch = host_arch();

	encode_u64(to, sizeof(void *) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
	for (size_t reg = 0; reg < 64; reg++) {
		uint8_t slot = reg < arch->perf_regs.count ? arch->perf_regs.slots[reg] : NO_SLOT;

		if (mask >> reg & 1)
			encode_u64(to, slot == SLOT_PC    ? sleeper->pc
				       : slot == arch->sp ? sleeper->sp
							  : UNKNOWN_REGISTER);
	}
}

static void put_switch_out_sample(struct sighting_crew *crew, const struct side_band *writer,
				  const struct perf_event_attr *attr, uint64_t id)
{
	const uint64_t fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
				PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
				PERF_SAMPLE_STACK_USER;
	const size_t largest_stack = 60 << 10;
	size_t stack_bytes = MIN(attr->sample_stack_user, largest_stack);
	struct encoder to = {writer->out, host_is_big_endian()};
	struct sleeper sleeper = {0};

	if (attr->sample_type == fields && read_sleeper(crew, writer, stack_bytes, &sleeper)) {
		size_t start = encode_record_begin(to, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		size_t padding = sleeper.stack.size < stack_bytes ? 8 : 0; /* says it is whole */

		encode_u64(to, id);
		encode_u64(to, sleeper.pc);
		encode_u32(to, writer->pid);
		encode_u32(to, writer->tid);
		encode_u64(to, writer->time);
		encode_u32(to, writer->cpu);
		encode_u32(to, 0);
		encode_u64(to, 1); /* the period */
		encode_u64(to, 0); /* the kernel's chain */
		encode_registers(to, attr->sample_regs_user, &sleeper);
		encode_u64(to, sleeper.stack.size + padding);
		buf_put_bytes(to.out, buf_bytes(&sleeper.stack));
		buf_fill(to.out, '\0', padding);
		encode_u64(to, sleeper.stack.size);
		encode_record_end(to, start);
	}
	buf_free(&sleeper.stack);
}

/* The first of the last event that samples context switches; NULL if it copies no stack. */
static const struct counter *switch_out_counter(const struct drain *drain)
{
	for (size_t i = drain->events->specs.count; i-- > 0;) {
		const struct event_spec *spec = &drain->events->specs.items[i];

		if (spec->attr.type != PERF_TYPE_SOFTWARE ||
		    spec->attr.config != PERF_COUNT_SW_CONTEXT_SWITCHES ||
		    spec->call_graph.mode == CALL_GRAPH_FP)
			continue;
		vec_each(counter, &drain->counters->counters)
			if (counter->event == i)
				return counter;
	}
	return NULL;
}

/* As if it had just left an unknown CPU, and with its user stack if that can be read. */
static void describe_wait(const struct drain *drain, struct side_band writer, uint32_t tid)
{
	const struct counter *switch_out = switch_out_counter(drain);
	int64_t pid = task_status_number(tid, "Tgid");
	char state = task_state(tid);

	if (pid < 0 || !task_state_is_alive(state))
		return;
	writer.pid = (uint32_t)pid;
	writer.tid = tid;
	writer.cpu = UINT32_MAX;
	if (switch_out && state != 'R')
		put_switch_out_sample(drain->crew, &writer,
				      &drain->events->specs.items[switch_out->event].attr,
				      switch_out->id);
	side_band_switch_out(&writer, state == 'R');
}

static void list_known_threads(const struct drain *drain, number_list *tids)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&drain->wakeups.threads, entry));)
		if ((int32_t)entry->key > 0)
			vec_push(tids, (uint32_t)entry->key);
}

/* They would go unseen until they return, or for good. */
static void describe_waits(struct drain *drain, const number_list *tids)
{
	SCOPED_BUF records = {0};
	struct side_band writer = {&records, drain->writer.id, .has_cpu = drain->writer.has_cpu};

	vec_each(tid, tids) {
		records.size = 0;
		writer.time = drain_now(drain);
		describe_wait(drain, writer, *tid);
		drain_append(drain, buf_bytes(&records));
		drain_pass(drain, LOSSES_IF_DUE);
	}
}

void wait_watch_start(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	SCOPED_VEC number_list tids = {0};

	if (!drain->events->is_off_cpu)
		return;
	drain_pass(drain, LOSSES_IF_DUE);
	drain->counts_births = false;
	watch->last_count = drain_now(drain);
	list_threads(drain, &tids);
	vec_each(tid, &tids)
		map_slot(&drain->wakeups.threads, *tid);
	describe_waits(drain, &tids);
}

static void keep_absent(const struct drain *drain, number_list *tids)
{
	SCOPED_VEC number_list present = {0};
	struct map is_present = {0};
	size_t kept = 0;

	if (tids->count)
		list_threads(drain, &present);
	vec_each(tid, &present)
		map_slot(&is_present, *tid);
	vec_each(tid, tids)
		if (!map_find(&is_present, *tid))
			tids->items[kept++] = *tid;
	tids->count = kept;
	map_free(&is_present);
}

/* No record says so, and such a thread would seem to go on as it was. */
static void tell_of_leavers(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	uint64_t started = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now = drain_now(drain);
	SCOPED_VEC number_list tids = {0};
	SCOPED_BUF notes = {0};

	list_known_threads(drain, &tids);
	/* Twice, as one listing may skip a thread. */
	keep_absent(drain, &tids);
	keep_absent(drain, &tids);
	vec_each(tid, &tids) {
		map_remove(&drain->wakeups.threads, *tid);
		encode_account((struct encoder){&notes, host_is_big_endian()},
			       &(struct event){.time = drain_now(drain),
					       .cpu = ID_UNKNOWN,
					       .pid = ID_UNKNOWN,
					       .tid = (int32_t)*tid,
					       .account = {watch->last_count, .has_left = true}});
	}
	drain_append(drain, buf_bytes(&notes));
	watch->last_count = now;
	watch->next_count = MAX(clock_now_ns() + COUNT_EVERY_NS, host_rest_until(started));
}

void wait_watch_look(struct wait_watch *watch)
{
	struct drain *drain = watch->drain;
	uint64_t now = clock_now_ns();
	number_list tids = {0};

	if (!drain->events->is_off_cpu)
		return;
	if (drain->target->cgroup && watch->last_count && now >= watch->next_count)
		tell_of_leavers(watch);
	if (drain->lost + drain->dropped != watch->lost) {
		watch->lost = drain->lost + drain->dropped;
		watch->calm_at = now + CALM_NS;
	} else if (watch->calm_at && now >= watch->calm_at) {
		watch->calm_at = 0;
		list_known_threads(drain, &tids);
		/* An exit may have been lost, and its number must not pass to a stranger. */
		vec_each(tid, &tids)
			if (!task_exists(*tid))
				map_remove(&drain->wakeups.threads, *tid);
		describe_waits(drain, &tids);
		vec_free(&tids);
	}
}
