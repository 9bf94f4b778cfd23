#include "record/capture/exec_witness.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/capture/counters.h"
#include "record/host/host.h"

struct exec_witness {
	int fd;
	void *page; /* an event that is not mapped always polls as hung up */
};

struct exec_witness *exec_witness_new(pid_t command)
{
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_PAGE_FAULTS,
				       .disabled = 1,
				       .enable_on_exec = 1,
				       .exclude_kernel = 1,
				       .exclude_hv = 1};
	int fd = counter_open(&attr, command, -1, -1, 0);
	struct exec_witness *witness;

	if (fd < 0)
		return NULL;
	witness = NEW(struct exec_witness);
	witness->fd = fd;
	witness->page = mmap(NULL, host_page_size(), PROT_READ, MAP_SHARED, fd, 0);
	return witness;
}

void exec_witness_free(struct exec_witness *witness)
{
	if (!witness)
		return;
	if (witness->page != MAP_FAILED)
		munmap(witness->page, host_page_size());
	close(witness->fd);
	free(witness);
}

bool exec_witness_saw_detachment(const struct exec_witness *witness)
{
	uint64_t faults;

	return witness && poll(&(struct pollfd){.fd = witness->fd}, 1, 0) > 0 &&
	       read(witness->fd, &faults, sizeof(faults)) > 0 && faults == 0;
}
