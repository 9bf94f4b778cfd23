#include "record/bpf/interpreter.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include "record/host/host.h"

/*
 * Since Linux 6.10 the verifier leaves a call unresolved if the JIT would inline the helper, even
 * when the JIT is off. The interpreter then jumps to a wrong address, and the kernel may crash. On
 * arm64 that is so for bpf_get_current_task_btf(), and later kernels than 6.12 may add others.
 */
static bool resolves_our_helpers(void)
{
	struct utsname host;

	return host_arch() != &arch_arm64 && uname(&host) == 0 &&
	       strverscmp(host.release, "6.13") < 0;
}

bool interpreter_check(const struct bpf_program *program, struct error *err)
{
	struct bpf_prog_info info = {0};

	if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)}) != 0)
		return error_errno(err, "cannot ask whether the BPF programs were compiled");
	return info.jited_prog_len || resolves_our_helpers() ||
	       error_set(err, "BPF is not safe on this kernel without net.core.bpf_jit_enable=1");
}
