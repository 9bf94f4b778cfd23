/* For moments.py: each function is called by one Python function alone, and only for a moment. */
#include <unistd.h>

#define TWINS(name, id)                                  \
	void spin_##name(void)                           \
	{                                                \
		for (volatile int i = id; i < 2000; i++) \
			;                                \
	}                                                \
	int nap_##name(void)                             \
	{                                                \
		return usleep(200) + id;                 \
	}

TWINS(a, 1)
TWINS(b, 2)
TWINS(c, 3)
