/* Finds the current thread's PyThreadState, whether or not it holds the GIL. */
#include "record/bpf/kernel/cpython.h"

enum {
	STATE_BITS = 13,
	STEPS_IN_A_ROUND = 64,
	MOST_ROUNDS = 64,
	DESCRIPTOR_BYTES = 4096, /* more than any has, and less than lies between two */
	THREAD_PREVIOUS = 0,
	IS_BOOKMARK = 1,
};

enum { GO_ON, FOUND, ENDED };

/*
 * Where each thread's was last, or with IS_BOOKMARK where a long search is to go on. Threads may
 * share a place, so it is checked at each use.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << STATE_BITS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} cpython_states SEC(".maps");

static __always_inline uint64_t *last_state(void)
{
	uint32_t index = mix(0, bpf_get_current_pid_tgid()) >> (64 - STATE_BITS);

	return bpf_map_lookup_elem(&cpython_states, &index);
}

/*
 * Unlike a tid, this is the same in every pid namespace and after a fork. On arm64 the kernel
 * learns of a thread pointer only at a switch, but glibc tells it of its robust list at once.
 */
static __always_inline uint64_t own_descriptor(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread.fsbase))
		return task->thread.fsbase;
	uint64_t list = (uint64_t)BPF_CORE_READ(task, robust_list);

	return !list && bpf_core_field_exists(task->thread.uw.tp_value) ? task->thread.uw.tp_value
									: list;
}

static __always_inline bool read_state(struct cpython *python, uint64_t state)
{
	return read_object(&python->thread, state, python->layout.thread_id + 8);
}

/*
 * To 3.12, any thread may run a subinterpreter with the state of the one that made it. The C frame
 * of the eval loop then tells whose it is.
 */
static __always_inline bool is_own_state(const struct cpython *python)
{
	const struct cpython_layout *layout = &python->layout;

	if (python->has_subinterpreters && layout->thread_cframe)
		return word_in(&python->thread, layout->thread_cframe) - python->sp <
		       python->stack_top - python->sp;
	return python->descriptor - word_in(&python->thread, layout->thread_id) < DESCRIPTOR_BYTES;
}

/* Returns whether it has frames. One without may be for a thread that this one is starting. */
__noinline int cpython_take_state(struct cpython *python, uint64_t state)
{
	if (!python || !is_own_state(python))
		return false;
	const struct cpython_layout *layout = &python->layout;
	uint64_t cframe = word_in(&python->thread, layout->thread_cframe);

	if (python->ip >= python->linking_start && python->ip < python->linking_end)
		cframe = user_word(cframe + layout->cframe_previous);
	python->next_frame = layout->thread_frame ? word_in(&python->thread, layout->thread_frame)
						  : user_word(cframe + layout->cframe_frame);
	python->state = state;
	python->state_interpreter = word_in(&python->thread, layout->thread_interpreter);
	return python->next_frame != 0;
}

/* A state that was freed may look the same as ever, but nothing points to it. */
static __always_inline bool is_listed(const struct cpython *python, uint64_t state)
{
	const struct cpython_layout *layout = &python->layout;
	uint64_t previous = word_in(&python->thread, THREAD_PREVIOUS);

	return word_in(&python->thread, layout->thread_interpreter) == python->interpreter &&
	       user_word(previous ? previous + layout->thread_next
				  : python->interpreter + layout->interpreter_threads) == state;
}

__noinline int cpython_search_step(struct cpython *python)
{
	if (!python)
		return ENDED;
	const struct cpython_layout *layout = &python->layout;
	uint64_t state = python->next_state;

	if (!state) {
		if (!python->interpreter)
			return ENDED;
		python->next_state = user_word(python->interpreter + layout->interpreter_threads);
		python->interpreter = user_word(python->interpreter + layout->interpreter_next);
		return GO_ON;
	}
	if (!read_state(python, state))
		return ENDED;
	python->next_state = word_in(&python->thread, layout->thread_next);
	return cpython_take_state(python, state) ? FOUND : GO_ON;
}

__noinline int cpython_search_round(struct cpython *python)
{
	int result = GO_ON;

#pragma nounroll
	for (int i = 0; i < STEPS_IN_A_ROUND && result == GO_ON; i++)
		result = cpython_search_step(python);
	return result;
}

__noinline int cpython_begin_search(struct cpython *python)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct {
		uint64_t newest, main;
	} interpreters;

	if (!python ||
	    bpf_probe_read_user(&interpreters, sizeof(interpreters),
				(void *)(python->runtime + python->layout.runtime_interpreters)))
		return false;
	python->interpreter = interpreters.newest;
	python->state_interpreter = interpreters.main;
	python->has_subinterpreters = interpreters.newest != interpreters.main;
	python->next_state = 0;
	python->descriptor = own_descriptor(task);
	/* The descriptor of any thread but the first lies on top of its stack. */
	python->stack_top =
		python->descriptor > python->sp ? python->descriptor : task->mm->start_stack;
	return interpreters.newest != 0;
}

__noinline int cpython_find_state(struct cpython *python)
{
	uint64_t *last = last_state();
	int result = GO_ON;

	if (!python || !last)
		return false;
	uint64_t noted = *last, state = noted & ~(uint64_t)IS_BOOKMARK;

	if (state && !python->has_subinterpreters && read_state(python, state) &&
	    is_listed(python, state)) {
		if (cpython_take_state(python, state))
			return true;
		if (noted & IS_BOOKMARK) {
			python->next_state = state;
			python->interpreter = 0;
		}
	}
#pragma nounroll
	for (int i = 0; i < MOST_ROUNDS && result == GO_ON; i++)
		result = cpython_search_round(python);
	if (result == FOUND)
		*last = python->state;
	else if (result == GO_ON || noted & IS_BOOKMARK)
		*last = result == GO_ON ? python->next_state | IS_BOOKMARK : 0;
	return result == FOUND;
}
