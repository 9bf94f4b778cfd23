/* For single steps, without a C library: _start;outer;first;second;work, by two tail calls. */
#define KEEP __attribute__((noinline))

static volatile int sink;

KEEP void work(void)
{
	sink = 4;
}

KEEP void second(void)
{
	sink = 3;
	work();
}

KEEP void first(void)
{
	sink = 2;
	second();
}

KEEP void outer(void)
{
	first();
	sink = 1;
}

void _start(void)
{
	for (;;)
		outer();
}
