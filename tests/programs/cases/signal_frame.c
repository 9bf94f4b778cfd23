/* main;outer;interrupted;(signal);on_alarm;handler_work. An argument: on an alternate stack. */
#include "spin.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
static volatile sig_atomic_t done;

KEEP void handler_work(void)
{
	SPIN(WORK);
}

KEEP void on_alarm(int s)
{
	(void)s;
	handler_work();
	done = 1;
}

KEEP void interrupted(void)
{
	while (!done)
		;
}

KEEP void outer(void)
{
	interrupted();
	AFTER();
}

int main(int c, char **v)
{
	(void)v;
	struct sigaction sa = {.sa_handler = on_alarm};
	if (c > 1) {
		stack_t st = {.ss_sp = malloc(65536), .ss_size = 65536};
		sigaltstack(&st, 0);
		sa.sa_flags = SA_ONSTACK;
	}
	sigaction(SIGALRM, &sa, 0);
	struct itimerval t = {.it_value = {0, 1000}};
	setitimer(ITIMER_REAL, &t, 0);
	outer();
	AFTER();
	return 0;
}
