#include "language/v8/code_search.h"

#include "base/clock.h"

/* WebAssembly has no headers, nor has a copy of the builtins. */
#define BARREN_NS (250 * NS_PER_MS)

enum {
	PAGE = 4096,
	LARGEST_CODE = 2 << 20,
	HEADER_ALIGNMENT = 16,
	CODE_KIND_MASK = 0xf,
	MOST_BARREN_PAGES = 1 << 16,
};

void v8_code_search_free(struct v8_code_search *search)
{
	map_free(&search->barren_pages);
}

/* An InstructionStream and its Code point at each other. */
static bool read_code(struct v8_heap *heap, v8_tagged stream, struct v8_code *code)
{
	const struct v8_layout *layout = heap->layout;

	if (v8_read(heap, stream, &code->stream) != V8_INSTRUCTION_STREAM ||
	    v8_read(heap, v8_field(&code->stream, V8_WRAPPED), &code->object) != V8_CODE ||
	    v8_field(&code->object, layout->code_stream) != stream)
		return false;
	code->start = v8_field(&code->object, layout->code_start);
	code->size = v8_field32(&code->object, layout->code_size);
	code->kind = v8_field32(&code->object, layout->code_flags) & CODE_KIND_MASK;
	return code->start - stream < V8_HEAD_BYTES && code->size <= LARGEST_CODE;
}

static bool is_header(struct v8_heap *heap, const v8_tagged *words)
{
	return v8_is_pointer(words[0]) && v8_is_pointer(words[1]) &&
	       v8_type_of_map(heap, words[0]) == V8_INSTRUCTION_STREAM;
}

bool v8_code_is_absent(const struct v8_code_search *search, uint64_t pc, uint64_t now)
{
	const union map_value *since = map_find(&search->barren_pages, pc - pc % PAGE);

	return since && now - since->number < BARREN_NS;
}

/* The last one before `pc`, or 0. */
static v8_tagged find_header(struct v8_code_search *search, struct v8_heap *heap, uint64_t pc,
			     uint64_t now)
{
	uint64_t first = pc - pc % PAGE, page = first;
	v8_tagged words[PAGE / sizeof(v8_tagged)];
	bool has_later = false;

	for (; first - page < LARGEST_CODE && !v8_code_is_absent(search, page, now) &&
	       target_read(heap->memory, page, words, PAGE);
	     page -= PAGE) {
		for (uint64_t end = PAGE; end; end -= HEADER_ALIGNMENT) {
			uint64_t at = end - HEADER_ALIGNMENT;

			if (!is_header(heap, &words[at / sizeof(v8_tagged)]))
				continue;
			if (page + at < pc)
				return page + at + 1;
			has_later = true;
		}
	}
	if (search->barren_pages.count > MOST_BARREN_PAGES)
		v8_code_search_free(search);
	while (!has_later && page != first)
		map_slot(&search->barren_pages, page += PAGE)->number = now;
	return 0;
}

bool v8_code_find(struct v8_code_search *search, struct v8_heap *heap, uint64_t pc, uint64_t now,
		  struct v8_code *code)
{
	return read_code(heap, find_header(search, heap, pc, now), code) &&
	       pc - code->start < code->size;
}
