#include "output/export/folded.h"

#include "base/escape.h"

struct line {
	const char *text;
	uint64_t count;
};

/* Appends a name so that it stays one frame on one line. */
static void folded_put_name(struct buf *out, const char *name)
{
	for (;; name++) {
		size_t length = strcspn(name, ";");

		escape_text(out, bytes_of(name, length));
		name += length;
		if (!*name)
			return;
		buf_puts(out, "\\x3b");
	}
}

void folded_put_stack(struct buf *out, struct places *places, struct stack stack)
{
	if (stack_end_is_cut(stack.end))
		buf_puts(out, ";[cut]");
	for (uint32_t i = stack.count; i--;) {
		struct frames frames = places_frames(places, stack.places[i]);

		for (uint32_t j = frames.count; j--;) {
			const struct function *function =
				places_function(places, frames.items[j].function);

			buf_putc(out, ';');
			folded_put_name(out, function->name);
			if (function->inlined)
				buf_puts(out, "_[i]");
			else if (function->kind == FUNCTION_KERNEL)
				buf_puts(out, "_[k]");
			else if (function->kind == FUNCTION_JIT)
				buf_puts(out, "_[j]");
		}
	}
}

static void put_row(struct buf *out, const struct sort_keys *keys, struct profile_row row)
{
	SCOPED_BUF value = {0};

	for (const struct sort_column *column = keys->columns; column < keys->columns + keys->count;
	     column++) {
		value.size = 0;
		sort_keys_put(keys, column, row.values[column->slot], &value);
		buf_puts(out, column > keys->columns ? ";" : "");
		folded_put_name(out, buf_string(&value));
	}
	folded_put_stack(out, keys->session->places,
			 places_stack(keys->session->places, row.stack));
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

void folded_write(struct profile *profile, uint32_t kind, bool by_period, struct sink *sink)
{
	const struct session *session = profile->keys.session;
	SCOPED(intern_free) struct intern texts = {0};
	bool in_microseconds = kind != NO_ID && session->kinds.items[kind].desc->is_wall_clock;
	VEC(struct line) lines = {0};
	SCOPED_BUF text = {0};

	places_name_all(session->places, session->options.jobs);
	for (uint32_t i = 0; i < profile_row_count(profile); i++) {
		struct profile_row row = profile_row(profile, i);

		if (row.kind != kind)
			continue;
		text.size = 0;
		put_row(&text, &profile->keys, row);
		uint32_t id = intern_add_string(&texts, buf_string(&text));
		struct line *line = vec_slot(&lines, id);

		line->text = intern_string(&texts, id);
		line->count +=
			by_period || in_microseconds ? row.weight.period : row.weight.samples;
	}
	vec_sort(&lines, by_text);
	vec_each(line, &lines) {
		buf_puts(&sink->buf, line->text);
		buf_putc(&sink->buf, ' ');
		buf_put_dec(&sink->buf, in_microseconds ? (line->count + NS_PER_US / 2) / NS_PER_US
							: line->count);
		buf_putc(&sink->buf, '\n');
		sink_commit(sink);
	}
	vec_free(&lines);
}
