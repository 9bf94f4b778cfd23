#include "analysis/quality.h"

#include <inttypes.h>

#include "analysis/off_cpu_notes.h"
#include "base/format.h"
#include "base/map.h"
#include "pipeline/formats.h"

enum {
	MOST_FILES_NAMED = 5,
	MOST_STRAYS = 10,
	MOST_STRAY_PERCENT = 5,
};

struct unnamed {
	struct image *image; /* NULL for addresses outside every mapping */
	const char *problem; /* NULL if the file is at hand */
	uint64_t samples;
	uint64_t last_stack;
};

struct tally {
	struct session *session; /* the one being counted */
	uint64_t stacks, unknown_values;
	uint64_t samples, by_end[STACK_END_COUNT], ambiguous;
	VEC(struct unnamed) unnamed;
	struct intern files;      /* an id is an index in `unnamed` */
	struct map file_by_image; /* to that id + 1 */
};

static void describe_file(const struct stream *stream, string_list *notes)
{
	const struct recording *recording = stream->recording;

	formats_describe(stream->formats, notes);
	if (recording->incomplete)
		vec_push(notes, xasprintf("%s is incomplete: %s; every whole sample in it is shown",
					  recording->path, recording->incomplete));
	off_cpu_describe(stream, notes);
	if (recording->unknown_records)
		vec_push(
			notes,
			xasprintf(
				"%s has %" PRIu64
				" record%s of unknown types, which were skipped; sonde info lists them",
				recording->path, recording->unknown_records,
				plural(recording->unknown_records)));
}

static void describe_loss(const struct session *session, enum gap_cause cause, const char *why,
			  string_list *notes)
{
	const struct gap_total *total = &session->gaps[cause];
	SCOPED_BUF note = {0};

	if (!total->count)
		return;
	if (total->amount)
		buf_printf(&note, "%" PRIu64 " ", total->amount);
	buf_printf(&note, "%s were lost in %" PRIu64 " gap%s: %s", gap_amount_unit(cause),
		   total->count, plural(total->count), why);
	vec_push(notes, xstrdup(buf_string(&note)));
}

static void describe_gaps(const struct session *session, string_list *notes)
{
	uint64_t throttles = session->gaps[GAP_THROTTLED].count;

	describe_loss(session, GAP_LOST_RECORDS,
		      "the recorder's buffer was full; record with a larger -m, or fewer events",
		      notes);
	describe_loss(session, GAP_LOST_SAMPLES,
		      "they could not be stored in time; record with a larger -m, or a lower -F",
		      notes);
	describe_loss(session, GAP_UNRECORDED_CPU,
		      "a CPU came online, and was not recorded at once", notes);
	if (throttles)
		vec_push(
			notes,
			xasprintf(
				"the kernel throttled sampling %" PRIu64
				" time%s, so samples are missing; record with a lower -F or a larger -c",
				throttles, plural(throttles)));
}

static const char *path_of(const struct image *image)
{
	return image ? image->key.path : "";
}

/* One file is several images when it is in several recordings, containers or twins. */
static struct unnamed *find_file(struct tally *tally, struct image *image)
{
	union map_value *known = map_slot(&tally->file_by_image, (uintptr_t)image);

	if (!known->number) {
		const char *problem =
			image && image->key.kind != IMAGE_ANONYMOUS ? image_problem(image) : NULL;
		SCOPED_BUF key = {0};

		buf_printf(&key, "%s %s ", path_of(image), problem ? problem : "");
		if (image)
			buf_put(&key, image->key.build_id.bytes, BUILD_ID_MAX);
		known->number = intern_add(&tally->files, key.data, key.size) + 1;
		if (known->number > tally->unnamed.count)
			vec_push(&tally->unnamed,
				 (struct unnamed){.image = image, .problem = problem});
	}
	return &tally->unnamed.items[known->number - 1];
}

static void count_unnamed(struct tally *tally, struct image *image, uint64_t samples, bool is_leaf)
{
	struct unnamed *unnamed = find_file(tally, image);

	/* Nearly every stack passes through a stripped C library; only time spent there counts. */
	if ((is_leaf || unnamed->problem) && unnamed->last_stack != tally->stacks) {
		unnamed->last_stack = tally->stacks;
		unnamed->samples += samples;
	}
}

