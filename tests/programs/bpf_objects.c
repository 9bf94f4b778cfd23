/* Prints how many BPF programs, maps and links the kernel holds. */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int count(enum bpf_cmd get_next_id)
{
	struct {
		__u32 start_id, next_id;
	} attr = {0};
	int found = 0;

	for (; syscall(SYS_bpf, get_next_id, &attr, sizeof(attr)) == 0; found++)
		attr.start_id = attr.next_id;
	return found;
}

int main(void)
{
	printf("%d %d %d\n", count(BPF_PROG_GET_NEXT_ID), count(BPF_MAP_GET_NEXT_ID),
	       count(BPF_LINK_GET_NEXT_ID));
	return 0;
}
