#include "stack/locations.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/shared_map.h"
#include "base/shared_vec.h"
#include "jit/lines.h"
#include "stack/namesakes.h"
#include "symbol/demangle.h"
#include "symbol/symbolizer.h"
#include "unwind/bounds.h"

struct named_location {
	_Atomic(const struct frame *) frames; /* NULL until the rest is set */
	uint32_t count, distance;
};

struct locations {
	struct intern all, stacks, labels;
	SHARED_VEC(struct named_location) named;
	SHARED_VEC(struct function) functions;
	struct shared_map label_names;
	unsigned detail;
	struct symbolizer *symbolizer;
	struct redactor *redactor; /* or NULL */

	pthread_mutex_t naming; /* guards the next five */
	struct intern function_keys, dso_paths;
	struct buf key;
	struct arena arena;
	VEC(struct function *) of_languages;

	size_t labelled_count; /* of those */
	uint32_t named_count;  /* the locations before this one all have their frames */
};

struct locations *locations_new(unsigned detail, struct redactor *redactor)
{
	struct locations *self = NEW(struct locations);

	self->detail = detail;
	self->symbolizer = symbolizer_new(detail);
	self->redactor = redactor;
	locations_add_stack(self, (struct stack){0});
	return self;
}

void locations_free(struct locations *self)
{
	symbolizer_free(self->symbolizer);
	intern_free(&self->all);
	intern_free(&self->stacks);
	intern_free(&self->function_keys);
	intern_free(&self->dso_paths);
	intern_free(&self->labels);
	shared_vec_free(&self->named);
	shared_vec_free(&self->functions);
	shared_map_free(&self->label_names, NULL);
	buf_free(&self->key);
	vec_free(&self->of_languages);
	arena_free(&self->arena);
	free(self);
}

uint64_t locations_redacted_offset(const struct locations *self, uint32_t id)
{
	const struct location *location = locations_get(self, id);

	return is_kernel_code(&location->code, location->mode)
		       ? redactor_offset(self->redactor, &location->code)
		       : location->code.offset;
}

struct symbolizer *locations_symbolizer(struct locations *self)
{
	return self->symbolizer;
}

unsigned locations_detail(const struct locations *self)
{
	return self->detail;
}

uint32_t locations_add(struct locations *self, const struct location *location)
{
	return intern_add(&self->all, location, sizeof(*location));
}

const char *location_dso(const struct location *location)
{
	if (location->flags & LOCATION_MISSING)
		return MISSING_NAME;
	if (location->code.image)
		return location->code.image->name;
	return location->flags & LOCATION_UNSAMPLED ? UNSAMPLED_NAME : "[unknown]";
}

uint32_t locations_add_label(struct locations *self, const char *label)
{
	uint32_t id = intern_add_string(&self->labels, label);
	const struct code_name *name =
		&shared_map_memo(&self->label_names, id, struct code_name,
				 (struct code_name){.name = intern_string(&self->labels, id)});

	return locations_add(self, &(struct location){.code.name = name});
}

uint32_t locations_count(const struct locations *self)
{
	return intern_count(&self->all);
}

const struct location *locations_get(const struct locations *self, uint32_t location)
{
	return (const struct location *)intern_key(&self->all, location).data;
}

bool is_tracing_glue(const char *function)
{
	return MATCHES_ANY(starts_with, function, "perf_trace_", "do_perf_trace_", "trace_",
			   "__traceiter_", "__do_trace_", "do_trace_event_", "perf_tp_event",
			   "perf_fetch_caller_regs", "perf_syscall_", "ftrace_syscall_",
			   "__ftrace_trace_stack", "ftrace_trace_stack", "stack_trace_save",
			   "arch_stack_walk", "bpf_trace_run", "__bpf_trace_", "__bpf_prog_run",
			   "___bpf_prog_run");
}

static enum function_kind kind_of(const struct location *location)
{
	if (location->flags & LOCATION_UNSAMPLED)
		return FUNCTION_UNSAMPLED;
	if (location->flags & (LOCATION_MISSING | LOCATION_CUT))
		return location->flags & LOCATION_CUT ? FUNCTION_CUT : FUNCTION_MISSING;
	if (location->code.name && location->mode == MODE_UNKNOWN)
		return FUNCTION_LABEL;
	if (location->mode == MODE_KERNEL || location->mode == MODE_GUEST_KERNEL)
		return FUNCTION_KERNEL;
	if (location->code.name ||
	    (location->code.image && location->code.image->key.kind == IMAGE_ANONYMOUS))
		return FUNCTION_JIT;
	return FUNCTION_USER;
}

