/*
 * JavaScript's frames in V8. All its code keeps frame pointers, so the work is to name the frames:
 * compiled ones by the Code object at their address, and interpreted ones by their bytecode.
 */
#include "language/v8/reader.h"

static void *load(struct elf_file *file, struct error *err)
{
	struct v8_layout *layout = NEW(struct v8_layout);

	if (v8_layout_read(layout, file, err))
		return layout;
	free(layout);
	return NULL;
}

static void *attach(const void *layout, struct language_process *process)
{
	struct v8_reader *self = NEW(struct v8_reader);

	self->cache.library.heap = (struct v8_heap){layout, .memory = &process->memory};
	return self;
}

static void detach(void *instance)
{
	struct v8_reader *self = instance;

	v8_cache_free(&self->cache);
	vec_free(&self->frames.list);
	map_free(&self->sites);
	free(self);
}

static enum foreign_step step(void *instance, struct language_sample *sample,
			      struct foreign_frame *frame)
{
	struct v8_reader *self = instance;
	const struct v8_frame *noted =
		v8_frames_note(&self->frames, self->cache.library.heap.layout, frame);

	if (!noted)
		return FOREIGN_PASSES;
	if (self->frames.list.count == 1)
		v8_cache_begin(&self->cache, sample);
	return v8_step(self, noted, frame);
}

static void finish(void *instance, struct language_sample *sample)
{
	struct v8_reader *self = instance;

	v8_name_frames(self, sample);
	self->frames.list.count = 0;
}

const struct language_provider v8_provider = {
	"javascript", V8_SYMBOL, load, free, attach, detach, .step = step, .finish = finish,
};
