/*
 * plugin_naps LIBRARY NAPS ...: loads each library in turn, at one address, and has it nap so
 * often. It stops its parent for the second half, as a recorder that wakes ends the burst.
 * With -DLEAF it is such a library: they differ only in that name.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef LEAF
__attribute__((noinline)) static void LEAF(long naps)
{
	while (naps--)
		usleep(10);
}

void outer(long naps)
{
	LEAF(naps);
	__asm__ volatile("");
}
#else
enum { ROUNDS = 200 };

int main(int argc, char **argv)
{
	for (int round = 0; round < ROUNDS; round++) {
		if (round == ROUNDS / 2)
			kill(getppid(), SIGSTOP);
		for (int i = 1; i + 1 < argc; i += 2) {
			void *library = dlopen(argv[i], RTLD_NOW);

			((void (*)(long))dlsym(library, "outer"))(strtol(argv[i + 1], NULL, 10));
			dlclose(library);
		}
	}
	return kill(getppid(), SIGCONT);
}
#endif
