/*
 * main;run_plugin;outer;LEAF, of each library in turn for about a millisecond, at one address. With
 * -DLEAF it is such a library: they differ only in the sizes of their frames.
 */
#include <dlfcn.h>

#include "spin.h"

#ifdef LEAF
KEEP static void LEAF(void)
{
	char pad[PAD];

	SPIN(WORK / 100);
	__asm__ volatile("" ::"r"(pad) : "memory");
}

void outer(void)
{
	char pad[PAD];

	LEAF();
	__asm__ volatile("" ::"r"(pad) : "memory");
}
#else
KEEP void run_plugin(void *library)
{
	((void (*)(void))dlsym(library, "outer"))();
	AFTER();
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 400; i++) {
		void *library = dlopen(argv[1 + i % (argc - 1)], RTLD_NOW);

		run_plugin(library);
		dlclose(library);
	}
	return 0;
}
#endif
