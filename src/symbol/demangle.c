#include "symbol/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/alloc.h"

/*
 * Of libiberty only these two are used, which neither allocate nor exit. Its header would bring
 * in declarations that clash with ours.
 */
typedef void demangle_callback(const char *text, size_t size, void *context);
int cplus_demangle_v3_callback(const char *mangled, int options, demangle_callback *callback,
			       void *context);
int rust_demangle_callback(const char *mangled, int options, demangle_callback *callback,
			   void *context);

enum {
	DMGL_PARAMS = 1 << 0,
	DMGL_ANSI = 1 << 1,
	DMGL_RET_DROP = 1 << 6,
	DMGL_NO_RECURSE_LIMIT = 1 << 18,

	/* Its usual limit is 1 KB, which templates pass. It needs 100 bytes of stack for each. */
	LONGEST_MANGLED = 8 << 10,

	/* Back references let a short name grow exponentially. */
	LONGEST_DEMANGLED = 256 << 10
};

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
	for (const char *at = mangled; (at = strstr(at, "17h")); at++) {
		if (strspn(at + 3, "0123456789abcdef") == 16 && at[19] == 'E')
			return at;
	}
	return NULL;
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

bool demangle(struct buf *out, const char *mangled, enum demangle_form form)
{
	if (!starts_with(mangled, "_Z") && !starts_with(mangled, "_R"))
		return false;

	/* Clones (.cold, .isra.0, .llvm.123) go by their function's name. Rust has ".." inside. */
	const char *hash = find_rust_hash(mangled), *from = hash ? hash : mangled;
	size_t size = (size_t)(from - mangled) + strcspn(from, ".@");
	SCOPED_FREE char *bare = xstrndup(mangled, size);
	struct collector collector = {.out = out, .start = out->size};
	int options = DMGL_ANSI | (form == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_RET_DROP : 0);

	if (size > LONGEST_MANGLED || !run_demanglers(&collector, bare, options)) {
		out->size = collector.start;
		return false;
	}
	if (ends_with(mangled, "@plt"))
		buf_puts(out, "@plt");
	return true;
}
