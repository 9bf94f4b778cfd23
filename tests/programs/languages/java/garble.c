/* Preloaded into the recorder: spoils some of what it reads of other processes. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SPARED_READS = 400 }; /* the JVM's tables, without which nothing else is read */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
			 const struct iovec *there, unsigned long there_count, unsigned long flags)
{
	static _Thread_local unsigned reads, seed;
	ssize_t size =
		syscall(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);

	if (size <= 0 || ++reads < SPARED_READS || rand_r(&seed) % 8)
		return size;
	for (ssize_t left = 1 + size / 32; left; left--)
		((char *)here->iov_base)[rand_r(&seed) % size] = (char)rand_r(&seed);
	return size;
}
