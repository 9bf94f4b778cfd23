#include "sequence/filter.h"

#include "source/prescan.h"

enum { WHOLE = 1000000 };

static bool parse_percent(char *text, double *millionths)
{
	if (!ends_with(text, "%"))
		return false;
	text[strlen(text) - 1] = '\0';
	if (!parse_double(text, millionths))
		return false;
	*millionths *= WHOLE / 100.0;
	return *millionths >= 0 && *millionths <= WHOLE;
}

static bool add_relative(struct filter *filter, char *text)
{
	char *second = strpbrk(text, "/-");
	bool is_slice = !second || *second == '/';
	uint64_t slice = 1;
	double first, last;

	if (second)
		*second++ = '\0';
	if (!parse_percent(text, &first))
		return false;
	if (is_slice) {
		if (second && (!parse_u64(second, &slice) || !slice))
			return false;
		last = first * (double)slice;
		first = last - first;
	} else if (!parse_percent(second, &last)) {
		return false;
	}
	if (first > last || last > WHOLE)
		return false;
	vec_push(&filter->times, (struct time_range){(uint64_t)first, (uint64_t)last, true});
	return true;
}

static bool add_absolute(struct filter *filter, char *text)
{
	struct time_range range = {.last = UINT64_MAX};
	char *stop = strchr(text, ',');

	if (stop)
		*stop++ = '\0';
	if ((*text && !parse_duration(text, NS_PER_SEC, &range.first)) ||
	    (stop && *stop && !parse_duration(stop, NS_PER_SEC, &range.last)))
		return false;
	vec_push(&filter->times, range);
	return range.first <= range.last;
}

bool filter_add_times(struct filter *filter, const char *text, struct error *err)
{
	SCOPED_STRING_LIST parts = {0};
	bool is_relative = strchr(text, '%') != NULL;

	string_list_split(&parts, text, is_relative ? " ," : " ");
	if (!parts.count)
		return error_usage(err, "the range is empty");
	vec_each(part, &parts)
		if (!(is_relative ? add_relative : add_absolute)(filter, *part))
			return error_usage(
				err,
				"'%s' is not a range such as 12.5,13 (seconds), 20%%-30%% or 10%%/2",
				text);
	return true;
}

bool filter_has_relative_times(const struct filter *filter)
{
	vec_each(range, &filter->times)
		if (range->is_relative)
			return true;
	return false;
}

void filter_anchor_times(struct filter *filter, uint64_t first, uint64_t last)
{
	__uint128_t length = last - first;

	vec_each(range, &filter->times) {
		if (!range->is_relative)
			continue;
		/* Slices that meet share no sample. */
		range->last =
			first + (uint64_t)(length * range->last / WHOLE) - (range->last < WHOLE);
		range->first = first + (uint64_t)(length * range->first / WHOLE);
		range->is_relative = false;
	}
}

static bool meets_times(const struct filter *filter, uint64_t first, uint64_t last)
{
	vec_each(range, &filter->times)
		if (last >= range->first && first <= range->last)
			return true;
	return false;
}

void filter_find_late_gaps(struct filter *filter, const struct source *source)
{
	if (!filter->times.count)
		return;
	const struct prescan_result *ahead = prescan(source);

	if (!ahead) {
		filter->has_unknown_gaps = true;
		return;
	}
	/* A loss is told with the next record that fits, and began any time after the last. */
	vec_each(gap, &ahead->gaps)
		if (gap->cause != GAP_THROTTLED &&
		    meets_times(filter, gap->last_sample + 1, gap->time))
			map_slot(&filter->late_gaps, gap->time);
}

static bool may_reach_into_times(const struct filter *filter, const struct event *gap)
{
	return gap->gap.cause == GAP_DAMAGED || map_find(&filter->late_gaps, gap->time) ||
	       (filter->has_unknown_gaps && meets_times(filter, 0, gap->time));
}

static const struct filter *lists_of(const struct filter *filter)
{
	return filter->deferred ? filter->deferred : filter;
}

const struct filter_need *filter_unmet_need(const struct filter *filter,
					    const struct event_desc *desc)
{
	static const struct filter_need time = {"--time", "when a sample was taken", "-T"};
	static const struct filter_need rate = {"--time", "how long its clock's ticks are",
						"trace-cmd -C local"};
	static const struct filter_need cpu = {"--cpu", "on which CPU a sample was taken",
					       "--sample-cpu"};

	if (filter->times.count && !desc->has_time)
		return desc->has_ticks ? &rate : &time;
	return lists_of(filter)->cpus.count && !desc->has_cpu ? &cpu : NULL;
}

bool filter_fits_recording(const struct filter *filter, const struct recording *recording,
			   struct error *err)
{
	const struct filter_need *need = NULL;

	if (lists_of(filter)->pids.count && recording->lacks_pids)
		return error_set(
			err,
			"%s does not say to which process a thread belongs, so --pid cannot "
			"work; choose threads with --tid or --comms",
			recording->path);
	if (filter->times.count && recording->tick_clock)
		return error_set(
			err,
			"%s does not say how long the ticks of its clock %s are, so --time cannot "
			"work; record with trace-cmd's -C local or --tsc2nsec",
			recording->path, recording->tick_clock);
	/* Where only some events lack what it needs, there is a warning at the end. */
	vec_each(desc, &recording->events)
		if ((*desc)->class != EVENT_CLASS_DUMMY &&
		    !(need = filter_unmet_need(filter, *desc)))
			return true;
	return !need || error_set(err, "%s does not say %s, so %s cannot work; record with %s",
				  recording->path, need->fact, need->flag, need->record_flag);
}

static bool lists_id(const number_list *list, int32_t id)
{
	vec_each(number, list)
		if (*number == (uint32_t)id)
			return true;
	return !list->count;
}

bool filter_passes_moment(const struct filter *filter, const struct event *event)
{
	if (event->cpu != ID_UNKNOWN && !lists_id(&filter->cpus, event->cpu))
		return false;
	return !filter->times.count || event->time == TIME_UNKNOWN ||
	       meets_times(filter, event->time, event->time) ||
	       (event->type == EVENT_GAP && may_reach_into_times(filter, event));
}

bool filter_passes_ids(const struct filter *filter, const struct event *event)
{
	return lists_id(&filter->pids, event->pid) && lists_id(&filter->tids, event->tid);
}

bool filter_passes_task(const struct filter *filter, const struct event *event, const char *comm)
{
	return filter_passes_ids(filter, event) &&
	       (!filter->comms.count || string_list_has(&filter->comms, comm));
}

void filter_free(struct filter *filter)
{
	string_list_free(&filter->comms);
	string_list_free(&filter->dsos);
	string_list_free(&filter->symbols);
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	vec_free(&filter->cpus);
	vec_free(&filter->times);
	map_free(&filter->late_gaps);
}
