#include "output/report/annotate_text.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"

enum {
	SHARE_WIDTH = 8,
	MOST_HOT_LINES = 10,
	TAB_WIDTH = 4,
};

struct writer {
	struct listing *listing;
	const struct annotation *annotation;
	struct listing_style style;
	struct buf text;
};

static void end_line(struct writer *writer, enum colour colour, uint32_t instruction)
{
	escape_text_in_place(&writer->text, 0);
	vec_push(&writer->listing->lines,
		 (struct listing_line){
			 .text = arena_strdup(&writer->listing->arena, buf_string(&writer->text)),
			 .colour = colour,
			 .instruction = instruction,
		 });
	writer->text.size = 0;
}

static void put_share(struct writer *writer, struct weight part, struct weight whole)
{
	if (!part.samples)
		buf_fill(&writer->text, ' ', SHARE_WIDTH);
	else if (writer->style.shows_counts)
		buf_put_dec_padded(&writer->text, part.samples, SHARE_WIDTH, ' ');
	else
		buf_printf(&writer->text, "%*.2f%%", SHARE_WIDTH - 1, weight_percent(part, whole));
}

/* Returns the colour that the line deserves. */
static enum colour put_shares(struct writer *writer, struct weight self, struct weight calls)
{
	const struct annotation *annotation = writer->annotation;

	put_share(writer, self, annotation->self);
	if (annotation->calls.samples)
		put_share(writer, calls, annotation->calls);
	buf_puts(&writer->text, "  ");
	return colour_of_percent(weight_percent(self, annotation->self));
}

static void put_heading(struct writer *writer, const char *heading)
{
	end_line(writer, COLOUR_NONE, NO_ID);
	buf_printf(&writer->text, "    Self%s  %s",
		   writer->annotation->calls.samples ? "   Calls" : "", heading);
	end_line(writer, COLOUR_BOLD, NO_ID);
}

static void put_title(struct writer *writer, struct weight whole)
{
	const struct annotation *annotation = writer->annotation;

	buf_printf(&writer->text, "%s in %s: %.2f%% self", annotation->name,
		   annotation->is_source ? annotation->lines.items->file : annotation->dso_path,
		   weight_percent(annotation->self, whole));
	if (annotation->calls.samples)
		buf_printf(&writer->text, ", %.2f%% in its calls",
			   weight_percent(annotation->calls, whole));
	end_line(writer, COLOUR_BOLD, NO_ID);
	vec_each(note, &annotation->notes) {
		buf_printf(&writer->text, "note: %s", *note);
		end_line(writer, COLOUR_YELLOW, NO_ID);
	}
}

static void put_source(struct writer *writer, const struct annotated_line *line)
{
	struct buf *out = &writer->text;

	buf_printf(out, line->number ? "%s:%u" : "%s:?", path_basename(line->file), line->number);
	if (line->text) {
		buf_puts(out, "  ");
		for (const char *at = line->text + strspn(line->text, " \t"); *at; at++)
			buf_putc(out, *at == '\t' ? ' ' : *at);
	}
	if (line->inlined)
		buf_printf(out, "  (inlined %s)", line->inlined);
}

static uint64_t heat(struct weight self, struct weight calls)
{
	return self.period + calls.period;
}

struct hot_line {
	const struct annotated_line *line;
	uint32_t instruction;
	uint64_t instruction_heat;
};

static int hottest_first(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;
	uint64_t first = a->line ? heat(a->line->self, a->line->calls) : 0;
	uint64_t second = b->line ? heat(b->line->self, b->line->calls) : 0;

	return first != second ? COMPARE(second, first) : COMPARE(a->instruction, b->instruction);
}

