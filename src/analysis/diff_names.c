#include "analysis/diff_names.h"

#include <ctype.h>

#include "base/file.h"
#include "stack/code_filter.h"
#include "stack/frames.h"
#include "symbol/demangle.h"

#define DIGITS "0123456789"

/* Those of a file's images that have code without lasting names. */
struct builds {
	struct build_id first;
	uint64_t code; /* the first fingerprint; perf's recordings have none */
	bool may_differ;
};

enum role {
	ROLE_NATIVE,
	ROLE_SCRIPT,
	ROLE_BUILT_IN,
};

/* `perf inject --jit` makes a file of each piece of generated code. */
static bool is_generated(const struct function *function)
{
	return function->kind == FUNCTION_JIT || starts_with(function->dso, "jitted-");
}

static enum role role_of(const struct function *function)
{
	const char *name = function->name;

	if (function->language ||
	    !MATCHES_ANY(starts_with, name, "Builtins_", "Builtin:", "BytecodeHandler:"))
		return is_generated(function) ? ROLE_SCRIPT : ROLE_NATIVE;
	/* This is the frame of any interpreted function. */
	return ends_with(name, "InterpreterEntryTrampoline") ? ROLE_SCRIPT : ROLE_BUILT_IN;
}

/* Where the hash starts that tells a Rust closure from its siblings in one build; or NULL. */
static const char *closure_hash(const struct function *function)
{
	const char *closure = strstr(function->name, RUST_CLOSURE "#");

	return closure ? closure + strlen(RUST_CLOSURE) : NULL;
}

/*
 * HotSpot names a class that it makes at run time with its address, and a lambda's also with the
 * order of its making: "Main$$Lambda$14/0x00007f32e4000a08.run()".
 */
static void put_without_class_addresses(struct buf *out, const char *name)
{
	while (*name) {
		if (starts_with(name, "$$Lambda$") && isdigit((unsigned char)name[9])) {
			buf_puts(out, "$$Lambda");
			name += 9 + strspn(name + 9, DIGITS);
			if (*name == '/')
				name += 1 + strspn(name + 1, DIGITS "abcdefx");
		} else if (strchr("/.+", *name) && starts_with(name + 1, "0x0000")) {
			name += 3 + strspn(name + 3, DIGITS "abcdef");
		} else {
			buf_putc(out, *name++);
		}
	}
}

static void add_build(struct diff_names *names, struct image *image)
{
	uint32_t file = intern_add_string(&names->files, image->name);
	struct builds *builds = vec_slot(&names->builds, file);
	struct build_id id = *image_build_id(image);
	uint64_t code = image_recorded_code_hash(image);

	builds->first = builds->first.size ? builds->first : id;
	builds->may_differ |= !id.size || !build_id_equal(&id, &builds->first);
	builds->code = builds->code ? builds->code : code;
	builds->may_differ |= code && code != builds->code;
}

static void add_place(struct diff_names *names, const struct function *function, unsigned side)
{
	SCOPED_BUF name = {0};

	put_without_class_addresses(&name, function->name);
	diff_places_add(&names->places, function, buf_string(&name), side);
}

void diff_names_add(struct diff_names *names, struct locations *locations, struct stack stack,
		    unsigned side)
{
	for (uint32_t i = 0; i < stack.count; i++) {
		uint32_t location = stack.locations[i];

		if (*vec_slot(&names->sides, location) & 1u << side)
			continue;
		const struct function *function = own_function(locations, location);
		struct image *image = locations_get(locations, location)->code.image;

		names->sides.items[location] |= (uint8_t)(1u << side);
		*vec_slot(&names->roles, location) = (uint8_t)role_of(function);
		if (function->language)
			add_place(names, function, side);
		else if ((!function->named || closure_hash(function)) &&
			 function->kind == FUNCTION_USER && image)
			add_build(names, image);
	}
}

/* Then its offsets mean the same on both sides. */
static bool has_one_build(const struct diff_names *names, const struct function *function)
{
	uint32_t file = intern_find(&names->files, function->dso, strlen(function->dso));

	return file != NO_ID && !names->builds.items[file].may_differ;
}

void diff_names_free(struct diff_names *names)
{
	intern_free(&names->files);
	vec_free(&names->builds);
	vec_free(&names->roles);
	vec_free(&names->sides);
	diff_places_free(&names->places);
	id_set_free(&names->functions);
}

