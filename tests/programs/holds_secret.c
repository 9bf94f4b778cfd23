/* Copies $SECRET to its stack at every alignment, forks, and spins in main;holder;spinner. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases/spin.h"

KEEP static void spinner(unsigned long rounds)
{
	SPIN(rounds);
}

/* As the dynamic loader does with LD_LIBRARY_PATH, and setenv() with its arguments. */
KEEP static void holder(const char *secret, unsigned long rounds)
{
	char copies[8][64] = {0};

	for (size_t i = 0; i < 8; i++)
		memcpy(copies[i] + i, secret, strnlen(secret, 40));
	__asm__ volatile("" : : "r"(copies) : "memory");
	spinner(rounds);
	AFTER();
}

/* With an argument it goes on, alone, until it is killed. */
int main(int argc, char **argv)
{
	const char *secret = getenv("SECRET");

	(void)argv;
	if (!secret || (argc == 1 && fork() < 0))
		return 1;
	holder(secret, argc > 1 ? -1UL : WORK / 5);
	wait(NULL);
	return 0;
}