static void put_hot_lines(struct writer *writer)
{
	const struct annotation *annotation = writer->annotation;
	SCOPED_VEC VEC(struct hot_line) lines = {0};

	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		const struct annotated_instruction *each = &annotation->instructions.items[i];

		if (each->line != NO_ID &&
		    heat(each->self, each->calls) > vec_slot(&lines, each->line)->instruction_heat)
			lines.items[each->line] =
				(struct hot_line){&annotation->lines.items[each->line], i,
						  heat(each->self, each->calls)};
	}
	vec_sort(&lines, hottest_first);
	for (size_t i = 0; i < MIN(lines.count, MOST_HOT_LINES) && lines.items[i].line; i++) {
		const struct annotated_line *line = lines.items[i].line;

		if (i == 0)
			put_heading(writer, "Hottest source lines");
		enum colour colour = put_shares(writer, line->self, line->calls);

		put_source(writer, line);
		end_line(writer, colour, lines.items[i].instruction);
	}
}

static void put_instruction(struct writer *writer, uint32_t index, int digits)
{
	const struct annotated_instruction *each = &writer->annotation->instructions.items[index];
	enum colour colour = put_shares(writer, each->self, each->calls);
	int direction = each->target_index == NO_ID ? ' ' : each->target_index > index ? 'v' : '^';

	writer->listing->gutter = writer->text.size;
	buf_printf(&writer->text, "%c %*" PRIx64 ": %c %s", each->is_target ? '>' : ' ', digits,
		   each->address, direction, each->text ? each->text : "?");
	if (each->target_name)
		buf_printf(&writer->text, " <%s>", each->target_name);
	end_line(writer, colour, index);
	vec_last(&writer->listing->lines)->is_instruction = true;
}

static void put_instructions(struct writer *writer)
{
	const struct annotation *annotation = writer->annotation;
	int digits = (67 - __builtin_clzll(vec_last(&annotation->instructions)->address | 1)) / 4;
	uint32_t previous = NO_ID;

	put_heading(writer, annotation->has_code ? "Instructions" : "Addresses");
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		uint32_t line = annotation->instructions.items[i].line;

		if (line != previous && line != NO_ID && !writer->style.hides_source) {
			put_shares(writer, (struct weight){0}, (struct weight){0});
			buf_puts(&writer->text, "  ");
			put_source(writer, &annotation->lines.items[line]);
			end_line(writer, COLOUR_CYAN, NO_ID);
		}
		previous = line;
		put_instruction(writer, i, digits);
	}
}

/* It keeps its indentation, which may be its meaning. */
static void put_source_line(struct writer *writer, uint32_t index)
{
	const struct annotation *annotation = writer->annotation;
	const struct annotated_line *line =
		&annotation->lines.items[annotation->instructions.items[index].line];
	enum colour colour = put_shares(writer, line->self, line->calls);

	buf_printf(&writer->text, line->number ? "%5u  " : "    ?  ", line->number);
	for (const char *at = line->text; at && *at; at++)
		buf_fill(&writer->text, *at == '\t' ? ' ' : *at, *at == '\t' ? TAB_WIDTH : 1);
	end_line(writer, colour, index);
	vec_last(&writer->listing->lines)->is_instruction = true;
}

static void put_source_lines(struct writer *writer)
{
	const struct annotated_instruction *lines = writer->annotation->instructions.items;

	put_heading(writer, " Line");
	for (uint32_t i = 0; i < writer->annotation->instructions.count; i++) {
		if (i && lines[i - 1].address && lines[i].address > lines[i - 1].address + 1 &&
		    writer->annotation->lines.items[lines[i].line].text) {
			put_shares(writer, (struct weight){0}, (struct weight){0});
			buf_puts(&writer->text, "  ...");
			end_line(writer, COLOUR_FAINT, NO_ID);
		}
		put_source_line(writer, i);
	}
}

void listing_build(struct listing *listing, const struct annotation *annotation,
		   struct weight whole, struct listing_style style)
{
	struct writer writer = {listing, annotation, .style = style};

	*listing = (struct listing){0};
	put_title(&writer, whole);
	put_hot_lines(&writer);
	if (annotation->is_source)
		put_source_lines(&writer);
	else
		put_instructions(&writer);
	buf_free(&writer.text);
}

void listing_free(struct listing *listing)
{
	vec_free(&listing->lines);
	arena_free(&listing->arena);
}
