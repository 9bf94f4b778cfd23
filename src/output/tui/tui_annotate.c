/* The browser's view of one function's source lines and instructions. */
#include "output/tui/tui_state.h"
#include "stack/frames.h"

struct annotate_view {
	struct view view;
	uint64_t function; /* its identity; it may be inlined in the one that is shown */
	struct listing_style style;
	struct scroll scroll;
	bool was_placed;
	uint64_t address; /* of the chosen instruction, as lines come and go above it; or 0 */

	struct annotation annotation;
	struct listing listing;
};

#define ANNOTATE_OF(base) CONTAINER_OF(base, struct annotate_view, view)

static bool holds(const struct tui *tui, const struct sampled_function *sampled, uint64_t identity)
{
	vec_each(site, &sampled->sites)
		for (struct frame_walk at =
			     walk_frames(tui->locations, stack_of_one(&site->location), FROM_LEAF);
		     frame_next(&at);)
			if (tui_function_identity(tui, at.frame.function) == identity)
				return true;
	return false;
}

static const struct annotated_instruction *instruction_on(const struct annotate_view *self,
							  size_t line)
{
	const struct listing_line *lines = self->listing.lines.items;

	if (line >= self->listing.lines.count || !lines[line].is_instruction)
		return NULL;
	return &self->annotation.instructions.items[lines[line].instruction];
}

static size_t line_of(const struct annotate_view *self, uint64_t address)
{
	for (size_t line = self->listing.lines.count; line--;)
		if (instruction_on(self, line) && instruction_on(self, line)->address <= address)
			return line;
	return 0;
}

static void go_to(const struct tui *tui, struct annotate_view *self, size_t line)
{
	size_t height = (size_t)tui->body_height;

	self->scroll.at = line;
	if (line - self->scroll.top >= height)
		self->scroll.top = line - MIN(line, height / 2);
}

static uint64_t heat_on(const struct annotate_view *self, size_t line)
{
	const struct annotated_instruction *each = instruction_on(self, line);

	return each ? each->self.period + each->calls.period : 0;
}

/* The hottest line that is cooler than `line`, or as hot and later. It wraps round. */
static size_t next_hot_line(const struct annotate_view *self, size_t line)
{
	uint64_t limit = heat_on(self, line);
	size_t next = 0, hottest = 0;

	for (size_t i = 0; i < self->listing.lines.count; i++) {
		uint64_t heat = heat_on(self, i);

		if (heat > heat_on(self, hottest))
			hottest = i;
		if (heat > heat_on(self, next) && (heat < limit || (heat == limit && i > line)))
			next = i;
	}
	return next ? next : hottest;
}

static void list(const struct tui *tui, struct annotate_view *self)
{
	listing_free(&self->listing);
	if (self->annotation.instructions.count)
		listing_build(&self->listing, &self->annotation, tui->whole, self->style);
	if (self->address)
		self->scroll.at = line_of(self, self->address);
}

static void load(struct tui *tui, struct view *view)
{
	struct annotate_view *self = ANNOTATE_OF(view);
	SCOPED(sampled_functions_free) struct sampled_functions all;

	if (!tui->symbolizer)
		tui->symbolizer = annotation_symbolizer(tui->profile->keys.session);
	annotation_free(&self->annotation);
	sampled_functions_collect(&all, tui->profile, &tui->histogram.options);
	vec_each(sampled, &all.functions)
		if (!self->annotation.instructions.count && holds(tui, sampled, self->function))
			annotation_build(&self->annotation, sampled, tui->symbolizer,
					 &tui->options.annotate);
	list(tui, self);
	if (!self->was_placed)
		go_to(tui, self, next_hot_line(self, 0));
	self->was_placed = true;
}

static void draw_jump(struct tui *tui, const struct annotate_view *self, size_t from, size_t to)
{
	int x = (int)self->listing.gutter - 1 - self->scroll.sideways;

	for (size_t line = MIN(from, to); x >= 0 && line <= MAX(from, to); line++)
		if (line - self->scroll.top < (size_t)tui->body_height)
			terminal_put(tui->terminal,
				     (struct terminal_field){1 + (int)(line - self->scroll.top), x,
							     1, COLOUR_YELLOW | LOOK_BOLD, 0},
				     line == from || line == to ? "+" : "|");
}

