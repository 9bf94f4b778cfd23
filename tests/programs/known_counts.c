/* known_counts N [wait]: N page faults, N getppid calls and N writes to `target`, in a thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

volatile long target;

static void *work(void *argument)
{
	size_t count = strtoul(argument, NULL, 10), page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory =
		mmap(0, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, count * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++) {
		memory[i * page] = 1;
		target = syscall(SYS_getppid);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 2)
		getchar();
	pthread_create(&thread, NULL, work, argv[1]);
	return pthread_join(thread, NULL);
}
