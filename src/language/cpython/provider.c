/*
 * CPython keeps its frames on the heap, where no copy of the stack has them. So they are sighted at
 * the moment of the sample, here or in BPF, and named and placed once the native chain is known.
 */
#include "language/cpython/place.h"
#include "language/cpython/walk.h"

struct runtime {
	struct cpython_build build;
	struct cpython_eval_loop loop;
};

struct instance {
	struct cpython_process process;
	struct cpython_walker walker;
	struct cpython_placer placer;
};

static void *load(struct elf_file *file, struct error *err)
{
	struct runtime found;

	if (!cpython_identify(file, &found.build, err))
		return NULL;
	if (!cpython_eval_loop_find(&found.loop, file, &found.build.layout)) {
		cpython_eval_loop_free(&found.loop);
		error_set(err, "this build of CPython hides its eval loop");
		return NULL;
	}
	struct runtime *runtime = NEW(struct runtime);

	*runtime = found;
	return runtime;
}

static void unload(void *loaded)
{
	struct runtime *runtime = loaded;

	cpython_eval_loop_free(&runtime->loop);
	free(runtime);
}

static void *attach(const void *loaded, struct language_process *host)
{
	const struct runtime *runtime = loaded;
	struct instance *self = NEW(struct instance);

	self->process = (struct cpython_process){&runtime->build, &runtime->build.layout, host,
						 .view.memory = &host->memory};
	self->placer.loop = &runtime->loop;
	return self;
}

static void detach(void *instance)
{
	struct instance *self = instance;

	view_free(&self->process.view);
	cpython_walker_free(&self->walker);
	cpython_placer_free(&self->placer);
	free(self);
}

static void sight(void *instance, struct stopped_thread thread, sighting_words *words)
{
	struct instance *self = instance;

	cpython_walk(&self->walker, &self->process, thread, words);
}

static void finish(void *instance, struct language_sample *sample)
{
	struct instance *self = instance;

	cpython_place(&self->placer, &self->process, sample);
}

const struct language_provider cpython_provider = {
	.language = "python",
	.symbol = CPYTHON_SYMBOL,
	.load = load,
	.unload = unload,
	.attach = attach,
	.detach = detach,
	.sight = sight,
	.finish = finish,
};
