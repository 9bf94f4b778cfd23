#include "record/file/symbol_writer.h"

#include "base/map.h"
#include "event/tracing_data.h"
#include "machine/mapping.h"
#include "object/kept_programs.h"
#include "record/file/jit_writer.h"
#include "stack/tail_path.h"
#include "symbol/fold.h"
#include "symbol/language.h"
#include "unwind/bounds.h"

enum { SEEN_POINTERS = 1 << 12, MOST_DONE_CALLS = 1 << 17 };

/* Of a stack too: it is generated if any of its locations is. */
enum location_state {
	LOCATION_IS_NEW,
	LOCATION_IS_DONE,
	LOCATION_IS_GENERATED, /* its name depends on the process and the time */
};

enum format_state {
	FORMAT_IS_NEW,
	FORMAT_IS_PLAIN,
	FORMAT_PRINTS_SYMBOLS,
};

struct kept_image {
	struct image *image; /* NULL until it is used */
	struct fingerprint fingerprint;
	bool is_listed;
	struct language_evidence languages;
	struct intern ada_units; /* that were written */
	struct map written;      /* the starts of its symbols */
	struct map bounded;      /* and of its functions without one */
};

struct symbol_writer {
	struct writer *writer;
	struct session *session;
	struct jit_writer *jit;
	bool fills_cache;
	struct program_keeper keeper;
	VEC(uint8_t) stack_states; /* enum location_state */
	struct map done_calls;     /* by call_key() */
	struct map written_folds, written_functions;
	struct intern written_tail_calls;

	VEC(uint8_t) states;  /* enum location_state, by location */
	VEC(uint8_t) formats; /* enum format_state, by event */
	VEC(struct kept_image) images;
	struct map told_processes; /* by pid: one more than when it was born */
	uint64_t seen_pointers[SEEN_POINTERS];
};

struct symbol_writer *symbol_writer_new(struct session *session, bool fills_cache)
{
	struct symbol_writer *symbols = NEW(struct symbol_writer);

	symbols->session = session;
	symbols->jit = jit_writer_new(session_stream(session, 0)->machine);
	symbols->fills_cache = fills_cache;
	return symbols;
}

void symbol_writer_free(struct symbol_writer *symbols)
{
	if (!symbols)
		return;
	symbol_writer_forget_images(symbols);
	vec_free(&symbols->formats);
	jit_writer_free(symbols->jit);
	free(symbols);
}

void symbol_writer_restart(struct symbol_writer *symbols, struct writer *writer)
{
	symbols->writer = writer;
	jit_writer_restart(symbols->jit, writer);
	vec_free(&symbols->stack_states);
	map_free(&symbols->done_calls);
	map_free(&symbols->written_folds);
	map_free(&symbols->written_functions);
	intern_free(&symbols->written_tail_calls);
	map_free(&symbols->told_processes);
	vec_free(&symbols->states);
	memset(symbols->seen_pointers, 0, sizeof(symbols->seen_pointers));
	vec_each(kept, &symbols->images) {
		kept->is_listed = false;
		map_free(&kept->written);
		map_free(&kept->bounded);
		intern_free(&kept->ada_units);
	}
}

void symbol_writer_forget_images(struct symbol_writer *symbols)
{
	program_keeper_finish(&symbols->keeper);
	symbol_writer_restart(symbols, symbols->writer);
	vec_each(kept, &symbols->images)
		language_evidence_free(&kept->languages);
	vec_free(&symbols->images);
}

static void list_image(struct writer *writer, struct image *image)
{
	bool in_kernel = image->key.kind == IMAGE_KERNEL || image->key.kind == IMAGE_MODULE;
	const struct build_id *id = image_build_id(image);

	if (id->size)
		writer_add_build_id(writer, image->key.path, id,
				    in_kernel ? MODE_KERNEL : MODE_USER);
}

void symbol_writer_list_images(const struct symbol_writer *symbols, struct writer *to)
{
	vec_each(kept, &symbols->images)
		if (kept->image)
			list_image(to, kept->image);
}

static void put_symbol(struct symbol_writer *symbols, struct image *image,
		       struct image_symbol_event event)
{
	event.path = image->key.path;
	event.build_id = image_names_id(image, image_build_id(image));
	writer_put_image_symbol(symbols->writer, &event);
}

static void write_fact(struct symbol_writer *symbols, struct image *image, uint64_t offset,
		       struct bytes fact)
{
	put_symbol(symbols, image, (struct image_symbol_event){.start = offset, .fact = fact});
}

