/* Preloaded, it has OpenCSD fail at each event packet 0x7f, in the way that $FAILURE names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int process_fn(void *, int, uint32_t, uint32_t, const uint8_t *, uint32_t *);

static int descend(volatile char *above)
{
	volatile char frame[1024] = {*above};

	return *above ? 0 : descend(frame) + frame[1];
}

static void fail(const char *how)
{
	if (strcmp(how, "hang") == 0)
		for (volatile int forever = 1; forever;)
			continue;
	if (strcmp(how, "overflow") == 0)
		descend(&(char){0});
	if (strcmp(how, "scribble") == 0)
		for (volatile char *at = malloc(1);; at++)
			*at = 0x55;
	if (strcmp(how, "kill") == 0)
		raise(SIGKILL);
	abort();
}

int ocsd_dt_process_data(void *tree, int operation, uint32_t index, uint32_t size,
			 const uint8_t *data, uint32_t *used)
{
	process_fn *real = (process_fn *)dlsym(RTLD_NEXT, "ocsd_dt_process_data");
	const uint8_t *bad = size ? memchr(data, 0x7f, size) : NULL;
	int response = real(tree, operation, index, bad ? bad + 1 - data : size, data, used);

	if (bad)
		fail(getenv("FAILURE"));
	return response;
}
