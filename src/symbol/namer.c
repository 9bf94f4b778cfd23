#include "symbol/namer.h"

#include "base/intern.h"
#include "base/map.h"
#include "symbol/language.h"

/* A function of the image whose name was not demangled yet. */
struct relative {
	const char *mangled;
	struct relative *next;
};

struct name_use {
	const char *first; /* the mangled name of the first function that has it */
	bool is_overloaded;
};

struct namer {
	struct image *image;
	struct language_evidence evidence;
	struct map shown; /* by the address of the mangled name */

	/* Demangling a large program's every name is slow, so it is done one family at a time. */
	bool has_families;
	struct map families; /* demangle_family() to struct relative */
	struct intern names;
	VEC(struct name_use) uses; /* by id in `names` */

	struct arena arena;
	struct buf scratch;
};

struct namer *namer_new(struct image *image)
{
	struct namer *namer = NEW(struct namer);

	namer->image = image;
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	language_evidence_free(&namer->evidence);
	map_free(&namer->shown);
	map_free(&namer->families);
	intern_free(&namer->names);
	vec_free(&namer->uses);
	arena_free(&namer->arena);
	buf_free(&namer->scratch);
	free(namer);
}

/* The others have no overloads, or always show what tells them apart. */
static bool may_be_overloaded(const char *mangled)
{
	return starts_with(mangled, "_Z") || starts_with(mangled, "_D") ||
	       looks_like_ocaml(mangled);
}

static bool spell(struct namer *namer, struct buf *out, const char *mangled,
		  enum demangle_form form)
{
	out->size = 0;
	return demangle_as(out, mangled, language_of(&namer->evidence, namer->image, mangled),
			   form);
}

static void add_relative(void *context, const char *mangled)
{
	struct namer *namer = context;

	if (!may_be_overloaded(mangled))
		return;
	union map_value *family = map_slot(&namer->families, demangle_family(mangled));
	struct relative *relative = ARENA_NEW(&namer->arena, struct relative);

	*relative = (struct relative){mangled, family->pointer};
	family->pointer = relative;
}

/* Clones and a constructor's variants have other mangled names, but one signature. */
static bool have_same_signature(struct namer *namer, const char *a, const char *b)
{
	SCOPED_BUF first = {0};
	SCOPED_BUF second = {0};

	spell(namer, &first, a, DEMANGLE_SIGNATURE);
	spell(namer, &second, b, DEMANGLE_SIGNATURE);
	return bytes_equal(buf_bytes(&first), buf_bytes(&second));
}

static void note_use(struct namer *namer, const char *mangled)
{
	if (!spell(namer, &namer->scratch, mangled, DEMANGLE_NAME))
		return;
	uint32_t id = intern_add(&namer->names, namer->scratch.data, namer->scratch.size);
	struct name_use *use = vec_slot(&namer->uses, id);

	if (!use->first)
		use->first = mangled;
	else if (!use->is_overloaded)
		use->is_overloaded = !have_same_signature(namer, use->first, mangled);
}

static void note_family(struct namer *namer, const char *mangled)
{
	if (!namer->has_families)
		image_each_name(namer->image, add_relative, namer);
	namer->has_families = true;
	union map_value *family = map_find(&namer->families, demangle_family(mangled));

	if (!family)
		return;
	for (const struct relative *member = family->pointer; member; member = member->next)
		note_use(namer, member->mangled);
	family->pointer = NULL;
}

static const char *choose_name(struct namer *namer, const char *mangled)
{
	struct buf *text = &namer->scratch;

	if (may_be_overloaded(mangled))
		note_family(namer, mangled);
	if (!spell(namer, text, mangled, DEMANGLE_NAME))
		return mangled;
	uint32_t id = intern_find(&namer->names, text->data, text->size);

	if (id == NO_ID)
		return arena_copy(&namer->arena, text->data, text->size);
	if (namer->uses.items[id].is_overloaded && spell(namer, text, mangled, DEMANGLE_SIGNATURE))
		return arena_copy(&namer->arena, text->data, text->size);
	return intern_string(&namer->names, id);
}

const char *namer_show(struct namer *namer, const char *mangled)
{
	if (*mangled != '_' && *mangled != 'L' &&
	    language_of(&namer->evidence, namer->image, mangled) == LANGUAGE_EVIDENT)
		return mangled;
	union map_value *shown = map_slot(&namer->shown, (uintptr_t)mangled);

	if (!shown->pointer)
		shown->pointer = (void *)choose_name(namer, mangled);
	return shown->pointer;
}
