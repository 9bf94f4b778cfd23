#include "record/bpf/program_names.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "record/bpf/skeleton.h"

enum { MOST_FUNCTIONS = 256 }; /* in a program, by the verifier's rule */

static void synthesize_program(int fd, const struct btf *btf, const struct side_band *writer)
{
	uint64_t starts[MOST_FUNCTIONS] = {0};
	uint32_t sizes[MOST_FUNCTIONS] = {0};
	uint8_t tags[MOST_FUNCTIONS][BPF_TAG_SIZE] = {0};
	struct bpf_func_info functions[MOST_FUNCTIONS] = {0};
	struct bpf_prog_info info = {
		.jited_ksyms = (uintptr_t)starts,
		.jited_func_lens = (uintptr_t)sizes,
		.prog_tags = (uintptr_t)tags,
		.func_info = (uintptr_t)functions,
		.nr_jited_ksyms = MOST_FUNCTIONS,
		.nr_jited_func_lens = MOST_FUNCTIONS,
		.nr_prog_tags = MOST_FUNCTIONS,
		.nr_func_info = MOST_FUNCTIONS,
		.func_info_rec_size = sizeof(*functions),
	};

	if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) != 0)
		return;
	/* There is no size without a JIT, and no start where the kernel hides its addresses. */
	for (size_t i = 0; i < MIN(info.nr_func_info, MOST_FUNCTIONS) && starts[i] && sizes[i];
	     i++) {
		const struct btf_type *function = btf__type_by_id(btf, functions[i].type_id);
		SCOPED_BUF name = {0};

		buf_puts(&name, "bpf_prog_");
		for (size_t at = 0; at < BPF_TAG_SIZE; at++)
			buf_printf(&name, "%02x", (i ? tags[i] : info.tag)[at]);
		buf_printf(&name, "_%s", btf__name_by_offset(btf, function->name_off));
		side_band_bpf_symbol(writer, starts[i], sizes[i], buf_string(&name));
	}
}

void programs_synthesize_names(const struct programs *programs, const struct side_band *writer)
{
	const struct bpf_object *object = programs->skeleton->obj;
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) if (bpf_program__fd(program) >= 0)
		synthesize_program(bpf_program__fd(program), bpf_object__btf(object), writer);
}
