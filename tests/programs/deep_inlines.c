/* Spins below 3500 calls, each of which is 80 inlined frames deep. */

#define LEVEL(name, below)                                             \
	static inline __attribute__((always_inline)) long name(long n) \
	{                                                              \
		return below(n);                                       \
	}
#define FIVE(p, below) \
	LEVEL(p##0, below) LEVEL(p##1, p##0) LEVEL(p##2, p##1) LEVEL(p##3, p##2) LEVEL(p, p##3)
#define TWENTY(p, below) FIVE(p##a, below) FIVE(p##b, p##a) FIVE(p##c, p##b) FIVE(p, p##c)

static volatile long sink;

long descend(long n);
TWENTY(a, descend)
TWENTY(b, a)
TWENTY(c, b)
TWENTY(d, c)

__attribute__((noinline)) long descend(long n)
{
	if (n)
		sink = d(n - 1);
	else
		while (sink < 30000000)
			sink++;
	return sink;
}

int main(void)
{
	return !descend(3500);
}