static struct kept_image *keep_image(struct symbol_writer *symbols, struct image *image)
{
	struct kept_image *kept = vec_slot(&symbols->images, image->id);

	if (!kept->is_listed)
		list_image(symbols->writer, image);
	if (!kept->image)
		kept->fingerprint = image_take_fingerprint(
			image, symbols->fills_cache ? &symbols->keeper : NULL);
	if (!kept->is_listed && kept->fingerprint.code)
		put_symbol(symbols, image,
			   (struct image_symbol_event){.fingerprint = &kept->fingerprint});
	kept->image = image;
	kept->is_listed = true;
	return kept;
}

/* Only the file tells an Ada name from a C name. */
static void write_ada_unit(struct symbol_writer *symbols, struct kept_image *kept, const char *name)
{
	struct bytes unit = ada_unit_of(name);
	uint32_t known = intern_count(&kept->ada_units);
	SCOPED_BUF fact = {0};

	if (intern_add(&kept->ada_units, unit.data, unit.size) < known)
		return;
	buf_putc(&fact, FACT_ADA_UNIT);
	buf_put_bytes(&fact, unit);
	write_fact(symbols, kept->image, 0, buf_bytes(&fact));
}

static void write_symbol(struct symbol_writer *symbols, struct image *image,
			 struct image_symbol symbol)
{
	struct kept_image *kept = keep_image(symbols, image);

	if (map_slot(*symbol.name ? &kept->written : &kept->bounded, symbol.start)->number++)
		return;
	put_symbol(symbols, image,
		   (struct image_symbol_event){
			   .start = symbol.start, .size = symbol.size, .name = symbol.name});
	if (language_of(&kept->languages, image, symbol.name) == LANGUAGE_ADA)
		write_ada_unit(symbols, kept, symbol.name);
}

/* Only the file can tell all the names of a folded function. */
static void write_folds(struct symbol_writer *symbols, const struct code *code)
{
	if (code->image->key.kind != IMAGE_FILE)
		return;
	const struct fold *fold =
		symbolizer_find_fold(locations_symbolizer(session_locations(symbols->session)),
				     code->image, code->offset);
	SCOPED_BUF fact = {0};

	if (!fold || map_slot(&symbols->written_folds, (uintptr_t)fold)->number++)
		return;
	for (uint32_t i = 0; i < fold->count; i++) {
		fact.size = 0;
		buf_putc(&fact, FACT_FOLDED_NAME);
		buf_put(&fact, fold->members[i].symbol, strlen(fold->members[i].symbol) + 1);
		write_fact(symbols, code->image, fold->start, buf_bytes(&fact));
	}
}

static void add_tail_calls(struct symbol_writer *symbols, const uint32_t *run, uint32_t count)
{
	uint32_t caller_id = run[count + 1], known = intern_count(&symbols->written_tail_calls);
	const struct location *caller =
		locations_get(session_locations(symbols->session), caller_id);
	SCOPED_BUF key = {0};

	buf_put(&key, &caller_id, sizeof(caller_id));
	tail_facts_encode(&key, session_locations(symbols->session), run, count);
	if (intern_add(&symbols->written_tail_calls, key.data, key.size) == known)
		write_fact(symbols, caller->code.image, location_offset(caller),
			   bytes_of(key.data + sizeof(caller_id), key.size - sizeof(caller_id)));
}

static void write_tail_calls(struct symbol_writer *symbols, struct stack stack)
{
	const struct locations *locations = session_locations(symbols->session);
	SCOPED_VEC VEC(uint32_t) native = {0};
	uint32_t count = 0;

	for (uint32_t i = 0; i < stack.count; i++)
		if (!location_language_function(locations_get(locations, stack.locations[i])))
			vec_push(&native, stack.locations[i]);
	for (uint32_t i = 1; i < native.count; i++) {
		if (locations_get(locations, native.items[i])->flags & LOCATION_TAIL_CALL) {
			count++;
		} else if (count || locations_get(locations, native.items[i - 1])->member) {
			/* Without frames, it tells a reader that this call is worth a look. */
			add_tail_calls(symbols, &native.items[i - count - 1], count);
			count = 0;
		}
	}
}

