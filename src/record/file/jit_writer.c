#include "record/file/jit_writer.h"

#include <inttypes.h>

enum { MOST_NAMELESS = 1 << 20 };

struct written_name {
	const struct code_name *name;
	int64_t pid;
};

struct kept_process {
	range_map nameless; /* addresses that samples used */
	struct buf late_map;
};

struct jit_writer {
	struct writer *writer;
	const struct machine *machine;
	struct intern written; /* struct written_name */
	struct map processes;  /* by pid */
	size_t nameless_count;
	uint64_t latest_use;
};

static void forget_nameless(struct jit_writer *jit)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&jit->processes, entry));) {
		struct kept_process *process = entry->value.pointer;

		range_map_free(&process->nameless);
		buf_free(&process->late_map);
	}
	map_free_with_values(&jit->processes);
	jit->nameless_count = 0;
}

void jit_writer_free(struct jit_writer *jit)
{
	forget_nameless(jit);
	intern_free(&jit->written);
	free(jit);
}

void jit_writer_restart(struct jit_writer *jit, struct writer *writer)
{
	jit->writer = writer;
	intern_free(&jit->written);
}

static void write_function(struct jit_writer *jit, int32_t pid, const struct code_name *name,
			   uint64_t used_from)
{
	struct jit_function_event event = {pid, code_name_function(name)};

	event.function.used_from = used_from;
	writer_put_jit_function(jit->writer, &event);
}

/* False if it is not new, or there is no room. */
static bool add_nameless(struct jit_writer *jit, int32_t pid, uint64_t address)
{
	if (jit->nameless_count == MOST_NAMELESS)
		return false;
	union map_value *slot = map_slot(&jit->processes, (uint32_t)pid);

	if (!slot->pointer)
		slot->pointer = NEW(struct kept_process);
	struct kept_process *process = slot->pointer;

	if (range_map_find(&process->nameless, address))
		return false;
	range_map_set(&process->nameless, (struct range){address, address + 1, 0, process});
	jit->nameless_count++;
	return true;
}

void jit_writer_add(struct jit_writer *jit, const struct event *sample, uint64_t address,
		    const struct code_name *name)
{
	jit->latest_use = MAX(jit->latest_use, sample->time);
	if (name) {
		struct written_name key = {name, sample->pid};
		uint32_t known = intern_count(&jit->written);

		if (intern_add(&jit->written, &key, sizeof(key)) == known)
			write_function(jit, sample->pid, name, sample->time);
		return;
	}
	if (!add_nameless(jit, sample->pid, address))
		return;
	const struct process *process = machine_find_process(jit->machine, sample->pid);

	/* The code may be an ancestor's, who has yet to tell of it. */
	if (process && process->jit_pid)
		add_nameless(jit, process->jit_pid, address);
}

static bool overlaps(const range_map *map, const struct code_name *name)
{
	return range_map_overlaps(map,
				  (struct range){name->start, .end = name->start + name->size});
}

static void hear(void *context, const struct process *process, const struct code_name *name)
{
	struct jit_writer *jit = context;
	struct kept_process *kept = map_get(&jit->processes, (uint32_t)process->pid);

	bool was_missed = kept && overlaps(&kept->nameless, name);

	/* If several come to lie there, a reader shows that it may have been either. */
	if (was_missed && !name->is_timed)
		buf_printf(&kept->late_map, "%" PRIx64 " %" PRIx64 " %s\n", name->start, name->size,
			   name->name);
	if (was_missed && name->is_timed)
		write_function(jit, process->pid, name, process->born);
	/* Samples may have got the name that this one had already replaced. */
	else if (name->since <= jit->latest_use && overlaps(&process->space->names, name))
		write_function(jit, process->pid, name, name->since);
}

struct jit_writer *jit_writer_new(struct machine *machine)
{
	struct jit_writer *jit = NEW(struct jit_writer);

	jit->machine = machine;
	machine_listen(machine, hear, jit);
	return jit;
}

void jit_writer_finish_file(struct jit_writer *jit, struct writer *to)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&jit->processes, entry));) {
		const struct kept_process *process = entry->value.pointer;
		SCOPED_FREE char *name = xasprintf(ATTACHMENT_PERF_MAP "%" PRIu64, entry->key);

		if (process->late_map.size)
			writer_put_attachment(to, name, buf_bytes(&process->late_map));
	}
	/* A flight recorder's samples stay for its next dump. */
	if (to == jit->writer)
		forget_nameless(jit);
}
