/* Preloaded into the recorder: no copy of a program is complete until the file "ended" exists. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
	while (strstr(to, ".elf") && access("ended", F_OK) != 0)
		usleep(10000);
	return renameat2(from_folder, from, to_folder, to, 0);
}
