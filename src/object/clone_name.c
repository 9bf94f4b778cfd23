/* Compilers name the parts and copies of a function by suffixes: "parse.part.0.cold". */
#include <ctype.h>

#include "object/symbol_table.h"

static bool is_at(const char *dot, const char *word)
{
	if (!starts_with(dot + 1, word))
		return false;
	const char *after = dot + 1 + strlen(word);

	/* Go's names have dots too, but no number after one. */
	if (*after == '.')
		return isdigit((unsigned char)after[1]);
	return !*after && !streq(word, "part");
}

static const char *find_suffix(const char *name, const char *const *words, size_t count)
{
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
		for (size_t i = 0; i < count; i++)
			if (is_at(dot, words[i]))
				return dot;
	return NULL;
}

struct bytes clone_stem(const char *name)
{
	static const char *const words[] = {
		"cold",     "warm",       "eh",   "__part", "part",        "isra", "constprop",
		"lto_priv", "localalias", "llvm", "__uniq", "specialized", "abi0"};
	const char *suffix = find_suffix(name, words, COUNT_OF(words));

	return bytes_of(name, suffix ? (size_t)(suffix - name) : strlen(name));
}

bool clone_is_moved_part(const char *name)
{
	static const char *const words[] = {"cold", "warm", "eh", "__part"};

	return find_suffix(name, words, COUNT_OF(words));
}
