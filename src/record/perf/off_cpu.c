#include "record/perf/off_cpu.h"

#include "base/proc.h"
#include "perfdata/encode.h"
#include "record/host/host.h"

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

void off_cpu_threads(const struct target *target, const struct event_list *events,
		     const struct counter_set *counters, const struct map *births,
		     number_list *tids)
{
	number_list pids = {0};

	if (target_is_cpu_wide(target))
		target_processes(target, &pids);
	vec_each(pid, &pids)
		process_threads(*pid, tids);
	vec_each(counter, &counters->counters)
		if (counter->tid > 0)
			vec_push(tids, (uint32_t)counter->tid);
	/* A thread that has no counters would seem to sleep for good. */
	if (events->specs.items[0].attr.inherit) {
		target_threads(target, tids);
		for (struct map_entry *entry = NULL; (entry = map_next(births, entry));)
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
static bool read_sleeper(uint32_t tid, size_t stack_bytes, struct sleeper *sleeper)
{
	SCOPED_BUF before = {0};
	SCOPED_BUF after = {0};
	SCOPED_STRING_LIST words = {0};

	string_list_split(&words, proc_read(tid, "syscall", &before), " \n");
	if (words.count < 3 || !parse_u64(words.items[words.count - 2], &sleeper->sp) ||
	    !parse_u64(words.items[words.count - 1], &sleeper->pc) || !sleeper->sp)
		return false;
	void *stack = buf_reserve(&sleeper->stack, stack_bytes);

	sleeper->stack.size =
		process_memory_read((int32_t)tid, sleeper->sp, stack, stack_bytes) / 8 * 8;
	return sleeper->stack.size && streq(buf_string(&before), proc_read(tid, "syscall", &after));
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

static void put_switch_out_sample(const struct side_band *writer,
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

	if (attr->sample_type == fields && read_sleeper(writer->tid, stack_bytes, &sleeper)) {
		size_t start = encode_record_begin(to, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		size_t padding =
			sleeper.stack.size < stack_bytes ? 8 : 0; /* says that it is whole */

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
static const struct counter *switch_out_counter(const struct event_list *events,
						const struct counter_set *counters)
{
	for (size_t i = events->specs.count; i-- > 0;) {
		const struct event_spec *spec = &events->specs.items[i];

		if (spec->attr.type != PERF_TYPE_SOFTWARE ||
		    spec->attr.config != PERF_COUNT_SW_CONTEXT_SWITCHES ||
		    spec->call_graph.mode == CALL_GRAPH_FP)
			continue;
		vec_each(counter, &counters->counters)
			if (counter->event == i)
				return counter;
	}
	return NULL;
}

void off_cpu_describe_thread(struct side_band writer, uint32_t tid, const struct event_list *events,
			     const struct counter_set *counters)
{
	const struct counter *switch_out = switch_out_counter(events, counters);
	int64_t pid = task_status_number(tid, "Tgid");
	char state = task_state(tid);

	if (pid < 0 || !task_state_is_alive(state))
		return;
	writer.pid = (uint32_t)pid;
	writer.tid = tid;
	writer.cpu = UINT32_MAX;
	if (switch_out && state != 'R')
		put_switch_out_sample(&writer, &events->specs.items[switch_out->event].attr,
				      switch_out->id);
	side_band_switch_out(&writer, state == 'R');
}
