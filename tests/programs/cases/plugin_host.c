/* Loads each library in turn, at one address, and runs its outer(); the last in a child. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEEP void run_plugin(void *library)
{
	((void (*)(void))dlsym(library, "outer"))();
	AFTER();
}

KEEP void run_in_child(void *library)
{
	if (fork() == 0) {
		run_plugin(library);
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (i < argc - 1)
			run_plugin(library);
		else
			run_in_child(library);
		dlclose(library);
	}
	return 0;
}