static bool is_ambiguous(const struct place *place)
{
	return place->code.name && place->code.name->ambiguous;
}

/* `is_clear` says by place that there is nothing to count. */
static void count_stack(struct tally *tally, uint32_t id, const bool *is_clear)
{
	struct places *places = tally->session->places;
	struct stack stack = places_stack(places, id);
	uint64_t samples = tally->session->samples_by_stack.items[id];
	bool has_ambiguous = false;

	tally->stacks++;
	tally->samples += samples;
	tally->by_end[stack.end] += samples;
	for (uint32_t i = 0; samples && i < stack.count; i++) {
		if (is_clear[stack.places[i]])
			continue;
		const struct place *place = places_get(places, stack.places[i]);

		if (is_ambiguous(place))
			has_ambiguous = true;
		else
			count_unnamed(tally, place->code.image, samples, i == 0);
	}
	tally->ambiguous += has_ambiguous ? samples : 0;
}

static void count_session(struct tally *tally, struct session *session)
{
	struct places *places = session->places;
	SCOPED_FREE bool *is_clear = xcalloc(places_count(places), sizeof(*is_clear));

	tally->session = session;
	tally->unknown_values += session->samples_with_unknown_values;
	places_name_all(places, session->options.jobs);
	for (uint32_t id = 0; id < places_count(places); id++)
		is_clear[id] = places_function(places, places_real_function(places, id))->named &&
			       !is_ambiguous(places_get(places, id));
	for (uint32_t id = 0; id < session->samples_by_stack.count; id++)
		count_stack(tally, id, is_clear);
}

/*
 * The start of any program gives stray samples in the loader, which is stripped and has no frame
 * pointers, and on fresh pages of its stack. The results show those, but they are no reason for a
 * note.
 */
static bool are_strays(const struct tally *tally, uint64_t samples)
{
	return samples <= MOST_STRAYS && samples * 100 < tally->samples * MOST_STRAY_PERCENT;
}

static void describe_cut_stacks(const struct tally *tally, string_list *notes)
{
	static const char *const reasons[STACK_END_COUNT] = {
		[STACK_END_COPY_EXHAUSTED] =
			"it is deeper than the copied bytes; sonde record -g copies 60 KB, and goes on from there in code built with -fno-omit-frame-pointer",
		[STACK_END_DEPTH_LIMIT] =
			"it has more frames than were recorded; record with -g, or raise kernel.perf_event_max_stack",
		[STACK_END_NO_UNWIND_INFO] =
			"some code has neither unwind tables nor a frame pointer; build it with -fasynchronous-unwind-tables",
		[STACK_END_MISSING_FILE] =
			"a file that unwinding needs is missing; supply it with --symfs",
		[STACK_END_BAD_FRAME] =
			"a frame pointer or return address is invalid; record with sonde's -g, or build with -fno-omit-frame-pointer",
		[STACK_END_OTHER_STACK] = "it goes on in another stack, which was not copied",
		[STACK_END_NO_USER_STACK] = "the kernel gave no user part",
		[STACK_END_ABSENT_PAGE] =
			"the kernel's copy ends at a page that was not in memory; build with -fno-omit-frame-pointer, and record with sonde's -g",
		[STACK_END_TRACE_START] =
			"hardware trace knows only the calls since its start or its last gap",
	};

	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		if (stack_end_is_cut(end) && tally->by_end[end] &&
		    !((end == STACK_END_ABSENT_PAGE || end == STACK_END_BAD_FRAME) &&
		      are_strays(tally, tally->by_end[end])))
			vec_push(notes, xasprintf("the stack is cut in %" PRIu64 " of %" PRIu64
						  " samples (%s): %s",
						  tally->by_end[end], tally->samples,
						  stack_end_name(end), reasons[end]));
}

