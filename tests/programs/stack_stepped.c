/*
 * Frames of many kinds without a C library, short enough to be sampled at every instruction.
 * Each function has one caller: _start, with_floats, with_alloca, with_big_frame, busy, and then
 * bare_leaf or framed_leaf.
 */
#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" ::"r"(x) : "memory")

static volatile long sink = 24;
static volatile double real = 1.5;

KEEP void bare_leaf(void)
{
	sink++;
}

KEEP void framed_leaf(void)
{
	volatile long local[4];

	local[1] = sink;
	sink = local[1];
}

KEEP void busy(void)
{
	long a = sink, b = sink, c = sink;

	bare_leaf();
	framed_leaf();
	sink = a + b + c;
}

KEEP void with_big_frame(void)
{
	char pad[1000];

	USE(pad);
	busy();
	USE(pad);
}

KEEP void with_alloca(void)
{
	char *pad = __builtin_alloca(sink);

	USE(pad);
	with_big_frame();
	USE(pad);
}

KEEP void with_floats(void)
{
	double a = real, b = real;

	with_alloca();
	real = a * b;
}

void _start(void)
{
	with_floats();
	USE(0);
}
