#include "symbol/symbolizer.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "symbol/debug_info.h"

/* What is known of one image. It serves one thread at a time. */
struct image_names {
	struct namer *namer; /* NULL if names stay mangled */
	bool sought_debug_info;
	struct debug_info *debug_info;
	source_frames scratch;
	struct arena results;
};

struct symbolizer {
	unsigned detail;
	pthread_mutex_t lock;
	struct map images; /* by the image's address */
};

struct symbolizer *symbolizer_new(unsigned detail)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	symbolizer->detail = detail;
	pthread_mutex_init(&symbolizer->lock, NULL);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&symbolizer->images, entry));) {
		struct image_names *names = entry->value.pointer;

		debug_info_close(names->debug_info);
		namer_free(names->namer);
		vec_free(&names->scratch);
		arena_free(&names->results);
		free(names);
	}
	map_free(&symbolizer->images);
	pthread_mutex_destroy(&symbolizer->lock);
	free(symbolizer);
}

static struct image_names *names_of(struct symbolizer *symbolizer, struct image *image)
{
	pthread_mutex_lock(&symbolizer->lock);
	union map_value *slot = map_slot(&symbolizer->images, (uintptr_t)image);
	struct image_names *names = slot->pointer;

	if (!names) {
		slot->pointer = names = NEW(struct image_names);
		names->namer = symbolizer->detail & SYMBOL_MANGLED ? NULL : namer_new(image);
	}
	pthread_mutex_unlock(&symbolizer->lock);
	return names;
}

/* A live image's file may change, before, during and after this. */
static void secure_frames(struct image_names *names, struct image *image)
{
	vec_each(frame, &names->scratch) {
		if (frame->function)
			frame->function = arena_strdup(&names->results, frame->function);
		if (frame->file)
			frame->file = arena_strdup(&names->results, frame->file);
	}
	if (!image_is_intact(image))
		names->scratch.count = 0;
}

/* Fills `scratch` with at least the real function's frame, which has no name yet. */
static void find_frames(struct image_names *names, unsigned detail, struct image *image,
			uint64_t offset)
{
	uint64_t address;

	names->scratch.count = 0;
	if (detail & (SYMBOL_INLINES | SYMBOL_LINES) && image_address_of(image, offset, &address) &&
	    image_is_intact(image)) {
		if (!names->sought_debug_info)
			names->debug_info =
				debug_info_open(image, names->namer, detail & SYMBOL_LINES);
		names->sought_debug_info = true;
		if (names->debug_info)
			debug_info_find(names->debug_info, address, detail & SYMBOL_INLINES,
					&names->scratch);
		if (image_is_live(image))
			secure_frames(names, image);
	}
	if (!names->scratch.count)
		vec_push(&names->scratch, (struct source_frame){0});
}

struct symbol_result symbolizer_lookup(struct symbolizer *symbolizer, struct image *image,
				       uint64_t offset)
{
	struct image_names *names = names_of(symbolizer, image);
	source_frames *frames = &names->scratch;
	struct image_symbol symbol = {0};

	find_frames(names, symbolizer->detail, image, offset);
	if (image_find_symbol(image, offset, &symbol))
		vec_last(frames)->function =
			names->namer ? namer_show(names->namer, symbol.name) : symbol.name;
	return (struct symbol_result){
		arena_copy(&names->results, frames->items, frames->count * sizeof(*frames->items)),
		(uint32_t)frames->count, symbol.start, symbol.size};
}
