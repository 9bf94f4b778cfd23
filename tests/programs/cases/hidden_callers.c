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

KEEP void outer(const char *way)
{
	void (*volatile pointer)(void) = by_pointer;

	if (!strcmp(way, "pointer"))
		pointer();
	else if (!strcmp(way, "second"))
		calls_frameless();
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
