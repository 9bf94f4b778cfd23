#include "stack/locations.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "jit/lines.h"
#include "symbol/demangle.h"
#include "symbol/symbolizer.h"
#include "unwind/bounds.h"

struct locations {
	struct intern locations, stacks, function_keys, dso_paths, labels;
	VEC(struct frames) frames; /* by location; empty until it is named */
	uint32_t named_count;      /* the locations before this one all have their frames */
	VEC(struct function *) functions;
	VEC(const struct code_name *) label_names;
	unsigned detail;
	struct symbolizer *symbolizer;
	struct redactor *redactor; /* or NULL */
	struct bounds_finder bounds;
	struct buf key;
	struct arena arena;
};

struct locations *locations_new(unsigned detail)
{
	struct locations *locations = NEW(struct locations);

	locations->detail = detail;
	locations->symbolizer = symbolizer_new(detail);
	return locations;
}

void locations_free(struct locations *locations)
{
	symbolizer_free(locations->symbolizer);
	bounds_finder_free(&locations->bounds);
	intern_free(&locations->locations);
	intern_free(&locations->stacks);
	intern_free(&locations->function_keys);
	intern_free(&locations->dso_paths);
	intern_free(&locations->labels);
	vec_free(&locations->frames);
	vec_free(&locations->functions);
	vec_free(&locations->label_names);
	buf_free(&locations->key);
	arena_free(&locations->arena);
	free(locations);
}

void locations_redact(struct locations *locations, struct redactor *redactor)
{
	locations->redactor = redactor;
}

uint64_t locations_redacted_offset(const struct locations *locations, uint32_t id)
{
	const struct location *location = locations_get(locations, id);

	return is_kernel_code(&location->code, location->mode)
		       ? redactor_offset(locations->redactor, &location->code)
		       : location->code.offset;
}

struct symbolizer *locations_symbolizer(struct locations *locations)
{
	return locations->symbolizer;
}

uint32_t locations_add(struct locations *locations, const struct location *location)
{
	return intern_add(&locations->locations, location, sizeof(*location));
}

/* A label is a name outside every image and mode. */
static bool is_label(const struct location *location)
{
	return location->code.name && location->mode == MODE_UNKNOWN;
}

const char *location_dso(const struct location *location)
{
	if (location->code.image)
		return location->code.image->name;
	if (location->flags & LOCATION_MISSING)
		return MISSING_NAME;
	return is_label(location) && streq(location->code.name->name, UNSAMPLED_NAME)
		       ? UNSAMPLED_NAME
		       : "[unknown]";
}

uint32_t locations_add_label(struct locations *locations, const char *label)
{
	uint32_t id = intern_add_string(&locations->labels, label);
	const struct code_name **name = vec_slot(&locations->label_names, id);

	if (!*name)
		*name = arena_copy(
			&locations->arena,
			&(struct code_name){.name = intern_string(&locations->labels, id)},
			sizeof(**name));
	return locations_add(locations, &(struct location){.code.name = *name});
}

uint32_t locations_count(const struct locations *locations)
{
	return intern_count(&locations->locations);
}

