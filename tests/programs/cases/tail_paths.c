/* Each case_ function reaches `work` by tail calls of one shape. Link it with tail_library.c. */
#define WORK 12000000UL
#include "spin.h"

#include <stdio.h>

#define CASE(name, call)            \
	KEEP void case_##name(void) \
	{                           \
		call;               \
		AFTER();            \
	}

volatile int yes = 1, no, sink;

void library_entry(void);
void library_middle(void);
void library_calls_back(void);

KEEP void work(void)
{
	SPIN(WORK);
}

void (*volatile pointer)(void) = work;

KEEP void second(void)
{
	sink = 2;
	work(); /* the jump of second */
}

static inline void inlined(void)
{
	sink = 3;
	second();
}

KEEP void first(void)
{
	sink = 1;
	inlined();
}

KEEP void left(void)
{
	sink = 4;
	second();
}

KEEP void right(void)
{
	sink = 5;
	second();
}

KEEP void either(void)
{
	if (yes)
		right();
	else
		left();
}

KEEP void elsewhere(void)
{
	sink = 6;
}

KEEP void one_of_three(void)
{
	if (no)
		elsewhere();
	else if (!yes)
		puts("never");
	else
		second();
}

KEEP void by_pointer(void)
{
	pointer();
}

/* It goes through the pointer, so second does not run. */
KEEP void maybe_by_pointer(void)
{
	if (yes)
		pointer();
	else
		second();
}

void (*pointers[2])(void) = {work, work};
__thread void (*own_pointer)(void) = work;

/* clang describes neither jump if it has no base register, and yet claims to describe all. */
KEEP void maybe_by_array(void)
{
	if (yes)
		pointers[no]();
	else
		second();
}

KEEP void maybe_by_own_pointer(void)
{
	if (yes)
		own_pointer();
	else
		second();
}

KEEP void by_table(int choice)
{
	switch (choice) {
	case 0:
		sink += 7;
		break;
	case 1:
		second();
		return;
	case 2:
		sink *= 9;
		break;
	case 3:
		sink ^= 11;
		break;
	case 4:
		sink -= 13;
		break;
	case 5:
		sink |= 15;
		break;
	}
}

KEEP void pong(int count);

KEEP void ping(int count)
{
	sink = 8;
	pong(count - 1);
}

KEEP void pong(int count)
{
	if (count > 0)
		ping(count);
	else
		work();
}

KEEP __attribute__((cold)) void rare(void)
{
	sink = 9;
}

KEEP void has_cold_part(void)
{
	if (yes) {
		rare();
		SPIN(WORK);
		rare();
	}
}

/* gcc moves the case that runs to a cold part, to which only the table leads. */
KEEP void by_table_to_cold(int choice)
{
	switch (choice) {
	case 0:
		second();
		return;
	case 1:
		rare();
		work();
		return;
	case 2:
		sink *= 17;
		break;
	case 3:
		sink ^= 19;
		break;
	case 4:
		sink -= 21;
		break;
	case 5:
		sink |= 23;
		break;
	default:
		__builtin_unreachable();
	}
}

KEEP void to_cold_part(void)
{
	sink = 10;
	has_cold_part();
}

void other_name(void) __attribute__((alias("work")));

KEEP void to_library(void)
{
	library_middle();
}

#ifdef __code_model_large__
#define chosen work
#define chosen_for_library library_middle
#else
static void (*choose(void))(void)
{
	return work;
}

void chosen(void) __attribute__((ifunc("choose")));

static void (*choose_for_library(void))(void)
{
	return to_library;
}

void chosen_for_library(void) __attribute__((ifunc("choose_for_library")));
#endif

/* It goes through the ifunc, so library_entry does not run. */
KEEP void maybe_by_ifunc(void)
{
	if (yes)
		chosen_for_library();
	else
		library_entry();
}

CASE(chain, first())
CASE(two_ways, either())
CASE(one_way, one_of_three())
CASE(pointer, by_pointer())
CASE(maybe_pointer, maybe_by_pointer())
CASE(maybe_array, maybe_by_array())
CASE(maybe_own_pointer, maybe_by_own_pointer())
CASE(maybe_ifunc, maybe_by_ifunc())
CASE(called_by_pointer, pointer())
CASE(table, by_table(yes))
CASE(table_to_cold, by_table_to_cold(yes))
CASE(cycle, ping(5 * yes))
CASE(cold, has_cold_part())
CASE(to_cold, to_cold_part())
CASE(alias, other_name())
CASE(ifunc, chosen())
CASE(library, library_entry())
CASE(through_library, library_calls_back())

int main(void)
{
	case_chain();
	case_two_ways();
	case_one_way();
	case_pointer();
	case_maybe_pointer();
	case_maybe_array();
	case_maybe_own_pointer();
	case_maybe_ifunc();
	case_called_by_pointer();
	case_table();
	case_table_to_cold();
	case_cycle();
	case_cold();
	case_to_cold();
	case_alias();
	case_ifunc();
	case_library();
	case_through_library();
	return 0;
}
