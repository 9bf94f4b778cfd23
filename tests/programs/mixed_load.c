/*
 * Spends CPU time in the ways that its argument lists: s in steady(), t in short threads, p in
 * short processes that are named "tiny", k in the kernel, f in steady() between forks.
 * With w it first waits for a line, and with m it fills memory that each later child must free.
 * At the end it prints, in microseconds by the kernel's accounts: steady(), its children, and the
 * whole.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { PART_US = 400000, BRIEF_US = 300, TASKS = 1000 };

static long thread_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long used_us(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
	       usage.ru_stime.tv_usec;
}

KEEP static long steady(long us)
{
	long start = thread_us();

	while (thread_us() < start + us)
		for (volatile int i = 0; i < 100000; i++)
			continue;
	return thread_us() - start;
}

KEEP static void *brief(void *unused)
{
	for (long end = thread_us() + BRIEF_US; thread_us() < end;)
		for (volatile int i = 0; i < 20000; i++)
			continue;
	return unused;
}

static void run_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, brief, NULL);
	pthread_join(thread, NULL);
}

static void run_process(void)
{
	if (fork() == 0) {
		prctl(PR_SET_NAME, "tiny");
		_exit(brief(NULL) != NULL);
	}
	wait(NULL);
}

static void keep_the_kernel_busy(void)
{
	static char bytes[1 << 20];
	int random = open("/dev/urandom", O_RDONLY);

	for (long end = thread_us() + PART_US; thread_us() < end;)
		if (read(random, bytes, sizeof(bytes)) < 0)
			exit(1);
}

static void fill_memory(void)
{
	const size_t size = 64 << 20, page = 4096;
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(bytes, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		bytes[at] = 1;
}

int main(int argc, char **argv)
{
	long in_steady = 0;

	for (const char *way = argc > 1 ? argv[1] : ""; *way; way++) {
		if (*way == 'w' && getchar() == EOF)
			return 1;
		for (int i = 0; (*way == 't' || *way == 'p') && i < TASKS; i++)
			(*way == 't' ? run_thread : run_process)();
		if (*way == 'm')
			fill_memory();
		if (*way == 'k')
			keep_the_kernel_busy();
		if (*way == 's')
			in_steady += steady(PART_US);
		for (int i = 0; *way == 'f' && i < TASKS; i++) {
			in_steady += steady(2L * BRIEF_US);
			run_process();
		}
	}
	printf("%ld %ld %ld\n", in_steady, used_us(RUSAGE_CHILDREN),
	       used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN));
	return 0;
}
