#include "pipeline/places.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "jit/lines.h"
#include "symbol/demangle.h"
#include "symbol/symbolizer.h"
#include "unwind/bounds.h"

struct places {
	struct intern places, stacks, function_keys, dso_paths, labels;
	VEC(struct frames) frames; /* by place; empty until it is named */
	uint32_t named_count;      /* the places before this one all have their frames */
	VEC(struct function *) functions;
	VEC(const struct code_name *) label_names;
	unsigned detail;
	struct symbolizer *symbolizer;
	struct redactor *redactor; /* or NULL */
	struct bounds_finder bounds;
	struct buf key;
	struct arena arena;
};

struct places *places_new(unsigned detail)
{
	struct places *places = NEW(struct places);

	places->detail = detail;
	places->symbolizer = symbolizer_new(detail);
	return places;
}

void places_free(struct places *places)
{
	symbolizer_free(places->symbolizer);
	bounds_finder_free(&places->bounds);
	intern_free(&places->places);
	intern_free(&places->stacks);
	intern_free(&places->function_keys);
	intern_free(&places->dso_paths);
	intern_free(&places->labels);
	vec_free(&places->frames);
	vec_free(&places->functions);
	vec_free(&places->label_names);
	buf_free(&places->key);
	arena_free(&places->arena);
	free(places);
}

void places_redact(struct places *places, struct redactor *redactor)
{
	places->redactor = redactor;
}

uint64_t places_redacted_offset(const struct places *places, uint32_t id)
{
	const struct place *place = places_get(places, id);

	return is_kernel_code(&place->code, place->mode)
		       ? redactor_offset(places->redactor, &place->code)
		       : place->code.offset;
}

struct symbolizer *places_symbolizer(struct places *places)
{
	return places->symbolizer;
}

uint32_t places_add(struct places *places, const struct place *place)
{
	return intern_add(&places->places, place, sizeof(*place));
}

/* A label is a name outside every image and mode. */
static bool is_label(const struct place *place)
{
	return place->code.name && place->mode == MODE_UNKNOWN;
}

const char *place_dso(const struct place *place)
{
	if (place->code.image)
		return place->code.image->name;
	if (place->flags & PLACE_MISSING)
		return MISSING_NAME;
	return is_label(place) && streq(place->code.name->name, UNSAMPLED_NAME) ? UNSAMPLED_NAME
										: "[unknown]";
}

uint32_t places_add_label(struct places *places, const char *label)
{
	uint32_t id = intern_add_string(&places->labels, label);
	const struct code_name **name = vec_slot(&places->label_names, id);

	if (!*name)
		*name = arena_copy(&places->arena,
				   &(struct code_name){.name = intern_string(&places->labels, id)},
				   sizeof(**name));
	return places_add(places, &(struct place){.code.name = *name});
}

uint32_t places_count(const struct places *places)
{
	return intern_count(&places->places);
}

const struct place *places_get(const struct places *places, uint32_t place)
{
	return (const struct place *)intern_key(&places->places, place).data;
}

bool is_tracing_glue(const char *function)
{
	static const char *const prefixes[] = {
		"perf_trace_",
		"do_perf_trace_",
		"trace_",
		"__traceiter_",
		"__do_trace_",
		"do_trace_event_",
		"perf_tp_event",
		"perf_fetch_caller_regs",
		"perf_syscall_",
		"ftrace_syscall_",
		"__ftrace_trace_stack",
		"ftrace_trace_stack",
		"stack_trace_save",
		"arch_stack_walk",
	};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(function, prefixes[i]))
			return true;
	return false;
}

static enum function_kind kind_of(const struct place *place)
{
	if (is_label(place) || place->flags & PLACE_MISSING)
		return FUNCTION_LABEL;
	if (place->mode == MODE_KERNEL || place->mode == MODE_GUEST_KERNEL)
		return FUNCTION_KERNEL;
	if (place->code.name ||
	    (place->code.image && place->code.image->key.kind == IMAGE_ANONYMOUS))
		return FUNCTION_JIT;
	return FUNCTION_USER;
}