static const char *name_by_address(struct locations *self, const struct function *function)
{
	struct code code = {.image = function->image, .offset = function->start};

	if (self->redactor && is_kernel_code(&code, function->mode)) {
		SCOPED_BUF name = {0};

		redactor_put_code(self->redactor, &code, &name);
		return arena_strdup(&self->arena, buf_string(&name));
	}
	if (function->image && function->kind == FUNCTION_USER)
		return arena_printf(&self->arena, "%s+0x%" PRIx64, function->dso, function->start);
	return arena_printf(&self->arena, "0x%" PRIx64, function->start);
}

/* With its parameters, since nothing says whether it has overloads. */
static const char *name_generated(struct locations *self, const char *name)
{
	SCOPED_BUF text = {0};

	return demangle(&text, name, DEMANGLE_SIGNATURE)
		       ? arena_strdup(&self->arena, buf_string(&text))
		       : name;
}

static uint32_t add_function(struct locations *self, struct function function, uint32_t dso_id,
			     uint32_t declared_at)
{
	/* Static functions may share a name. Inlined copies, and a JIT's versions, are one. */
	bool merges = function.named && (function.inlined || function.kind != FUNCTION_USER);
	bool is_bare_location = !function.named && !function.size;
	uint64_t identity[] = {map_key_pair(dso_id, function.kind == FUNCTION_CUT),
			       merges ? declared_at : function.start,
			       (uint64_t)function.mode << 2 | (uint64_t)is_bare_location << 1 |
				       function.inlined};

	self->key.size = 0;
	buf_put(&self->key, identity, sizeof(identity));
	buf_puts(&self->key, function.named ? function.name : "");
	if (function.language)
		buf_printf(&self->key, "%c%s", '\0', function.file ? function.file : "");
	uint32_t count = intern_count(&self->function_keys);
	uint32_t id = intern_add(&self->function_keys, self->key.data, self->key.size);

	if (id == count) {
		if (!function.named)
			function.name = name_by_address(self, &function);
		else if (function.kind == FUNCTION_JIT && !function.language)
			function.name = name_generated(self, function.name);
		function.label = function.name;
		*shared_vec_slot(&self->functions, id) = function;
		if (function.language)
			vec_push(&self->of_languages, shared_vec_slot(&self->functions, id));
	}
	return id;
}

static void find_bounds(const struct location *location, struct symbol_result *found)
{
	struct image_symbol bounds;

	if (!bounds_of(location->code.image, location->code.offset, &bounds))
		bounds = (struct image_symbol){.start = location_offset(location)};
	found->start = bounds.start;
	found->size = bounds.size;
}

static void find_generated_line(const struct locations *self, const struct code *code,
				struct source_frame *frame)
{
	struct jit_line line;

	if (self->detail & SYMBOL_LINES &&
	    jit_lines_find(code->name->lines, code->offset - code->name_start, &line)) {
		frame->file = line.file;
		frame->line = line.number;
	}
}

static struct source_frame language_frame_of(const struct location *location)
{
	const struct language_function *function = location_language_function(location);

	return (struct source_frame){
		.function = function->name,
		.file = *function->file ? function->file : NULL,
		.line = (uint32_t)location->code.offset,
		.declared_at = function->first_line,
	};
}

/* All that is slow about naming. `only` is room for a frame that no symbolizer keeps. */
static struct symbol_result look_up(struct locations *self, const struct location *location,
				    struct source_frame *only)
{
	const struct code *code = &location->code;
	struct symbol_result found = {.frames = only, .frame_count = 1, .start = code->offset};

