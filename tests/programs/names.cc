// Overloads, templates, lambdas and nested inlining, for tests of names. It need not be run.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define INLINED inline __attribute__((always_inline))
#define REAL __attribute__((noinline))

volatile int sink;

namespace
{
INLINED void hidden(int n)
{
	for (int i = 0; i < n; i++)
		sink += i;
}
} // namespace

namespace geo
{
template <class T> struct Grid {
	INLINED void relax(T n)
	{
		if (sink == 7)
			std::puts("seldom");
		hidden(n);
	}
};

REAL int load(int n)
{
	Grid<int>().relax(n);
	return sink;
}

REAL int load(double n)
{
	Grid<double>().relax(n);
	return sink + 1;
}

REAL int alone(const char *text)
{
	auto twice = [](int n) REAL { hidden(2 * n); };

	twice(std::strlen(text));
	return sink;
}
} // namespace geo

int main(int count, char **arguments)
{
	return geo::load(count) + geo::load(std::atof(arguments[0])) + geo::alone(arguments[0]);
}
