/* Brief work at the bottom of a deep stack, and twenty times as much at its top, by turns. */
#include "spin.h"

enum { BRIEF = 400000, DEPTH = 7000 };

KEEP void deep(void)
{
	SPIN(BRIEF);
}

KEEP void shallow(void)
{
	SPIN(20 * BRIEF);
}

KEEP void descend(int n)
{
	if (n > 1)
		descend(n - 1);
	else
		deep();
	AFTER();
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		descend(DEPTH);
		shallow();
	}
	return 0;
}
