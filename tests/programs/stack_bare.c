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

#ifdef SIGNAL_FLAGS
/* For i386: the chain then runs in a signal handler. */
KEEP void handler(int signal)
{
	outer();
	AFTER();
}

static inline long call_kernel(long number, long first, long second)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(0), "S"(8)
			 : "memory");
	return number;
}

KEEP void signals_itself(void)
{
	enum { GETPID = 20, KILL = 37, RT_SIGACTION = 174, SIGUSR1 = 10 };
	long action[5] = {(long)handler, SIGNAL_FLAGS};

	call_kernel(RT_SIGACTION, SIGUSR1, (long)action);
	call_kernel(KILL, call_kernel(GETPID, 0, 0), SIGUSR1);
}
#endif

void _start(void)
{
#ifdef SIGNAL_FLAGS
	signals_itself();
#else
	outer();
#endif
#ifdef __i386__
	__asm__ volatile("int $0x80" ::"a"(1), "b"(0));
#endif
}
