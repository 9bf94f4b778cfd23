/* main;run, then generated x86_64 code, then a function whose frame is larger than a stack copy. */
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

/* push rbp; mov rbp, rsp; sub rsp, 2048; call rdi; leave; ret */
static const char code[] = "\x55\x48\x89\xe5\x48\x81\xec\x00\x08\x00\x00\xff\xd7\xc9\xc3";

KEEP void big(void)
{
	char buffer[100000];

	__asm__ volatile("" ::"r"(buffer) : "memory");
	SPIN(WORK);
}

KEEP void run(void *text)
{
	((void (*)(void (*)(void)))text)(big);
	AFTER();
}

int main(void)
{
	void *text = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	run(memcpy(text, code, sizeof(code)));
	AFTER();
	return 0;
}
