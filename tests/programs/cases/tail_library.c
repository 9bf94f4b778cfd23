/* The library of tail_paths.c. */
#define WORK 12000000UL
#include "spin.h"

void second(void);

static volatile int sink;

static KEEP void library_work(void)
{
	SPIN(WORK);
}

KEEP void library_middle(void)
{
	sink = 1;
	library_work();
}

void library_entry(void)
{
	sink = 2;
	library_middle();
}

void library_calls_back(void)
{
	sink = 3;
	second();
}

void library_by_pointer(void (*function)(void))
{
	function();
}
