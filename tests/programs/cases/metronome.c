/* In each millisecond it works for as long in first() as in second(), and then sleeps. */
#include <time.h>

#include "spin.h"

enum { BEATS = 2000, BEAT_NS = 1000000, PART_NS = 200000, NS_PER_SEC = 1000000000 };

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static void work(void)
{
	for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + PART_NS;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		continue;
}

KEEP void first(void)
{
	work();
	AFTER();
}

KEEP void second(void)
{
	work();
	AFTER();
}

int main(void)
{
	for (int beat = 0; beat < BEATS; beat++) {
		long next = (now_ns(CLOCK_MONOTONIC) / BEAT_NS + 1) * BEAT_NS;

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){next / NS_PER_SEC, next % NS_PER_SEC}, NULL);
		first();
		second();
	}
	return 0;
}
