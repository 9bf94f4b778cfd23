#include "language/cpython/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/proc.h"

enum {
	MOST_STATES = 1 << 15,
	MOST_ON_A_STACK = 16,
	LARGEST_STACK = 1 << 30,
	SMALLEST_PAGE = 4096,
	PTHREAD_BYTES = 2048, /* less than glibc's struct pthread */
};

struct search {
	struct cpython_process *process;
	struct stopped_thread stopped;
	struct cpython_thread *thread;
};

uint64_t cpython_innermost_frame(struct cpython_process *process, uint64_t state, uint64_t ip)
{
	const struct cpython_layout *layout = process->layout;

	if (layout->thread_frame)
		return cpython_field(process, state, layout->thread_frame);
	uint64_t cframe = cpython_field(process, state, layout->thread_cframe);

	if (code_range_holds(process->build->linking, ip - process->host->bias))
		cframe = cpython_field(process, cframe, layout->cframe_previous);
	return cpython_field(process, cframe, layout->cframe_frame);
}

/* Whether each page from `low` to `high` can be read. A guard page lies below each other stack. */
static bool is_unbroken(struct target_memory *memory, uint64_t low, uint64_t high)
{
	struct iovec pages[64];
	char bytes[COUNT_OF(pages)];

	if (high - low > LARGEST_STACK)
		return false;
	for (uint64_t at = low - low % SMALLEST_PAGE; at <= high;) {
		size_t count = 0;

		for (; count < COUNT_OF(pages) && at <= high; at += SMALLEST_PAGE)
			pages[count++] = (struct iovec){(void *)(uintptr_t)at, 1};
		if (target_gather(memory, pages, count, (struct iovec){bytes, count}) != count)
			return false;
	}
	return true;
}

static bool is_on_stack(const struct search *search, uint64_t address)
{
	struct cpython_thread *thread = search->thread;
	uint64_t sp = search->stopped.sp;
	bool joins_known = sp <= thread->stack_high && address >= thread->stack_low;

	if (address < sp)
		return false;
	if (sp >= thread->stack_low && address <= thread->stack_high)
		return true;
	if (!is_unbroken(search->process->view.memory, sp, address))
		return false;
	thread->stack_low = joins_known ? MIN(thread->stack_low, sp) : sp;
	thread->stack_high = joins_known ? MAX(thread->stack_high, address) : address;
	return true;
}

/* A process's first thread has its pthread_t elsewhere. glibc tells the kernel of a field of it. */
static bool is_pthread_of_first(const struct search *search, uint64_t pthread)
{
	struct cpython_process *process = search->process;
	void *robust_list = NULL;
	size_t size;

	if (syscall(SYS_get_robust_list, search->stopped.tid, &robust_list, &size) == 0 &&
	    robust_list)
		return (uintptr_t)robust_list - pthread < PTHREAD_BYTES;
	return pthread == cpython_field(process, cpython_address(process, process->build->runtime),
					process->layout->runtime_main_thread);
}

/* Its cframe; or in 3.9 its pthread_t, which the C library puts at the top of the stack. */
static uint64_t stack_mark(struct cpython_process *process, uint64_t state)
{
	const struct cpython_layout *layout = process->layout;

	return cpython_field(process, state,
			     layout->thread_cframe ? layout->thread_cframe : layout->thread_id);
}

static bool goes_by_stack(const struct search *search)
{
	unsigned minor = search->process->layout->minor;

	return minor < 13 &&
	       (minor > 9 || search->stopped.tid != search->process->host->memory.pid);
}

static bool is_own(const struct search *search, uint64_t state)
{
	struct cpython_process *process = search->process;
	struct cpython_thread *thread = search->thread;

	if (goes_by_stack(search))
		return is_on_stack(search, stack_mark(process, state));
	if (process->layout->minor == 9)
		return is_pthread_of_first(search, stack_mark(process, state));
	if (!thread->native_id)
		thread->native_id = task_status_number((uint32_t)search->stopped.tid, "NSpid");
	/* A kernel without pid namespaces has no such line. */
	return cpython_field(process, state, process->layout->thread_native_id) ==
	       (uint64_t)(thread->native_id > 0 ? thread->native_id : search->stopped.tid);
}

static void list_states(struct cpython_process *process, uint64_t interpreter,
			cpython_addresses *states)
{
	const struct cpython_layout *layout = process->layout;

	for (size_t steps = 0; interpreter && steps++ < MOST_STATES;
	     interpreter = cpython_field(process, interpreter, layout->interpreter_next))
		for (uint64_t state =
			     cpython_field(process, interpreter, layout->interpreter_threads);
		     state && steps++ < MOST_STATES;
		     state = cpython_field(process, state, layout->thread_next))
			vec_push(states, state);
}

/* The lowest mark above the stack pointer that is not on its stack. Nor are the higher ones. */
static uint64_t first_foreign_mark(const struct search *search, const cpython_addresses *states)
{
	uint64_t floor = search->stopped.sp;

	for (size_t i = 0; i < MOST_ON_A_STACK; i++) {
		uint64_t nearest = UINT64_MAX;

		vec_each(state, states) {
			uint64_t mark = stack_mark(search->process, *state);

			if (mark >= floor)
				nearest = MIN(nearest, mark);
		}
		if (nearest == UINT64_MAX || !is_on_stack(search, nearest))
			return nearest;
		floor = nearest + 1;
	}
	return floor;
}

static void keep_own(const struct search *search, cpython_addresses *states)
{
	uint64_t foreign = goes_by_stack(search) ? first_foreign_mark(search, states) : 0;
	size_t kept = 0;

	vec_each(state, states)
		if ((!foreign || stack_mark(search->process, *state) < foreign) &&
		    is_own(search, *state) &&
		    cpython_innermost_frame(search->process, *state, search->stopped.ip))
			states->items[kept++] = *state;
	states->count = kept;
}

void cpython_find_states(struct cpython_process *process, struct stopped_thread stopped,
			 struct cpython_thread *thread, cpython_addresses *states)
{
	const struct cpython_layout *layout = process->layout;
	const struct search search = {process, stopped, thread};
	uint64_t list =
		cpython_address(process, process->build->runtime) + layout->runtime_interpreters;
	uint64_t newest = view_word(&process->view, list);
	bool is_alone = newest == view_word(&process->view, list + sizeof(uint64_t));

	states->count = 0;
	/* A state is freed only when it has no frames, so one that was has none, or other bytes. */
	if (newest && is_alone &&
	    cpython_field(process, thread->state, layout->thread_interpreter) == newest &&
	    cpython_innermost_frame(process, thread->state, stopped.ip) &&
	    is_own(&search, thread->state)) {
		vec_push(states, thread->state);
		return;
	}
	list_states(process, newest, states);
	keep_own(&search, states);
	thread->state = states->count == 1 ? states->items[0] : 0;
}