static const char *name_by_address(struct places *places, const struct function *function)
{
	struct code code = {.image = function->image, .offset = function->start};

	if (places->redactor && is_kernel_code(&code, function->mode)) {
		SCOPED_BUF name = {0};

		redactor_put_code(places->redactor, &code, &name);
		return arena_strdup(&places->arena, buf_string(&name));
	}
	if (function->image && function->kind == FUNCTION_USER)
		return arena_printf(&places->arena, "%s+0x%" PRIx64, function->dso,
				    function->start);
	return arena_printf(&places->arena, "0x%" PRIx64, function->start);
}

/* With its parameters, since nothing says whether it has overloads. */
static const char *name_generated(struct places *places, const char *name)
{
	SCOPED_BUF text = {0};

	return demangle(&text, name, DEMANGLE_SIGNATURE)
		       ? arena_strdup(&places->arena, buf_string(&text))
		       : name;
}

static uint32_t add_function(struct places *places, struct function function, uint32_t declared_at)
{
	/* Static functions may share a name. Inlined copies, and a JIT's versions, are one
	 * function. */
	bool merges = function.named && (function.inlined || function.kind != FUNCTION_USER);
	bool is_bare_place = !function.named && !function.size;
	uint64_t identity[] = {function.dso_id, merges ? declared_at : function.start,
			       (uint64_t)function.mode << 2 | (uint64_t)is_bare_place << 1 |
				       function.inlined};

	places->key.size = 0;
	buf_put(&places->key, identity, sizeof(identity));
	buf_puts(&places->key, function.named ? function.name : "");
	uint32_t id = intern_add(&places->function_keys, places->key.data, places->key.size);

	if (id == places->functions.count) {
		if (!function.named)
			function.name = name_by_address(places, &function);
		else if (function.kind == FUNCTION_JIT)
			function.name = name_generated(places, function.name);
		vec_push(&places->functions,
			 arena_copy(&places->arena, &function, sizeof(function)));
	}
	return id;
}

static bool needs_symbolizer(const struct place *place)
{
	return place->code.image && !place->code.name && !(place->flags & PLACE_SIGNAL);
}

static void find_bounds(struct places *places, const struct place *place,
			struct symbol_result *found)
{
	struct image_symbol bounds;

	if (!places_find_bounds(places, &place->code, &bounds))
		bounds = (struct image_symbol){.start = place_offset(place)};
	found->start = bounds.start;
	found->size = bounds.size;
}

static void find_generated_line(const struct places *places, const struct code *code,
				struct source_frame *frame)
{
	struct jit_line line;

	if (places->detail & SYMBOL_LINES &&
	    jit_lines_find(code->name->lines, code->offset - code->name_start, &line)) {
		frame->file = line.file;
		frame->line = line.number;
	}
}

/* `found` is the symbolizer's answer, if the place needs one. */
static void name_place(struct places *places, uint32_t id, struct symbol_result found)
{
	const struct place *place = places_get(places, id);
	const struct code *code = &place->code;
	struct source_frame only = {0};
	struct function function = {
		.kind = kind_of(place),
		.mode = place->mode,
		.image = code->image,
		.dso = place_dso(place),
		.dso_path = code->image ? code->image->key.path : place_dso(place),
	};

	if (!needs_symbolizer(place)) {
		found = (struct symbol_result){
			.frames = &only, .frame_count = 1, .start = code->offset};
		if (place->flags & PLACE_SIGNAL) {
			only.function = "<signal frame>";
		} else if (place->flags & PLACE_MISSING) {
			only.function = MISSING_NAME;
		} else if (code->name) {
			only.function = code->name->name;
			found.start = code->name_start;
			found.size = code->name->size;
			find_generated_line(places, code, &only);
		}
	}
	if (!found.frames[found.frame_count - 1].function)
		find_bounds(places, place, &found);
	if (place->flags & PLACE_UNPLACED) {
		only.function = found.frames[found.frame_count - 1].function;
		found.frames = &only;
		found.frame_count = 1;
	}
	while (place->flags & PLACE_TRACE_ORIGIN && found.frame_count > 1 &&
	       found.frames->function && is_tracing_glue(found.frames->function)) {
		found.frames++;
		found.frame_count--;
	}
	struct frame *frames = arena_alloc(&places->arena, found.frame_count * sizeof(*frames));

	function.start = found.start;
	function.size = found.size;
	function.dso_id = intern_add_string(&places->dso_paths, function.dso_path);
	for (uint32_t i = 0; i < found.frame_count; i++) {
		const struct source_frame *source = &found.frames[i];

		function.name = source->function;
		function.named = source->function != NULL;
		function.inlined = source->inlined;
		frames[i] = (struct frame){add_function(places, function, source->declared_at),
					   source->line, source->file};
	}
	*vec_slot(&places->frames, id) = (struct frames){
		frames, found.frame_count, (uint32_t)(place_offset(place) - function.start)};
}

