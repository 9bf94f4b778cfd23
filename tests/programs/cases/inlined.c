/* main;caller;host;outer_inl[i];inner_inl[i] */
#include "spin.h"

static inline __attribute__((always_inline)) void inner_inl(void)
{
	SPIN(WORK);
}

static inline __attribute__((always_inline)) void outer_inl(void)
{
	inner_inl();
	AFTER();
}

static KEEP void host(void)
{
	outer_inl();
	AFTER();
}

static KEEP void caller(void)
{
	host();
	AFTER();
}

int main(void)
{
	caller();
	AFTER();
	return 0;
}
