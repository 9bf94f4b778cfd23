#include "stack/namesakes.h"

#include "base/buf.h"
#include "base/intern.h"

const char *path_tail(const char *path, size_t count)
{
	const char *at = path + strlen(path);

	while (at > path && (at[-1] != '/' || --count))
		at--;
	return at;
}

/* Of the byte before `at`. A component's start sorts first, so equal tails are neighbours. */
static int rank_before(const char *path, const char *at)
{
	return at == path ? 0 : at[-1] == '/' ? 1 : 2 + (unsigned char)at[-1];
}

/* Compares from the end, and counts the components that are the same. */
static int compare_tails(const char *a, const char *b, size_t *common)
{
	const char *in_a = a + strlen(a), *in_b = b + strlen(b);

	for (*common = 0;; in_a--, in_b--) {
		int left = rank_before(a, in_a), right = rank_before(b, in_b);

		*common += left <= 1 && right <= 1;
		if (left != right || !left)
			return left - right;
	}
}

static int by_tail(const void *left, const void *right)
{
	const struct tailed_path *a = left, *b = right;
	size_t common;

	return compare_tails(a->path, b->path, &common);
}

void paths_find_tails(struct tailed_path *paths, size_t count)
{
	size_t with_previous = 0, with_next;

	if (count)
		qsort(paths, count, sizeof(*paths), by_tail);
	for (size_t first = 0, end = 0; first < count; with_previous = with_next) {
		while (++end < count &&
		       !compare_tails(paths[first].path, paths[end].path, &with_next))
			continue;
		with_next = end < count ? with_next : 0;
		for (; first < end; first++)
			*paths[first].tail =
				path_tail(paths[first].path, MAX(with_previous, with_next) + 1);
	}
}

bool name_is_placeholder(const char *name)
{
	return !*name || *name == '(' || (ends_with(name, ">") && !ends_with(name, "init>"));
}

/* A class file knows only the name of its source, which by custom lies in its package's folder. */
static const char *path_in_package(const struct function *function, struct arena *arena)
{
	const char *name = function->name, *method = strrchr(name, '.');
	const char *class = method ? memrchr(name, '.', (size_t)(method - name)) : NULL;

	if (!class || !streq(function->language, "java") || strchr(function->file, '/'))
		return function->file;
	char *path = arena_printf(arena, "%.*s/%s", (int)(class - name), name, function->file);

	for (ptrdiff_t i = 0; i < class - name; i++)
		path[i] = path[i] == '.' ? '/' : path[i];
	return path;
}

static void shorten_files(struct function *const *functions, size_t count, struct arena *arena)
{
	SCOPED_VEC VEC(struct tailed_path) paths = {0};

	for (size_t i = 0; i < count; i++) {
		struct function *function = functions[i];

		if (!function->file)
			continue;
		if (function->path == function->file)
			function->path = path_in_package(function, arena);
		vec_push(&paths, (struct tailed_path){function->path, &function->short_file});
	}
	paths_find_tails(paths.items, paths.count);
}

static void put_place_in_label(struct function *function, struct buf *label, struct arena *arena)
{
	label->size = 0;
	buf_printf(label, "%s (%s", function->name, function->file ? function->short_file : "?");
	if (function->first_line)
		buf_printf(label, ":%u", function->first_line);
	buf_putc(label, ')');
	if (!streq(buf_string(label), function->label))
		function->label = arena_strdup(arena, buf_string(label));
}

void namesakes_label(struct function *const *functions, size_t count, struct arena *arena)
{
	SCOPED(intern_free) struct intern names = {0};
	SCOPED_VEC VEC(uint32_t) bearers = {0};
	SCOPED_BUF label = {0};

	shorten_files(functions, count, arena);
	for (size_t i = 0; i < count; i++) {
		uint32_t name = intern_add_string(&names, functions[i]->name);

		++*vec_slot(&bearers, name);
	}
	for (size_t i = 0; i < count; i++) {
		struct function *function = functions[i];

		if ((function->file || function->first_line) &&
		    (name_is_placeholder(function->name) ||
		     bearers.items[intern_add_string(&names, function->name)] > 1))
			put_place_in_label(function, &label, arena);
	}
}

size_t namesake_match_place(const struct function *function, const char *text)
{
	const char *tail = function->file ? function->path : "?";
	SCOPED_FREE char *line = xasprintf(":%u)", function->first_line);

	while (starts_with(text, " (")) {
		size_t length = strlen(" (") + strlen(tail);

		if (starts_with(text + strlen(" ("), tail) &&
		    (text[length] == ')' || starts_with(text + length, line)))
			return length + (text[length] == ')' ? 1 : strlen(line));
		if (!(tail = strchr(tail, '/')))
			break;
		tail++;
	}
	return 0;
}
