#include "language/hotspot/landmarks.h"

enum { SMALLEST_CODELET = 16, MOST_CODELETS = 1024, MOST_STUBS = 4096 };

void landmarks_free(struct landmarks *landmarks)
{
	vec_free(&landmarks->stretches);
	vec_free(&landmarks->stubs);
}

static void survey_codelet(const struct hotspot_cpu *cpu, const struct machine_code *codelet,
			   const char *description, stretch_list *stretches)
{
	const uint64_t start = codelet->address, end = start + codelet->bytes.size;

	if (starts_with(description, "deoptimization entry"))
		stretch_add(stretches, start, end, STRETCH_DEOPT);
	else if (contains(description, "method entry point") &&
		 !cpu->find_entry(codelet, stretches))
		stretch_add(stretches, start, end, STRETCH_INTRINSIC);
	else
		cpu->find_exits(codelet, stretches);
}

/* It is a queue of codelets: one for each bytecode, and for each way to enter or resume a method.
 */
static void survey_interpreter(struct hotspot_vm *vm, stretch_list *stretches)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t queue = target_word(vm->memory, layout->at.interpreter);
	uint64_t start = target_word(vm->memory, queue + layout->queue.buffer);
	uint32_t size = hotspot_u32(vm, queue + layout->queue.end);
	SCOPED_FREE uint8_t *copy = hotspot_copy(vm, start, size);
	const struct bytes all = bytes_of(copy, copy ? size : 0);

	for (uint64_t at = 0, count = 0; count < MOST_CODELETS; count++) {
		uint64_t length = member(all, at + layout->queue.codelet_size, 4);

		if (length < SMALLEST_CODELET || length > all.size - at)
			return;
		struct machine_code codelet = {vm->build->cpu->arch, .bytes = {copy + at, length},
					       .address = start + at};
		const char *description =
			hotspot_read_name(vm, member(all, at + layout->queue.description, 8));

		survey_codelet(vm->build->cpu, &codelet, description ? description : "", stretches);
		at += length;
	}
}

const struct stretch *landmarks_stretch(struct landmarks *landmarks, struct hotspot_vm *vm,
					uint64_t address)
{
	stretch_list *all = &landmarks->stretches;

	if (!all->count) {
		/* This one holds no address. It shows that the survey has been made. */
		vec_push(all, (struct stretch){0});
		survey_interpreter(vm, all);
	}
	size_t begun = COUNT_LEADING(i, all->count, all->items[i].start <= address);

	return begun && address < all->items[begun - 1].end ? &all->items[begun - 1] : NULL;
}

/* The list grows at its head, also after the JVM has started. */
static void read_stubs(struct landmarks *landmarks, struct hotspot_vm *vm)
{
	struct {
		uint64_t next, group, name, begin, end;
	} desc; /* StubCodeDesc, which the tables leave out */
	uint64_t known = landmarks->newest_stub;
	uint64_t at = target_word(vm->memory, vm->bias + vm->build->stub_list);

	for (bool is_first = true; at != known && landmarks->stubs.count < MOST_STUBS &&
				   target_read(vm->memory, at, &desc, sizeof(desc));
	     at = desc.next, is_first = false) {
		/* The newest may not be finished. */
		if (is_first && !desc.end)
			continue;
		if (landmarks->newest_stub == known)
			landmarks->newest_stub = at;
		vec_push(&landmarks->stubs, (struct named_stub){desc.begin, desc.end,
								hotspot_read_name(vm, desc.name)});
	}
}

const char *landmarks_stub_name(struct landmarks *landmarks, struct hotspot_vm *vm,
				uint64_t address)
{
	if (vm->build->stub_list && vm->sample_time > landmarks->stubs_read_at) {
		landmarks->stubs_read_at = vm->now;
		read_stubs(landmarks, vm);
	}
	vec_each(stub, &landmarks->stubs)
		if (address >= stub->start && address < stub->end)
			return stub->name;
	return NULL;
}
