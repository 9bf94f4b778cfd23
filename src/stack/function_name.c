#include "stack/function_name.h"

#include <ctype.h>

#include "symbol/fold.h"

size_t name_without_clone_suffix(const char *name)
{
	static const char *const suffixes[] = {" [clone ", ".isra.",     ".constprop.",
					       ".part.",   ".lto_priv.", ".llvm.",
					       ".__uniq.", ".cold.",     ".specialized."};
	size_t length = strlen(name) - (ends_with(name, ".cold") ? strlen(".cold") : 0);

	/* The first of several names must not come to stand for them all. */
	if (strstr(name, FOLDED_NAME_SEPARATOR))
		return strlen(name);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);
		const char *after = found ? found + strlen(suffixes[i]) : "";

		/* Go's names have dots too, but no number after one. */
		if (*after == '.' || (*after >= '0' && *after <= '9'))
			length = MIN(length, (size_t)(found - name));
	}
	return length;
}

/* "(int) const" and "#2", but not "(int)::{lambda()#1}::operator()", which is another function. */
static bool only_tells_overload(const char *rest)
{
	size_t depth = 0;

	if (*rest != '(')
		return *rest == '#' && !strchr(rest, ':');
	do
		depth = depth + (*rest == '(') - (*rest == ')');
	while (*++rest && depth);
	return !strpbrk(rest, ":.");
}

/* A table has an address where not even the function's bounds are known. */
static bool is_at_address(const struct function *function, const char *text, const char *separators)
{
	char *end;

	return !function->named && !function->size && starts_with(text, "0x") &&
	       isxdigit((unsigned char)text[2]) && strtoull(text, &end, 16) == function->start &&
	       strchr(separators, *end);
}

static bool is_name(const struct function *function, const char *name, const char *text,
		    const char *separators)
{
	static const char inlined[] = " (inlined)";
	size_t same = 0;

	if (text[0] == '[' && text[1] && starts_with(text + 2, "] "))
		text += strlen("[.] ");
	while (name[same] && name[same] == text[same])
		same++;
	const char *end = text + same;

	if (function->inlined && starts_with(end, inlined))
		end += strlen(inlined);
	if (!same || !(strchr(separators, *end) || starts_with(end, FOLDED_NAME_SEPARATOR)))
		return is_at_address(function, text, separators);
	return !name[same] || only_tells_overload(name + same) ||
	       name_without_clone_suffix(name) == same;
}

static bool is_any_name(const struct function *function, const char *text, const char *separators)
{
	const char *rest = function->name;

	if (is_name(function, rest, text, separators))
		return true;
	for (const char *end; (end = strstr(rest, FOLDED_NAME_SEPARATOR));) {
		SCOPED_FREE char *one = xstrndup(rest, (size_t)(end - rest));

		if (is_name(function, one, text, separators))
			return true;
		rest = end + strlen(FOLDED_NAME_SEPARATOR);
	}
	return rest != function->name && is_name(function, rest, text, separators);
}

/* Another command may have shown all the names of a function whose call site tells here. */
bool function_is_named(const struct function *function, const char *text, const char *separators)
{
	while (!is_any_name(function, text, separators)) {
		const char *next = strstr(text, FOLDED_NAME_SEPARATOR);

		if (!next)
			return false;
		text = next + strlen(FOLDED_NAME_SEPARATOR);
	}
	return true;
}
