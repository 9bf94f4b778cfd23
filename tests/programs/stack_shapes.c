/*
 * Stacks that are hard to unwind, chosen by argv[1]. Each spins in a function named "spin..." for
 * 60 ms of CPU time, and no call is a tail call unless it says so.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#define KEEP __attribute__((noipa))
#define AFTER() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

static volatile sig_atomic_t done;

static void stop(int signal)
{
	done = signal;
}

KEEP void spin(void)
{
	while (!done)
		continue;
}

KEEP void calls_spin(void)
{
	spin();
	AFTER();
}

/* The caller of the frame below is found only through a register that this one saved. */
KEEP void saves_registers(void)
{
	__asm__ volatile("xor %%ebx, %%ebx" ::: "rbx");
	calls_spin();
	AFTER();
}

/* Like the dynamic linker's resolver, it keeps its frame base in rbx. */
void base_in_rbx(void);
__asm__(".text\n.type base_in_rbx, @function\nbase_in_rbx:\n.cfi_startproc\n"
	"push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx, -16\n"
	"mov %rsp, %rbx\n.cfi_def_cfa_register rbx\n"
	"sub $200, %rsp\nand $-64, %rsp\ncall saves_registers\n"
	"mov %rbx, %rsp\n.cfi_def_cfa_register rsp\npop %rbx\n.cfi_def_cfa_offset 8\nret\n"
	".cfi_endproc\n.size base_in_rbx, . - base_in_rbx\n");

/* Like OpenSSL's AES-GCM, it keeps its frame base in a scratch register that its helper spares. */
void base_in_rax(volatile sig_atomic_t *until);
__asm__(".text\n.type spin_in_helper, @function\nspin_in_helper:\n.cfi_startproc\n"
	"1: cmpl $0, (%rdi)\nje 1b\nret\n"
	".cfi_endproc\n.size spin_in_helper, . - spin_in_helper\n"
	".type base_in_rax, @function\nbase_in_rax:\n.cfi_startproc\n"
	"mov %rsp, %rax\n.cfi_def_cfa_register rax\n"
	"sub $200, %rsp\nand $-64, %rsp\ncall spin_in_helper\n"
	"mov %rax, %rsp\n.cfi_def_cfa_register rsp\nret\n"
	".cfi_endproc\n.size base_in_rax, . - base_in_rax\n");

/* GCC describes this frame by expressions. */
KEEP void realigned(size_t size)
{
	_Alignas(128) char aligned[128];

	USE(aligned);
	USE(alloca(size));
	calls_spin();
	AFTER();
}

KEEP void descend(int depth)
{
	char pad[1024];

	USE(pad);
	if (depth > 1)
		descend(depth - 1);
	else
		spin();
	AFTER();
}

KEEP void takes_eight(int a, int b, int c, int d, int e, int f, int g, int h)
{
	spin();
	AFTER();
}

/* Only a jump table leads to the case that pushes arguments. */
KEEP void switches(int number)
{
	switch (number) {
	case 0:
		takes_eight(0, 1, 2, 3, 4, 5, 6, 7);
		break;
	case 1:
		spin();
		break;
	case 2:
		calls_spin();
		break;
	case 3:
		descend(number);
		break;
	case 4:
		saves_registers();
		break;
	default:
		realigned(100);
	}
	AFTER();
}

KEEP void jumps(void)
{
	calls_spin(); /* a tail call */
}

KEEP void on_signal(int signal)
{
	calls_spin();
	AFTER();
}

KEEP void interrupted(void)
{
	while (!done)
		continue;
}

KEEP void awaits_signal(int flags)
{
	stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};

	sigaltstack(&other, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 4000}, NULL);
	interrupted();
	AFTER();
}

KEEP void *in_thread(void *unused)
{
	calls_spin();
	AFTER();
	return unused;
}

KEEP void reads_clock(void)
{
	struct timespec now;

	while (!done)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP void choose(const char *shape, int number)
{
	pthread_t thread;

	if (!strcmp(shape, "leaf"))
		calls_spin();
	else if (!strcmp(shape, "rbx"))
		base_in_rbx();
	else if (!strcmp(shape, "rax"))
		base_in_rax(&done);
	else if (!strcmp(shape, "realigned"))
		realigned(100);
	else if (!strcmp(shape, "deep"))
		descend(number);
	else if (!strcmp(shape, "switch"))
		switches(number);
	else if (!strcmp(shape, "tail"))
		jumps();
	else if (!strcmp(shape, "signal"))
		awaits_signal(number ? SA_ONSTACK : 0);
	else if (!strcmp(shape, "clock"))
		reads_clock();
	else if (!pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
	AFTER();
}

int main(int argc, char **argv)
{
	signal(SIGPROF, stop);
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 60000}, NULL);
	if (!strcmp(argv[1], "direct"))
		spin();
	else
		choose(argv[1], argc > 2 ? atoi(argv[2]) : 0);
	return 0;
}
