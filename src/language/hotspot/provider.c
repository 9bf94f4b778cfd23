#include "language/hotspot/jvm.h"
#include "language/hotspot/scopes.h"

enum { MOST_KEPT_BYTES = 128 << 20 };

static void *load(struct elf_file *file, struct error *err)
{
	struct hotspot_build *build = NEW(struct hotspot_build);

	if (hotspot_identify(file, build, err))
		return build;
	free(build);
	return NULL;
}

static void *attach(const void *runtime, struct language_process *process)
{
	struct jvm *jvm = NEW(struct jvm);

	jvm->process = process;
	jvm->vm = (struct hotspot_vm){runtime, &process->memory, .bias = process->bias};
	return jvm;
}

static void forget_all(struct jvm *jvm)
{
	code_cache_free(&jvm->code);
	java_methods_free(&jvm->methods);
	landmarks_free(&jvm->landmarks);
	intern_free(&jvm->vm.names);
	jvm->landmarks = (struct landmarks){0};
	jvm->vm.names = (struct intern){0};
	jvm->vm.kept_bytes = 0;
}

static void detach(void *instance)
{
	struct jvm *jvm = instance;

	forget_all(jvm);
	vec_free(&jvm->findings);
	free(jvm);
}

/* Returns whether the JVM has any code yet. */
static bool take_sample(struct jvm *jvm, const struct language_sample *sample)
{
	struct hotspot_vm *vm = &jvm->vm;

	if (jvm->has_sample)
		return jvm->has_started;
	jvm->has_sample = true;
	jvm->is_unpacking = false;
	jvm->findings.count = 0;
	if (!jvm->has_layout && !jvm->process->trouble && !vm->memory->is_refused)
		jvm->has_layout = hotspot_layout_read(vm->build, jvm->process, &vm->layout);
	if (jvm->has_layout && !jvm->has_started)
		jvm->has_started = hotspot_vm_start(vm);
	if (!jvm->has_started)
		return false;
	hotspot_vm_take_sample(vm, sample);
	code_cache_drop_displaced(&jvm->code, vm);
	if (vm->kept_bytes > MOST_KEPT_BYTES)
		forget_all(jvm);
	if (!jvm->code.heaps.count)
		code_cache_open(&jvm->code, vm);
	return true;
}

static enum foreign_step step(void *instance, struct language_sample *sample,
			      struct foreign_frame *frame)
{
	struct jvm *jvm = instance;

	if (take_sample(jvm, sample))
		return jvm_step(jvm, frame);
	if (frame->is_generated && jvm->process->memory.is_gone)
		jvm->process->trouble = "a process ended before it could be read";
	return FOREIGN_PASSES;
}

/* One frame of the finished chain. */
struct naming {
	struct jvm *jvm;
	struct language_sample *sample;
	size_t index;
	struct chain_frame frame;
	const struct finding *found, *ancestor; /* or NULL */
};

static void add_gap(const struct naming *at, const char *why)
{
	language_sample_add_gap(at->sample, at->index, why);
}

static void add_unread(const struct naming *at)
{
	add_gap(at, at->jvm->vm.memory->is_gone
			    ? "the JVM ended before its code could be read"
			    : "the JVM may have replaced the code before it could be read");
}

static void add_stub(const struct naming *at, const char *name)
{
	language_sample_add(at->sample, at->index,
			    &(struct language_function){LANGUAGE_STUB, name, .file = ""}, 0, 0);
}

static void add_method(const struct naming *at, const struct java_method *method, uint32_t line,
		       unsigned flags)
{
	if (method)
		language_sample_add(at->sample, at->index, &method->function, line, flags);
	else
		add_unread(at);
}

static void name_compiled(const struct naming *at, struct code_blob *blob)
{
	struct jvm *jvm = at->jvm;
	struct chain_frame frame = at->frame;
	struct scope_chain scopes;

	if (at->found && at->found->kind == FOUND_DEOPTIMIZED)
		frame = (struct chain_frame){at->found->original_ip, FRAME_RETURN};
	else if (blob_is_deopt_handler(blob, frame.ip))
		add_gap(at, "a deoptimized method's place is in its frame, which the sample lacks");
	scopes_at(&jvm->methods, &jvm->vm, blob, frame, &scopes);
	for (size_t i = 0; i < scopes.count; i++)
		add_method(at, scopes.items[i].method, scopes.items[i].line,
			   (i + 1 < scopes.count ? LANGUAGE_FRAME_INLINED : 0) |
				   (!i && scopes.is_vague ? LANGUAGE_FRAME_VAGUE : 0));
}

