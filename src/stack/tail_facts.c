/* Tail calls as a recording carries them: FACT_TAIL_CALLS, at the caller's return address. */
#include "stack/tail_path.h"
#include "unwind/bounds.h"

static const char *path_from(const struct image *caller, const struct image *image)
{
	return image == caller ? "" : image->key.path;
}

static void put_code(struct buf *out, const char *path, uint64_t offset)
{
	buf_put(out, path, strlen(path) + 1);
	buf_put_uleb128(out, offset);
}

/* Generated code is one function for each mapping: only a pointer leads there. */
struct tail_callee tail_callee_of(const struct code *code)
{
	struct image_symbol symbol = {.start = code->offset};

	if (code->name || code->image->key.kind == IMAGE_ANONYMOUS)
		return (struct tail_callee){.image = code->image};
	if (!image_find_symbol(code->image, code->offset, &symbol))
		bounds_of(code->image, code->offset, &symbol);
	return (struct tail_callee){code->image, symbol.start, symbol.size};
}

void tail_facts_encode(struct buf *out, struct locations *locations, const uint32_t *run,
		       uint32_t count)
{
	const struct image *caller = locations_get(locations, run[count + 1])->code.image;
	struct tail_callee callee = tail_callee_of(&locations_get(locations, run[0])->code);

	buf_putc(out, FACT_TAIL_CALLS);
	put_code(out, path_from(caller, callee.image), callee.offset);
	for (uint32_t i = count; i; i--) {
		const struct location *frame = locations_get(locations, run[i]);

		put_code(out, path_from(caller, frame->code.image), frame->code.offset);
		buf_putc(out, !(frame->flags & LOCATION_UNPLACED));
	}
}

static struct image *find_image(const struct tail_question *question, const char *name,
				struct tail_path *path)
{
	if (!*name)
		return question->caller->code.image;
	if (streq(name, question->callee->code.image->key.path))
		return question->callee->code.image;
	path->asked_for_images = true;
	const image_list *images = question->list_images(question->context);

	vec_each(image, images)
		if (streq(name, (*image)->key.path))
			return *image;
	return NULL;
}

static bool read_frames(const struct tail_question *question, struct cursor *in,
			struct tail_path *path)
{
	while (cursor_left(in)) {
		struct tail_frame frame = {.image = find_image(question, cursor_string(in), path)};

		frame.offset = cursor_uleb128(in);
		frame.is_placed = cursor_u8(in) & 1;
		if (in->failed || !frame.image || path->frames.count == MOST_TAIL_FRAMES)
			return false;
		vec_push(&path->frames, frame);
	}
	return true;
}

bool tail_facts_find(const struct tail_question *question, const struct tail_callee *callee,
		     struct tail_path *path)
{
	struct image *caller = question->caller->code.image;

	for (const struct image_fact *fact =
		     image_find_facts(caller, location_offset(question->caller));
	     fact; fact = fact->earlier) {
		struct cursor in = cursor_over(fact->data, false);

		if (cursor_u8(&in) != FACT_TAIL_CALLS ||
		    !streq(cursor_string(&in), path_from(caller, callee->image)) ||
		    cursor_uleb128(&in) != callee->offset)
			continue;
		if (read_frames(question, &in, path))
			return true;
		path->frames.count = 0;
	}
	return false;
}