static struct symbol_result look_up(const struct places *places, const struct place *place)
{
	if (!needs_symbolizer(place))
		return (struct symbol_result){0};
	return symbolizer_lookup_member(places->symbolizer, place->code.image, place->code.offset,
					place->member);
}

struct frames places_frames(struct places *places, uint32_t place)
{
	if (UNLIKELY(!vec_slot(&places->frames, place)->count))
		name_place(places, place, look_up(places, places_get(places, place)));
	return places->frames.items[place];
}

bool places_find_bounds(struct places *places, const struct code *code, struct image_symbol *bounds)
{
	return code->image && bounds_find(&places->bounds, code->image, code->offset, bounds);
}

uint32_t places_real_function(struct places *places, uint32_t place)
{
	struct frames frames = places_frames(places, place);

	return frames.items[frames.count - 1].function;
}

struct question {
	const struct place *place;
	uint32_t id;
};

struct naming {
	const struct places *places;
	VEC(struct question) questions; /* by image, then offset */
	VEC(size_t) image_starts;
	struct symbol_result *answers; /* by place, from named_count on */
};

static int by_image_and_offset(const void *left, const void *right)
{
	const struct code *a = &((const struct question *)left)->place->code;
	const struct code *b = &((const struct question *)right)->place->code;

	return a->image != b->image ? COMPARE((uintptr_t)a->image, (uintptr_t)b->image)
				    : COMPARE(a->offset, b->offset);
}

static void answer_image(void *context, size_t index)
{
	struct naming *naming = context;

	for (size_t i = naming->image_starts.items[index];
	     i < naming->image_starts.items[index + 1]; i++) {
		const struct question *question = &naming->questions.items[i];

		naming->answers[question->id - naming->places->named_count] =
			look_up(naming->places, question->place);
	}
}

void places_name_all(struct places *places, unsigned jobs)
{
	uint32_t first = places->named_count, count = places_count(places);
	struct naming naming = {.places = places,
				.answers = xcalloc(count - first, sizeof(*naming.answers))};

	for (uint32_t id = first; id < count; id++)
		if (!vec_slot(&places->frames, id)->count)
			vec_push(&naming.questions, (struct question){places_get(places, id), id});
	vec_sort(&naming.questions, by_image_and_offset);
	vec_each(question, &naming.questions)
		if (question == naming.questions.items ||
		    question->place->code.image != question[-1].place->code.image)
			vec_push(&naming.image_starts, (size_t)(question - naming.questions.items));
	vec_push(&naming.image_starts, naming.questions.count);
	parallel_for(jobs, naming.image_starts.count - 1, answer_image, &naming);

	/* Serially and by id, so that functions get the same ids for any number of jobs. */
	for (uint32_t id = first; id < count; id++)
		if (!places->frames.items[id].count)
			name_place(places, id, naming.answers[id - first]);
	places->named_count = count;
	free(naming.answers);
	vec_free(&naming.questions);
	vec_free(&naming.image_starts);
}

const struct function *places_function(const struct places *places, uint32_t function)
{
	return places->functions.items[function];
}

uint32_t places_function_count(const struct places *places)
{
	return (uint32_t)places->functions.count;
}

/* A stack's key is its places and then its end. */
uint32_t places_add_stack(struct places *places, struct stack stack)
{
	uint32_t end = stack.end;

	places->key.size = 0;
	buf_put(&places->key, stack.places, stack.count * sizeof(*stack.places));
	buf_put(&places->key, &end, sizeof(end));
	return intern_add(&places->stacks, places->key.data, places->key.size);
}

struct stack places_stack(const struct places *places, uint32_t stack)
{
	struct bytes key = intern_key(&places->stacks, stack);
	const uint32_t *words = (const uint32_t *)key.data;
	uint32_t count = (uint32_t)(key.size / sizeof(*words)) - 1;

	return (struct stack){words, count, words[count]};
}

uint32_t places_stack_count(const struct places *places)
{
	return intern_count(&places->stacks);
}
