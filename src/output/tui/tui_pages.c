/* The browser's plain pages: help, warnings, and the lists to choose a thread or an event from. */
#include <inttypes.h>

#include "base/escape.h"
#include "output/tui/tui_state.h"
#include "stack/frames.h"

struct item {
	char *text;
	char *label; /* of a thread */
	uint32_t value;
	struct weight weight;
};

struct page {
	struct view view;
	const char *heading;
	VEC(struct item) items;
	struct scroll scroll;
	void (*fill)(const struct tui *tui, struct page *page);   /* before each drawing; or NULL */
	void (*choose)(struct tui *tui, const struct item *item); /* NULL if it is only read */
};

#define PAGE_OF(base) CONTAINER_OF(base, struct page, view)

static void page_clear(struct page *page)
{
	vec_each(item, &page->items) {
		free(item->text);
		free(item->label);
	}
	vec_free(&page->items);
}

static void page_free(struct view *view)
{
	page_clear(PAGE_OF(view));
	free(PAGE_OF(view));
}

/* A page that is only read has no cursor: its first line moves. */
static size_t position_count(const struct tui *tui, const struct page *page)
{
	size_t height = (size_t)tui->body_height - 1;

	return page->choose ? page->items.count : MAX(page->items.count, height) - height + 1;
}

static void draw(struct tui *tui, struct view *view)
{
	struct page *page = PAGE_OF(view);

	if (page->fill) {
		page_clear(page);
		page->fill(tui, page);
	}
	scroll_settle(&page->scroll, position_count(tui, page), tui->body_height - 1);
	size_t top = page->choose ? page->scroll.top : page->scroll.at;

	tui_put_line(tui, 1, LOOK_BOLD, 0, page->heading);
	for (size_t i = top; i < MIN(page->items.count, top + (size_t)tui->body_height - 1); i++)
		tui_put_line(tui, 2 + (int)(i - top),
			     page->choose && i == page->scroll.at ? LOOK_REVERSE : 0,
			     page->scroll.sideways, page->items.items[i].text);
}

static bool press(struct tui *tui, struct view *view, int key)
{
	struct page *page = PAGE_OF(view);

	if (scroll_press(&page->scroll, key, position_count(tui, page), tui->body_height - 1))
		return true;
	if (key == PRESS_ENTER && page->choose)
		page->choose(tui, &page->items.items[page->scroll.at]);
	if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == PRESS_LEFT || key == 'q' ||
	    key == '?')
		tui_pop(tui);
	return true;
}

static struct page *page_new(const char *heading)
{
	struct page *page = NEW(struct page);

	page->view = (struct view){"Up, Down: move  q: back", .draw = draw, .press = press,
				   .free = page_free};
	page->heading = heading;
	return page;
}

struct view *help_view_new(void)
{
	static const char *const lines[] = {
		"Arrows j k PgUp PgDn g G  move           < >  scroll sideways",
		"Esc  go back, end a search or a zoom     q    go back, or quit",
		"/    search                              w    warnings: what is missing",
		"a    annotate the function               f    flame graph",
		"t    zoom to the row's thread, or out    T    choose among all threads",
		"d    zoom to its library, or out         e    another event",
		"p    pause sonde top",
		"",
		"Table",
		"Enter Right Left  open or close callers and callees",
		"E    open all that is 0.5% or more       C    close all",
		"s    sort by the next column (*)         r    reverse the order (^)",
		"#    sample counts",
		"",
		"Flame graph (yellow: user, red: kernel, cyan: inlined, green: JIT)",
		"Enter  zoom in        i  invert          n    next match",
		"",
		"Annotation (> a jump's target, ^ v a jump up or down)",
		"Tab  next hottest instruction            Enter  follow a jump or a call",
		"s    source lines     #  sample counts   n    next match",
	};
	struct page *page = page_new("Keys");

	for (size_t i = 0; i < COUNT_OF(lines); i++)
		vec_push(&page->items, (struct item){.text = xstrdup(lines[i])});
	return &page->view;
}

static void add_wrapped(struct page *page, const char *text, size_t width)
{
	for (const char *lead = "- "; *text; lead = "  ") {
		size_t length = strnlen(text, width);
		const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

		if (space)
			length = (size_t)(space - text) + 1;
		while ((text[length] & 0xc0) == 0x80)
			length++;
		vec_push(&page->items,
			 (struct item){.text = xasprintf("%s%.*s", lead, (int)length, text)});
		text += length;
	}
}

