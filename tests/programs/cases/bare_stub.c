/*
 * main;outer;stub, where the stub is assembly for x86_64 that leaves the frame pointer alone and
 * has a frame that no analysis can measure. With -DCFI it describes that frame.
 */
#include "spin.h"

#ifdef CFI
#define DESCRIBE(directive) directive "\n"
#else
#define DESCRIBE(directive)
#endif

void stub(unsigned long count, unsigned long frame_size);

/* clang-format off */
__asm__(".text; .type stub, @function; stub:\n"
	DESCRIBE(".cfi_startproc")
	"mov %rsp, %rdx\n"
	DESCRIBE(".cfi_def_cfa_register %rdx")
	"sub %rsi, %rsp; 1: dec %rdi; jnz 1b; add %rsi, %rsp; ret\n"
	DESCRIBE(".cfi_endproc")
	".size stub, . - stub");
/* clang-format on */

KEEP void outer(void)
{
	stub(3 * WORK, 64);
	AFTER();
}

int main(void)
{
	outer();
	AFTER();
	return 0;
}