	if (location->flags & LOCATION_SIGNAL) {
		only->function = "<signal frame>";
	} else if (location->flags & (LOCATION_MISSING | LOCATION_UNSAMPLED | LOCATION_CUT)) {
		only->function = location->flags & LOCATION_CUT ? "[cut]" : location_dso(location);
	} else if (location_language_function(location)) {
		*only = language_frame_of(location);
	} else if (code->name) {
		only->function = code->name->name;
		found.start = code->name_start;
		found.size = code->name->size;
		find_generated_line(self, code, only);
	} else if (code->image) {
		found = symbolizer_lookup_member(self->symbolizer, code->image, code->offset,
						 location->member);
	}
	if (!found.frames[found.frame_count - 1].function)
		find_bounds(location, &found);
	if (location->flags & LOCATION_UNPLACED) {
		only->function = found.frames[found.frame_count - 1].function;
		found.frames = only;
		found.frame_count = 1;
	}
	while (location->flags & LOCATION_TRACE_ORIGIN && found.frame_count > 1 &&
	       found.frames->function && is_tracing_glue(found.frames->function)) {
		found.frames++;
		found.frame_count--;
	}
	return found;
}

static void describe_language(const struct location *location, struct function *function)
{
	const struct language_function *source = location_language_function(location);

	if (!source || source->role != LANGUAGE_FUNCTION)
		return;
	function->language = source->language;
	function->file = *source->file ? source->file : NULL;
	function->path = function->file;
	function->short_file = function->file ? path_basename(function->file) : NULL;
	function->first_line = source->first_line;
	function->start = 0;
}

/* With the lock. */
static void name_location(struct locations *self, uint32_t id, struct symbol_result found)
{
	const struct location *location = locations_get(self, id);
	struct image *image = location->flags & LOCATION_MISSING ? NULL : location->code.image;
	struct named_location *named = shared_vec_slot(&self->named, id);

	if (named->frames)
		return;
	struct frame *frames = arena_alloc(&self->arena, found.frame_count * sizeof(*frames));
	struct function function = {
		.kind = kind_of(location),
		.mode = location->mode,
		.image = image,
		.dso = location_dso(location),
		.dso_path = image ? image->key.path : location_dso(location),
		.start = found.start,
		.size = found.size,
	};
	uint32_t dso_id = intern_add_string(&self->dso_paths, function.dso_path);

	describe_language(location, &function);
	for (uint32_t i = 0; i < found.frame_count; i++) {
		const struct source_frame *source = &found.frames[i];

		function.name = source->function;
		function.named = source->function != NULL;
		function.inlined = source->inlined;
		frames[i] =
			(struct frame){add_function(self, function, dso_id, source->declared_at),
				       source->line, source->file};
	}
	named->count = found.frame_count;
	named->distance = (uint32_t)(location_offset(location) - found.start);
	atomic_store_explicit(&named->frames, frames, memory_order_release);
}

struct frames locations_frames(struct locations *self, uint32_t id)
{
	const struct named_location *named = shared_vec_slot(&self->named, id);

	if (UNLIKELY(!named->frames)) {
		struct source_frame only = {0};
		struct symbol_result found = look_up(self, locations_get(self, id), &only);

		HOLD(&self->naming);
		name_location(self, id, found);
	}
	return (struct frames){named->frames, named->count, named->distance};
}

uint32_t locations_real_function(struct locations *self, uint32_t location)
{
	struct frames frames = locations_frames(self, location);

	return frames.items[frames.count - 1].function;
}

struct question {
	const struct location *location;
	uint32_t id;
};

typedef VEC(struct question) question_list;

struct answer {
	struct symbol_result found;
	struct source_frame only;
};

struct naming {
	struct locations *locations;
	VEC(question_list) by_image; /* and then those outside every image */
	struct answer *answers;      /* by location, from named_count on */
};

static int by_offset(const void *left, const void *right)
{
	const struct location *a = ((const struct question *)left)->location;
	const struct location *b = ((const struct question *)right)->location;

	if (a->code.offset != b->code.offset)
		return COMPARE(a->code.offset, b->code.offset);
	if (a->flags != b->flags || a->member != b->member)
		return COMPARE(map_key_pair(a->flags, a->member),
			       map_key_pair(b->flags, b->member));
	if (location_language_function(a) && location_language_function(b))
		return COMPARE(a->code.name->function->digest, b->code.name->function->digest);
	return a->code.name && b->code.name ? strcmp(a->code.name->name, b->code.name->name)
					    : COMPARE(!a->code.name, !b->code.name);
}

