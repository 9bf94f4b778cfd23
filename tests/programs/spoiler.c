/* spoiler LIBRARY [OTHER]: runs in a library, and then truncates it or writes OTHER over it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW);
	void (*work)(unsigned long rounds);

	*(void **)&work = dlsym(library, "old_work");
	work(200000000);
	usleep(400000);
	*(void **)&work = dlsym(library, "old_rest");
	work(50000000);
	dlclose(library);

	int target = open(argv[1], O_WRONLY | (argc > 2 ? 0 : O_TRUNC));

	if (argc > 2)
		sendfile(target, open(argv[2], O_RDONLY), NULL, 1 << 30);
	return usleep(300000);
}
