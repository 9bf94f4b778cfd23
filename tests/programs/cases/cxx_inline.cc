/* Inlined templates under geo::solve<float>, and two overloads of geo::load. */
#include "spin.h"

#define INL inline __attribute__((always_inline))
namespace geo
{
template <class T, int N> struct Grid {
	INL void relax()
	{
		SPIN(WORK / 2);
	}
	template <class F> INL void each(F f)
	{
		f(*this);
		AFTER();
	}
};
struct Step {
	template <class G> INL void operator()(G &g) const
	{
		g.relax();
		AFTER();
	}
};

template <class T> KEEP void solve()
{
	Grid<T, 3> g;
	g.each(Step{});
	AFTER();
}

KEEP void load(int)
{
	SPIN(WORK / 4);
}

KEEP void load(double)
{
	SPIN(WORK / 4);
}
} // namespace geo

int main()
{
	geo::solve<float>();
	geo::load(1);
	geo::load(1.0);
	AFTER();
	return 0;
}
