/* Works for a moment in each of many functions that lie far apart, on a stack of over 100 KB. */
#include "spin.h"

#define PART(n)                                                   \
	KEEP __attribute__((aligned(1 << 18))) void part##n(void) \
	{                                                         \
		SPIN(WORK / 20 + n);                              \
	}
#define CALL(n) part##n();
#define EIGHT(DO, n) DO(n##0) DO(n##1) DO(n##2) DO(n##3) DO(n##4) DO(n##5) DO(n##6) DO(n##7)
#define ALL(DO) \
	EIGHT(DO, 1) EIGHT(DO, 2) EIGHT(DO, 3) EIGHT(DO, 4) EIGHT(DO, 5) EIGHT(DO, 6) EIGHT(DO, 7)

ALL(PART)

KEEP void visit(void)
{
	char buffer[100 << 10] = {0};

	__asm__ volatile("" ::"r"(buffer) : "memory");
	ALL(CALL)
	AFTER();
}

int main(void)
{
	visit();
	AFTER();
	return 0;
}
