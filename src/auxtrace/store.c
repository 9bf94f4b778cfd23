#include "auxtrace/store.h"

enum { OVERLAP_PROBE_SIZE = 64, OVERLAP_TRIES = 16 };

/* The buffers of one ring, as indexes in recording.aux_buffers. */
struct stream_index {
	VEC(size_t) by_offset;
	bool is_unsorted;
	struct bytes last_unannounced;
};

static uint64_t key_of(int32_t cpu, int32_t tid)
{
	return cpu != ID_UNKNOWN ? map_key_pair(0, (uint32_t)cpu) : map_key_pair(1, (uint32_t)tid);
}

static const struct aux_buffer *buffer_at(const struct trace_store *store,
					  const struct stream_index *stream, size_t position)
{
	return &store->recording->aux_buffers.items[stream->by_offset.items[position]];
}

static uint64_t end_of(uint64_t offset, uint64_t size)
{
	return offset + MIN(size, ~offset);
}

static void index_new_buffers(struct trace_store *store)
{
	for (size_t i = store->is_claimed.count; i < store->recording->aux_buffers.count; i++) {
		const struct aux_buffer *buffer = &store->recording->aux_buffers.items[i];
		union map_value *slot = map_slot(&store->streams, key_of(buffer->cpu, buffer->tid));
		struct stream_index *stream = slot->pointer;

		if (!stream)
			slot->pointer = stream = NEW(struct stream_index);
		else if (buffer_at(store, stream, stream->by_offset.count - 1)->offset >
			 buffer->offset)
			stream->is_unsorted = true;
		vec_push(&stream->by_offset, i);
		vec_push(&store->is_claimed, false);
		store->allowance += 8 * (uint64_t)buffer->data.size;
	}
}

uint64_t store_stream_key(struct trace_store *store, const struct fragment *fragment)
{
	uint64_t of_thread = key_of(ID_UNKNOWN, fragment->tid);

	index_new_buffers(store);
	return map_get(&store->streams, of_thread) ? of_thread
						   : key_of(fragment->cpu, fragment->tid);
}

static int by_offset(const void *left, const void *right, void *buffers)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const struct aux_buffer *all = buffers;

	return all[a].offset != all[b].offset ? COMPARE(all[a].offset, all[b].offset)
					      : COMPARE(a, b);
}

static struct stream_index *find_stream(struct trace_store *store, const struct fragment *fragment)
{
	struct stream_index *stream = map_get(&store->streams, store_stream_key(store, fragment));

	if (stream && stream->is_unsorted) {
		qsort_r(stream->by_offset.items, stream->by_offset.count, sizeof(size_t), by_offset,
			store->recording->aux_buffers.items);
		stream->is_unsorted = false;
	}
	return stream;
}

/* A buffer is padded to eight bytes, so it counts only up to where the next one starts. */
static uint64_t buffer_end(const struct trace_store *store, const struct stream_index *stream,
			   size_t position)
{
	const struct aux_buffer *buffer = buffer_at(store, stream, position);
	uint64_t end = end_of(buffer->offset, buffer->data.size);

	return position + 1 < stream->by_offset.count
		       ? MIN(end, buffer_at(store, stream, position + 1)->offset)
		       : end;
}

/* The position of the first buffer that ends after `offset`. */
static size_t first_reaching(const struct trace_store *store, const struct stream_index *stream,
			     uint64_t offset)
{
	return COUNT_LEADING(i, stream->by_offset.count, buffer_end(store, stream, i) <= offset);
}

bool store_reaches(struct trace_store *store, const struct fragment *fragment)
{
	const struct stream_index *stream = find_stream(store, fragment);

	return !fragment->size ||
	       (stream && buffer_end(store, stream, stream->by_offset.count - 1) >=
				  end_of(fragment->offset, fragment->size));
}

static void append(struct held_trace *trace, struct bytes more)
{
	if (!trace->bytes.size) {
		trace->bytes = more;
		return;
	}
	if (!trace->joined.size)
		buf_put_bytes(&trace->joined, trace->bytes);
	buf_put_bytes(&trace->joined, more);
	trace->bytes = buf_bytes(&trace->joined);
}

bool store_claim(struct trace_store *store, const struct fragment *fragment, uint64_t offset,
		 uint64_t end, struct held_trace *trace)
{
	const struct stream_index *stream = find_stream(store, fragment);

	trace->joined.size = trace->bytes.size = 0;
	trace->offset = end;
	for (size_t at = stream ? first_reaching(store, stream, offset) : 0;
	     stream && at < stream->by_offset.count; at++) {
		const struct aux_buffer *buffer = buffer_at(store, stream, at);
		uint64_t from = MAX(offset, buffer->offset);
		uint64_t to = MIN(end, buffer_end(store, stream, at));

		if (from >= end || (trace->bytes.size && from != offset))
			break;
		if (to - from > store->allowance)
			return false;
		store->allowance -= to - from;
		if (!trace->bytes.size && to > from)
			trace->offset = from;
		trace->reference = buffer->reference;
		append(trace, bytes_of(buffer->data.data + (from - buffer->offset), to - from));
		offset = to;
	}
	return true;
}

void store_announce(struct trace_store *store, const struct fragment *fragment)
{
	const struct stream_index *stream = find_stream(store, fragment);
	uint64_t end = end_of(fragment->offset, fragment->size);

	if (!stream || !fragment->size)
		return;
	for (size_t at = first_reaching(store, stream, fragment->offset);
	     at < stream->by_offset.count && buffer_at(store, stream, at)->offset < end; at++)
		store->is_claimed.items[stream->by_offset.items[at]] = true;
}

/* Two snapshots that were taken close together share trace. */
static size_t overlap(struct bytes earlier, struct bytes later)
{
	while (earlier.size && !earlier.data[earlier.size - 1])
		earlier.size--;
	for (int tries = 0;
	     tries < OVERLAP_TRIES && MIN(earlier.size, later.size) >= OVERLAP_PROBE_SIZE;
	     tries++) {
		const uint8_t *found =
			memmem(earlier.data, earlier.size, later.data, OVERLAP_PROBE_SIZE);

		if (!found)
			break;
		size_t size = earlier.size - (size_t)(found - earlier.data);

		if (size <= later.size && memcmp(found, later.data, size) == 0)
			return size;
		earlier = bytes_of(found + 1, size - 1);
	}
	return 0;
}

void store_each_unannounced(struct trace_store *store,
			    void (*visit)(void *context, const struct aux_buffer *buffer),
			    void *context)
{
	index_new_buffers(store);
	for (size_t i = 0; i < store->is_claimed.count; i++) {
		struct aux_buffer buffer = store->recording->aux_buffers.items[i];
		struct stream_index *stream =
			map_get(&store->streams, key_of(buffer.cpu, buffer.tid));

		if (store->is_claimed.items[i])
			continue;
		size_t repeated = overlap(stream->last_unannounced, buffer.data);

		stream->last_unannounced = buffer.data;
		buffer.data = bytes_of(buffer.data.data + repeated, buffer.data.size - repeated);
		buffer.offset += repeated;
		if (buffer.data.size)
			visit(context, &buffer);
	}
}

void store_free(struct trace_store *store)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&store->streams, entry));) {
		struct stream_index *stream = entry->value.pointer;

		vec_free(&stream->by_offset);
		free(stream);
	}
	map_free(&store->streams);
	vec_free(&store->is_claimed);
}
