/* Preloaded into the recorder: now and then it is off the CPU just before it reads a process. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
			 const struct iovec *there, unsigned long there_count, unsigned long flags)
{
	static _Thread_local unsigned seed;

	if (rand_r(&seed) % 150 == 0)
		usleep(30000);
	return syscall(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);
}
