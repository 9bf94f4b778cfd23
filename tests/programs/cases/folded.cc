// 300 instances of one template and two overloads, to be folded, and a constructor with two names.
#define WORK 20000000UL
#include "spin.h"

#include <utility>

volatile int no;

template <int N> KEEP void step()
{
	SPIN(WORK);
}

template <int... N> void (*pick(std::integer_sequence<int, N...>))()
{
	static void (*volatile all[])() = {step<N>...};

	return all[7];
}

KEEP void load(int)
{
	SPIN(WORK + 1);
}

KEEP void load(long)
{
	SPIN(WORK + 1);
}

struct Shape {
	KEEP Shape();
};

Shape::Shape()
{
	SPIN(WORK + 2);
}

int main()
{
	step<123>();
	pick(std::make_integer_sequence<int, 300>())();
	if (no)
		load(1);
	load(1L);
	Shape shape;
	AFTER();
}
