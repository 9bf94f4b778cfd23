/* Reads a sparse file of the given megabytes, which fills the page cache with clean pages. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static int read_all(int fd)
{
	static char block[64 << 10];
	ssize_t size;

	while ((size = read(fd, block, sizeof(block))) > 0)
		;
	return size != 0;
}

int main(int argc, char **argv)
{
	int fd = open("sparse", O_RDWR | O_CREAT | O_EXCL, 0600);

	if (argc != 2 || fd < 0 || unlink("sparse") != 0 ||
	    ftruncate(fd, strtol(argv[1], NULL, 10) << 20) != 0)
		return 2;
	return read_all(fd);
}
