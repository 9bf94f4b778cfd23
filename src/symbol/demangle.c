#include "symbol/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/alloc.h"
#include "base/hash.h"

/* libiberty's, which neither allocate nor exit. Its header clashes with our declarations. */
typedef void demangle_callback(const char *text, size_t size, void *context);
int cplus_demangle_v3_callback(const char *mangled, int options, demangle_callback *callback,
			       void *context);
int rust_demangle_callback(const char *mangled, int options, demangle_callback *callback,
			   void *context);

enum {
	DMGL_PARAMS = 1 << 0,
	DMGL_ANSI = 1 << 1,
	DMGL_JAVA = 1 << 2,
	DMGL_RET_DROP = 1 << 6,
	DMGL_NO_RECURSE_LIMIT = 1 << 18,
};

enum { RUST_HASH_SHOWN = 8 };

struct collector {
	struct buf *out;
	size_t start;
	jmp_buf too_long;
};

static void collect(const char *text, size_t size, void *context)
{
	struct collector *collector = context;

	if (collector->out->size - collector->start > LONGEST_DEMANGLED)
		longjmp(collector->too_long, 1);
	buf_put(collector->out, text, size);
}

/* The "17h0123456789abcdefE" that ends a legacy Rust name, or NULL. */
static const char *find_rust_hash(const char *mangled)
{
	for (const char *at = mangled; (at = strstr(at, "17h")); at++)
		if (strspn(at + 3, "0123456789abcdef") == 16 && at[19] == 'E')
			return at;
	return NULL;
}

bool looks_like_rust(const char *name)
{
	return starts_with(name, "_R") || (starts_with(name, "_ZN") && find_rust_hash(name));
}

/*
 * libiberty counts to any number of lifetimes that "FG" or "DG" announces. Spoiling each G before a
 * long number leaves the name valid only if those were letters of an identifier or a hash.
 */
static bool binds_few_lifetimes(struct collector *collector, const char *mangled)
{
	char probe[LONGEST_MANGLED + 1];
	bool was_spoiled = false;

	memcpy(probe, mangled, strlen(mangled) + 1);
	for (char *at = probe; (at = strchr(at, 'G')); at++) {
		if (strchr("FD", at[-1]) && isalnum((unsigned char)at[1]) &&
		    isalnum((unsigned char)at[2])) {
			*at = 'H';
			was_spoiled = true;
		}
	}
	bool is_valid = !was_spoiled || rust_demangle_callback(probe, 0, collect, collector);

	collector->out->size = collector->start;
	return is_valid;
}

static bool run_demanglers(struct collector *collector, const char *mangled, int options)
{
	if (setjmp(collector->too_long))
		return false;
	if (mangled[1] == 'R' && !binds_few_lifetimes(collector, mangled))
		return false;

	/* A legacy Rust name is also a C++ name, one that ends in a hash. */
	if ((mangled[1] == 'R' || find_rust_hash(mangled)) &&
	    rust_demangle_callback(mangled, 0, collect, collector))
		return true;
	collector->out->size = collector->start;
	return cplus_demangle_v3_callback(mangled, options | DMGL_NO_RECURSE_LIMIT, collect,
					  collector);
}

static bool ends_in_rust_closure(const char *start, const char *end)
{
	static const char last[] = "closure$u7d$$u7d$";

	return (size_t)(end - start) >= strlen(last) && starts_with(end - strlen(last), last);
}

/* Passes over up to `most` identifiers at `at`, each after its length, but none after a closure's.
 */
static const char *hash_identifiers(const char *at, size_t most, uint64_t *hash)
{
	for (const char *start = at; most-- && !ends_in_rust_closure(start, at);) {
		const char *name = at + (*at == 'L');
		size_t size = 0;

		for (; isdigit((unsigned char)*name); name++)
			size = size * 10 + (size_t)(*name - '0');
		if (!size || strnlen(name, size) < size)
			break;
		*hash = hash_pair(*hash, hash_bytes(name, size));
		at = name + size;
	}
	return at;
}

/* gcj mangles as C++ does, but has a J and the result's type before a method's parameters. */
static bool is_gcj(const char *mangled)
{
	return starts_with(mangled, "_ZN") && strstr(mangled, "EJ") &&
	       starts_with(hash_identifiers(mangled + 3, SIZE_MAX, &(uint64_t){0}), "EJ");
}

