/* The functions that language frames refer to. They hold in all processes and at all times. */
#include "machine/machine_state.h"

struct known_function {
	struct language_function function;
	struct code_name name;
	struct image *image;
};

static const struct language_function nameless_gap = {
	LANGUAGE_GAP, "the recording lacks their names; it is damaged, or perf has rewritten it",
	"", .language = "an unknown language", .runtime = ""};
static const struct code_name nameless = {.name = "", .function = &nameless_gap};

void machine_add_language_function(struct machine *machine,
				   const struct language_function *function)
{
	if (shared_map_get(&machine->language_functions, function->digest))
		return;
	struct arena *arena = &machine->arena;
	struct known_function *known = ARENA_NEW(arena, struct known_function);
	struct language_function *copy = &known->function;
	SCOPED_FREE char *library = xasprintf("[%s]", function->language);

	*copy = *function;
	copy->name = arena_strdup(arena, function->name);
	copy->file = arena_strdup(arena, function->file);
	copy->language = arena_strdup(arena, function->language);
	copy->runtime = arena_strdup(arena, function->runtime);
	known->name = (struct code_name){.name = copy->name, .function = copy};
	known->image = image_store_get(machine->options.images,
				       &(struct image_key){IMAGE_ANONYMOUS, .path = library});
	image_note_recorders(known->image, machine->options.recording_users);
	machine->told_bytes +=
		sizeof(*known) + strlen(copy->name) + strlen(copy->file) + strlen(copy->runtime);
	shared_map_add(&machine->language_functions, function->digest, known);
}

struct code machine_find_language_code(const struct machine *machine, uint64_t digest,
				       uint32_t line)
{
	const struct known_function *known = shared_map_get(&machine->language_functions, digest);

	return known ? (struct code){known->image, line, .name = &known->name}
		     : (struct code){.name = &nameless};
}
