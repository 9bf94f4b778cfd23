/* Which samples to make of a trace, and the events that they are samples of. */
#include <linux/perf_event.h>

#include "auxtrace/synth.h"
#include "event/flow.h"

enum {
	DEFAULT_PERIOD = 100000,
	ANY_BRANCH = ITRACE_BRANCHES | ITRACE_CALLS | ITRACE_RETURNS,
	BRANCH_FIELDS = SAMPLE_ADDR | SAMPLE_FLOW,
	OPERATION_FIELDS = SAMPLE_ADDR | SAMPLE_PHYS_ADDR | SAMPLE_DATA_SOURCE | SAMPLE_WEIGHT |
			   SAMPLE_OPERATION,
};

static void choose_defaults(struct itrace_options *options, enum trace_type type)
{
	if (!options->is_chosen && type == TRACE_SPE)
		options->wanted = ~0U;
	else if (!options->is_chosen && options->for_script)
		options->wanted = type == TRACE_INTEL_PT ? ITRACE_CALLS : ITRACE_BRANCHES;
	else if (!options->is_chosen)
		options->wanted = ITRACE_INSTRUCTIONS | ITRACE_BRANCHES;
	if (options->without_samples || options->flags_only)
		options->wanted = 0;
	if (!options->has_period)
		options->period = options->for_script || type == TRACE_SPE ? 1 : DEFAULT_PERIOD;
	options->period = MAX(options->period, 1);
	/* perf's "i0ns" and "i1ns" ask for every instruction. */
	if (options->period == 1 ||
	    (options->period_unit == PERIOD_OF_TRACE && type != TRACE_INTEL_PT))
		options->period_unit = PERIOD_INSTRUCTIONS;
}

static const char *modifiers(const struct event_desc *tracer)
{
	if (!tracer || tracer->excludes_kernel == tracer->excludes_user)
		return "";
	return tracer->excludes_kernel ? ":u" : ":k";
}

static const struct event_desc *add_event(struct recording *recording, const char *name,
					  const struct trace_metadata *metadata, uint32_t fields)
{
	struct event_desc *desc = recording_add_event(recording);

	desc->name = arena_printf(&recording->arena, "%s%s", name,
				  metadata->type == TRACE_SPE ? "" : modifiers(metadata->desc));
	desc->type = PERF_TYPE_HARDWARE;
	desc->config = fields & SAMPLE_FLOW ? PERF_COUNT_HW_BRANCH_INSTRUCTIONS
					    : PERF_COUNT_HW_INSTRUCTIONS;
	desc->sample_fields = fields | SAMPLE_IP | SAMPLE_PERIOD;
	desc->has_cpu = true;
	desc->has_time = metadata->clock.known;
	desc->excludes_kernel = metadata->desc && metadata->desc->excludes_kernel;
	desc->excludes_user = metadata->desc && metadata->desc->excludes_user;
	return desc;
}

void synth_init(struct synth *synth, struct recording *recording,
		const struct trace_metadata *metadata, const struct itrace_options *options)
{
	static const struct {
		const char *name;
		uint32_t wanted_by;
	} kinds[SYNTH_KIND_COUNT] = {
		{"instructions", ITRACE_INSTRUCTIONS},
		{"branches", ANY_BRANCH},
		{"l1d-miss", ITRACE_FIRST_LEVEL_CACHE},
		{"l1d-access", ITRACE_FIRST_LEVEL_CACHE},
		{"llc-miss", ITRACE_LAST_LEVEL_CACHE},
		{"llc-access", ITRACE_LAST_LEVEL_CACHE},
		{"tlb-miss", ITRACE_TLB},
		{"tlb-access", ITRACE_TLB},
		{"branch-miss", ITRACE_BRANCHES},
		{"remote-access", ITRACE_REMOTE_ACCESS},
		{"memory", ITRACE_MEMORY},
	};
	bool is_spe = metadata->type == TRACE_SPE;

	*synth = (struct synth){.options = *options};
	choose_defaults(&synth->options, metadata->type);
	uint32_t wanted = *metadata->pmu ? synth->options.wanted : 0;
	uint32_t context = (options->chain_size ? SAMPLE_CALLCHAIN : 0) |
			   (options->history_size ? SAMPLE_BRANCHES : 0);

	for (enum synth_kind kind = 0; kind < SYNTH_KIND_COUNT; kind++) {
		uint32_t fields = kind == SYNTH_BRANCHES ? BRANCH_FIELDS : context;

		if (wanted & kinds[kind].wanted_by &&
		    (is_spe ? kind != SYNTH_BRANCHES : kind <= SYNTH_BRANCHES))
			synth->descs[kind] = add_event(recording, kinds[kind].name, metadata,
						       is_spe ? OPERATION_FIELDS : fields);
	}
	synth->branch_filter =
		(wanted & ITRACE_CALLS ? FLOW_CALL | FLOW_ASYNC | FLOW_TRACE_END : 0) |
		(wanted & ITRACE_RETURNS ? FLOW_RETURN | FLOW_TRACE_BEGIN : 0);
	if (!synth->branch_filter)
		synth->branch_filter = FLOW_BRANCH;
	synth->operation_period = metadata->desc ? MAX(metadata->desc->period, 1) : 1;
}
