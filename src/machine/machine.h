/*
 * The recorded machine at the time of the latest event: its threads, and the code that they see.
 * One thread applies events. Others may meanwhile find code for a snapshot, and ask about the
 * kernel and cgroups, until an event comes that is for all.
 */
#pragma once

#include "base/intern.h"
#include "event/event.h"
#include "event/recording.h"
#include "machine/space.h"

struct process {
	int32_t pid;
	uint32_t comm; /* of its main thread */
	uint32_t threads, exited_threads;
	struct space *space;
	range_map mappings; /* see machine_keep_mappings() */
	bool in_exec;       /* it has left its old program and not been seen in the new one */
	uint64_t born;      /* when it forked or began its program; 0 if that is not known */
	struct process_facts facts;
	bool sought_facts; /* since it was born, if in vain */
	bool has_jitdump;
	int32_t jit_pid; /* it, or the ancestor, that first mapped generated code; or 0 */
};

static inline bool process_has_ended(const struct process *process)
{
	return process->exited_threads == process->threads;
}

struct thread {
	int32_t tid;
	uint32_t comm; /* an id in the table of names */
	bool named, exited;
	struct process *process;
};

/* A thread at one time, whatever happens later. The thread that applies events owns it. */
struct snapshot {
	struct thread thread;
	struct process process;
	struct space space;
};

/* Takes a constant time. The snapshot must not move. */
void snapshot_take(struct snapshot *snapshot, const struct thread *thread);
void snapshot_free(struct snapshot *snapshot);

/* What is at an address. Both may be NULL. */
struct code {
	struct image *image;
	uint64_t offset; /* in the image; the address itself if there is none, or no file */
	const struct code_name *name;
	uint64_t name_start;
};

struct machine_options {
	const struct recording *recording;
	struct image_store *images;
	struct intern *names;   /* thread names go here */
	uint64_t last_space_id; /* to count on from, as several machines may fill one cache */

	/* Where the JIT files that the recording leaves out are: "" for this machine; NULL if
	 * nowhere. */
	const char *jit_root;
	const user_list *recording_users; /* who may have chosen all that the recording says */
	bool is_live;
};

struct machine *machine_new(const struct machine_options *options);
void machine_free(struct machine *machine);

/* Events must come in time order. Returns the image that an mmap event maps, and otherwise NULL:
 * also for memory that only holds a copy of the text that was there.
 */
struct image *machine_apply(struct machine *machine, const struct event *event);

/* Whether it changes what no snapshot holds, so that all work on earlier events must end first. */
bool machine_event_is_for_all(const struct machine *machine, const struct event *event);

/* It rises whenever a snapshot may have become outdated. */
uint64_t machine_version(const struct machine *machine);

/* Gives generated code the names that are due by then. Call it before each event. */
void machine_advance(struct machine *machine, uint64_t time);

/* The time before which that does nothing. */
uint64_t machine_next_due(const struct machine *machine);

/* What the JIT of a process told, ahead of its time or after it. All is copied. */
void machine_announce(struct machine *machine, int32_t pid, const struct jit_function *function);

/* All is copied, unless its digest is known. Others may meanwhile find those that came before. */
void machine_add_language_function(struct machine *machine,
				   const struct language_function *function);

/* Its image is named after the language, and its offset is the line. An unknown one is a gap. */
struct code machine_find_language_code(const struct machine *machine, uint64_t digest,
				       uint32_t line);

/* The memory of the names and mappings that it was told since it moved. */
size_t machine_told_bytes(const struct machine *machine);

/* It is told of each announced name just before that comes into force. */
typedef void machine_listener_fn(void *context, const struct process *process,
				 const struct code_name *name);
void machine_listen(struct machine *machine, machine_listener_fn *listener, void *context);

/* Made up if it is new. It lasts until the next event is applied. */
struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid);

/* The same, for the thread of a sample that was taken in `mode`. */
struct thread *machine_sampled_thread(struct machine *machine, int32_t pid, int32_t tid,
				      enum cpu_mode mode);

/*
 * From now on each process has its mappings as they were told, those of data too, for a recorder
 * to tell again. The owner of each range is a struct mmap_event.
 */
void machine_keep_mappings(struct machine *machine);

/* Each struct thread, by its id. Some have exited. */
const struct map *machine_threads(const struct machine *machine);

/* NULL if it is not known. */
const struct process *machine_find_process(const struct machine *machine, int32_t pid);

struct image *machine_kernel(struct machine *machine);
const struct space *machine_kernel_space(const struct machine *machine);

/* `process` is NULL for a kernel address. */
struct code machine_find_code(struct machine *machine, const struct process *process,
			      uint64_t address);

/* NULL when unknown. */
const char *machine_cgroup_path(const struct machine *machine, uint64_t id);

/* A machine on its way to new tables, so that the old ones can be freed with all that is unused. */
struct machine_move {
	struct machine *machine;
	struct map moved; /* from the address of a thing to what it has become */
	struct arena old_arena;
};

/* The machine's table of names is empty now; `old_names` is what it held. */
void machine_move_begin(struct machine_move *move, struct machine *machine,
			struct image_store *images, const struct intern *old_names);

/* Code that was found before the move, as it would be found after it. */
struct code machine_move_code(struct machine_move *move, struct code code);

void machine_move_end(struct machine_move *move);
