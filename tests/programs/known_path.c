/* Single-steps itself through outer(), and prints the address of each instruction that ran. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define KEEP __attribute__((noipa))

static unsigned long path[10000];
static volatile unsigned count, sum;

static void on_step(int signal, siginfo_t *info, void *context)
{
	path[count++] = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

KEEP void odd(unsigned n)
{
	sum += 3 * n;
}

KEEP void even(unsigned n)
{
	if (n > 4)
		even(n / 2);
	sum += n;
}

void (*volatile by_parity[])(unsigned) = {even, odd};

KEEP void outer(void)
{
	for (unsigned n = 0; n < 30; n++)
		by_parity[n % 2](n);
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO},
		  NULL);
	__asm__ volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory");
	outer();
	__asm__ volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory");
	for (unsigned i = 0; i < count; i++)
		printf("%lx\n", path[i]);
	return 0;
}
