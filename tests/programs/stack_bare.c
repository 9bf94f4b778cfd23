/* A chain without a C library, so that it builds for any CPU: _start, outer, middle, leaf. */
#define KEEP __attribute__((noinline))
#define AFTER() __asm__ volatile("" ::: "memory")

KEEP void leaf(void)
{
	for (int i = 0; i < 100000000; i++)
		AFTER();
}

KEEP void middle(void)
{
	char pad[200];

	__asm__ volatile("" ::"r"(pad) : "memory");
	leaf();
	AFTER();
}

KEEP void outer(void)
{
	middle();
	AFTER();
}

void _start(void)
{
	outer();
#ifdef __i386__
	__asm__ volatile("int $0x80" ::"a"(1), "b"(0));
#endif
}
