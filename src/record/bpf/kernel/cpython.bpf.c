/* With the program's own, this takes 7 frames of calls; see walk.bpf.c. */
#include "record/bpf/kernel/cpython.h"

#include "record/bpf/kernel/tasks.h"

enum {
	FRAMES_IN_A_ROUND = 32,
	MOST_STATES = 4, /* of one thread, in as many interpreters */
	MOST_DESCRIBED_BYTES = 128 << 10,
};

/* Below this an argument is a number, such as those that glibc counts in a condition. */
#define LOWEST_FUTEX 0x10000

enum { GO_ON, STOP };

/* By what the programs call them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MOST_CPYTHON_FILES);
	__type(key, uint64_t);
	__type(value, struct cpython_file);
} cpython_files SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << HINT_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} cpython_hints SEC(".maps");

static __always_inline uint64_t *own_hint(void)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;

	return bpf_map_lookup_elem(&cpython_hints,
				   &(uint32_t){hint_index(mm->start_code, mm->start_stack)});
}

__noinline uint64_t cpython_hint(void)
{
	uint64_t *hint = own_hint();

	return hint ? *hint : 0;
}

__noinline int cpython_choose(struct cpython *python, struct mapping *mapping, uint64_t address)
{
	if (!python || !mapping)
		return false;
	uint64_t key = mapping->file; /* Linux 6.1 takes none from an argument's memory */
	const struct cpython_file *file = bpf_map_lookup_elem(&cpython_files, &key);
	uint64_t *hint = own_hint();

	if (!file || !hint)
		return false;
	if (*hint != address)
		*hint = address;
	uint64_t bias = 0;

	for (int i = MOST_CODE_SEGMENTS - 1; i >= 0; i--)
		if (address - mapping->bias < file->segments[i].end)
			bias = mapping->bias - file->segments[i].shift;
	python->layout = file->layout;
	python->frame_bytes = file->frame_bytes;
	python->runtime = bias + file->runtime;
	python->code_type = bias + file->code_type;
	python->linking_start = bias + file->linking_start;
	python->linking_end = bias + file->linking_end;
	return true;
}

static __always_inline int stop(struct cpython *python, enum cpython_outcome outcome)
{
	python->sighting.head.outcome = outcome;
	return STOP;
}

/* Takes what an eval loop keeps on the C stack. Only a state's innermost counts. */
static __always_inline void note_anchor(struct cpython *python, uint64_t address)
{
	if (python->anchor)
		return;
	python->anchor = address;
	if (!python->inner_anchor && address - python->sp <= UINT32_MAX)
		python->sighting.head.depth = address - python->sp;
}

__noinline int cpython_instruction(struct cpython *python)
{
	if (!python)
		return 0;
	const struct cpython_layout *layout = &python->layout;

	if (!layout->frame_entry)
		return int_in(&python->frame, layout->frame_instruction);
	uint64_t start = python->last_code + layout->code_size;
	uint32_t copy =
		layout->frame_tlbc_index ? int_in(&python->frame, layout->frame_tlbc_index) : 0;

	if (copy)
		start = user_word(word_in(&python->code, layout->code_tlbc) +
				  8 * (1 + (uint64_t)copy));
	return (int)(word_in(&python->frame, layout->frame_instruction) - start);
}

