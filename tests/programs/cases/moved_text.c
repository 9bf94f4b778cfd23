/*
 * Swaps text for an anonymous copy at its address, as is done to get huge pages, and runs it:
 * main;outer;middle;leaf. Arguments: "mremap", "fixed" or "file", and then "forever" or "other",
 * which puts other code there. With -DLIBRARY it is only the moved part, for -DHOST to load.
 * x86_64 only.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

void middle(void);
void find_text(char **start, size_t *size);

#ifndef HOST
/* Pages of their own, so that the code that moves them is not among them. */
#define MOVED __attribute__((noinline, section("moved")))
extern char moved_start[] __asm__("__start_moved"), moved_end[] __asm__("__stop_moved");
__asm__(".section moved,\"ax\",@progbits\n.p2align 12\n.previous");

MOVED static void leaf(void)
{
	for (long i = 0; i < 5000000; i++)
		__asm__ volatile("");
}

MOVED void middle(void)
{
	leaf();
	__asm__ volatile("");
}

__asm__(".pushsection moved, 1\n.p2align 12\n.popsection");

void find_text(char **start, size_t *size)
{
	*start = moved_start;
	*size = (size_t)(moved_end - moved_start);
}
#endif

#ifndef LIBRARY
__attribute__((noinline)) void outer(void (*function)(void))
{
	function();
	__asm__ volatile("");
}

static void map_from_file(char *text, const char *copy, size_t size)
{
	FILE *file = fopen("text.bin", "w+");

	if (!file || fwrite(copy, size, 1, file) != 1 || fflush(file) != 0 ||
	    mmap(text, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fileno(file), 0) != text)
		exit(1);
}

int main(int count, char **arguments)
{
	/* mov ecx, 5000000; loop to itself; ret */
	static const char other[] = "\xb9\x40\x4b\x4c\x00\xff\xc9\x75\xfc\xc3";
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS, both = PROT_READ | PROT_WRITE;
	const char *habit = arguments[count - 1];
	int is_other = strcmp(habit, "other") == 0;
	char *text;
	size_t size;

	find_text(&text, &size);
	char *copy = memcpy(mmap(NULL, size, both, flags, -1, 0), text, size);

	if (is_other)
		memcpy(memset(copy, 0xcc, size), other, sizeof(other));
	if (strcmp(arguments[1], "mremap") == 0)
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
	else if (strcmp(arguments[1], "file") == 0)
		map_from_file(text, copy, size);
	else
		memcpy(mmap(text, size, both, flags | MAP_FIXED, -1, 0), copy, size);
	if (mprotect(text, size, PROT_READ | PROT_EXEC) != 0)
		return 1;
	puts("moved");
	fflush(stdout);
	while (clock() < CLOCKS_PER_SEC / 2 || strcmp(habit, "forever") == 0)
		outer(is_other ? (void (*)(void))text : middle);
	return 0;
}
#endif
