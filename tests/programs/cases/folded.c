/* Pairs of functions with the same code. No function with "wrong" in its name ever runs. */
#define WORK 15000000UL
#include "spin.h"

#define CASE(name, call)            \
	KEEP void case_##name(void) \
	{                           \
		call;               \
		sink = __LINE__;    \
	}

volatile int no, sink;

static inline void wrong_inlined(void)
{
	SPIN(WORK);
}

static inline void right_inlined(void)
{
	SPIN(WORK); /* the right line */
}

KEEP void a_wrong(void)
{
	wrong_inlined();
}

KEEP void b_right(void)
{
	right_inlined();
}

KEEP void c_wrong(void)
{
	wrong_inlined();
}

static KEEP void static_a_wrong(void)
{
	SPIN(WORK + 1);
}

static KEEP void static_b_right(void)
{
	SPIN(WORK + 1);
}

static KEEP void static_c_wrong(void)
{
	SPIN(WORK + 1);
}

KEEP void a_wrong_jumper(void)
{
	sink = 1;
	a_wrong();
}

KEEP void b_right_jumper(void)
{
	sink = 1;
	b_right();
}

KEEP void lone_jumper(void)
{
	sink = 2;
	b_right();
}

KEEP void aliased(void)
{
	SPIN(WORK + 2);
}

void __aliased(void) __attribute__((alias("aliased")));
void weakly(void) __attribute__((weak, alias("aliased")));
void alt(void) __attribute__((alias("aliased")));

void (*volatile pointer)(void) = b_right;

CASE(direct, b_right())
CASE(static, static_b_right())
CASE(pointer, pointer())
CASE(jump, lone_jumper())
CASE(folded_jump, b_right_jumper())
CASE(alias, aliased())

int main(void)
{
	if (no) {
		a_wrong();
		c_wrong();
		static_a_wrong();
		static_c_wrong();
		a_wrong_jumper();
	}
	case_direct();
	case_static();
	case_pointer();
	case_jump();
	case_folded_jump();
	case_alias();
	return 0;
}
