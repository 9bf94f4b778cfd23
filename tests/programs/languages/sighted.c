/* The native side of sighted.py. */
#define _GNU_SOURCE
#include <pthread.h>

#ifdef __x86_64__
/* Its frame is found through rbx, which only the unwinder of copies follows. */
__asm__(".globl spin_on_other_register\n"
	".type spin_on_other_register, @function\n"
	"spin_on_other_register:\n"
	".cfi_startproc\n"
	"push %rbx\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbx, -16\n"
	"mov %rsp, %rbx\n"
	".cfi_def_cfa_register %rbx\n"
	"mov $400000000, %ecx\n"
	"1: dec %ecx\n"
	"jnz 1b\n"
	"pop %rbx\n"
	".cfi_def_cfa %rsp, 8\n"
	"ret\n"
	".cfi_endproc\n"
	".size spin_on_other_register, . - spin_on_other_register\n");
#endif

struct caller {
	const char *name;
	void (*callback)(void);
	pthread_t thread;
};

static void *call_often(void *context)
{
	const struct caller *caller = context;

	pthread_setname_np(pthread_self(), caller->name);
	for (int i = 0; i < 100; i++)
		caller->callback();
	return NULL;
}

void call_from_two_threads(void (*first)(void), void (*second)(void))
{
	struct caller callers[] = {{"first", first}, {"second", second}};

	for (int i = 0; i < 2; i++)
		pthread_create(&callers[i].thread, NULL, call_often, &callers[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(callers[i].thread, NULL);
}