static enum location_state name_new_location(struct symbol_writer *symbols,
					     const struct location *location)
{
	struct image *image = location->code.image;
	const struct language_function *function = location_language_function(location);
	struct image_symbol symbol;

	if (function && !map_slot(&symbols->written_functions, function->digest)->number++)
		writer_put_language_function(symbols->writer, function);
	if (!image || function)
		return LOCATION_IS_DONE;
	if (location->mode == MODE_USER && mapping_may_be_generated(image))
		return LOCATION_IS_GENERATED;
	keep_image(symbols, image);
	/* The file has the KSYMBOL record that named it. */
	if (location->mode == MODE_KERNEL && location->code.name)
		return LOCATION_IS_DONE;
	write_folds(symbols, &location->code);
	if (image_find_symbol(image, location->code.offset, &symbol) ||
	    bounds_of(location->code.image, location->code.offset, &symbol))
		write_symbol(symbols, image, symbol);
	else if (!image_problem(image))
		write_symbol(symbols, image, (struct image_symbol){"", location->code.offset, 1});
	return LOCATION_IS_DONE;
}

static void name_open_location(struct symbol_writer *symbols, const struct event *event,
			       uint32_t id, uint64_t ip)
{
	uint8_t *state = &symbols->states.items[id];
	const struct location *location = locations_get(session_locations(symbols->session), id);

	if (*state == LOCATION_IS_NEW)
		*state = (uint8_t)name_new_location(symbols, location);
	if (*state == LOCATION_IS_GENERATED)
		jit_writer_add(symbols->jit, event, location->flags & LOCATION_RETURN ? ip - 1 : ip,
			       location->code.name);
}

/* `ip` is where the location is in the event's process, or one further for a return address. */
static inline void name_location(struct symbol_writer *symbols, const struct event *event,
				 uint32_t id, uint64_t ip)
{
	if (UNLIKELY(*vec_slot(&symbols->states, id) != LOCATION_IS_DONE))
		name_open_location(symbols, event, id, ip);
}

static void name_address(struct symbol_writer *symbols, const struct resolved_event *resolved,
			 uint64_t address)
{
	name_location(symbols, resolved->event, session_location(resolved, address), address);
}

/* Frames that the session drops need names too: a reader knows them by their names. */
static void name_recorded_chain(struct symbol_writer *symbols,
				const struct resolved_event *resolved, bool with_user_part)
{
	struct words chain = resolved->event->sample.callchain;
	bool is_return = false;

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t entry = words_at(chain, i);

		if (entry == CHAIN_USER && !with_user_part)
			break;
		if (entry && entry < CHAIN_FIRST_MARKER)
			name_address(symbols, resolved, entry - is_return);
		is_return = entry < CHAIN_FIRST_MARKER;
	}
}

static bool prints_symbols(const struct recording *recording, uint32_t format_id)
{
	static const char *const conversions[] = {"%pS", "%ps", "%pB", "%pF", "%pf"};

	vec_each(format, &recording->formats) {
		struct bytes name;
		uint32_t id;

		if (!tracepoint_format_identify(format->text, &name, &id) || id != format_id)
			continue;
		for (size_t i = 0; i < COUNT_OF(conversions); i++)
			if (bytes_mention(format->text, conversions[i]))
				return true;
	}
	return false;
}

static void name_kernel_pointer(struct symbol_writer *symbols, struct machine *machine,
				uint64_t address)
{
	uint64_t *seen = &symbols->seen_pointers[hash_u64(address) % SEEN_POINTERS];
	struct image_symbol symbol;
	const char *module;

	if (*seen == address)
		return;
	*seen = address;
	if (image_find_kernel_symbol(machine_kernel(machine), address, &symbol, &module))
		write_symbol(symbols, machine_find_code(machine, NULL, address).image, symbol);
}

static void name_fields(struct symbol_writer *symbols, const struct resolved_event *resolved)
{
	const struct trace_format *format = resolved->format;
	uint8_t *state = vec_slot(&symbols->formats, resolved->event->desc->index);
	uint64_t value;

	if (*state == FORMAT_IS_NEW)
		*state = prints_symbols(resolved->stream->recording, format->id)
				 ? FORMAT_PRINTS_SYMBOLS
				 : FORMAT_IS_PLAIN;
	for (size_t i = 0; *state == FORMAT_PRINTS_SYMBOLS && i < format->field_count; i++)
		if (format->fields[i].size >= sizeof(void *) &&
		    trace_field_number(&format->fields[i], resolved->event->sample.raw, &value) &&
		    value > UINTPTR_MAX / 2)
			name_kernel_pointer(symbols, resolved->stream->machine, value);
}

