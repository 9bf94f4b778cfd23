/* Gives generated code its names: at their times where those are known, and else from perf maps. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "jit/files.h"
#include "jit/jitdump.h"
#include "jit/perf_map.h"
#include "machine/machine_state.h"

/* A later time on a clock that starts at boot must be from another clock. */
#define LONGEST_UPTIME_NS (NS_PER_SEC * 3600 * 24 * 365 * 20)

/* No real function lies across more of them, and a claim to would cost that much each time. */
enum { MOST_NAMES_SPARED = 64 };

void machine_announce(struct machine *machine, int32_t pid, const struct jit_function *function)
{
	struct code_name *name = code_name_new(&machine->arena, function);

	name->pid = pid;
	name_queue_add(&machine->announced, function->used_from, pid, name);
	machine->told_bytes += sizeof(struct code_name) + function->name.size +
			       function->lines.size + function->eh_frame.size;
}

size_t machine_told_bytes(const struct machine *machine)
{
	return machine->told_bytes;
}

void machine_listen(struct machine *machine, machine_listener_fn *listener, void *context)
{
	machine->listener = listener;
	machine->listener_context = context;
}

/* A recorder dates a map's names up to a tick late, and stores those of a child as its own. */
bool machine_was_never_inherited(const struct machine *machine, const struct process *process,
				 const struct code_name *name)
{
	return name->pid && name->pid != process->pid && name->since > process->born &&
	       (name->is_timed || !machine->options.is_live);
}

/* The name takes what has none, and once it is in force, what has an older one. */
static void place_name(struct machine *machine, struct process *process, struct code_name *name,
		       bool is_in_force)
{
	range_map *names = &machine_edit_space(machine, process)->names;
	struct range rest = code_name_range(name);
	uint64_t at = rest.start;

	for (unsigned spared = 0; spared < MOST_NAMES_SPARED;) {
		const struct range *old = at < rest.end ? range_map_from(names, at) : NULL;

		if (!old || old->start >= rest.end) {
			range_map_set(names, rest);
			return;
		}
		struct range before = {rest.start, old->start, rest.bias, name};
		const struct code_name *other = old->owner;

		at = old->end;
		bool yields = name->pid != process->pid && other->pid == process->pid;

		if ((is_in_force && other->since <= name->since && !yields) ||
		    machine_was_never_inherited(machine, process, other))
			continue;
		range_map_set(names, before);
		rest.start = at;
		spared++;
	}
}

/* A name that is dated a tick late was already the parent's when it forked within that tick. */
static void pass_to_children(struct machine *machine, struct code_name *name)
{
	struct timespec tick = {0};

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	for (uint64_t age = 1; age <= MIN(machine->fork_count, FORKS_REMEMBERED); age++) {
		const struct jit_fork *fork =
			&machine->forks[(machine->fork_count - age) % FORKS_REMEMBERED];
		struct process *child = map_get(&machine->processes, (uint32_t)fork->child);

		if (fork->time + timespec_ns(tick) < name->since)
			return;
		if (fork->parent == name->pid && child && child->born == fork->time)
			place_name(machine, child, name, true);
	}
}

uint64_t machine_next_due(const struct machine *machine)
{
	return machine->announced.heap.count ? machine->announced.heap.items[0].time : UINT64_MAX;
}

void machine_advance(struct machine *machine, uint64_t time)
{
	for (struct due_name due; name_queue_take(&machine->announced, time, &due);) {
		struct process *process = map_get(&machine->processes, (uint32_t)due.pid);
		bool is_in_force = due.name->since <= due.time;

		if (!is_in_force)
			name_queue_add(&machine->announced, due.name->since, due.pid, due.name);
		else if (machine->options.is_live && !due.name->is_timed)
			pass_to_children(machine, due.name);
		if (!process || due.time < process->born)
			continue;
		if (is_in_force && machine->listener)
			machine->listener(machine->listener_context, process, due.name);
		place_name(machine, process, due.name, is_in_force);
	}
}

