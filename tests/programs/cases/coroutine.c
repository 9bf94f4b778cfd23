/* in_coroutine;leaf, on a stack that makecontext() made. With an argument: main;big_buffer;leaf. */
#include <ucontext.h>

#include "spin.h"

KEEP void leaf(void)
{
	SPIN(WORK / 2);
}

KEEP void in_coroutine(void)
{
	leaf();
	AFTER();
}

/* The kernel's copy of the stack stops at the first page of this that was never written. */
KEEP void big_buffer(void)
{
	char buffer[1 << 20];

	leaf();
	__asm__ volatile("" : : "r"(buffer) : "memory");
}

int main(int argc, char **argv)
{
	static char stack[1 << 16];
	ucontext_t outside, inside;

	(void)argv;
	if (argc > 1) {
		big_buffer();
		return 0;
	}
	getcontext(&inside);
	inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	inside.uc_link = &outside;
	makecontext(&inside, in_coroutine, 0);
	return swapcontext(&outside, &inside);
}
