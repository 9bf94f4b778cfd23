/* main -> a -> b -> c -> d, where three quarters of the time go; main -> a -> side has the rest. */
#define FUNCTION __attribute__((noinline)) void
#define NOT_A_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile unsigned long sink;

FUNCTION d(void)
{
	for (unsigned long i = 0; i < 90000000; i++)
		sink = i;
}

FUNCTION c(void)
{
	d();
	NOT_A_TAIL_CALL();
}

FUNCTION b(void)
{
	c();
	NOT_A_TAIL_CALL();
}

FUNCTION side(void)
{
	for (unsigned long i = 0; i < 30000000; i++)
		sink = i;
}

FUNCTION a(void)
{
	b();
	side();
	NOT_A_TAIL_CALL();
}

int main(void)
{
	a();
	return 0;
}
