/* main;outer;calls_leaf;leaf and main;outer;calls_memset;memset, whose leaves have no frame. */
#include "spin.h"

#include <string.h>
static char buf[1 << 16];

KEEP void leaf(void)
{
	SPIN(WORK / 2);
}

KEEP void calls_leaf(void)
{
	leaf();
	AFTER();
}

KEEP void calls_memset(void)
{
	for (int i = 0; i < 30000; i++) {
		memset(buf, i, sizeof buf);
		__asm__ volatile("" ::"r"(buf) : "memory");
	}
}

KEEP void outer(void)
{
	calls_leaf();
	calls_memset();
	AFTER();
}

int main(void)
{
	outer();
	AFTER();
	return 0;
}
