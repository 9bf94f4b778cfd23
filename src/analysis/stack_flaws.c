#include "analysis/stack_flaws.h"

#include <inttypes.h>

#include "analysis/remedy.h"
#include "base/format.h"
#include "stack/frames.h"

enum {
	LEAST_PERCENT = 1, /* of an event; what goes unmentioned in each class is less, together */
	MOST_FILES_NAMED = 5,
	MOST_STRAYS = 10,
	MOST_STRAY_PERCENT = 5,
};

enum flaw_class { FLAW_CUT, FLAW_GAP, FLAW_VAGUE, FLAW_MISSING, FLAW_UNNAMED, FLAW_AMBIGUOUS };

/* A cause's id is an enum stack_end, or one of these. From the last on, each has a key. */
enum { AMBIGUOUS_CAUSE = STACK_END_COUNT, MISSING_CAUSE, FIRST_KEYED_CAUSE };

struct cause {
	enum flaw_class class;
	enum stack_end end;
	struct image *image; /* NULL for addresses outside every mapping */
	const char *problem; /* NULL if the file is at hand */
	const char *key;     /* tells causes of a class apart, and starts with the path or reason */
	const struct language_function *gap;
	uint64_t last_row; /* a stack counts once, however many frames it has in a file */
};

/* One cause in one kind of event. */
struct finding {
	uint32_t kind, cause_id;
	uint32_t remedy;           /* the heaviest, for a cut or a missing frame */
	const struct cause *cause; /* this and the rest are set when it is described */
	struct weight weight;
	double percent;
	size_t more_kinds; /* to which the cause matters too, but less */
};

struct total {
	const char *name;
	struct weight weight;
	number_list findings;
};

typedef VEC(struct finding) finding_list;

struct stack_flaws {
	uint32_t scale;
	struct session *session;
	VEC(bool) is_clear; /* by location: there is nothing to count */
	uint64_t rows;

	VEC(struct cause) causes;
	struct intern keys;       /* an id is a cause's, less FIRST_KEYED_CAUSE */
	struct map file_by_image; /* to the cause's id */
	finding_list findings;
	struct map finding_ids;   /* by kind and cause; plus one */
	VEC(struct total) totals; /* by kind */

	struct remedies remedies;
	struct intern remedy_texts; /* each after its finding's index */
	VEC(struct weight) remedy_weights;
	struct buf text;
};

static bool is_ambiguous(const struct location *location)
{
	return location->code.name && location->code.name->ambiguous;
}

struct stack_flaws *stack_flaws_new(struct session *session, uint32_t scale)
{
	struct locations *locations = session_locations(session);
	struct stack_flaws *flaws = NEW(struct stack_flaws);

	session_name_all(session);
	for (uint32_t id = 0; id < locations_count(locations); id++) {
		const struct function *function = own_function(locations, id);
		const struct location *location = locations_get(locations, id);

		vec_push(&flaws->is_clear, function->named && function->kind != FUNCTION_MISSING &&
						   !is_ambiguous(location) &&
						   !(location->flags & LOCATION_VAGUE));
	}
	flaws->session = session;
	flaws->scale = scale;
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		vec_push(&flaws->causes, (struct cause){.class = FLAW_CUT, .end = end});
	vec_push(&flaws->causes, (struct cause){.class = FLAW_AMBIGUOUS});
	vec_push(&flaws->causes, (struct cause){.class = FLAW_MISSING});
	return flaws;
}

void stack_flaws_free(struct stack_flaws *flaws)
{
	vec_free(&flaws->is_clear);
	vec_free(&flaws->causes);
	intern_free(&flaws->keys);
	map_free(&flaws->file_by_image);
	vec_free(&flaws->findings);
	map_free(&flaws->finding_ids);
	vec_each(total, &flaws->totals)
		vec_free(&total->findings);
	vec_free(&flaws->totals);
	remedies_free(&flaws->remedies);
	intern_free(&flaws->remedy_texts);
	vec_free(&flaws->remedy_weights);
	buf_free(&flaws->text);
	free(flaws);
}

static uint32_t add_cause(struct stack_flaws *flaws, const char *key, struct cause cause)
{
	uint32_t id = intern_add_string(&flaws->keys, key);

	cause.key = intern_string(&flaws->keys, id);
	if (FIRST_KEYED_CAUSE + id == flaws->causes.count)
		vec_push(&flaws->causes, cause);
	return FIRST_KEYED_CAUSE + id;
}

