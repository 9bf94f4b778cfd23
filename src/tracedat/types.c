#include "tracedat/types.h"

#include <linux/perf_event.h>

#include "event/sample.h"

static uint32_t field_offset(const struct tracepoint_format *format, const char *field)
{
	uint32_t offset, size;

	return tracepoint_format_locate(format->text, field, &offset, &size) ? offset : 0;
}

static void find_role(struct event_type_info *type, const struct tracepoint_format *format)
{
	const char *name = type->desc->name;

	if (streq(name, "ftrace:kernel_stack") || streq(name, "ftrace:user_stack")) {
		type->role = streq(name, "ftrace:user_stack") ? ROLE_USER_STACK : ROLE_KERNEL_STACK;
		type->depth_offset = field_offset(format, "size");
		type->callers_offset = field_offset(format, "caller");
	} else if (streq(name, "sched:sched_switch")) {
		type->role = ROLE_TASK_SWITCH;
		type->tasks[0].pid_offset = field_offset(format, "prev_pid");
		type->tasks[0].comm_offset = field_offset(format, "prev_comm");
		type->tasks[1].pid_offset = field_offset(format, "next_pid");
		type->tasks[1].comm_offset = field_offset(format, "next_comm");
	} else if (streq(format->system, "ftrace")) {
		type->ip_offset = field_offset(format, "ip");
	}
}

static struct event_desc *describe(struct recording *recording, uint16_t id,
				   const struct trace_instance *instance)
{
	struct event_desc *desc = recording_add_event(recording);

	desc->name = tracing_data_event_name(recording, id);
	desc->class = EVENT_CLASS_TRACEPOINT;
	desc->type = PERF_TYPE_TRACEPOINT;
	desc->config = id;
	desc->period = 1;
	desc->sample_fields = SAMPLE_PERIOD | SAMPLE_RAW;
	desc->has_cpu = true;
	desc->has_ticks = instance->has_ticks;
	desc->has_time = !instance->has_ticks;
	if (*instance->name)
		desc->attributes = arena_printf(&recording->arena, INSTANCE_ATTRIBUTE "%.255s",
						instance->name);
	return desc;
}

static __attribute__((noinline)) const struct event_type_info *
find_or_add(struct event_types *types, uint64_t key, const struct trace_instance *instance,
	    uint16_t id)
{
	static const struct event_type_info unknown = {.key = UINT64_MAX};
	struct event_type_info *type = map_get(&types->seen, key);

	if (type)
		return type;

	const struct tracepoint_format *format = tracing_data_format(types->recording, id);

	if (!format)
		return &unknown;
	type = ARENA_NEW(&types->recording->arena, struct event_type_info);
	type->key = key;
	type->desc = describe(types->recording, id, instance);
	find_role(type, format);
	if (type->ip_offset)
		type->desc->sample_fields |= SAMPLE_IP;
	map_slot(&types->seen, key)->pointer = type;
	return type;
}

const struct event_type_info *event_types_get(struct event_types *types, uint32_t index,
					      const struct trace_instance *instance, uint16_t id)
{
	const struct event_type_info **recent = &types->recent[id % COUNT_OF(types->recent)];
	uint64_t key = map_key_pair(index, id);

	if (UNLIKELY(!*recent || (*recent)->key != key))
		*recent = find_or_add(types, key, instance, id);
	return *recent;
}