const struct location *locations_get(const struct locations *locations, uint32_t location)
{
	return (const struct location *)intern_key(&locations->locations, location).data;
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

static enum function_kind kind_of(const struct location *location)
{
	if (is_label(location) || location->flags & LOCATION_MISSING)
		return FUNCTION_LABEL;
	if (location->mode == MODE_KERNEL || location->mode == MODE_GUEST_KERNEL)
		return FUNCTION_KERNEL;
	if (location->code.name ||
	    (location->code.image && location->code.image->key.kind == IMAGE_ANONYMOUS))
		return FUNCTION_JIT;
	return FUNCTION_USER;
}

static const char *name_by_address(struct locations *locations, const struct function *function)
{
	struct code code = {.image = function->image, .offset = function->start};

	if (locations->redactor && is_kernel_code(&code, function->mode)) {
		SCOPED_BUF name = {0};

		redactor_put_code(locations->redactor, &code, &name);
		return arena_strdup(&locations->arena, buf_string(&name));
	}
	if (function->image && function->kind == FUNCTION_USER)
		return arena_printf(&locations->arena, "%s+0x%" PRIx64, function->dso,
				    function->start);
	return arena_printf(&locations->arena, "0x%" PRIx64, function->start);
}

/* With its parameters, since nothing says whether it has overloads. */
static const char *name_generated(struct locations *locations, const char *name)
{
	SCOPED_BUF text = {0};

	return demangle(&text, name, DEMANGLE_SIGNATURE)
		       ? arena_strdup(&locations->arena, buf_string(&text))
		       : name;
}

static uint32_t add_function(struct locations *locations, struct function function,
			     uint32_t declared_at)
{
	/* Static functions may share a name. Inlined copies, and a JIT's versions, are one
	 * function. */
	bool merges = function.named && (function.inlined || function.kind != FUNCTION_USER);
	bool is_bare_location = !function.named && !function.size;
	uint64_t identity[] = {function.dso_id, merges ? declared_at : function.start,
			       (uint64_t)function.mode << 2 | (uint64_t)is_bare_location << 1 |
				       function.inlined};

	locations->key.size = 0;
	buf_put(&locations->key, identity, sizeof(identity));
	buf_puts(&locations->key, function.named ? function.name : "");
	uint32_t id =
		intern_add(&locations->function_keys, locations->key.data, locations->key.size);

	if (id == locations->functions.count) {
		if (!function.named)
			function.name = name_by_address(locations, &function);
		else if (function.kind == FUNCTION_JIT)
			function.name = name_generated(locations, function.name);
		vec_push(&locations->functions,
			 arena_copy(&locations->arena, &function, sizeof(function)));
	}
	return id;
}

static bool needs_symbolizer(const struct location *location)
{
	return location->code.image && !location->code.name && !(location->flags & LOCATION_SIGNAL);
}

static void find_bounds(struct locations *locations, const struct location *location,
			struct symbol_result *found)
{
	struct image_symbol bounds;

	if (!locations_find_bounds(locations, &location->code, &bounds))
		bounds = (struct image_symbol){.start = location_offset(location)};
	found->start = bounds.start;
	found->size = bounds.size;
}

static void find_generated_line(const struct locations *locations, const struct code *code,
				struct source_frame *frame)
{
	struct jit_line line;

	if (locations->detail & SYMBOL_LINES &&
	    jit_lines_find(code->name->lines, code->offset - code->name_start, &line)) {
		frame->file = line.file;
		frame->line = line.number;
	}
}

/* `found` is the symbolizer's answer, if the location needs one. */
static void name_location(struct locations *locations, uint32_t id, struct symbol_result found)
{
	const struct location *location = locations_get(locations, id);
	const struct code *code = &location->code;
	struct source_frame only = {0};
	struct function function = {
		.kind = kind_of(location),
		.mode = location->mode,
		.image = code->image,
		.dso = location_dso(location),
		.dso_path = code->image ? code->image->key.path : location_dso(location),
	};

	if (!needs_symbolizer(location)) {
		found = (struct symbol_result){
			.frames = &only, .frame_count = 1, .start = code->offset};
		if (location->flags & LOCATION_SIGNAL) {
			only.function = "<signal frame>";
		} else if (location->flags & LOCATION_MISSING) {
			only.function = MISSING_NAME;
		} else if (code->name) {
			only.function = code->name->name;
			found.start = code->name_start;
			found.size = code->name->size;
			find_generated_line(locations, code, &only);
		}
	}
	if (!found.frames[found.frame_count - 1].function)
		find_bounds(locations, location, &found);
	if (location->flags & LOCATION_UNPLACED) {
		only.function = found.frames[found.frame_count - 1].function;
		found.frames = &only;
		found.frame_count = 1;
	}
	while (location->flags & LOCATION_TRACE_ORIGIN && found.frame_count > 1 &&
	       found.frames->function && is_tracing_glue(found.frames->function)) {
		found.frames++;
		found.frame_count--;
	}
	struct frame *frames = arena_alloc(&locations->arena, found.frame_count * sizeof(*frames));

	function.start = found.start;
	function.size = found.size;
	function.dso_id = intern_add_string(&locations->dso_paths, function.dso_path);
	for (uint32_t i = 0; i < found.frame_count; i++) {
		const struct source_frame *source = &found.frames[i];

		function.name = source->function;
		function.named = source->function != NULL;
		function.inlined = source->inlined;
		frames[i] = (struct frame){add_function(locations, function, source->declared_at),
					   source->line, source->file};
	}
	*vec_slot(&locations->frames, id) = (struct frames){
		frames, found.frame_count, (uint32_t)(location_offset(location) - function.start)};
}

static struct symbol_result look_up(const struct locations *locations,
				    const struct location *location)
{
	if (!needs_symbolizer(location))
		return (struct symbol_result){0};
	return symbolizer_lookup_member(locations->symbolizer, location->code.image,
					location->code.offset, location->member);
}

struct frames locations_frames(struct locations *locations, uint32_t location)
{
	if (UNLIKELY(!vec_slot(&locations->frames, location)->count))
		name_location(locations, location,
			      look_up(locations, locations_get(locations, location)));
	return locations->frames.items[location];
}

bool locations_find_bounds(struct locations *locations, const struct code *code,
			   struct image_symbol *bounds)
{
	return code->image && bounds_find(&locations->bounds, code->image, code->offset, bounds);
}

uint32_t locations_real_function(struct locations *locations, uint32_t location)
{
	struct frames frames = locations_frames(locations, location);

	return frames.items[frames.count - 1].function;
}

struct question {
	const struct location *location;
	uint32_t id;
};

struct naming {
	const struct locations *locations;
	VEC(struct question) questions; /* by image, then offset */
	VEC(size_t) image_starts;
	struct symbol_result *answers; /* by location, from named_count on */
};

static int by_image_and_offset(const void *left, const void *right)
{
	const struct code *a = &((const struct question *)left)->location->code;
	const struct code *b = &((const struct question *)right)->location->code;

	return a->image != b->image ? COMPARE((uintptr_t)a->image, (uintptr_t)b->image)
				    : COMPARE(a->offset, b->offset);
}

static void answer_image(void *context, size_t index)
{
	struct naming *naming = context;

	for (size_t i = naming->image_starts.items[index];
	     i < naming->image_starts.items[index + 1]; i++) {
		const struct question *question = &naming->questions.items[i];

		naming->answers[question->id - naming->locations->named_count] =
			look_up(naming->locations, question->location);
	}
}

void locations_name_all(struct locations *locations, unsigned jobs)
{
	uint32_t first = locations->named_count, count = locations_count(locations);
	struct naming naming = {.locations = locations,
				.answers = xcalloc(count - first, sizeof(*naming.answers))};

	for (uint32_t id = first; id < count; id++)
		if (!vec_slot(&locations->frames, id)->count)
			vec_push(&naming.questions,
				 (struct question){locations_get(locations, id), id});
	vec_sort(&naming.questions, by_image_and_offset);
	vec_each(question, &naming.questions)
		if (question == naming.questions.items ||
		    question->location->code.image != question[-1].location->code.image)
			vec_push(&naming.image_starts, (size_t)(question - naming.questions.items));
	vec_push(&naming.image_starts, naming.questions.count);
	parallel_for(jobs, naming.image_starts.count - 1, answer_image, &naming);

	/* Serially and by id, so that functions get the same ids for any number of jobs. */
	for (uint32_t id = first; id < count; id++)
		if (!locations->frames.items[id].count)
			name_location(locations, id, naming.answers[id - first]);
	locations->named_count = count;
	free(naming.answers);
	vec_free(&naming.questions);
	vec_free(&naming.image_starts);
}

const struct function *locations_function(const struct locations *locations, uint32_t function)
{
	return locations->functions.items[function];
}

uint32_t locations_function_count(const struct locations *locations)
{
	return (uint32_t)locations->functions.count;
}

/* A stack's key is its locations and then its end. */
uint32_t locations_add_stack(struct locations *locations, struct stack stack)
{
	uint32_t end = stack.end;

	locations->key.size = 0;
	buf_put(&locations->key, stack.locations, stack.count * sizeof(*stack.locations));
	buf_put(&locations->key, &end, sizeof(end));
	return intern_add(&locations->stacks, locations->key.data, locations->key.size);
}

struct stack locations_stack(const struct locations *locations, uint32_t stack)
{
	struct bytes key = intern_key(&locations->stacks, stack);
	const uint32_t *words = (const uint32_t *)key.data;
	uint32_t count = (uint32_t)(key.size / sizeof(*words)) - 1;

	return (struct stack){words, count, words[count]};
}

uint32_t locations_stack_count(const struct locations *locations)
{
	return intern_count(&locations->stacks);
}
