/* Seven threads with awkward names, each in thread_main;thread_work. */
#include "spin.h"

#include <pthread.h>
#include <sys/prctl.h>
static const char *names[] = {"io worker 7", "a;b",        "say \"hi\",\\",  "größe-线程",
			      "[x] 12 3.4:", "two\nlines", "abcdefghijklmné"};

KEEP void thread_work(void)
{
	SPIN(WORK / 5);
}

KEEP void *thread_main(void *n)
{
	prctl(PR_SET_NAME, n);
	thread_work();
	AFTER();
	return 0;
}

int main(void)
{
	for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
		pthread_t t;
		pthread_create(&t, 0, thread_main, (void *)names[i]);
		pthread_join(t, 0);
	}
	return 0;
}