static void draw(struct tui *tui, struct view *view)
{
	struct annotate_view *self = ANNOTATE_OF(view);
	struct scroll *scroll = &self->scroll;
	size_t count = self->listing.lines.count;

	if (!count) {
		tui_put_line(tui, 1, COLOUR_FAINT, 0, "This function has no samples here.");
		return;
	}
	scroll_settle(scroll, count, tui->body_height);
	for (size_t i = scroll->top; i < MIN(count, scroll->top + (size_t)tui->body_height); i++)
		tui_put_line(tui, 1 + (int)(i - scroll->top),
			     i == scroll->at ? LOOK_REVERSE : self->listing.lines.items[i].colour,
			     scroll->sideways, self->listing.lines.items[i].text);
	/* The function's name stays in sight. */
	if (scroll->top && scroll->at != scroll->top)
		tui_put_line(tui, 1, LOOK_BOLD, 0, self->listing.lines.items[0].text);
	const struct annotated_instruction *chosen = instruction_on(self, scroll->at);

	self->address = chosen ? chosen->address : 0;
	if (chosen && chosen->target_index != NO_ID)
		draw_jump(tui, self, scroll->at, line_of(self, chosen->target));
}

/* A call through the PLT goes on to the function of that name, wherever that is. */
static void follow_call(struct tui *tui, const char *target)
{
	SCOPED_FREE char *name =
		xstrndup(target, strlen(target) - (ends_with(target, "@plt") ? 4 : 0));

	vec_each(entry, &tui->histogram.entries) {
		const struct function *function =
			entry->function == NO_ID
				? NULL
				: locations_function(tui->locations, entry->function);

		if (function && !function->inlined && streq(function->name, name)) {
			tui_push(tui,
				 annotate_view_new(tui_function_identity(tui, entry->function)));
			return;
		}
	}
	tui_say(tui, "%s has no samples", name);
}

static void follow(struct tui *tui, struct annotate_view *self)
{
	const struct listing_line *line = &self->listing.lines.items[self->scroll.at];

	if (line->instruction == NO_ID)
		return;
	const struct annotated_instruction *each =
		&self->annotation.instructions.items[line->instruction];

	if (!line->is_instruction)
		go_to(tui, self, line_of(self, each->address));
	else if (each->target_index != NO_ID)
		go_to(tui, self, line_of(self, each->target));
	else if (each->target_name)
		follow_call(tui, each->target_name);
}

static void find_from(struct tui *tui, struct annotate_view *self, size_t first)
{
	size_t count = self->listing.lines.count;

	for (size_t i = first; self->view.search.size && i < first + count; i++)
		if (strcasestr(self->listing.lines.items[i % count].text,
			       buf_string(&self->view.search))) {
			go_to(tui, self, i % count);
			return;
		}
}

static bool press(struct tui *tui, struct view *view, int key)
{
	struct annotate_view *self = ANNOTATE_OF(view);

	if (!self->listing.lines.count)
		return false;
	if (key == PRESS_TAB) {
		go_to(tui, self, next_hot_line(self, self->scroll.at));
	} else if (key == PRESS_ENTER || key == PRESS_RIGHT) {
		follow(tui, self);
	} else if (key == 'n') {
		find_from(tui, self, self->scroll.at + 1);
	} else if (key == 's' || key == '#') {
		self->style.hides_source ^= key == 's';
		self->style.shows_counts ^= key == '#' && !tui->options.table->is_live;
		list(tui, self);
	} else {
		return scroll_press(&self->scroll, key, self->listing.lines.count,
				    tui->body_height);
	}
	return true;
}

static void search(struct tui *tui, struct view *view)
{
	find_from(tui, ANNOTATE_OF(view), ANNOTATE_OF(view)->scroll.at);
}

static void annotate_view_free(struct view *view)
{
	struct annotate_view *self = ANNOTATE_OF(view);

	annotation_free(&self->annotation);
	listing_free(&self->listing);
	free(self);
}

struct view *annotate_view_new(uint64_t function_identity)
{
	static const char hints[] =
		"Tab: next hottest  Enter: follow  s: source  #: counts  /: search  q: back";
	struct annotate_view *self = NEW(struct annotate_view);

	self->view =
		(struct view){hints, load, draw, press, search, NULL, .free = annotate_view_free};
	self->function = function_identity;
	return &self->view;
}
