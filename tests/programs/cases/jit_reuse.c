/* A JIT that puts jit_first and then jit_second at one address. For x86_64. */
/* With -DFORK, children do the running. */
#include "spin.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
/* x86-64: push rbp; mov rbp,rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				     0xcf, 0x75, 0xfb, 0x5d, 0xc3};

KEEP void emit_and_run(void *at, const char *name)
{
	char p[64];
	snprintf(p, sizeof p, "/tmp/perf-%d.map", getpid());
	mprotect(at, 4096, PROT_READ | PROT_WRITE);
	memcpy(at, code, sizeof code);
	mprotect(at, 4096, PROT_READ | PROT_EXEC);
	FILE *f = fopen(p, "a");
	fprintf(f, "%lx %zx %s\n", (unsigned long)at, sizeof code, name);
	fclose(f);
#ifdef FORK
	if (fork()) {
		wait(NULL);
		return;
	}
#endif
	((void (*)(unsigned long))at)(2 * WORK);
#ifdef FORK
	_exit(0);
#endif
	AFTER();
}

int main(void)
{
	void *at = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	emit_and_run(at, "jit_first");
	emit_and_run(at, "jit_second");
	printf("%d\n", getpid());
	return 0;
}
