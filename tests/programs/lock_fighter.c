/* Threads that fight for their address space's lock, until they have slept on it often enough. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
	THREADS = 4,
	SIZE = 1 << 20,
	WANTED_SLEEPS = 50,
	MOST_ROUNDS = 20000,
};

static void *fight(void *unused)
{
	struct rusage usage = {0};

	for (int round = 0; round < MOST_ROUNDS && usage.ru_nvcsw < WANTED_SLEEPS; round++) {
		munmap(mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       SIZE);
		getrusage(RUSAGE_SELF, &usage);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, fight, NULL) != 0)
			return 1;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