static void explain_unnamed(const struct unnamed *unnamed, struct buf *out)
{
	struct image *image = unnamed->image;
	char id[BUILD_ID_TEXT_SIZE];

	if (!image) {
		buf_puts(out, "they lie in no recorded mapping");
		return;
	}
	if (image->key.kind == IMAGE_ANONYMOUS) {
		buf_puts(out,
			 "they lie in generated code; have the JIT write a perf map or a jitdump");
		return;
	}
	buf_puts(out, image->key.path);
	if (image_build_id(image) && image_build_id(image)->size)
		buf_printf(out, " (build id %s)", build_id_text(image_build_id(image), id));
	buf_printf(out, " %s; ", unnamed->problem ? unnamed->problem : "has no symbol there");
	if (image->key.kind == IMAGE_KERNEL || image->key.kind == IMAGE_MODULE)
		buf_puts(out, "supply --kallsyms or --vmlinux");
	else
		buf_puts(out,
			 unnamed->problem ? "supply it with --symfs" : "install its debug symbols");
}

static int by_samples_descending(const void *left, const void *right)
{
	const struct unnamed *a = left, *b = right;

	return a->samples != b->samples ? COMPARE(b->samples, a->samples)
					: strcmp(path_of(a->image), path_of(b->image));
}

static void describe_unnamed(struct tally *tally, string_list *notes)
{
	size_t count = 0;

	vec_each(unnamed, &tally->unnamed)
		if (unnamed->image && unnamed->image->key.kind != IMAGE_ANONYMOUS &&
		    !unnamed->problem && are_strays(tally, unnamed->samples))
			unnamed->samples = 0;
	vec_sort(&tally->unnamed, by_samples_descending);
	while (count < tally->unnamed.count && tally->unnamed.items[count].samples)
		count++;
	for (size_t i = 0; i < MIN(count, MOST_FILES_NAMED); i++) {
		SCOPED_BUF why = {0};

		explain_unnamed(&tally->unnamed.items[i], &why);
		vec_push(notes, xasprintf("addresses are unnamed in %" PRIu64 " of %" PRIu64
					  " samples: %s",
					  tally->unnamed.items[i].samples, tally->samples,
					  buf_string(&why)));
	}
	if (count > MOST_FILES_NAMED)
		vec_push(
			notes,
			xasprintf(
				"addresses are unnamed in %zu more file%s; sonde info lists their build ids",
				count - MOST_FILES_NAMED, plural(count - MOST_FILES_NAMED)));
	if (tally->ambiguous)
		vec_push(notes,
			 xasprintf(
				 "a name is ambiguous in %" PRIu64 " of %" PRIu64
				 " samples: the JIT used an address twice; sonde record notes when",
				 tally->ambiguous, tally->samples));
}

void quality_describe(struct session *session, string_list *notes)
{
	struct tally tally = {0};

	vec_each(stream, &session->streams)
		describe_file(*stream, notes);
	vec_each(twin, &session->twins)
		vec_each(stream, &(*twin)->streams)
			formats_describe((*stream)->formats, notes);
	describe_gaps(session, notes);
	vec_each(stream, &session->streams)
		ledger_describe(&(*stream)->trace, notes);
	count_session(&tally, session);
	vec_each(twin, &session->twins)
		count_session(&tally, *twin);
	describe_cut_stacks(&tally, notes);
	describe_unnamed(&tally, notes);
	if (tally.unknown_values)
		vec_push(
			notes,
			xasprintf(
				"%" PRIu64
				" tracepoint message%s had a value that the recording cannot give, shown as ? or as a formula; --btf and --kallsyms may supply it",
				tally.unknown_values, plural(tally.unknown_values)));
	vec_free(&tally.unnamed);
	map_free(&tally.file_by_image);
	intern_free(&tally.files);
}

bool quality_has_loss(const struct session *session)
{
	for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		if (session->gaps[cause].count)
			return true;
	vec_each(stream, &session->streams)
		if ((*stream)->recording->incomplete || formats_are_lacking((*stream)->formats))
			return true;
	vec_each(twin, &session->twins)
		if (quality_has_loss(*twin))
			return true;
	return false;
}