static uint32_t cause_of_gap(struct stack_flaws *flaws, const struct language_function *gap)
{
	SCOPED_FREE char *key = xasprintf("%s\2%s", gap->name, gap->language);

	return add_cause(flaws, key, (struct cause){.class = FLAW_GAP, .gap = gap});
}

static uint32_t cause_of_vagueness(struct stack_flaws *flaws,
				   const struct language_function *function)
{
	const char *why =
		streq(function->language, "javascript")
			? "Maglev notes where it is only at calls; run node with --no-maglev-inlining"
			: "the JVM notes where it is only at calls and safepoints; run it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";

	return add_cause(flaws, why, (struct cause){.class = FLAW_VAGUE});
}

/* One file is several images when it is in several recordings or containers. */
static uint32_t cause_of_file(struct stack_flaws *flaws, struct image *image)
{
	union map_value *known = map_slot(&flaws->file_by_image, (uintptr_t)image);

	if (!known->number) {
		const char *problem =
			image && image->key.kind != IMAGE_ANONYMOUS ? image_problem(image) : NULL;
		char id[BUILD_ID_TEXT_SIZE];
		SCOPED_FREE char *key = xasprintf(
			"%s\1%s\1%s", image ? image->key.path : "", problem ? problem : "",
			image ? build_id_text(&image->key.build_id, id) : "");

		known->number = add_cause(
			flaws, key,
			(struct cause){.class = FLAW_UNNAMED, .image = image, .problem = problem});
	}
	return (uint32_t)known->number;
}

/* Returns the finding, or NULL if the stack has counted already. */
static struct finding *count(struct stack_flaws *flaws, struct stack_weight row, uint32_t cause)
{
	if (flaws->causes.items[cause].last_row == flaws->rows)
		return NULL;
	flaws->causes.items[cause].last_row = flaws->rows;
	union map_value *id = map_slot(&flaws->finding_ids, map_key_pair(row.kind, cause));

	if (!id->number) {
		vec_push(&flaws->totals.items[row.kind].findings, (uint32_t)flaws->findings.count);
		vec_push(&flaws->findings,
			 (struct finding){.kind = row.kind, .cause_id = cause, .remedy = NO_ID});
		id->number = flaws->findings.count;
	}
	weight_add(&flaws->findings.items[id->number - 1].weight, row.weight);
	return &flaws->findings.items[id->number - 1];
}

static const char *remedy_text(const struct stack_flaws *flaws, uint32_t remedy)
{
	return (const char *)intern_key(&flaws->remedy_texts, remedy).data + sizeof(size_t);
}

static bool outweighs(const struct stack_flaws *flaws, uint32_t remedy, uint32_t other)
{
	struct weight a = flaws->remedy_weights.items[remedy],
		      b = flaws->remedy_weights.items[other];

	if (a.period != b.period)
		return a.period > b.period;
	if (a.samples != b.samples)
		return a.samples > b.samples;
	return strcmp(remedy_text(flaws, remedy), remedy_text(flaws, other)) < 0;
}

/* For a cut, or the missing frame at `index`. The stacks of a finding vote on its words. */
static void count_with_remedy(struct stack_flaws *flaws, struct stack_weight row, uint32_t cause,
			      uint32_t index)
{
	struct finding *finding = count(flaws, row, cause);

	if (!finding)
		return;
	size_t finding_index = (size_t)(finding - flaws->findings.items);

	flaws->text.size = 0;
	buf_put(&flaws->text, &finding_index, sizeof(finding_index));
	if (cause == MISSING_CAUSE)
		remedy_put_missing(&flaws->remedies, flaws->session, row, index, &flaws->text);
	else
		remedy_put_cut(&flaws->remedies, flaws->session, row, &flaws->text);
	buf_putc(&flaws->text, '\0');
	uint32_t remedy = intern_add(&flaws->remedy_texts, flaws->text.data, flaws->text.size);

	weight_add(vec_slot(&flaws->remedy_weights, remedy), row.weight);
	if (finding->remedy == NO_ID || outweighs(flaws, remedy, finding->remedy))
		finding->remedy = remedy;
}

