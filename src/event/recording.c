#include "event/recording.h"

#include "event/event.h"
struct event_desc *recording_add_event(struct recording *recording)
{
	struct event_desc *desc = ARENA_NEW(&recording->arena, struct event_desc);

	desc->index = (uint32_t)recording->events.count;
	vec_push(&recording->events, desc);
	return desc;
}

void recording_add_fact(struct recording *recording, const char *name, const char *format, ...)
{
	SCOPED_BUF value = {0};
	va_list args;

	va_start(args, format);
	buf_vprintf(&value, format, args);
	va_end(args);
	struct recording_fact fact = {arena_strdup(&recording->arena, name),
				      arena_copy(&recording->arena, value.data, value.size)};

	vec_push(&recording->facts, fact);
}

const char *recording_fact(const struct recording *recording, const char *name)
{
	vec_each(fact, &recording->facts)
		if (streq(fact->name, name))
			return fact->value;
	return "";
}

struct bytes recording_attachment(const struct recording *recording, const char *name)
{
	for (size_t i = recording->attachments.count; i--;)
		if (streq(recording->attachments.items[i].name, name))
			return recording->attachments.items[i].data;
	return (struct bytes){0};
}

void recording_free(struct recording *recording)
{
	vec_free(&recording->events);
	vec_free(&recording->build_ids);
	vec_free(&recording->facts);
	vec_free(&recording->attachments);
	vec_free(&recording->formats);
	map_free(&recording->format_by_id);
	vec_free(&recording->pmus);
	vec_free(&recording->aux_buffers);
	vec_free(&recording->record_counts);
	arena_free(&recording->arena);
}

uint64_t time_of_cycles(const struct time_conversion *conversion, uint64_t cycles)
{
	uint64_t shift = conversion->shift, multiplier = conversion->multiplier;

	if (!conversion->known || shift >= 64)
		return TIME_UNKNOWN;
	if (conversion->is_short)
		cycles = conversion->cycles + ((cycles - conversion->cycles) & conversion->mask);
	uint64_t whole = cycles >> shift, rest = cycles - (whole << shift);

	return conversion->zero + whole * multiplier + (rest * multiplier >> shift);
}
