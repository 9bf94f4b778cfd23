#include "record/file/jit_keeper.h"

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

struct jit_keeper {
	struct writer *writer;
	const struct machine *machine;
	struct intern written; /* struct written_name */
	struct map processes;  /* by pid */
	size_t nameless_count;
	uint64_t latest_use;
};

struct jit_keeper *jit_keeper_new(void)
{
	return NEW(struct jit_keeper);
}

static void forget_nameless(struct jit_keeper *keeper)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&keeper->processes, entry));) {
		struct kept_process *process = entry->value.pointer;

		range_map_free(&process->nameless);
		buf_free(&process->late_map);
	}
	map_free_with_values(&keeper->processes);
	keeper->nameless_count = 0;
}

void jit_keeper_free(struct jit_keeper *keeper)
{
	forget_nameless(keeper);
	intern_free(&keeper->written);
	free(keeper);
}

void jit_keeper_restart(struct jit_keeper *keeper, struct writer *writer)
{
	keeper->writer = writer;
	intern_free(&keeper->written);
}

static void write_function(struct jit_keeper *keeper, int32_t pid, const struct code_name *name,
			   uint64_t used_from)
{
	struct jit_function_event event = {pid, code_name_function(name)};

	event.function.used_from = used_from;
	writer_put_jit_function(keeper->writer, &event);
}

/* False if it is not new, or there is no room. */
static bool add_nameless(struct jit_keeper *keeper, int32_t pid, uint64_t address)
{
	if (keeper->nameless_count == MOST_NAMELESS)
		return false;
	union map_value *slot = map_slot(&keeper->processes, (uint32_t)pid);

	if (!slot->pointer)
		slot->pointer = NEW(struct kept_process);
	struct kept_process *process = slot->pointer;

	if (range_map_find(&process->nameless, address))
		return false;
	range_map_set(&process->nameless, (struct range){address, address + 1, 0, process});
	keeper->nameless_count++;
	return true;
}

void jit_keeper_add(struct jit_keeper *keeper, const struct event *sample, uint64_t address,
		    const struct code_name *name)
{
	keeper->latest_use = MAX(keeper->latest_use, sample->time);
	if (name) {
		struct written_name key = {name, sample->pid};
		uint32_t known = intern_count(&keeper->written);

		if (intern_add(&keeper->written, &key, sizeof(key)) == known)
			write_function(keeper, sample->pid, name, sample->time);
		return;
	}
	if (!add_nameless(keeper, sample->pid, address))
		return;
	const struct process *process = machine_find_process(keeper->machine, sample->pid);

	/* The code may be an ancestor's, who has yet to tell of it. */
	if (process && process->jit_pid)
		add_nameless(keeper, process->jit_pid, address);
}

static bool overlaps(const range_map *map, const struct code_name *name)
{
	return range_map_overlaps(map,
				  (struct range){name->start, .end = name->start + name->size});
}

static void hear(void *context, const struct process *process, const struct code_name *name)
{
	struct jit_keeper *keeper = context;
	struct kept_process *kept = map_get(&keeper->processes, (uint32_t)process->pid);

	bool was_missed = kept && overlaps(&kept->nameless, name);

	/* If several come to lie there, a reader shows that it may have been either. */
	if (was_missed && !name->is_timed)
		buf_printf(&kept->late_map, "%" PRIx64 " %" PRIx64 " %s\n", name->start, name->size,
			   name->name);
	if (was_missed && name->is_timed)
		write_function(keeper, process->pid, name, process->born);
	/* Samples may have got the name that this one had already replaced. */
	else if (name->since <= keeper->latest_use && overlaps(&process->space->names, name))
		write_function(keeper, process->pid, name, name->since);
}

void jit_keeper_listen(struct jit_keeper *keeper, struct machine *machine)
{
	keeper->machine = machine;
	machine_listen(machine, hear, keeper);
}

void jit_keeper_finish_file(struct jit_keeper *keeper, struct writer *to)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&keeper->processes, entry));) {
		const struct kept_process *process = entry->value.pointer;
		SCOPED_FREE char *name = xasprintf(ATTACHMENT_PERF_MAP "%" PRIu64, entry->key);

		if (process->late_map.size)
			writer_put_attachment(to, name, buf_bytes(&process->late_map));
	}
	/* A flight recorder's samples stay for its next dump. */
	if (to == keeper->writer)
		forget_nameless(keeper);
}
