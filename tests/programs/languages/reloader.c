/* reloader LIBPYTHON: starts and ends Python six times, and in between loads it at a new address.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

static void run(void *library, int turn)
{
	void (*start)(void) = dlsym(library, "Py_Initialize");
	void (*end)(void) = dlsym(library, "Py_Finalize");
	int (*run_text)(const char *) = dlsym(library, "PyRun_SimpleString");
	char text[100];

	snprintf(text, sizeof(text), "def f%d():\n for _ in range(3000000): pass\nf%d()", turn,
		 turn);
	start();
	run_text(text);
	end();
}

int main(int count, char **words)
{
	void *library = count > 1 ? dlopen(words[1], RTLD_NOW) : NULL;

	if (!library)
		return 1;
	run(library, 0);
	dlclose(library);
	for (int i = 0; i < 8; i++)
		if (mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
		    MAP_FAILED)
			return 1;
	library = dlopen(words[1], RTLD_NOW);
	for (int turn = 1; library && turn < 6; turn++)
		run(library, turn);
	return !library;
}
