#include "perfdata/event_table.h"

#include <time.h>

#include "event/tracing_data.h"

static uint32_t sample_fields_of(const struct layout *layout)
{
	static const struct {
		uint64_t recorded;
		enum sample_field field;
	} parts[] = {
		{PERF_SAMPLE_IP, SAMPLE_IP},
		{PERF_SAMPLE_ADDR, SAMPLE_ADDR},
		{PERF_SAMPLE_PERIOD, SAMPLE_PERIOD},
		{PERF_SAMPLE_READ, SAMPLE_COUNTERS},
		{PERF_SAMPLE_CALLCHAIN, SAMPLE_CALLCHAIN},
		{PERF_SAMPLE_RAW, SAMPLE_RAW},
		{PERF_SAMPLE_BRANCH_STACK, SAMPLE_BRANCHES},
		{PERF_SAMPLE_REGS_USER, SAMPLE_USER_REGS},
		{PERF_SAMPLE_STACK_USER, SAMPLE_USER_STACK},
		{PERF_SAMPLE_WEIGHT_TYPE, SAMPLE_WEIGHT},
		{PERF_SAMPLE_DATA_SRC, SAMPLE_DATA_SOURCE},
		{PERF_SAMPLE_TRANSACTION, SAMPLE_TRANSACTION},
		{PERF_SAMPLE_REGS_INTR, SAMPLE_INTR_REGS},
		{PERF_SAMPLE_PHYS_ADDR, SAMPLE_PHYS_ADDR},
		{PERF_SAMPLE_CGROUP, SAMPLE_CGROUP},
		{PERF_SAMPLE_DATA_PAGE_SIZE, SAMPLE_DATA_PAGE_SIZE},
		{PERF_SAMPLE_CODE_PAGE_SIZE, SAMPLE_CODE_PAGE_SIZE},
	};
	const struct perf_event_attr *attr = &layout->attr.fields;
	uint32_t fields = !attr->freq && attr->sample_period ? SAMPLE_PERIOD : 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (layout->sample_type & parts[i].recorded)
			fields |= parts[i].field;
	return fields;
}

static enum event_class class_of(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return EVENT_CLASS_TRACEPOINT;
	if (attr->type != PERF_TYPE_SOFTWARE)
		return EVENT_CLASS_OTHER;
	if (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK)
		return EVENT_CLASS_CLOCK;
	return attr->config == PERF_COUNT_SW_DUMMY ? EVENT_CLASS_DUMMY : EVENT_CLASS_OTHER;
}

static void describe(struct event_desc *desc, const struct layout *layout, struct arena *arena)
{
	const struct perf_event_attr *attr = &layout->attr.fields;
	SCOPED_BUF text = {0};

	desc->class = class_of(attr);
	desc->sample_fields = sample_fields_of(layout);
	desc->has_time = layout->time_at;
	desc->has_cpu = layout->cpu_at;
	desc->type = attr->type;
	desc->config = attr->config;
	desc->frequency = attr->freq ? attr->sample_freq : 0;
	desc->period = attr->freq ? 0 : attr->sample_period;
	desc->max_stack = attr->sample_max_stack;
	desc->stack_bytes = attr->sample_stack_user;
	desc->reports_switches = attr->context_switch;
	desc->excludes_kernel = attr->exclude_kernel;
	desc->excludes_user = attr->exclude_user;
	desc->excludes_user_chain = attr->exclude_callchain_user;
	desc->starts_at_exec = attr->enable_on_exec;
	if (!attr->use_clockid)
		desc->clock = EVENT_CLOCK_PERF;
	else if (attr->clockid == CLOCK_MONOTONIC)
		desc->clock = EVENT_CLOCK_MONOTONIC;
	desc->branches_are_calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
	attr_put_fields(&text, &layout->attr);
	desc->attributes = arena_copy(arena, text.data, text.size);
}

struct layout *event_table_add(struct event_table *table, struct recording *recording,
			       const union attr *attr)
{
	if (table->layouts.count >= EVENT_LIMIT)
		return NULL;
	struct layout *layout = NEW(struct layout);

	layout_compile(layout, attr);
	layout->desc = recording_add_event(recording);
	describe(layout->desc, layout, &recording->arena);
	vec_push(&table->layouts, layout);
	return layout;
}

void event_table_add_id(struct event_table *table, struct layout *layout, uint64_t id)
{
	enum { NEAR = 1 << 14 };
	union map_value *owner = map_slot(&table->by_id, id);

	if (owner->pointer)
		return;
	owner->pointer = layout;
	vec_push(&layout->ids, id);
	if (!table->near_ids.count)
		table->first_id = id;
	if (id - table->first_id < NEAR)
		*vec_slot(&table->near_ids, id - table->first_id) = layout;
}

void event_table_add_ids(struct event_table *table, struct layout *layout, struct cursor *ids)
{
	while (cursor_left(ids) >= 8)
		event_table_add_id(table, layout, cursor_u64(ids));
}

void event_table_name(struct event_table *table, struct recording *recording, size_t first)
{
	for (size_t i = first; i < table->layouts.count; i++) {
		struct event_desc *desc = table->layouts.items[i]->desc;
		SCOPED_BUF name = {0};

		if (!desc->name && desc->class == EVENT_CLASS_TRACEPOINT)
			desc->name = map_get(&table->type_names, desc->config);
		if (!desc->name && desc->class == EVENT_CLASS_TRACEPOINT)
			desc->name = tracing_data_event_name(recording, desc->config);
		if (desc->name)
			continue;
		attr_put_name(&name, &table->layouts.items[i]->attr);
		desc->name = arena_copy(&recording->arena, name.data, name.size);
	}
}

const struct layout *event_table_for_trailer(const struct event_table *table, struct bytes record,
					     size_t body_size)
{
	if (!table->layouts.count)
		return NULL;
	const struct layout *layout = table->layouts.items[0];
	size_t room = record.size - body_size;

	if (table->layouts.count > 1 && layout->trailer_id && layout->trailer_id <= room) {
		const uint8_t *id = record.data + record.size - layout->trailer_id;
		const struct layout *owner =
			event_table_find(table, load_u64(id, table->big_endian));

		layout = owner ? owner : layout;
	}
	return layout->trailer_size && layout->trailer_size <= room ? layout : NULL;
}

void event_table_free(struct event_table *table)
{
	vec_each(layout, &table->layouts) {
		vec_free(&(*layout)->ids);
		free(*layout);
	}
	vec_free(&table->layouts);
	map_free(&table->by_id);
	vec_free(&table->near_ids);
	map_free(&table->type_names);
}
