/* Takes 3000 pages and gives them back, then writes 500 pages to a file that outlives it. */
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory =
		mmap(0, 3000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, 3000 * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < 3000; i++)
		memory[i * page] = 1;
	for (size_t i = 0; i < 500; i++)
		if (write(STDIN_FILENO, memory, page) < 0)
			return 1;
	return munmap(memory, 3000 * page);
}
