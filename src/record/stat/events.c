#include "record/stat/events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "record/events/refusal.h"
#include "record/host/host.h"

/* Few CPUs count stalls, so they are asked for only where a PMU names them. */
static bool add_where_named(struct event_list *events, const char *name, struct error *err)
{
	vec_each(pmu, &events->pmus.all) {
		if (!pmu->is_core)
			continue;
		pmu_load_events(&events->pmus, pmu);
		if (pmu_find_alias(pmu, name))
			return event_list_parse(events, name, err);
	}
	return true;
}

static bool add_defaults(struct event_list *events, const struct target *target, struct error *err)
{
	return event_list_parse(events, target_is_cpu_wide(target) ? "cpu-clock" : "task-clock",
				err) &&
	       event_list_parse(events, "context-switches,cpu-migrations,page-faults,cycles",
				err) &&
	       add_where_named(events, "stalled-cycles-frontend", err) &&
	       add_where_named(events, "stalled-cycles-backend", err) &&
	       event_list_parse(events, "instructions,branches,branch-misses", err);
}

bool stat_events_complete(struct event_list *events, const struct target *target, unsigned detail,
			  struct error *err)
{
	static const char *const details[STAT_MOST_DETAIL] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
		 "iTLB-load-misses"),
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};
	bool ok = events->specs.count || add_defaults(events, target, err);

	for (unsigned i = 0; ok && i < MIN(detail, STAT_MOST_DETAIL); i++)
		ok = event_list_parse(events, details[i], err);
	return ok;
}

static const char *explain_blindness(const struct event_spec *spec, struct arena *arena)
{
	if (spec->chooses_modes)
		return "it happens in the kernel, which :u leaves out";
	return arena_printf(arena,
			    "it happens in the kernel, which kernel.perf_event_paranoid=%" PRId64
			    " hides from this user; see sonde doctor",
			    host_paranoia());
}

static void describe_failure(const struct event_spec *spec, const struct error *failure,
			     struct counted_event *event, struct arena *arena)
{
	const char *named = arena_printf(arena, " %s: ", spec->name);
	const char *cause = strstr(failure->message, named);
	bool is_lacking =
		refusal_is_unsupported(failure->system_error) || failure->system_error == EINVAL;

	event->state = is_lacking ? COUNT_NOT_SUPPORTED : COUNT_NOT_COUNTED;
	event->reason = arena_strdup(arena, cause ? cause + strlen(named) : failure->message);
}

static struct counted_event describe(const struct event_list *events, const struct event_spec *spec,
				     const struct target *target, struct arena *arena)
{
	const struct perf_event_attr *attr = &spec->attr;
	struct counted_event event = {
		.name = arena_strdup(arena, spec->name),
		.unit = spec->unit ? arena_strdup(arena, spec->unit) : NULL,
		.scale = spec->scale,
		.type = attr->type,
		.config = attr->config,
		.left_out = (unsigned)(attr->exclude_user | attr->exclude_kernel << 1 |
				       attr->exclude_hv << 2 | attr->exclude_host << 3 |
				       attr->exclude_guest << 4 | attr->exclude_idle << 5),
		.zero_is_blind = event_spec_is_blind(spec),
	};

	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
		event.config &= PERF_HW_EVENT_MASK;
	if (event_spec_is_clock(spec)) {
		event.unit = "msec";
		event.scale = 1e-6;
	}
	if (events->pmus.core_count > 1 && spec->pmu && spec->pmu->is_core)
		event.core_kind = arena_strdup(arena, spec->pmu->name);
	if (spec->timer == TIMER_NONE)
		event.is_confined =
			!target_is_cpu_wide(target) && (event.core_kind || target->cpus.count);
	if (event.zero_is_blind)
		event.reason = explain_blindness(spec, arena);
	return event;
}

void stat_events_describe(const struct event_list *events, const struct counter_set *counters,
			  const struct target *target, struct counts *counts)
{
	counts->core_kinds = events->pmus.core_count;
	for (size_t i = 0; i < events->specs.count; i++) {
		const struct event_spec *spec = &events->specs.items[i];
		struct counted_event event = describe(events, spec, target, &counts->arena);

		if (counters->failures.items[i].kind != ERROR_NONE)
			describe_failure(spec, &counters->failures.items[i], &event,
					 &counts->arena);
		if (event.state == COUNT_NOT_SUPPORTED && event_spec_is_hardware(spec) &&
		    !events->pmus.core_count)
			event.reason = "this machine has no PMU, as is usual in a virtual machine";
		vec_push(&counts->events, event);
	}
}

enum { MOST_NAMES = 8 };

static void put_programs(struct buf *out, const string_list *programs)
{
	for (size_t i = 0; i < MIN(programs->count, MOST_NAMES); i++) {
		buf_puts(out, i ? " and " : "without ");
		escape_text(out, bytes_of_string(programs->items[i]));
	}
	if (programs->count > MOST_NAMES)
		buf_printf(out, " and %zu more", programs->count - MOST_NAMES);
	for (size_t i = 0; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = '?';
}

const char *stat_omission_describe(const struct escapes *escapes, bool may_lack_threads,
				   const char *before, struct arena *arena)
{
	SCOPED_BUF what = {0};
	SCOPED_BUF why = {0};

	if (escapes && escapes->programs.count) {
		put_programs(&what, &escapes->programs);
		buf_puts(&why,
			 "; the kernel takes the counters away from a program that is set-uid "
			 "or unreadable, and from all that it starts; run as the program's "
			 "owner, or count a cgroup with -G");
	}
	if (escapes && escapes->may_be_more) {
		buf_printf(&what, "%sperhaps without set-uid programs", what.size ? " and " : "");
		buf_puts(&why,
			 "; sonde could not follow every exec, for want of locked memory, open "
			 "files or CPU time");
	}
	if (may_lack_threads) {
		buf_printf(&what, "%sperhaps without some threads", what.size ? " and " : "");
		buf_puts(&why,
			 "; threads started and ended faster than sonde could attach to them, "
			 "or it ran out of open files");
	}
	buf_put_bytes(&what, buf_bytes(&why));
	if (!what.size)
		return NULL;
	return before && streq(before, buf_string(&what)) ? before
							  : arena_strdup(arena, buf_string(&what));
}
