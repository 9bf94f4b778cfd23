#include "record/file/name_keeper.h"

#include "base/map.h"
#include "event/tracing_data.h"
#include "machine/mapping.h"
#include "object/image_facts.h"
#include "record/file/call_keeper.h"
#include "record/file/jit_keeper.h"
#include "symbol/language.h"

enum {
	SEEN_POINTERS = 1 << 12,
};

enum place_state {
	PLACE_IS_NEW,
	PLACE_IS_DONE,
	PLACE_IS_GENERATED, /* its name depends on the process and the time */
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
	struct map written,
		bounded; /* the starts of its symbols, and of its functions without one */
};

struct name_keeper {
	struct writer *writer;
	struct session *session;
	struct jit_keeper *jit;
	bool fills_cache;
	struct call_keeper calls;

	VEC(uint8_t) places;  /* enum place_state */
	VEC(uint8_t) formats; /* enum format_state, by event */
	VEC(struct kept_image) images;
	struct map told_processes; /* by pid: one more than when it was born */
	uint64_t seen_pointers[SEEN_POINTERS];
};

struct name_keeper *name_keeper_new(struct session *session, bool fills_cache)
{
	struct name_keeper *keeper = NEW(struct name_keeper);

	keeper->session = session;
	keeper->jit = jit_keeper_new();
	keeper->fills_cache = fills_cache;
	return keeper;
}

void name_keeper_free(struct name_keeper *keeper)
{
	if (!keeper)
		return;
	vec_each(image, &keeper->images) {
		map_free(&image->written);
		map_free(&image->bounded);
		language_evidence_free(&image->languages);
		intern_free(&image->ada_units);
	}
	vec_free(&keeper->images);
	vec_free(&keeper->places);
	vec_free(&keeper->formats);
	call_keeper_restart(&keeper->calls, NULL);
	map_free(&keeper->told_processes);
	jit_keeper_free(keeper->jit);
	free(keeper);
}

void name_keeper_restart(struct name_keeper *keeper, struct writer *writer)
{
	keeper->writer = writer;
	jit_keeper_restart(keeper->jit, writer);
	call_keeper_restart(&keeper->calls, writer);
	map_free(&keeper->told_processes);
	vec_free(&keeper->places);
	memset(keeper->seen_pointers, 0, sizeof(keeper->seen_pointers));
	vec_each(kept, &keeper->images) {
		kept->is_listed = false;
		map_free(&kept->written);
		map_free(&kept->bounded);
		intern_free(&kept->ada_units);
	}
}

void name_keeper_forget_images(struct name_keeper *keeper)
{
	name_keeper_restart(keeper, keeper->writer);
	vec_each(kept, &keeper->images)
		language_evidence_free(&kept->languages);
	vec_free(&keeper->images);
}

static void list_image(struct writer *writer, struct image *image)
{
	bool in_kernel = image->key.kind == IMAGE_KERNEL || image->key.kind == IMAGE_MODULE;
	const struct build_id *id = image_build_id(image);

	if (id->size)
		writer_add_build_id(writer, image->key.path, id,
				    in_kernel ? MODE_KERNEL : MODE_USER);
}

void name_keeper_list_images(const struct name_keeper *keeper, struct writer *to)
{
	vec_each(kept, &keeper->images)
		if (kept->image)
			list_image(to, kept->image);
}

static struct kept_image *keep_image(struct name_keeper *keeper, struct image *image)
{
	struct kept_image *kept = vec_slot(&keeper->images, image->id);

	if (!kept->is_listed)
		list_image(keeper->writer, image);
	if (!kept->image)
		kept->fingerprint = image_take_fingerprint(image, keeper->fills_cache);
	if (!kept->is_listed && kept->fingerprint.code)
		writer_put_image_symbol(
			keeper->writer,
			&(struct image_symbol_event){image->key.path,
						     image_names_id(image, image_build_id(image)),
						     .fingerprint = &kept->fingerprint});
	kept->image = image;
	kept->is_listed = true;
	return kept;
}

/* Only the file tells an Ada name from a C name. */
static void write_ada_unit(struct name_keeper *keeper, struct kept_image *kept,
			   const struct image_symbol_event *symbol)
{
	struct bytes unit = ada_unit_of(symbol->name);
	uint32_t known = intern_count(&kept->ada_units);
	SCOPED_BUF fact = {0};

	if (intern_add(&kept->ada_units, unit.data, unit.size) < known)
		return;
	buf_putc(&fact, FACT_ADA_UNIT);
	buf_put_bytes(&fact, unit);
	writer_put_image_symbol(keeper->writer,
				&(struct image_symbol_event){symbol->path, symbol->build_id,
							     .fact = buf_bytes(&fact)});
}

static void write_symbol(struct name_keeper *keeper, struct image *image,
			 struct image_symbol symbol)
{
	struct kept_image *kept = keep_image(keeper, image);

	if (map_slot(*symbol.name ? &kept->written : &kept->bounded, symbol.start)->number++)
		return;
	struct image_symbol_event event = {image->key.path,
					   image_names_id(image, image_build_id(image)),
					   symbol.start, symbol.size, .name = symbol.name};

	writer_put_image_symbol(keeper->writer, &event);
	if (language_of(&kept->languages, image, symbol.name) == LANGUAGE_ADA)
		write_ada_unit(keeper, kept, &event);
}

static enum place_state name_new_place(struct name_keeper *keeper, const struct place *place)
{
	struct image *image = place->code.image;
	struct image_symbol symbol;

