/* Callers that a frame-pointer walk passes over. For x86_64, with -momit-leaf-frame-pointer. */
#include <string.h>

#include "spin.h"

KEEP void leaf(void)
{
	/* More than the bytes of stack that come with sonde's samples in fp mode. */
	volatile char pad[512];

	pad[0] = 0;
	SPIN(WORK);
}

void frameless(void);
__asm__(".text; .type frameless, @function; frameless: .cfi_startproc\n"
	"push %rax; .cfi_adjust_cfa_offset 8; call leaf; pop %rax; .cfi_adjust_cfa_offset -8\n"
	"ret; .cfi_endproc; .size frameless, . - frameless");

KEEP void calls_frameless(void)
{
	frameless();
	AFTER();
}

KEEP void calls_twice(void)
{
	leaf();
	leaf();
	AFTER();
}

KEEP void by_pointer(void)
{
	leaf();
	AFTER();
}

volatile int yes = 1, sink;

#define CALLER(name)             \
	KEEP void name(void)     \
	{                        \
		leaf();          \
		sink = __LINE__; \
	}

CALLER(never_runs)
CALLER(runs)
CALLER(nor_this)

void (*volatile to_leaf)(void) = leaf, (*volatile to_runs)(void) = runs;

KEEP void jumps_three_ways(void)
{
	if (!yes)
		never_runs();
	else if (yes)
		runs();
	else
		nor_this();
}

KEEP void jumps_by_pointer(void)
{
	if (yes)
		to_runs();
	else
		never_runs();
}

KEEP void calls_by_pointer(void)
{
	if (!yes) {
		never_runs();
		return;
	}
	to_leaf();
	AFTER();
}

KEEP void idle(void)
{
	sink = 0;
}

KEEP void jumps_one_way(void)
{
	idle();
	if (yes)
		runs();
	else
		idle();
}

KEEP void outer(const char *way)
{
	void (*volatile pointer)(void) = by_pointer;

	if (!strcmp(way, "pointer"))
		pointer();
	else if (!strcmp(way, "second"))
		calls_frameless();
	else if (!strcmp(way, "three_ways"))
		jumps_three_ways();
	else if (!strcmp(way, "jump_by_pointer"))
		jumps_by_pointer();
	else if (!strcmp(way, "call_by_pointer"))
		calls_by_pointer();
	else if (!strcmp(way, "one_way"))
		jumps_one_way();
	else
		calls_twice();
	AFTER();
}

int main(int argc, char **argv)
{
	outer(argv[argc - 1]);
	AFTER();
	return 0;
}
