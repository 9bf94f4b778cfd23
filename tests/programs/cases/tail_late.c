/* main;jumper, and only after the recorder has written that, main;jumper;work. */
#define WORK 30000000UL
#include "spin.h"

#include <unistd.h>

KEEP void work(void)
{
	SPIN(WORK);
}

KEEP void jumper(int jumps)
{
	if (jumps)
		work();
	else
		SPIN(WORK);
}

int main(void)
{
	for (volatile int round = 0; round < 2; round++) {
		jumper(round);
		usleep(round ? 0 : 600000);
	}
	return 0;
}
