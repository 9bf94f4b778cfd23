/* syscalls ROUNDS [PER_SECOND]: system calls and page allocations, for tracepoints to fire on. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGES = 4 };

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1, page = sysconf(_SC_PAGESIZE);
	double pause = argc > 2 ? 1 / strtod(argv[2], NULL) : 0, start = now();

	for (long round = 0; round < rounds; round++) {
		char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		int fd = open("/dev/zero", O_RDONLY);

		if (memory == MAP_FAILED || fd < 0 || read(fd, memory, PAGES * page) < 0)
			return 1;
		close(fd);
		munmap(memory, PAGES * page);
		while (pause && now() < start + (double)round * pause)
			;
	}
	return 0;
}