/* Whether the leaf is generated code, and a gap says why it has no name. */
static bool is_generated_for_gap(const struct locations *locations, struct stack stack)
{
	const struct image *image = locations_get(locations, stack.locations[0])->code.image;

	return (!image || image->key.kind == IMAGE_ANONYMOUS) && stack.count > 1 &&
	       location_gap_reason(locations_get(locations, stack.locations[1]));
}

/* For the location at `index`, which is not clear. */
static void count_location(struct stack_flaws *flaws, struct stack_weight row, struct stack stack,
			   uint32_t index)
{
	const struct locations *locations = session_locations(flaws->session);
	const struct location *location = locations_get(locations, stack.locations[index]);

	if (location_gap_reason(location)) {
		count(flaws, row, cause_of_gap(flaws, location_language_function(location)));
		return;
	}
	if (location->flags & LOCATION_VAGUE) {
		count(flaws, row, cause_of_vagueness(flaws, location_language_function(location)));
		return;
	}
	if (location->flags & LOCATION_MISSING) {
		if (!(location->flags & LOCATION_IN_CUT && stack_end_is_cut(stack.end)))
			count_with_remedy(flaws, row, MISSING_CAUSE, index);
		return;
	}
	uint32_t cause = is_ambiguous(location) ? AMBIGUOUS_CAUSE
						: cause_of_file(flaws, location->code.image);

	/* Most stacks pass through a stripped C library; only time there counts. */
	if ((index == 0 && !is_generated_for_gap(locations, stack)) || cause == AMBIGUOUS_CAUSE ||
	    flaws->causes.items[cause].problem)
		count(flaws, row, cause);
}

void stack_flaws_add(struct stack_flaws *flaws, struct stack_weight row)
{
	if (weight_is_zero(row.weight))
		return;
	struct stack stack = session_stack(flaws->session, row.stack);
	struct total *total = vec_slot(&flaws->totals, row.kind);

	flaws->rows++;
	total->name = session_kind(flaws->session, row.kind)->name;
	weight_add(&total->weight, row.weight);
	if (stack_end_is_cut(stack.end))
		count_with_remedy(flaws, row, stack.end, 0);
	for (uint32_t i = 0; i < stack.count; i++)
		if (!flaws->is_clear.items[stack.locations[i]])
			count_location(flaws, row, stack, i);
}

/*
 * The start of any program gives stray samples in the loader, which is stripped and has no frame
 * pointers, and on fresh pages of its stack. The results show those, but they are no reason for a
 * note.
 */
static bool is_stray(const struct stack_flaws *flaws, const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	bool is_stripped =
		cause->image && cause->image->key.kind != IMAGE_ANONYMOUS && !cause->problem;

	return (is_stripped || cause->class == FLAW_MISSING ||
		cause->end == STACK_END_ABSENT_PAGE || cause->end == STACK_END_BAD_FRAME) &&
	       finding->weight.samples <= (uint64_t)MOST_STRAYS * MAX(flaws->scale, 1) &&
	       finding->percent < MOST_STRAY_PERCENT;
}

static int by_class_and_share(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->cause->class != b->cause->class)
		return COMPARE(a->cause->class, b->cause->class);
	if (a->percent != b->percent)
		return COMPARE(b->percent, a->percent);
	int order = a->cause->key ? strcmp(a->cause->key, b->cause->key) : 0;

	return order ? order
		     : COMPARE(map_key_pair(a->kind, a->cause_id),
			       map_key_pair(b->kind, b->cause_id));
}

/* Where the recording gives every sample the period 0, their number is all there is. */
static double share_of(struct weight part, struct weight whole)
{
	return whole.period ? weight_percent(part, whole) : percent_of(part.samples, whole.samples);
}

/* Appends all but the lightest of each class, as long as those weigh little. */
static void add_those_that_matter(const struct stack_flaws *flaws, const struct total *total,
				  finding_list *found)
{
	SCOPED_VEC finding_list all = {0};
	double lighter[FLAW_AMBIGUOUS + 1] = {0};

	vec_each(index, &total->findings) {
		struct finding finding = flaws->findings.items[*index];

		finding.cause = &flaws->causes.items[finding.cause_id];
		finding.percent = share_of(finding.weight, total->weight);
		if (!is_stray(flaws, &finding))
			vec_push(&all, finding);
	}
	vec_sort(&all, by_class_and_share);
	for (size_t i = all.count; i--;)
		if ((lighter[all.items[i].cause->class] += all.items[i].percent) >= LEAST_PERCENT)
			vec_push(found, all.items[i]);
}

