/* Names of generated code that wait for their time. All zeroes is empty. */
#include "machine/machine_state.h"

static bool is_before(const struct due_name *a, const struct due_name *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void name_queue_add(struct name_queue *queue, uint64_t time, int32_t pid, struct code_name *name)
{
	struct due_name due = {time, queue->added++, pid, name};
	size_t at = queue->heap.count;

	vec_push(&queue->heap, due);
	for (; at && is_before(&due, &queue->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		queue->heap.items[at] = queue->heap.items[(at - 1) / 2];
	queue->heap.items[at] = due;
}

bool name_queue_take(struct name_queue *queue, uint64_t now, struct due_name *due)
{
	struct due_name *heap = queue->heap.items;

	if (!queue->heap.count || heap[0].time > now)
		return false;
	size_t count = --queue->heap.count, at = 0;

	*due = heap[0];
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &heap[count]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	return true;
}
