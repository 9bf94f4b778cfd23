#include "symbol/symbolizer.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "symbol/namer.h"

/* What is known of one image. It serves one thread at a time. */
struct image_names {
	struct namer *namer;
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

		namer_free(names->namer);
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
		names->namer = namer_new(image);
	}
	pthread_mutex_unlock(&symbolizer->lock);
	return names;
}

struct symbol_result symbolizer_lookup(struct symbolizer *symbolizer, struct image *image,
				       uint64_t offset)
{
	struct image_names *names = names_of(symbolizer, image);
	struct source_frame *frame = ARENA_NEW(&names->results, struct source_frame);
	struct image_symbol symbol = {0};

	if (image_find_symbol(image, offset, &symbol))
		frame->function = symbolizer->detail & SYMBOL_MANGLED
					  ? symbol.name
					  : namer_show(names->namer, symbol.name);
	return (struct symbol_result){frame, 1, symbol.start, symbol.size};
}
