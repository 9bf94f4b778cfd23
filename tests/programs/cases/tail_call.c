/* main;outer;(jumper);target, then main;ends_in_call;never_returns. */
#include "spin.h"

#include <stdlib.h>

KEEP void target(void)
{
	SPIN(WORK / 2);
}

KEEP void jumper(void)
{
	AFTER();
	target();
}

KEEP void outer(void)
{
	jumper();
	AFTER();
}

KEEP __attribute__((noreturn)) void never_returns(void)
{
	SPIN(WORK / 2);
	_Exit(0);
}

KEEP void ends_in_call(void)
{
	never_returns();
}

KEEP void innocent_neighbour(void)
{
	AFTER();
}

int main(void)
{
	outer();
	ends_in_call();
}
