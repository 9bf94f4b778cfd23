/*
 * Makes the events that its words name, by system calls that fail at once:
 *
 *   bK, eK  a begin (dup) or an end (fsync) with the key K       s  sleeps for 30 ms
 *   oN      N begins with new keys      pN  N pairs with new keys
 *   t       goes on in a new thread, and this one exits          dN  a begin N calls deep
 *   z, c    stops its parent, and lets it continue               w  waits for a byte of input
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNUSED_FD = 100000 };

static char **words;
static int new_key = 2 * UNUSED_FD;
static volatile int sink;

__attribute__((noinline)) static void begin(int key, int depth)
{
	if (depth)
		begin(key, depth - 1);
	else
		sink = dup(key);
	sink++;
}

static void *follow(void *unused)
{
	while (*words) {
		const char *word = *words++;
		int number = atoi(word + 1);
		pthread_t next;
		char byte;

		if (*word == 'b' || *word == 'd')
			begin(UNUSED_FD + (*word == 'b' ? number : 0), *word == 'd' ? number : 0);
		if (*word == 'e')
			fsync(UNUSED_FD + number);
		for (; (*word == 'o' || *word == 'p') && number--; new_key++) {
			begin(new_key, 0);
			if (*word == 'p')
				fsync(new_key);
		}
		if (*word == 's')
			usleep(30000);
		if (*word == 'z' || *word == 'c')
			kill(getppid(), *word == 'z' ? SIGSTOP : SIGCONT);
		if (*word == 'w')
			sink = (int)read(0, &byte, 1);
		if (*word == 't' && pthread_create(&next, NULL, follow, NULL) == 0)
			return unused;
	}
	exit(0);
}

int main(int argc, char **argv)
{
	words = argv + (argc > 0);
	follow(NULL);
	for (;;)
		pause();
}
