#include "record/stat/omission.h"

#include "base/escape.h"

enum { MOST_NAMES = 8 };

static void put_programs(struct buf *out, const string_list *programs)
{
	for (size_t i = 0; i < MIN(programs->count, MOST_NAMES); i++) {
		buf_puts(out, i ? " and " : "without ");
		escape_text(out, bytes_of_string(programs->items[i]));
	}
	if (programs->count > MOST_NAMES)
		buf_printf(out, " and %zu more", programs->count - MOST_NAMES);
	for (size_t i = 0; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = '?';
}

const char *stat_omission_describe(const struct escapes *escapes, bool may_lack_threads,
				   const char *before, struct arena *arena)
{
	SCOPED_BUF what = {0};
	SCOPED_BUF why = {0};

	if (escapes && escapes->programs.count) {
		put_programs(&what, &escapes->programs);
		buf_puts(&why,
			 "; the kernel takes the counters away from a program that is set-uid "
			 "or unreadable, and from all that it starts; run as the program's "
			 "owner, or count a cgroup with -G");
	}
	if (escapes && escapes->may_be_more) {
		buf_printf(&what, "%sperhaps without set-uid programs", what.size ? " and " : "");
		buf_puts(&why,
			 "; sonde could not follow every exec, for want of locked memory, open "
			 "files or CPU time");
	}
	if (may_lack_threads) {
		buf_printf(&what, "%sperhaps without some threads", what.size ? " and " : "");
		buf_puts(&why,
			 "; threads started and ended faster than sonde could attach to them, "
			 "or it ran out of open files");
	}
	buf_put_bytes(&what, buf_bytes(&why));
	if (!what.size)
		return NULL;
	return before && streq(before, buf_string(&what)) ? before
							  : arena_strdup(arena, buf_string(&what));
}