static void name_interpreted_method(const struct naming *at, const struct finding *found)
{
	const struct java_method *method =
		java_method_find(&at->jvm->methods, &at->jvm->vm, found->method);

	if (!method) {
		add_unread(at);
		return;
	}
	/* A native method has no bytecodes, and a new frame is at the first. */
	bool has_begun = method->bytecode_size && found->saved_bcp;
	uint64_t live = found->live_bcp - method->bytecodes;
	uint64_t saved = has_begun ? found->saved_bcp - method->bytecodes : 0;

	/* The frame's is as of its latest call, but the register has other uses as well. */
	uint64_t bci = live < method->bytecode_size ? live : saved;

	add_method(at, !has_begun || saved < method->bytecode_size ? method : NULL,
		   java_method_line(method, &at->jvm->vm, (uint32_t)bci), 0);
}

static void name_interpreted(const struct naming *at, const struct code_blob *blob)
{
	if (at->found && at->found->kind == FOUND_INTERPRETED && at->found->method) {
		name_interpreted_method(at, at->found);
		return;
	}
	add_stub(at, blob->name);
	if (at->found && at->found->kind == FOUND_UNFILLED)
		add_gap(at, "deoptimization was still making the frame");
	else
		add_gap(at, "an interpreted method is named by its frame, which the sample lacks");
}

static void name_stub(const struct naming *at, const struct code_blob *blob)
{
	/* The JVM makes frames return to the start of a stub, to which no call leads. */
	const char *name = landmarks_stub_name(&at->jvm->landmarks, &at->jvm->vm, at->frame.ip);

	add_stub(at, name ? name : blob->name);
	if (at->found && at->found->kind == FOUND_FROZEN)
		add_gap(at, "the older frames of a virtual thread were in the heap");
}

static void name_frame(const struct naming *at)
{
	struct code_blob *blob = code_cache_find(&at->jvm->code, &at->jvm->vm, at->frame.ip);

	if (!blob)
		add_unread(at);
	else if (at->found && at->found->kind == FOUND_EDGE)
		add_stub(at, blob_is_nmethod(blob) ? "static call stub" : blob->name);
	else if (blob_is_nmethod(blob))
		name_compiled(at, blob);
	else if (blob->kind == BLOB_INTERPRETER)
		name_interpreted(at, blob);
	else
		name_stub(at, blob);
	if (at->ancestor && blob)
		add_gap(at, "the JVM's code did not show where it returns to");
	if (at->ancestor)
		name_interpreted_method(at, at->ancestor);
}

static void take_finding(struct naming *at, const struct finding *found)
{
	/* The unwinder may have dropped its first try for the kernel's walk. */
	if (found->index == at->index && found->ip == at->frame.ip)
		*(found->kind == FOUND_ANCESTOR ? &at->ancestor : &at->found) = found;
}

static void finish(void *instance, struct language_sample *sample)
{
	struct jvm *jvm = instance;
	size_t count = take_sample(jvm, sample) ? sample->chain->count : 0, next = 0;

	for (size_t i = 0; i < count; i++) {
		struct naming at = {jvm, sample, i, .frame = sample->chain->items[i]};

		for (; next < jvm->findings.count && jvm->findings.items[next].index <= i; next++)
			take_finding(&at, &jvm->findings.items[next]);
		if (code_cache_heap(&jvm->code, at.frame.ip))
			name_frame(&at);
	}
	jvm->has_sample = false;
}

const struct language_provider hotspot_provider = {
	.language = "java",
	.symbol = HOTSPOT_SYMBOL,
	.load = load,
	.unload = free,
	.attach = attach,
	.detach = detach,
	.step = step,
	.finish = finish,
};
