#include "analysis/diff_places.h"

#include "base/buf.h"
#include "stack/namesakes.h"

enum { BOTH_SIDES = 3, LONGEST_TAIL = 16 };

struct placed_file {
	unsigned sides;   /* a bit for each; both once it has a partner */
	uint32_t partner; /* the file that stands for the two */
	const char *tail;
};

struct placed_function {
	uint32_t name, file;
	const char *label;
};

/* The files of each side that have something in common. Two that are alone in it are a pair. */
struct meeting {
	uint32_t files[2];
	uint32_t counts[2]; /* 2 stands for several */
};

typedef VEC(struct meeting) meeting_list;

static void meet(struct meeting *meeting, const struct diff_places *places, uint32_t file)
{
	unsigned side = places->files.items[file].sides - 1;

	if (!meeting->counts[side] || meeting->files[side] != file)
		meeting->counts[side] = meeting->counts[side] ? 2 : 1;
	meeting->files[side] = file;
}

static bool is_pair(const struct meeting *meeting)
{
	return meeting->counts[0] == 1 && meeting->counts[1] == 1;
}

void diff_places_add(struct diff_places *places, const struct function *function, const char *name,
		     unsigned side)
{
	uint32_t id = intern_add_string(&places->paths, function->file ? function->file : "?");
	struct placed_file *file = vec_slot(&places->files, id);
	union map_value *number = map_slot(&places->numbers, (uintptr_t)function);

	file->sides |= 1u << side;
	file->partner = id;
	if (number->number)
		return;
	vec_push(&places->functions,
		 (struct placed_function){intern_add_string(&places->names, name), .file = id});
	number->number = places->functions.count;
}

/* At least `count` components, and all that name a package. */
static const char *lasting_tail(const char *path, size_t count)
{
	const char *tail = path_tail(path, MAX(count, 1u + ends_with(path, "/__init__.py")));
	const char *package = NULL;

	for (const char *at = path; (at = strchr(at, '/')); at++)
		if (MATCHES_ANY(starts_with, at, "/node_modules/", "/site-packages/",
				"/dist-packages/"))
			package = strchr(at + 1, '/') + 1;
	return package ? package : tail;
}

static void pair_files(struct diff_places *places, size_t components)
{
	SCOPED(intern_free) struct intern tails = {0};
	SCOPED_VEC meeting_list meetings = {0};

	for (uint32_t id = 0; id < places->files.count; id++) {
		if (places->files.items[id].sides == BOTH_SIDES)
			continue;
		uint32_t tail = intern_add_string(
			&tails, lasting_tail(intern_string(&places->paths, id), components));

		meet(vec_slot(&meetings, tail), places, id);
	}
	vec_each(meeting, &meetings)
		for (size_t side = 0; side < 2 && is_pair(meeting); side++)
			places->files.items[meeting->files[side]] =
				(struct placed_file){BOTH_SIDES, .partner = meeting->files[0]};
}

/* In a file that was renamed, a name that tells enough is still the same function. */
static void settle_files(struct diff_places *places)
{
	SCOPED_FREE struct meeting *by_name =
		xcalloc(intern_count(&places->names), sizeof(*by_name));

	vec_each(function, &places->functions) {
		function->file = places->files.items[function->file].partner;
		if (places->files.items[function->file].sides != BOTH_SIDES &&
		    !name_is_placeholder(intern_string(&places->names, function->name)))
			meet(&by_name[function->name], places, function->file);
	}
	vec_each(function, &places->functions) {
		const struct meeting *meeting = &by_name[function->name];

		if (is_pair(meeting) && function->file == meeting->files[1])
			function->file = meeting->files[0];
	}
}

static void find_tails(struct diff_places *places)
{
	SCOPED_VEC VEC(struct tailed_path) paths = {0};

	for (uint32_t id = 0; id < places->files.count; id++)
		if (places->files.items[id].partner == id)
			vec_push(&paths, (struct tailed_path){intern_string(&places->paths, id),
							      &places->files.items[id].tail});
	paths_find_tails(paths.items, paths.count);
}

static void label_functions(struct diff_places *places)
{
	/* By name: its only file plus one, or NO_ID for several. */
	SCOPED_FREE uint32_t *only = xcalloc(intern_count(&places->names), sizeof(*only));

	vec_each(function, &places->functions) {
		uint32_t *file = &only[function->name];

		*file = !*file || *file == function->file + 1 ? function->file + 1 : NO_ID;
	}
	vec_each(function, &places->functions) {
		const char *name = intern_string(&places->names, function->name);

		function->label = only[function->name] != NO_ID && !name_is_placeholder(name)
					  ? name
					  : arena_printf(&places->arena, "%s (%s)", name,
							 places->files.items[function->file].tail);
	}
}

void diff_places_match(struct diff_places *places)
{
	for (size_t components = LONGEST_TAIL; components; components--)
		pair_files(places, components);
	settle_files(places);
	find_tails(places);
	label_functions(places);
}

const char *diff_places_label(const struct diff_places *places, const struct function *function)
{
	const union map_value *number = map_find(&places->numbers, (uintptr_t)function);

	return places->functions.items[number->number - 1].label;
}

void diff_places_free(struct diff_places *places)
{
	vec_free(&places->functions);
	map_free(&places->numbers);
	intern_free(&places->paths);
	intern_free(&places->names);
	vec_free(&places->files);
	arena_free(&places->arena);
}