static int open_folder(const char *root, const char *below)
{
	SCOPED_FREE char *path = xasprintf("%s%s", root, below);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct dump_reading {
	struct machine *machine;
	const struct process *process;
	struct jitdump dump;
};

/* On the recording's clock, or TIME_UNKNOWN. */
static uint64_t time_in_dump(const struct dump_reading *reading, uint64_t time)
{
	const struct recording *recording = reading->machine->options.recording;
	enum event_clock clock = recording->events.items[0]->clock;

	if (reading->dump.counts_cycles)
		return clock == EVENT_CLOCK_PERF ? time_of_cycles(&recording->time_conversion, time)
						 : TIME_UNKNOWN;
	return clock == EVENT_CLOCK_MONOTONIC && time && time < LONGEST_UPTIME_NS ? time
										  : TIME_UNKNOWN;
}

static void take_dumped(void *context, const struct jit_function *dumped)
{
	const struct dump_reading *reading = context;
	struct jit_function function = *dumped;
	int32_t pid = reading->process->pid;

	function.since = time_in_dump(reading, dumped->since);
	function.used_from = reading->process->born;
	if (function.since != TIME_UNKNOWN)
		machine_announce(reading->machine, pid, &function);
	else
		jit_map_add(&jit_maps_of(&reading->machine->jit_maps, pid)->first, &function);
}

/* Each JIT in a process has its own, and may map it more than once. */
static bool is_new_dump(struct machine *machine, const struct process *process, int fd)
{
	uint32_t known = intern_count(&machine->read_dumps);
	struct stat status;

	if (fstat(fd, &status) != 0)
		return false;
	const uint64_t key[] = {(uint32_t)process->pid, process->born, status.st_dev,
				status.st_ino};

	return intern_add(&machine->read_dumps, key, sizeof(key)) == known;
}

void machine_read_jitdump(struct machine *machine, struct process *process,
			  const struct mmap_event *mmap)
{
	const struct machine_options *options = &machine->options;

	process->has_jitdump = true;
	if (!options->jit_root || options->recording->by_sonde || !options->recording->events.count)
		return;
	struct dump_reading reading = {machine, .process = process};
	SCOPED_FD root = open_folder(options->jit_root, "/");
	SCOPED_FD fd = jit_open_dump(root, mmap->path, *options->jit_root ? 0 : mmap->inode,
				     options->recording_users);

	if (fd >= 0 && is_new_dump(machine, process, fd))
		jitdump_follow(&reading.dump, fd, take_dumped, &reading);
	jitdump_free(&reading.dump);
}

/* sonde's recordings carry their names, but `jcmd PID Compiler.perfmap` may come later. */
static int open_perf_map(const struct machine *machine, int32_t pid, struct process_facts facts)
{
	const struct machine_options *options = &machine->options;
	struct process_facts now;
	uint64_t ended = UINT64_MAX;
	SCOPED_FD tmp = -1;

	if (!facts.is_known)
		facts = (struct process_facts){.own_pid = (uint32_t)pid};
	if (*options->jit_root) {
		/* A copy has another owner and time. */
		facts = (struct process_facts){.own_pid = facts.own_pid};
	} else if (options->recording->by_sonde) {
		bool pid_is_in_use = process_facts_read(pid, &now);

		if (pid_is_in_use && now.started == facts.started)
			tmp = jit_open_tmp(pid);
		else if (!facts.is_known || facts.own_pid != (uint32_t)pid)
			return -1;
		else if (pid_is_in_use)
			ended = now.started;
	}
	if (tmp < 0)
		tmp = open_folder(options->jit_root, "/tmp");
	return jit_open_perf_map(tmp, &facts, ended, options->recording_users);
}

static const struct code_name *find_in_maps(struct machine *machine, int32_t pid, uint64_t address)
{
	struct process_maps *maps = jit_maps_of(&machine->jit_maps, pid);

	if (!maps->has_read_first) {
		SCOPED_FREE char *name = xasprintf(ATTACHMENT_PERF_MAP "%d", pid);

		maps->has_read_first = true;
		perf_map_parse(recording_attachment(machine->options.recording, name), jit_map_add,
			       &maps->first);
	}
	const struct code_name *name = jit_map_find(&maps->first, address);

	if (!name && !maps->has_read_second && machine->options.jit_root) {
		SCOPED_FD fd = open_perf_map(machine, pid, maps->facts);

		maps->has_read_second = true;
		if (fd >= 0)
			perf_map_read(fd, jit_map_add, &maps->second);
	}
	return name ? name : jit_map_find(&maps->second, address);
}

/* A child runs what its ancestor generated, as well as its own. */
const struct code_name *machine_find_mapped_name(struct machine *machine,
						 const struct process *process, uint64_t address)
{
	if (machine->options.is_live)
		return NULL;
	bool inherits = process->jit_pid && process->jit_pid != process->pid;

	HOLD(&machine->lock);
	const struct code_name *name =
		inherits ? find_in_maps(machine, process->jit_pid, address) : NULL;

	return jit_maps_either(&machine->jit_maps, name,
			       find_in_maps(machine, process->pid, address));
}
