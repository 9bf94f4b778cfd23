/* Takes random call paths for ever, so that hardly any stack comes twice. SIGUSR1 moves it on. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases/spin.h"

static volatile sig_atomic_t has_moved_on;

KEEP void before(void)
{
	SPIN(200000);
}

KEEP void after(void)
{
	SPIN(200001);
}

KEEP void wander(int depth);

#define TURN(name)                   \
	KEEP void name(int depth)    \
	{                            \
		wander(depth);       \
		__asm__("# " #name); \
	}

TURN(left)
TURN(right)

void wander(int depth)
{
	if (depth)
		(random() % 2 ? left : right)(depth - 1);
	else
		(has_moved_on ? after : before)();
	AFTER();
}

static void move_on(int signal)
{
	has_moved_on = signal;
}

int main(void)
{
	signal(SIGUSR1, move_on);
	for (;;) {
		wander(24);
		usleep(1000);
	}
}