struct stack diff_lasting_stack(const struct diff_names *names, struct stack stack,
				number_list *kept)
{
	size_t built_ins = 0; /* at the end of `kept` */

	kept->count = 0;
	for (uint32_t i = 0; i < stack.count; i++) {
		enum role role = names->roles.items[stack.locations[i]];

		if (role == ROLE_SCRIPT)
			kept->count -= built_ins;
		built_ins = role == ROLE_BUILT_IN ? built_ins + 1 : 0;
		vec_push(kept, stack.locations[i]);
	}
	return (struct stack){kept->items, (uint32_t)kept->count, stack.end};
}

/* What follows V8's tag and its mark of the tier, as in "JS:*f"; NULL if the name is not V8's. */
static const char *after_v8_tier(const char *name)
{
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};

	for (size_t i = 0; i < COUNT_OF(tags); i++) {
		if (!starts_with(name, tags[i]) || name[strlen(tags[i])] == ':')
			continue;
		name += strlen(tags[i]);
		/* Code entered in mid-loop has an "o" before, and specialized code a "'" after. */
		name += starts_with(name, "o+") || starts_with(name, "o*");
		if (*name && strchr("~^+*", *name))
			name += name[1] == '\'' ? 2 : 1;
		return name;
	}
	return NULL;
}

/* The length of `text` without a last ":123". */
static size_t without_number(const char *text, size_t length)
{
	size_t end = length;

	while (end && isdigit((unsigned char)text[end - 1]))
		end--;
	return end && end < length && text[end - 1] == ':' ? end - 1 : length;
}

/* Of "f /src/app.js:12:7", an edit moves the line, and another checkout the folder. */
static void put_javascript(struct buf *out, const char *name)
{
	const char *slash = strchr(name, '/');
	const char *space = slash ? memrchr(name, ' ', (size_t)(slash - name)) : NULL;
	const char *file = space ? path_basename(name) : name;

	buf_puts(out, "JS:");
	buf_put(out, name, space ? (size_t)(space + 1 - name) : 0);
	buf_put(out, file, without_number(file, without_number(file, strlen(file))));
}

/* Other run times put the tier last: V8 for WebAssembly, OpenJ9, and .NET. */
static void drop_tier_suffix(struct buf *name)
{
	static const struct {
		const char *sign, *tier; /* the sign is somewhere in all names of that run time */
	} suffixes[] = {
		{"JS:", "-liftoff"},
		{"JS:", "-turbofan"},
		{")", "_noOpt"},
		{")", "_cold"},
		{")", "_warm"},
		{")", "_hot"},
		{")", "_very-hot"},
		{")", "_scorching"},
		{"::", "[PreJIT]"},
		{"::", "[MinOptJitted]"},
		{"::", "[QuickJitted]"},
		{"::", "[InstrumentedTier]"},
		{"::", "[InstrumentedTierOptimized]"},
		{"::", "[OptimizedTier1OSR]"},
		{"::", "[OptimizedTier1]"},
		{"::", "[Optimized]"},
	};
	const char *text = buf_string(name);

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (ends_with(text, suffixes[i].tier) && strstr(text, suffixes[i].sign))
			name->size = strlen(text) - strlen(suffixes[i].tier);
}

static void put_generated(struct buf *out, const char *name)
{
	const char *javascript = after_v8_tier(name);

	if (javascript)
		put_javascript(out, javascript);
	else
		put_without_class_addresses(out, name);
	drop_tier_suffix(out);
	out->size = name_without_clone_suffix(buf_string(out));
}

const char *diff_name(const struct diff_names *names, const struct function *function,
		      struct buf *out)
{
	out->size = 0;
	if (!function)
		buf_puts(out, "[unnamed in [unknown]]");
	else if (function->language)
		buf_puts(out, diff_places_label(&names->places, function));
	else if (function->named && is_generated(function))
		put_generated(out, function->name);
	else if (closure_hash(function) && !has_one_build(names, function))
		buf_put(out, function->name, (size_t)(closure_hash(function) - function->name));
	else if (function->named)
		buf_put(out, function->name, name_without_clone_suffix(function->name));
	else if (function->size && has_one_build(names, function))
		buf_puts(out, function->name);
	else
		buf_printf(out, "[unnamed in %s]", function->dso);
	return buf_string(out);
}
