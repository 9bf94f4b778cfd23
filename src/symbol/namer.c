#include "symbol/namer.h"

#include "base/map.h"
#include "base/shared_map.h"
#include "symbol/language.h"

/* A function of the image that may have overloads. */
struct relative {
	const char *mangled;
	uint32_t family; /* a part of demangle_family() */
	uint32_t next;   /* in its bucket; an index + 1, as the buckets hold */
};

struct namer {
	struct image *image;
	struct language_evidence evidence;
	struct shared_map shown; /* by the address of the mangled name */

	/* Demangling a large program's every name is slow, so it is done one family at a time. */
	struct once listed;
	VEC(struct relative) relatives;
	uint32_t *buckets;            /* one more than there are relatives */
	struct shared_map compared;   /* the families that are done */
	struct shared_map overloaded; /* their names, by name_key() */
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
	shared_map_free(&namer->shown, NULL);
	vec_free(&namer->relatives);
	free(namer->buckets);
	shared_map_free(&namer->compared, NULL);
	shared_map_free(&namer->overloaded, NULL);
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

	if (may_be_overloaded(mangled))
		vec_push(&namer->relatives,
			 (struct relative){mangled, .family = (uint32_t)demangle_family(mangled)});
}

static uint32_t *bucket_of(const struct namer *namer, uint32_t family)
{
	return &namer->buckets[family % (namer->relatives.count + 1)];
}

static void list_relatives(struct namer *namer)
{
	uint32_t count = 0;

	image_each_name(namer->image, add_relative, namer);
	namer->buckets = xcalloc(namer->relatives.count + 1, sizeof(*namer->buckets));
	vec_each(relative, &namer->relatives) {
		relative->next = *bucket_of(namer, relative->family);
		*bucket_of(namer, relative->family) = ++count;
	}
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

static uint64_t name_key(uint32_t family, const struct buf *name)
{
	return hash_bytes(name->data, name->size) + family;
}

static void compare_family(struct namer *namer, uint32_t family)
{
	VEC(const char *) members = {0};
	struct map first = {0}; /* the first mangled name of each name */
	SCOPED_BUF name = {0};

	for (uint32_t at = *bucket_of(namer, family); at; at = namer->relatives.items[at - 1].next)
		if (namer->relatives.items[at - 1].family == family)
			vec_push(&members, namer->relatives.items[at - 1].mangled);
	vec_each(mangled, &members) {
		if (members.count == 1 || !spell(namer, &name, *mangled, DEMANGLE_NAME))
			continue;
		uint64_t key = name_key(family, &name);
		union map_value *other = map_slot(&first, key);

		if (!other->pointer)
			other->pointer = (void *)*mangled;
		else if (!shared_map_get(&namer->overloaded, key) &&
			 !have_same_signature(namer, other->pointer, *mangled))
			shared_map_add(&namer->overloaded, key, namer);
	}
	shared_map_add(&namer->compared, family, namer);
	map_free(&first);
	vec_free(&members);
}

static bool is_overloaded(struct namer *namer, const char *mangled, const struct buf *name)
{
	if (!may_be_overloaded(mangled))
		return false;
	uint32_t family = (uint32_t)demangle_family(mangled);

	ONCE(&namer->listed, list_relatives(namer));
	if (!shared_map_get(&namer->compared, family))
		compare_family(namer, family);
	return shared_map_get(&namer->overloaded, name_key(family, name));
}

const char *namer_show(struct namer *namer, const char *mangled)
{
	if (*mangled != '_' && *mangled != 'L' &&
	    language_of(&namer->evidence, namer->image, mangled) == LANGUAGE_EVIDENT)
		return mangled;
	const char *shown = shared_map_get(&namer->shown, (uintptr_t)mangled);
	SCOPED_BUF name = {0};
	SCOPED_BUF signature = {0};

	if (shown)
		return shown;
	if (!spell(namer, &name, mangled, DEMANGLE_NAME))
		return shared_map_add(&namer->shown, (uintptr_t)mangled, mangled);
	bool has_signature = is_overloaded(namer, mangled, &name) &&
			     spell(namer, &signature, mangled, DEMANGLE_SIGNATURE);

	shown = buf_string(has_signature ? &signature : &name);
	return shared_map_add_copy(&namer->shown, (uintptr_t)mangled, shown, strlen(shown) + 1);
}
