/* main;outer;middle;LEAF. An argument is the number of times to do it. */
#include <stdlib.h>

#include "spin.h"

#ifndef LEAF
#define LEAF leaf
#endif

KEEP void LEAF(void)
{
	SPIN(WORK);
}

KEEP void middle(void)
{
	LEAF();
	AFTER();
}

KEEP void outer(void)
{
	middle();
	AFTER();
}

int main(int argc, char **argv)
{
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--)
		outer();
	return 0;
}
