/* Preloaded, it has libdw end as it does where one of its hash tables cannot grow. */
#include <errno.h>
#include <stdlib.h>

void *dwarf_begin_elf(void)
{
	errno = ENOMEM;
	abort();
}