static void answer_image(void *context, size_t index)
{
	struct naming *naming = context;
	question_list *questions = &naming->by_image.items[index];

	vec_sort(questions, by_offset);
	vec_each(question, questions) {
		struct answer *answer =
			&naming->answers[question->id - naming->locations->named_count];

		answer->found = look_up(naming->locations, question->location, &answer->only);
	}
}

static struct answer *open_answer(const struct naming *naming, uint32_t id)
{
	uint32_t first = naming->locations->named_count;

	return id >= first && naming->answers[id - first].found.frames
		       ? &naming->answers[id - first]
		       : NULL;
}

static void take_answer(struct naming *naming, uint32_t id)
{
	struct answer *answer = open_answer(naming, id);

	if (answer) {
		name_location(naming->locations, id, answer->found);
		answer->found.frames = NULL;
	}
}

/* What was recorded comes first, from the leaf, and then the tail calls, from the root. */
static void take_answers(struct naming *naming, struct stack stack)
{
	uint32_t put_off = 0;

	for (uint32_t i = 0; i < stack.count; i++) {
		if (LIKELY(!open_answer(naming, stack.locations[i])))
			continue;
		if (locations_get(naming->locations, stack.locations[i])->flags &
		    LOCATION_TAIL_CALL)
			put_off = i + 1;
		else
			take_answer(naming, stack.locations[i]);
	}
	while (put_off)
		take_answer(naming, stack.locations[--put_off]);
}

void locations_name_all(struct locations *self, const uint32_t *stacks, size_t stack_count,
			unsigned jobs)
{
	uint32_t first = self->named_count, count = locations_count(self);
	struct naming naming = {.locations = self,
				.answers = xcalloc(count - first, sizeof(*naming.answers))};
	question_list outside = {0};
	unsigned unnamed = 0;

	for (uint32_t id = first; id < count; id++) {
		if (shared_vec_slot(&self->named, id)->frames)
			continue;
		const struct location *location = locations_get(self, id);
		const struct image *image = location->code.image;
		question_list *questions = image ? vec_slot(&naming.by_image, image->id) : &outside;

		vec_push(questions, (struct question){location, id});
		unnamed++;
	}
	vec_push(&naming.by_image, outside);
	parallel_for(MIN(jobs, unnamed), naming.by_image.count, answer_image, &naming);

	/* In an order that the number of jobs does not change, and so the functions' ids. */
	for (size_t at = 0; unnamed && at < stack_count; at++)
		take_answers(&naming, locations_stack(self, stacks[at]));
	vec_each(questions, &naming.by_image) {
		vec_each(question, questions)
			take_answer(&naming, question->id);
		vec_free(questions);
	}
	self->named_count = count;
	if (self->labelled_count < self->of_languages.count)
		namesakes_label(self->of_languages.items, self->of_languages.count, &self->arena);
	self->labelled_count = self->of_languages.count;
	free(naming.answers);
	vec_free(&naming.by_image);
}

const struct function *locations_function(const struct locations *self, uint32_t function)
{
	return shared_vec_slot(&((struct locations *)self)->functions, function);
}

uint32_t locations_function_count(const struct locations *self)
{
	return intern_count(&self->function_keys);
}

bool locations_have_languages(const struct locations *self)
{
	return self->of_languages.count;
}

/* A stack's key is its locations and then its end. */
uint32_t locations_add_stack(struct locations *self, struct stack stack)
{
	uint32_t room[256];
	SCOPED_FREE uint32_t *more =
		stack.count < COUNT_OF(room) ? NULL : xcalloc(stack.count + 1, sizeof(*more));
	uint32_t *key = more ? more : room;

	if (stack.count)
		memcpy(key, stack.locations, stack.count * sizeof(*key));
	key[stack.count] = stack.end;
	return intern_add(&self->stacks, key, (stack.count + 1) * sizeof(*key));
}

struct stack locations_stack(const struct locations *self, uint32_t stack)
{
	struct bytes key = intern_key(&self->stacks, stack);
	const uint32_t *words = (const uint32_t *)key.data;
	uint32_t count = (uint32_t)(key.size / sizeof(*words)) - 1;

	return (struct stack){words, count, words[count]};
}

void locations_prefetch_stack(const struct locations *self, uint32_t stack, bool is_second)
{
	intern_prefetch(&self->stacks, stack, is_second);
}

uint32_t locations_stack_count(const struct locations *self)
{
	return intern_count(&self->stacks);
}
