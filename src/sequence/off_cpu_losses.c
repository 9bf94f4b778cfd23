#include "sequence/off_cpu_losses.h"

#include "base/map.h"
#include "source/open.h"

struct search {
	struct off_cpu_losses *losses;
	struct map last_heard; /* by CPU */
};

static bool note_event(void *context, const struct event *event)
{
	struct search *search = context;
	bool is_loss = event->type == EVENT_GAP && event->gap.cause == GAP_LOST_RECORDS;
	union map_value *last_heard;

	if (event->cpu == ID_UNKNOWN || event->time == TIME_UNKNOWN ||
	    !(is_loss || event->type == EVENT_SAMPLE || event->type == EVENT_SWITCH))
		return true;
	last_heard = map_slot(&search->last_heard, (uint32_t)event->cpu);
	if (is_loss)
		vec_push(&search->losses->times,
			 (struct blind_time){last_heard->number, event->time});
	else
		last_heard->number = event->time;
	return true;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct blind_time *)a)->after,
		       ((const struct blind_time *)b)->after);
}

void off_cpu_losses_find(struct off_cpu_losses *losses, const struct source *source)
{
	struct search search = {.losses = losses};

	if (source->bytes_total)
		recording_scan(source->recording.path, note_event, &search);
	vec_sort(&losses->times, by_start);
	map_free(&search.last_heard);
}

bool off_cpu_losses_cover(struct off_cpu_losses *losses, uint64_t time)
{
	for (;
	     losses->begun < losses->times.count && losses->times.items[losses->begun].after < time;
	     losses->begun++)
		losses->until = MAX(losses->until, losses->times.items[losses->begun].until);
	return time < losses->until;
}
