#include "analysis/language_census.h"

static void count_once(struct language_count *count, const char *name, uint64_t sample)
{
	count->name = name;
	count->samples += count->last_sample != sample;
	count->last_sample = sample;
}

static void add_frame(struct language_census *census, const struct language_function *function)
{
	uint32_t id = intern_add_string(&census->names, function->language);
	struct language_tally *tally = vec_slot(&census->languages, id);

	count_once(&tally->all, function->language, census->samples);
	if (function->role != LANGUAGE_GAP)
		return;
	union map_value *number =
		map_slot(&census->gap_numbers,
			 map_key_pair(id, intern_add_string(&census->reasons, function->name)));

	number->number = number->number ? number->number : tally->gaps.count + 1;
	count_once(&tally->with_gaps, function->language, census->samples);
	count_once(vec_slot(&tally->gaps, number->number - 1), function->name, census->samples);
}

void language_census_add(struct language_census *census, const struct machine *machine,
			 struct words frames)
{
	const char *counted = NULL;

	census->samples++;
	for (size_t i = 0; i < frames.count / LANGUAGE_FRAME_WORDS; i++) {
		uint64_t digest = language_frame_at(frames, i).function;
		const struct language_function *function =
			machine_find_language_code(machine, digest, 0).name->function;

		if (function->role == LANGUAGE_GAP || !counted ||
		    !streq(counted, function->language))
			add_frame(census, function);
		counted = function->language;
	}
}

void language_census_free(struct language_census *census)
{
	vec_each(language, &census->languages)
		vec_free(&language->gaps);
	vec_free(&census->languages);
	intern_free(&census->names);
	intern_free(&census->reasons);
	map_free(&census->gap_numbers);
}

void language_troubles_list(const struct recording *recording, string_list *notes)
{
	enum { MOST_TROUBLES = 100 };
	struct cursor text =
		cursor_over(recording_attachment(recording, ATTACHMENT_LANGUAGE_TROUBLES), false);

	for (int i = 0; i < MOST_TROUBLES && cursor_left(&text); i++) {
		const char *trouble = cursor_string(&text);

		if (!text.failed && *trouble && !string_list_has(notes, trouble))
			vec_push(notes, xstrdup(trouble));
	}
}