	if (!image)
		return PLACE_IS_DONE;
	if (place->mode == MODE_USER && mapping_may_be_generated(image))
		return PLACE_IS_GENERATED;
	keep_image(keeper, image);
	call_keeper_add_place(&keeper->calls, keeper->session->places, &place->code);
	if (image_find_symbol(image, place->code.offset, &symbol) ||
	    places_find_bounds(keeper->session->places, &place->code, &symbol))
		write_symbol(keeper, image, symbol);
	else if (!image_problem(image))
		write_symbol(keeper, image, (struct image_symbol){"", place->code.offset, 1});
	return PLACE_IS_DONE;
}

/* `ip` is where the place is in the event's process, or one further for a return address. */
static void name_place(struct name_keeper *keeper, const struct event *event, uint32_t id,
		       uint64_t ip)
{
	uint8_t *state = vec_slot(&keeper->places, id);
	const struct place *place;

	if (LIKELY(*state == PLACE_IS_DONE))
		return;
	place = places_get(keeper->session->places, id);
	if (*state == PLACE_IS_NEW)
		*state = (uint8_t)name_new_place(keeper, place);
	if (*state == PLACE_IS_GENERATED)
		jit_keeper_add(keeper->jit, event, place->flags & PLACE_RETURN ? ip - 1 : ip,
			       place->code.name);
}

static void name_address(struct name_keeper *keeper, const struct resolved_event *resolved,
			 uint64_t address)
{
	name_place(keeper, resolved->event, session_place(resolved, address), address);
}

/* Frames that the session drops need names too: a reader knows them by their names. */
static void name_recorded_chain(struct name_keeper *keeper, const struct resolved_event *resolved,
				bool with_user_part)
{
	struct words chain = resolved->event->sample.callchain;
	bool is_return = false;

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t entry = words_at(chain, i);

		if (entry == CHAIN_USER && !with_user_part)
			break;
		if (entry && entry < CHAIN_FIRST_MARKER)
			name_address(keeper, resolved, entry - is_return);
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
			if (memmem(format->text.data, format->text.size, conversions[i], 3))
				return true;
	}
	return false;
}

static void name_kernel_pointer(struct name_keeper *keeper, struct machine *machine,
				uint64_t address)
{
	uint64_t *seen = &keeper->seen_pointers[hash_u64(address) % SEEN_POINTERS];
	struct image_symbol symbol;
	const char *module;

	if (*seen == address)
		return;
	*seen = address;
	if (image_find_kernel_symbol(machine_kernel(machine), address, &symbol, &module))
		write_symbol(keeper, machine_find_code(machine, NULL, address).image, symbol);
}

static void name_fields(struct name_keeper *keeper, const struct resolved_event *resolved)
{
	const struct trace_format *format = resolved->format;
	uint8_t *state = vec_slot(&keeper->formats, resolved->event->desc->index);
	uint64_t value;

	if (*state == FORMAT_IS_NEW)
		*state = prints_symbols(resolved->stream->recording, format->id)
				 ? FORMAT_PRINTS_SYMBOLS
				 : FORMAT_IS_PLAIN;
	for (size_t i = 0; *state == FORMAT_PRINTS_SYMBOLS && i < format->field_count; i++)
		if (format->fields[i].size >= sizeof(void *) &&
		    trace_field_number(&format->fields[i], resolved->event->sample.raw, &value) &&
		    value > UINTPTR_MAX / 2)
			name_kernel_pointer(keeper, resolved->stream->machine, value);
}

void name_keeper_add_stack(struct name_keeper *keeper, const struct event *event, uint32_t stack_id,
			   const uint64_t *ips)
{
	struct stack stack = places_stack(keeper->session->places, stack_id);

	for (uint32_t i = 0; i < stack.count; i++)
		name_place(keeper, event, stack.places[i], ips[i]);
	call_keeper_add_stack(&keeper->calls, keeper->session->places, stack_id);
}

static void tell_process(struct name_keeper *keeper, const struct resolved_event *sample)
{
	const struct process *process = sample->thread->process;

	if (!process->facts.is_known)
		return;
	union map_value *told = map_slot(&keeper->told_processes, (uint32_t)process->pid);

	if (told->number != process->born + 1)
		writer_put_process(keeper->writer, sample->event, &process->facts);
	told->number = process->born + 1;
}

void name_keeper_add_sample(struct name_keeper *keeper, const struct resolved_event *resolved,
			    bool user_chain_kept)
{
	const struct sample *sample = &resolved->event->sample;

	tell_process(keeper, resolved);
	name_keeper_add_stack(keeper, resolved->event, resolved->stack, resolved->ips);
	if (sample->has & SAMPLE_CALLCHAIN) {
		name_address(keeper, resolved, sample->ip);
		name_recorded_chain(keeper, resolved, user_chain_kept);
	}
	for (uint32_t i = 0; sample->has & SAMPLE_BRANCHES && i < sample->branch_count; i++) {
		name_address(keeper, resolved, sample->branches[i].from);
		name_address(keeper, resolved, sample->branches[i].to);
	}
	if (resolved->format)
		name_fields(keeper, resolved);
}

void name_keeper_listen(struct name_keeper *keeper, struct machine *machine)
{
	jit_keeper_listen(keeper->jit, machine);
}

void name_keeper_write_late_names(struct name_keeper *keeper, struct writer *to)
{
	jit_keeper_finish_file(keeper->jit, to);
}
