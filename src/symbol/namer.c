#include "symbol/namer.h"

#include <ctype.h>

#include "base/intern.h"
#include "base/map.h"
#include "symbol/demangle.h"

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
	struct map shown; /* by the address of the mangled name */

	/* Demangling a large program's every name is slow, so it is done one family at a time. */
	bool has_families;
	struct map families; /* family_of() to struct relative */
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
	map_free(&namer->shown);
	map_free(&namer->families);
	intern_free(&namer->names);
	vec_free(&namer->uses);
	arena_free(&namer->arena);
	buf_free(&namer->scratch);
	free(namer);
}

/* A hash that overloads share: of the identifiers that a mangled C++ name starts with. */
static uint64_t family_of(const char *mangled)
{
	const char *at = mangled + strspn(mangled, "_ZNrVKRO");
	uint64_t hash = 0;

	if (at[0] == 'S' && islower((unsigned char)at[1])) {
		hash = (uint64_t)at[1];
		at += 2;
	}
	for (;;) {
		size_t size = 0;

		for (at += *at == 'L'; isdigit((unsigned char)*at); at++)
			size = size * 10 + (size_t)(*at - '0');
		if (!size || strnlen(at, size) < size)
			return hash;
		hash = hash_pair(hash, hash_bytes(at, size));
		at += size;
	}
}

static void add_relative(void *context, const char *mangled)
{
	struct namer *namer = context;

	if (!starts_with(mangled, "_Z"))
		return;
	union map_value *family = map_slot(&namer->families, family_of(mangled));
	struct relative *relative = ARENA_NEW(&namer->arena, struct relative);

	*relative = (struct relative){mangled, family->pointer};
	family->pointer = relative;
}

/* Clones and a constructor's variants have other mangled names, but one signature. */
static bool have_same_signature(const char *a, const char *b)
{
	SCOPED_BUF first = {0};
	SCOPED_BUF second = {0};

	demangle(&first, a, DEMANGLE_SIGNATURE);
	demangle(&second, b, DEMANGLE_SIGNATURE);
	return bytes_equal(buf_bytes(&first), buf_bytes(&second));
}

static void note_use(struct namer *namer, const char *mangled)
{
	namer->scratch.size = 0;
	if (!demangle(&namer->scratch, mangled, DEMANGLE_NAME))
		return;
	uint32_t id = intern_add(&namer->names, namer->scratch.data, namer->scratch.size);
	struct name_use *use = vec_slot(&namer->uses, id);

	if (!use->first)
		use->first = mangled;
	else if (!use->is_overloaded)
		use->is_overloaded = !have_same_signature(use->first, mangled);
}

static void note_family(struct namer *namer, const char *mangled)
{
	if (!namer->has_families)
		image_each_name(namer->image, add_relative, namer);
	namer->has_families = true;
	union map_value *family = map_find(&namer->families, family_of(mangled));

	if (!family)
		return;
	for (const struct relative *member = family->pointer; member; member = member->next)
		note_use(namer, member->mangled);
	family->pointer = NULL;
}

static const char *choose_name(struct namer *namer, const char *mangled)
{
	struct buf *text = &namer->scratch;

	if (starts_with(mangled, "_Z"))
		note_family(namer, mangled);
	text->size = 0;
	if (!demangle(text, mangled, DEMANGLE_NAME))
		return mangled;
	uint32_t id = intern_find(&namer->names, text->data, text->size);

	if (id == NO_ID)
		return arena_copy(&namer->arena, text->data, text->size);
	text->size = 0;
	if (namer->uses.items[id].is_overloaded && demangle(text, mangled, DEMANGLE_SIGNATURE))
		return arena_copy(&namer->arena, text->data, text->size);
	return intern_string(&namer->names, id);
}

const char *namer_show(struct namer *namer, const char *mangled)
{
	if (mangled[0] != '_')
		return mangled;
	union map_value *shown = map_slot(&namer->shown, (uintptr_t)mangled);

	if (!shown->pointer)
		shown->pointer = (void *)choose_name(namer, mangled);
	return shown->pointer;
}
