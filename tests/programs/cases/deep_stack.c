/* main;descend (as often as the argument says);bottom, with PAD bytes a frame. */
#include "spin.h"

#include <stdlib.h>

#ifndef PAD
#define PAD 1024
#endif

KEEP void bottom(void)
{
	SPIN(WORK);
}

KEEP void descend(int n)
{
	char pad[PAD];
	__asm__ volatile("" ::"r"(pad) : "memory");
	if (n > 1)
		descend(n - 1);
	else
		bottom();
	AFTER();
}

int main(int c, char **v)
{
	descend(c > 1 ? (int)strtol(v[1], NULL, 10) : 1);
	AFTER();
	return 0;
}