__noinline int cpython_add_frame(struct cpython *python)
{
	if (!python)
		return STOP;
	const struct cpython_layout *layout = &python->layout;
	uint64_t count = python->frame_count;

	if (!python->next_frame)
		return stop(python, CPYTHON_WHOLE);
	barrier_var(count);
	if (count >= MOST_CPYTHON_FRAMES)
		return stop(python, CPYTHON_DEEPER);
	if (!read_object(&python->frame, python->next_frame, python->frame_bytes))
		return stop(python, CPYTHON_UNREADABLE);
	struct cpython_frame *frame = &python->sighting.frames[count];
	uint64_t code = word_in(&python->frame, layout->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
	enum cpython_frame_role role =
		cpython_frame_role(layout, byte_in(&python->frame, layout->frame_entry));

	if (role == CPYTHON_SHIM) {
		*frame = (struct cpython_frame){CPYTHON_IS_ENTRY};
		note_anchor(python, python->next_frame);
	} else if (code && (code == python->last_code || cpython_meet_code(python, code))) {
		frame->code = code | (role == CPYTHON_ENTRY ? CPYTHON_IS_ENTRY : 0);
		frame->fingerprint = python->fingerprint;
		frame->instruction = cpython_instruction(python);
	} else {
		return stop(python, CPYTHON_UNREADABLE);
	}
	python->digest = mix(mix(python->digest, frame->code),
			     (uint64_t)frame->fingerprint << 32 | (uint32_t)frame->instruction);
	python->next_frame = word_in(&python->frame, layout->frame_previous);
	python->frame_count++;
	return GO_ON;
}

__noinline int cpython_add_round(struct cpython *python)
{
	if (!python)
		return STOP;
	if (python->is_hurried && python->frame_count > LONG_SIGHTING)
		return stop(python, CPYTHON_DEEPER);
#pragma nounroll
	for (int i = 0; i < FRAMES_IN_A_ROUND; i++)
		if (cpython_add_frame(python) != GO_ON)
			return STOP;
	return GO_ON;
}

/* Of the state that was found. Returns whether that was all of them. */
__noinline int cpython_add_frames(struct cpython *python)
{
	if (!python)
		return false;
	python->inner_anchor = python->anchor;
	python->anchor = 0;
	if (python->layout.thread_cframe)
		note_anchor(python, word_in(&python->thread, python->layout.thread_cframe));
#pragma nounroll
	for (int i = 0; i <= MOST_CPYTHON_FRAMES / FRAMES_IN_A_ROUND; i++)
		if (cpython_add_round(python) != GO_ON)
			break;
	/* Interpreters are listed newest first, and only seldom does a newer one call an older. */
	if (python->anchor && python->anchor < python->inner_anchor) {
		python->frame_count = python->sighting.head.depth = 0;
		stop(python, CPYTHON_UNREADABLE);
	}
	return python->sighting.head.outcome == CPYTHON_WHOLE;
}

/*
 * glibc sleeps on a word of the condition or mutex. musl sleeps on one in a node on the stack,
 * which it has just made the first in the condition's list.
 */
static __always_inline bool sleeps_on(const struct cpython_gil *seen, uint64_t address,
				      uint64_t futex)
{
	enum { FIRST_NODE = 1, SWITCH_CONDITION = 11, NODE_BYTES = 32 };

	return futex - address < sizeof(*seen) || futex - seen->locks[FIRST_NODE] < NODE_BYTES ||
	       futex - seen->locks[SWITCH_CONDITION + FIRST_NODE] < NODE_BYTES;
}

__noinline int cpython_mark_gil(struct cpython *python)
{
	if (!python)
		return GIL_NONE;
	const struct cpython_layout *layout = &python->layout;
	struct cpython_gil *seen = &python->gil;
	uint64_t gil = layout->runtime_gil
			       ? python->runtime + layout->runtime_gil
			       : user_word(python->state_interpreter + layout->interpreter_gil);
	uint64_t address = gil + cpython_gil_offset(layout);

	if (bpf_probe_read_user(seen, sizeof(*seen), (void *)address))
		return GIL_NONE;
	if (seen->locked && python->state && seen->last_holder == python->state)
		return cpython_gil_mark(GIL_HELD, gil);
	if (python->futex >= LOWEST_FUTEX && sleeps_on(seen, address, python->futex))
		return cpython_gil_mark(seen->locked ? GIL_AWAITED : GIL_AWAITED_FREE, gil);
	return GIL_NONE;
}

__noinline int cpython_sight(struct cpython *python)
{
	if (!python)
		return 0;
	struct cpython_head *head = &python->sighting.head;

	python->pid = (int32_t)task_pid(bpf_get_current_task_btf());
	python->time = bpf_ktime_get_ns();
	python->budget = MOST_DESCRIBED_BYTES;
	python->last_code = python->state = python->anchor = 0;
	python->digest = python->frame_count = 0;
	bool is_running = cpython_begin_search(python);
	bool has_frames = is_running && cpython_find_state(python);

	*head = (struct cpython_head){python->state ? CPYTHON_WHOLE : CPYTHON_NO_THREAD,
				      is_running ? cpython_mark_gil(python) : GIL_NONE};
#pragma nounroll
	for (int i = 0; has_frames && i < MOST_STATES; i++)
		has_frames = cpython_add_frames(python) && python->has_subinterpreters &&
			     cpython_find_state(python);
	if (has_frames)
		head->outcome = CPYTHON_DEEPER;
	python->digest = mix(python->digest, (uint64_t)head->gil << 32 | head->outcome);
	return (int)((offsetof(struct sighting, frames) +
		      python->frame_count * sizeof(struct cpython_frame)) /
		     8);
}
