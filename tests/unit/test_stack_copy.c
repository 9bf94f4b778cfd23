#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/perf/stack_copy.h"
#include "unit.h"

enum { STACK_BYTES = 2 << 20, BEYOND_BYTES = 64 << 10 };

/* A thread on a stack that other memory follows, and what it finds in copies of that stack. */
struct probe {
	uint8_t *memory;
	size_t to_top;
	size_t whole, short_of_top, at_other_address, of_other_thread;
};

static void *look_at_own_stack(void *context)
{
	struct probe *probe = context;
	const uint8_t *sp = __builtin_frame_address(0);
	uint32_t tid = (uint32_t)gettid();

	probe->to_top = (size_t)(probe->memory + STACK_BYTES - sp);
	struct bytes copy = bytes_of(sp, probe->to_top + BEYOND_BYTES);

	probe->whole = stack_copy_useful_bytes(tid, (uintptr_t)sp, copy);
	probe->short_of_top = stack_copy_useful_bytes(tid, (uintptr_t)sp, bytes_of(sp, 64));
	probe->at_other_address = stack_copy_useful_bytes(tid, (uintptr_t)sp - 64, copy);
	probe->of_other_thread = stack_copy_useful_bytes((uint32_t)getpid(), (uintptr_t)sp, copy);
	return NULL;
}

UNIT_TEST(a_copy_ends_at_its_threads_descriptor_and_nowhere_else)
{
	struct probe probe = {.memory =
				      mmap(NULL, STACK_BYTES + BEYOND_BYTES, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	assert_int_equal(pthread_attr_setstack(&attr, probe.memory, STACK_BYTES), 0);
	assert_int_equal(pthread_create(&thread, &attr, look_at_own_stack, &probe), 0);
	pthread_join(thread, NULL);
	size_t to_descriptor = probe.to_top - ((uintptr_t)probe.memory + STACK_BYTES - thread);

	assert_in_range(probe.whole, to_descriptor, probe.to_top);
	assert_int_equal(probe.short_of_top, 64);
	assert_int_equal(probe.at_other_address, probe.to_top + BEYOND_BYTES);
	assert_int_equal(probe.of_other_thread, probe.to_top + BEYOND_BYTES);
	pthread_attr_destroy(&attr);
	munmap(probe.memory, STACK_BYTES + BEYOND_BYTES);
}
