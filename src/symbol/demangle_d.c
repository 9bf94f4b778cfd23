#include <ctype.h>

#include "base/alloc.h"
#include "symbol/demangle.h"

enum { MOST_STEPS = 16 << 20 };

/* libiberty's. It takes memory from our xmalloc() and from this, so running out ends as usual. */
char *dlang_demangle(const char *mangled, int options);
void *xrealloc(void *old, size_t size);

void *xrealloc(void *old, size_t size)
{
	return xreallocarray(old, size, 1);
}

/* How far back the reference after a Q points: in base 26, with the last digit in lower case. */
static size_t back_distance(const char *digits)
{
	size_t distance = 0;

	for (; isupper((unsigned char)*digits) && distance < LONGEST_MANGLED; digits++)
		distance = distance * 26 + (size_t)(*digits - 'A');
	return islower((unsigned char)*digits) ? distance * 26 + (size_t)(*digits - 'a') : 0;
}

/*
 * libiberty cannot be stopped, so its work is estimated beforehand. It reads a type again for each
 * reference to it, and may read a function's type twice, with all that is nested in it.
 */
static bool is_affordable(const char *mangled)
{
	uint32_t steps[LONGEST_MANGLED + 1] = {0}; /* for all before each position */
	uint16_t ends[LONGEST_MANGLED] = {0}; /* a type ends before the first reference to it */
	size_t identifier_end = 0, number = 0;
	unsigned depth = 0;

	for (size_t at = 0; mangled[at]; at++) {
		char letter = mangled[at];
		size_t back = letter == 'Q' ? back_distance(mangled + at + 1) : 0;
		uint64_t total = steps[at] + (UINT64_C(1) << depth);

		if (back && back <= at && !isdigit((unsigned char)mangled[at - back])) {
			uint16_t *end = &ends[at - back];

			*end = *end ? *end : (uint16_t)at;
			total += steps[*end] - steps[at - back];
		}
		if (total > MOST_STEPS)
			return false;
		steps[at + 1] = (uint32_t)total;
		if (at >= identifier_end && isdigit((unsigned char)letter)) {
			number = MIN(number * 10 + (size_t)(letter - '0'), LONGEST_MANGLED);
			continue;
		}
		identifier_end = number ? at + number : identifier_end;
		number = 0;
		if (at >= identifier_end && strchr("FUW", letter))
			depth++;
		else if (at >= identifier_end && strchr("XYZ", letter) && depth)
			depth--;
	}
	return true;
}

/* Of "geo.Ring!(int).turn(int) const". Template arguments follow a '!'. */
static size_t length_without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	if (!at || strchr(at, '.'))
		return strlen(name);
	for (size_t depth = 1; depth && at > name;) {
		at--;
		depth = depth + (*at == ')') - (*at == '(');
	}
	return at > name && at[-1] != '!' ? (size_t)(at - name) : strlen(name);
}

bool demangle_d(struct buf *out, const char *mangled, enum demangle_form form)
{
	SCOPED_FREE char *bare = xstrndup(mangled, strcspn(mangled, ".@"));
	SCOPED_FREE char *name = strlen(bare) <= LONGEST_MANGLED && is_affordable(bare)
					 ? dlang_demangle(bare, 0)
					 : NULL;

	if (name)
		buf_put(out, name,
			form == DEMANGLE_NAME ? length_without_parameters(name) : strlen(name));
	return name;
}