/* A cause is told once, for the kind to which it matters most. */
static void merge_kinds(finding_list *found)
{
	struct map kept_by_cause = {0};
	size_t kept = 0;

	vec_each(finding, found) {
		union map_value *worst = map_slot(&kept_by_cause, finding->cause_id);

		if (worst->number) {
			found->items[worst->number - 1].more_kinds++;
			continue;
		}
		found->items[kept++] = *finding;
		worst->number = kept;
	}
	found->count = kept;
	map_free(&kept_by_cause);
}

/* Such as "7 of 771 samples", and the share if those numbers would give a wrong idea of it. */
static void put_extent(struct buf *out, const struct stack_flaws *flaws,
		       const struct finding *finding, bool names_kind)
{
	const struct total *total = &flaws->totals.items[finding->kind];
	double error =
		percent_of(finding->weight.samples, total->weight.samples) - finding->percent;

	if (flaws->scale)
		buf_printf(out, "%.1f%% of the recent samples", finding->percent);
	else
		buf_printf(out, "%" PRIu64 " of %" PRIu64 " samples", finding->weight.samples,
			   total->weight.samples);
	if (names_kind)
		buf_printf(out, " of %s", total->name);
	if (!flaws->scale && (error >= 0.5 || error <= -0.5))
		buf_printf(out, ", %.1f%% by weight", finding->percent);
	if (finding->more_kinds)
		buf_printf(out, ", and in %zu more event%s", finding->more_kinds,
			   plural(finding->more_kinds));
}

static char *word(struct stack_flaws *flaws, const struct finding *finding, bool names_kind)
{
	static const char *const leads[] = {
		[FLAW_CUT] = "the stack is cut in ",
		[FLAW_GAP] = " are missing in ",
		[FLAW_VAGUE] = "a function's Self may be that of one inlined in it, in ",
		[FLAW_MISSING] = "a frame is missing in ",
		[FLAW_UNNAMED] = "addresses are unnamed in ",
		[FLAW_AMBIGUOUS] = "a name is ambiguous in "};
	const struct cause *cause = finding->cause;
	struct buf note = {0};

	if (cause->gap)
		buf_printf(&note, "frames of %s", cause->gap->language);
	buf_puts(&note, leads[cause->class]);
	put_extent(&note, flaws, finding, names_kind);
	if (cause->class == FLAW_CUT)
		buf_printf(&note, " (%s)", stack_end_name(cause->end));
	buf_puts(&note, ": ");
	if (finding->remedy != NO_ID)
		buf_puts(&note, remedy_text(flaws, finding->remedy));
	else if (cause->gap)
		buf_puts(&note, cause->gap->name);
	else if (cause->class == FLAW_VAGUE)
		buf_puts(&note, cause->key);
	else if (cause->class == FLAW_UNNAMED)
		remedy_put_unnamed(&flaws->remedies, flaws->session, finding->kind, cause->image,
				   cause->problem, &note);
	else
		buf_puts(&note, "the JIT used an address twice; sonde record notes when");
	return buf_string(&note);
}

void stack_flaws_describe(struct stack_flaws *flaws, uint32_t kind, string_list *notes)
{
	SCOPED_VEC finding_list found = {0};
	size_t kinds = 0, files = 0;

	if (kind == ALL_KINDS) {
		vec_each(total, &flaws->totals) {
			add_those_that_matter(flaws, total, &found);
			kinds += total->name != NULL;
		}
	} else if (kind < flaws->totals.count) {
		add_those_that_matter(flaws, &flaws->totals.items[kind], &found);
	}
	vec_sort(&found, by_class_and_share);
	merge_kinds(&found);
	vec_each(finding, &found)
		if (finding->cause->class != FLAW_UNNAMED || ++files <= MOST_FILES_NAMED)
			vec_push(notes, word(flaws, finding, kinds > 1));
	if (files > MOST_FILES_NAMED)
		string_list_printf(
			notes,
			"addresses are unnamed in %zu more file%s; sonde info lists their build ids",
			files - MOST_FILES_NAMED, plural(files - MOST_FILES_NAMED));
}
