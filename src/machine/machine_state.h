/* What the files that implement machine/machine.h share. Nobody else includes this. */
#pragma once

#include "base/shared_map.h"
#include "machine/jit_maps.h"
#include "machine/machine.h"
#include "machine/mapping.h"

/* Names of generated code that wait for their time. All zeroes is empty. */
struct due_name {
	uint64_t time;
	uint64_t order; /* among those of one time */
	int32_t pid;
	struct code_name *name;
};

struct name_queue {
	VEC(struct due_name) heap;
	uint64_t added;
};

void name_queue_add(struct name_queue *queue, uint64_t time, int32_t pid, struct code_name *name);

/* Takes the earliest name, if it is due by `now`. */
bool name_queue_take(struct name_queue *queue, uint64_t now, struct due_name *due);

/* Samples still come for a moment after an exit; a thread is forgotten this many exits later. */
enum { EXITS_REMEMBERED = 8192 };

enum { FORKS_REMEMBERED = 64 };

struct jit_fork {
	int32_t parent, child;
	uint64_t time;
};

struct machine {
	struct machine_options options;
	struct map threads, processes, cgroups;
	struct thread *latest;
	uint64_t version;
	_Atomic(struct image *) kernel;
	struct space *kernel_space; /* its modules and generated code */
	uint64_t last_space_id;
	int32_t exits[EXITS_REMEMBERED];
	uint64_t exit_count;
	bool keeps_mappings;

	struct name_queue announced;
	struct jit_fork forks[FORKS_REMEMBERED]; /* the latest, of processes that generate code */
	uint64_t fork_count;
	struct intern read_dumps;
	machine_listener_fn *listener;
	void *listener_context;
	struct shared_map language_functions; /* by digest */
	size_t told_bytes;

	struct arena arena;

	pthread_mutex_t lock; /* for these two, which finding code adds to */
	struct build_id_index build_ids;
	struct jit_maps jit_maps;
};

/* Makes the process's space its own, with a new id. */
static inline struct space *machine_edit_space(struct machine *machine, struct process *process)
{
	machine->version++;
	return space_edit(&process->space, &machine->last_space_id);
}

/* Reads the jitdump that an mmap event names, unless the recording carries what it said. */
void machine_read_jitdump(struct machine *machine, struct process *process,
			  const struct mmap_event *mmap);

/* Whether a fork copied the name ahead of its time: an ancestor made that code only afterwards. */
bool machine_was_never_inherited(const struct machine *machine, const struct process *process,
				 const struct code_name *name);

/* The name that a perf map gives an address, or NULL. */
const struct code_name *machine_find_mapped_name(struct machine *machine,
						 const struct process *process, uint64_t address);
