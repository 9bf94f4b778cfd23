#include "record/file/call_writer.h"

#include "object/image_facts.h"
#include "stack/tail_facts.h"
#include "symbol/fold.h"

void call_writer_restart(struct call_writer *calls, struct writer *writer)
{
	calls->writer = writer;
	vec_free(&calls->is_stack_done);
	map_free(&calls->written_folds);
	intern_free(&calls->written_tail_calls);
}

static void write_fact(struct call_writer *calls, struct image *image, uint64_t offset,
		       struct bytes fact)
{
	struct image_symbol_event event = {
		.path = image->key.path,
		.build_id = image_names_id(image, image_build_id(image)),
		.start = offset,
		.fact = fact,
	};

	writer_put_image_symbol(calls->writer, &event);
}

void call_writer_add_location(struct call_writer *calls, struct locations *locations,
			      const struct code *code)
{
	if (code->image->key.kind != IMAGE_FILE)
		return;
	const struct fold *fold =
		symbolizer_find_fold(locations_symbolizer(locations), code->image, code->offset);
	SCOPED_BUF fact = {0};

	if (!fold || map_slot(&calls->written_folds, (uintptr_t)fold)->number++)
		return;
	for (uint32_t i = 0; i < fold->count; i++) {
		fact.size = 0;
		buf_putc(&fact, FACT_FOLDED_NAME);
		buf_put(&fact, fold->members[i].symbol, strlen(fold->members[i].symbol) + 1);
		write_fact(calls, code->image, fold->start, buf_bytes(&fact));
	}
}

static void add_tail_calls(struct call_writer *calls, struct locations *locations,
			   const uint32_t *run, uint32_t count)
{
	uint32_t caller_id = run[count + 1], known = intern_count(&calls->written_tail_calls);
	const struct location *caller = locations_get(locations, caller_id);
	SCOPED_BUF key = {0};

	buf_put(&key, &caller_id, sizeof(caller_id));
	tail_facts_encode(&key, locations, run, count);
	if (intern_add(&calls->written_tail_calls, key.data, key.size) == known)
		write_fact(calls, caller->code.image, location_offset(caller),
			   bytes_of(key.data + sizeof(caller_id), key.size - sizeof(caller_id)));
}

void call_writer_add_stack(struct call_writer *calls, struct locations *locations,
			   uint32_t stack_id)
{
	bool *is_done = vec_slot(&calls->is_stack_done, stack_id);

	if (LIKELY(*is_done))
		return;
	*is_done = true;
	struct stack stack = locations_stack(locations, stack_id);
	uint32_t count = 0;

	for (uint32_t i = 1; i < stack.count; i++) {
		if (locations_get(locations, stack.locations[i])->flags & LOCATION_TAIL_CALL) {
			count++;
		} else if (count || locations_get(locations, stack.locations[i - 1])->member) {
			/* Without frames, it tells a reader that this call is worth a look. */
			add_tail_calls(calls, locations, &stack.locations[i - count - 1], count);
			count = 0;
		}
	}
}