static bool demangle_bare(struct buf *out, const char *bare, enum demangle_form form)
{
	struct collector collector = {.out = out, .start = out->size};
	int options = (is_gcj(bare) ? DMGL_JAVA : DMGL_ANSI) |
		      (form == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_RET_DROP : 0);

	return run_demanglers(&collector, bare, options);
}

/*
 * A function's second local class of some name has "_0" after it, the third "_1". libiberty drops
 * that, which is also how to tell it from other digits: without it the name reads the same.
 */
static void put_local_number(struct buf *out, const char *bare)
{
	for (const char *at = bare; (at = strstr(at, "E_")); at++) {
		bool is_long = at[2] == '_';
		const char *digits = at + 2 + is_long;
		size_t size = MIN(strspn(digits, "0123456789"), is_long ? 9 : 1);

		if (!size || (is_long && digits[size] != '_'))
			continue;
		SCOPED_FREE char *without =
			xasprintf("%.*s%s", (int)(at + 1 - bare), bare, digits + size + is_long);
		SCOPED_BUF whole = {0};
		SCOPED_BUF shortened = {0};

		if (demangle_bare(&whole, bare, DEMANGLE_SIGNATURE) &&
		    demangle_bare(&shortened, without, DEMANGLE_SIGNATURE) &&
		    bytes_equal(buf_bytes(&whole), buf_bytes(&shortened))) {
			buf_printf(out, "#%ld",
				   2 + (is_long ? strtol(digits, NULL, 10) % INT32_MAX
						: *digits - '0'));
			return;
		}
	}
}

static bool demangle_cxx_or_rust(struct buf *out, const char *mangled, enum demangle_form form)
{
	/* Clones (.cold, .isra.0, .llvm.123) go by their function's name. Rust has ".." inside. */
	const char *hash = find_rust_hash(mangled), *from = hash ? hash : mangled;
	size_t size = (size_t)(from - mangled) + strcspn(from, ".@");
	SCOPED_FREE char *bare = xstrndup(mangled, size);

	if (size > LONGEST_MANGLED || !demangle_bare(out, bare, form))
		return false;
	if (form == DEMANGLE_SIGNATURE && hash && ends_in_rust_closure(mangled, hash))
		buf_printf(out, "#%.*s", RUST_HASH_SHOWN, hash + strlen("17h"));
	if (starts_with(bare, "_ZZ"))
		put_local_number(out, bare);
	return true;
}

static bool choose_demangler(struct buf *out, const char *mangled, enum language language,
			     enum demangle_form form)
{
	if (language == LANGUAGE_ADA)
		return demangle_ada(out, mangled);
	if (language == LANGUAGE_OCAML)
		return demangle_ocaml(out, mangled, form);
	if (starts_with(mangled, "_Z") || starts_with(mangled, "_R"))
		return demangle_cxx_or_rust(out, mangled, form);
	if (starts_with(mangled, "_D"))
		return demangle_d(out, mangled, form);
	return *mangled == 'L' && demangle_java(out, mangled);
}

bool demangle_as(struct buf *out, const char *mangled, enum language language,
		 enum demangle_form form)
{
	size_t start = out->size;

	if (!choose_demangler(out, mangled, language, form)) {
		out->size = start;
		return false;
	}
	if (ends_with(mangled, "@plt"))
		buf_puts(out, "@plt");
	return true;
}

/* Overloads start with the same identifiers. Outside a namespace, the second is a parameter's. */
uint64_t demangle_family(const char *mangled)
{
	if (*mangled != '_')
		return hash_bytes(mangled, ocaml_length_without_stamp(mangled));
	const char *at = mangled + strspn(mangled, "_DZNrVKRO");
	bool is_nested = mangled[1] == 'D' || memchr(mangled, 'N', (size_t)(at - mangled));
	uint64_t hash = 0;

	if (at[0] == 'S' && islower((unsigned char)at[1])) {
		hash = (uint64_t)at[1];
		at += 2;
	}
	hash_identifiers(at, is_nested ? SIZE_MAX : 1, &hash);
	return hash;
}
