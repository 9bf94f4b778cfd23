/* deep FRAMES STEPS: works under that many frames of over 256 bytes, and prints the CPU seconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FRAME_BYTES = 264 };

__attribute__((noipa)) static void work(long steps)
{
	volatile unsigned long state = 1;

	while (steps--)
		state = state * 3 + 1;
}

__attribute__((noipa)) static int descend(long frames, long steps)
{
	volatile char room[FRAME_BYTES];

	room[0] = 0;
	if (frames > 1)
		descend(frames - 1, steps);
	else
		work(steps);
	return room[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	clock_t start = clock();

	descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
	printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
	return 0;
}