static void fill_with_notes(const struct tui *tui, struct page *page)
{
	size_t width = (size_t)MAX(tui->width - 2, 1);

	vec_each(note, &tui->notes) {
		SCOPED_BUF text = {0};

		escape_text(&text, bytes_of_string(*note));
		add_wrapped(page, buf_string(&text), width);
	}
	if (!tui->notes.count)
		add_wrapped(page,
			    "Nothing: no record is lost, and hardly a stack is cut or unnamed.",
			    width);
}

struct view *notes_view_new(void)
{
	struct page *page = page_new("What is missing from this profile");

	page->fill = fill_with_notes;
	return &page->view;
}

static void zoom_to_thread(struct tui *tui, const struct item *item)
{
	free(tui->thread_label);
	tui->thread_label = xstrdup(item->label);
	tui->tid = (int32_t)item->value;
	tui_reload(tui);
}

static bool has_function(const struct tui *tui, struct stack stack, uint32_t function)
{
	for (struct frame_walk at = walk_frames(tui->locations, stack, WITHOUT_CUT);
	     frame_next(&at);)
		if (at.frame.function == function)
			return true;
	return false;
}

static bool counts_for(const struct tui *tui, struct profile_row row,
		       const struct histogram_entry *entry)
{
	const struct sort_keys *keys = &tui->profile->keys;

	if (row.kind != tui->kind || !entry)
		return row.kind == tui->kind;
	return memcmp(row.values, entry->sample_values,
		      (keys->sample_count - 1) * sizeof(uint64_t)) == 0 &&
	       (!sort_keys_has(keys, "symbol") || entry->function == NO_ID ||
		has_function(tui, locations_stack(tui->locations, row.stack), entry->function));
}

static int heaviest_first(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
						    : COMPARE(a->value, b->value);
}

static void list_threads(const struct tui *tui, struct page *page,
			 const struct histogram_entry *entry)
{
	SCOPED(intern_free) struct intern tids = {0};
	SCOPED_BUF label = {0};

	for (uint32_t i = 0; i < profile_row_count(tui->profile); i++) {
		struct profile_row row = profile_row(tui->profile, i);
		uint64_t thread = row.values[tui_thread_column(tui)->slot];
		uint32_t tid = (uint32_t)(thread >> 32);

		if (!counts_for(tui, row, entry))
			continue;
		uint32_t index = intern_add(&tids, &tid, sizeof(tid));
		struct item *item = vec_slot(&page->items, index);

		/* Rows are in order of time, so the thread ends up with its latest name. */
		label.size = 0;
		buf_printf(&label, "%d:", (int32_t)tid);
		escape_text(&label, bytes_of_string(session_comm(tui->profile->keys.session,
								 (uint32_t)thread)));
		free(item->label);
		item->label = xstrdup(buf_string(&label));
		item->value = tid;
		weight_add(&item->weight, row.weight);
	}
	vec_sort(&page->items, heaviest_first);
	vec_each(item, &page->items)
		item->text = xasprintf("%7.2f%%  %s", weight_percent(item->weight, tui->whole),
				       item->label);
}

void tui_choose_thread(struct tui *tui, const struct histogram_entry *entry)
{
	struct page *page = page_new("Enter zooms to a thread");

	page->choose = zoom_to_thread;
	list_threads(tui, page, entry);
	if (page->items.count > 1) {
		tui_push(tui, &page->view);
		return;
	}
	if (page->items.count)
		zoom_to_thread(tui, page->items.items);
	page_free(&page->view);
}

static void switch_to_event(struct tui *tui, const struct item *item)
{
	tui->kind = item->value;
	tui_reload(tui);
}

void tui_choose_event(struct tui *tui)
{
	const struct session *session = tui->profile->keys.session;
	struct page *page = page_new("     Samples  Event (Enter shows it)");

	page->choose = switch_to_event;
	for (uint32_t kind = 0; kind < session_kinds(session)->count; kind++) {
		const struct event_kind *event = session_kind(session, kind);
		struct buf text = {0};

		if (weight_is_zero(event_kind_weight(event)))
			continue;
		if (kind == tui->kind)
			page->scroll.at = page->items.count;
		buf_printf(&text, "%12" PRIu64 "  ", event->samples);
		escape_text(&text, bytes_of_string(event->name));
		vec_push(&page->items, (struct item){.text = buf_string(&text), .value = kind});
	}
	if (page->items.count > 1) {
		tui_push(tui, &page->view);
		return;
	}
	tui_say(tui, "No other event has samples");
	page_free(&page->view);
}
