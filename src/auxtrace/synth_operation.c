/* One Arm SPE record is a sample of each event that it meets. */
#include <linux/perf_event.h>

#include "auxtrace/synth.h"
#include "event/flow.h"

static bool accesses_memory(const struct trace_operation *operation)
{
	return operation->class == OPERATION_LOAD || operation->class == OPERATION_STORE;
}

static uint64_t cache_level(uint32_t events)
{
	if (events & (OPERATION_LLC_ACCESS | OPERATION_LLC_MISS))
		return PERF_MEM_LVL_L3 |
		       (events & OPERATION_LLC_MISS ? PERF_MEM_LVL_MISS : PERF_MEM_LVL_HIT);
	if (events & (OPERATION_L1D_ACCESS | OPERATION_L1D_REFILL))
		return PERF_MEM_LVL_L1 |
		       (events & OPERATION_L1D_REFILL ? PERF_MEM_LVL_MISS : PERF_MEM_LVL_HIT);
	return PERF_MEM_LVL_NA;
}

static uint64_t data_source(const struct trace_operation *operation)
{
	uint32_t events = operation->events;
	uint64_t kind = operation->class == OPERATION_LOAD ? PERF_MEM_OP_LOAD : PERF_MEM_OP_STORE;
	uint64_t tlb = PERF_MEM_TLB_NA;

	if (events & (OPERATION_TLB_ACCESS | OPERATION_TLB_WALK))
		tlb = events & OPERATION_TLB_WALK ? PERF_MEM_TLB_WK | PERF_MEM_TLB_MISS
						  : PERF_MEM_TLB_HIT;
	return kind << PERF_MEM_OP_SHIFT | cache_level(events) << PERF_MEM_LVL_SHIFT |
	       tlb << PERF_MEM_TLB_SHIFT | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |
	       PERF_MEM_S(BLK, NA) |
	       (events & OPERATION_REMOTE_ACCESS ? PERF_MEM_S(REMOTE, REMOTE) : 0);
}

static void fill(struct sample *sample, const struct trace_operation *operation)
{
	sample->addr =
		operation->class == OPERATION_BRANCH ? operation->target : operation->address;
	sample->phys_addr = operation->physical_address;
	sample->weight = operation->total_latency;
	sample->instruction_latency = operation->issue_latency;
	sample->translation_latency = operation->translation_latency;
	sample->operation_events = operation->events;
	if (accesses_memory(operation))
		sample->data_source = data_source(operation);
	else
		sample->has &= ~SAMPLE_DATA_SOURCE;
}

/* How many records this one stands for as a sample of that kind; 0 if it is none. */
static uint64_t records_sampled(struct synth *synth, enum synth_kind kind,
				const struct moment *moment, const struct trace_step *step)
{
	static const uint32_t events[SYNTH_KIND_COUNT] = {
		[SYNTH_L1D_MISS] = OPERATION_L1D_REFILL,
		[SYNTH_L1D_ACCESS] = OPERATION_L1D_ACCESS,
		[SYNTH_LLC_MISS] = OPERATION_LLC_MISS,
		[SYNTH_LLC_ACCESS] = OPERATION_LLC_ACCESS,
		[SYNTH_TLB_MISS] = OPERATION_TLB_WALK,
		[SYNTH_TLB_ACCESS] = OPERATION_TLB_ACCESS,
		[SYNTH_BRANCH_MISS] = OPERATION_MISPREDICTED,
		[SYNTH_REMOTE_ACCESS] = OPERATION_REMOTE_ACCESS,
	};

	if (kind == SYNTH_MEMORY)
		return accesses_memory(&step->operation);
	if (kind != SYNTH_INSTRUCTIONS)
		return (step->operation.events & events[kind]) != 0;
	if (synth->options.period_unit == PERIOD_NANOSECONDS)
		return synth_count_instruction(synth, moment, step->tid);
	return ++synth->operations % synth->options.period ? 0 : synth->options.period;
}

void synth_take_operation(struct synth *synth, const struct moment *moment,
			  const struct trace_step *step)
{
	for (enum synth_kind kind = 0; kind < SYNTH_KIND_COUNT; kind++) {
		uint64_t records =
			synth->descs[kind] ? records_sampled(synth, kind, moment, step) : 0;

		if (!records)
			continue;
		struct sample *sample =
			synth_add_sample(synth, kind, moment, step->tid, step->operation.ip);

		if (!sample)
			continue;
		sample->period = synth->operation_period * records;
		fill(sample, &step->operation);
	}
}