void symbol_writer_add_stack(struct symbol_writer *symbols, const struct event *event,
			     uint32_t stack_id, const uint64_t *ips)
{
	uint8_t *state = vec_slot(&symbols->stack_states, stack_id);

	if (LIKELY(*state == LOCATION_IS_DONE))
		return;
	struct stack stack = session_stack(symbols->session, stack_id);
	bool is_done = true;

	for (uint32_t i = 0; i < stack.count; i++) {
		name_location(symbols, event, stack.locations[i], ips[i]);
		is_done &= symbols->states.items[stack.locations[i]] == LOCATION_IS_DONE;
	}
	if (*state == LOCATION_IS_NEW)
		write_tail_calls(symbols, stack);
	*state = is_done ? LOCATION_IS_DONE : LOCATION_IS_GENERATED;
}

/* A frame of a chain with its caller. The first word is a marker, and the second the leaf. */
static uint64_t call_key(uint64_t space, struct words chain, size_t at)
{
	uint64_t caller = at + 1 < chain.count ? words_at(chain, at + 1) : 0;

	return hash_pair(hash_pair(words_at(chain, at), 2 * space + (at == 1)), caller);
}

/* Whether all that was written for the stack follows from each frame and its caller alone. */
static bool is_sum_of_calls(const struct symbol_writer *symbols, uint32_t stack_id)
{
	const struct locations *locations = session_locations(symbols->session);
	struct stack stack = locations_stack(locations, stack_id);

	if (symbols->stack_states.items[stack_id] != LOCATION_IS_DONE)
		return false;
	for (uint32_t i = 0; i < stack.count; i++) {
		const struct location *location = locations_get(locations, stack.locations[i]);

		if (location->member || location->flags & (LOCATION_SIGNAL | LOCATION_MISSING))
			return false;
	}
	return true;
}

/*
 * New chains never stop coming, but soon all are made of known calls, and need no resolving. What
 * is new is mostly near the leaf, so only the part up to the outermost new call is resolved.
 */
static void add_user_chain(struct symbol_writer *symbols, struct resolved_event sample)
{
	struct words chain = sample.event->sample.callchain;
	uint64_t space = sample.thread->process->space->id;
	uint32_t last_new = chain.count - 1;

	while (last_new && map_find(&symbols->done_calls, call_key(space, chain, last_new)))
		last_new--;
	if (!last_new)
		return;
	struct event inner = *sample.event;

	inner.sample.callchain.count = MIN(last_new + 2, chain.count);
	sample.event = &inner;
	session_resolve(&sample);
	symbol_writer_add_stack(symbols, sample.event, sample.stack, sample.ips);
	if (!is_sum_of_calls(symbols, sample.stack))
		return;
	if (symbols->done_calls.count > MOST_DONE_CALLS)
		map_free(&symbols->done_calls);
	for (size_t at = 1; at <= last_new; at++)
		map_slot(&symbols->done_calls, call_key(space, chain, at));
}

static void tell_process(struct symbol_writer *symbols, const struct resolved_event *sample)
{
	const struct process *process = sample->thread->process;

	if (!process->facts.is_known)
		return;
	union map_value *told = map_slot(&symbols->told_processes, (uint32_t)process->pid);

	if (told->number != process->born + 1)
		writer_put_process(symbols->writer, sample->event, &process->facts);
	told->number = process->born + 1;
}

void symbol_writer_add_sample(struct symbol_writer *symbols, const struct resolved_event *resolved,
			      bool user_chain_kept)
{
	const struct sample *sample = &resolved->event->sample;

	tell_process(symbols, resolved);
	if (resolved->stack)
		symbol_writer_add_stack(symbols, resolved->event, resolved->stack, resolved->ips);
	else
		add_user_chain(symbols, *resolved);
	if (resolved->stack && sample->has & SAMPLE_CALLCHAIN) {
		name_address(symbols, resolved, sample->ip);
		name_recorded_chain(symbols, resolved, user_chain_kept);
	}
	for (uint32_t i = 0; sample->has & SAMPLE_BRANCHES && i < sample->branch_count; i++) {
		name_address(symbols, resolved, sample->branches[i].from);
		name_address(symbols, resolved, sample->branches[i].to);
	}
	if (resolved->format)
		name_fields(symbols, resolved);
}

void symbol_writer_write_late_names(struct symbol_writer *symbols, struct writer *to)
{
	jit_writer_finish_file(symbols->jit, to);
}
