/* The part of a line that names its thread and CPU, kept for as long as it stays the same. */
#pragma once

#include "output/script/script.h"

struct task_text {
	struct buf text;
	uint64_t style;
	uint32_t comm;
	int32_t pid, tid, cpu;
};

/* All zeroes is empty. */
struct task_texts {
	struct task_text by_thread[64];
};

typedef void task_text_fn(const struct script_printer *printer,
			  const struct resolved_event *resolved, uint64_t style, struct buf *text);

/* `style` is all else that `render` goes by. */
static inline void task_texts_put(struct task_texts *texts, task_text_fn *render,
				  const struct script_printer *printer,
				  const struct resolved_event *resolved, uint64_t style,
				  struct buf *out)
{
	const struct event *event = resolved->event;
	struct task_text *task =
		&texts->by_thread[(uint32_t)event->tid % COUNT_OF(texts->by_thread)];

	if (UNLIKELY(task->tid != event->tid || task->pid != event->pid ||
		     task->cpu != event->cpu || task->comm != resolved->comm ||
		     task->style != style || !task->text.data)) {
		*task = (struct task_text){task->text, style,      resolved->comm,
					   event->pid, event->tid, event->cpu};
		task->text.size = 0;
		render(printer, resolved, style, &task->text);
		buf_reserve(&task->text, BUF_SLACK);
	}
	buf_put_slack(out, buf_bytes(&task->text));
}

static inline void task_texts_free(struct task_texts *texts)
{
	for (size_t i = 0; i < COUNT_OF(texts->by_thread); i++)
		buf_free(&texts->by_thread[i].text);
}
