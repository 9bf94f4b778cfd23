#include "analysis/flaw_text.h"

const char *flaw_text_of_cut(enum stack_end end)
{
	static const char *const reasons[STACK_END_COUNT] = {
		[STACK_END_COPY_EXHAUSTED] =
			"it is deeper than the copied bytes; sonde record -g copies 60 KB, and goes on from there in code built with -fno-omit-frame-pointer",
		[STACK_END_DEPTH_LIMIT] =
			"it has more frames than were recorded; record with -g, or raise kernel.perf_event_max_stack",
		[STACK_END_NO_UNWIND_INFO] =
			"some code has neither unwind tables nor a frame pointer; build it with -fasynchronous-unwind-tables",
		[STACK_END_MISSING_FILE] =
			"a file that unwinding needs is missing; supply it with --symfs",
		[STACK_END_BAD_FRAME] =
			"a frame pointer or return address is invalid; record with sonde's -g, or build with -fno-omit-frame-pointer",
		[STACK_END_OTHER_STACK] = "it goes on in another stack, which was not copied",
		[STACK_END_NO_USER_STACK] = "the kernel gave no user part",
		[STACK_END_ABSENT_PAGE] =
			"the kernel's copy ends at a page that was not in memory; build with -fno-omit-frame-pointer, and record with sonde's -g",
		[STACK_END_TRACE_START] =
			"hardware trace knows only the calls since its start or its last gap",
	};

	return reasons[end];
}

void flaw_text_put_unnamed(struct buf *out, struct image *image, const char *problem)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (!image) {
		buf_puts(out, "they lie in no recorded mapping");
		return;
	}
	if (image->key.kind == IMAGE_ANONYMOUS) {
		buf_puts(out,
			 "they lie in generated code; have the JIT write a perf map or a jitdump");
		return;
	}
	buf_puts(out, image->key.path);
	if (image_build_id(image) && image_build_id(image)->size)
		buf_printf(out, " (build id %s)", build_id_text(image_build_id(image), id));
	buf_printf(out, " %s; ", problem ? problem : "has no symbol there");
	if (image->key.kind == IMAGE_KERNEL || image->key.kind == IMAGE_MODULE)
		buf_puts(out, "supply --kallsyms or --vmlinux");
	else
		buf_puts(out, problem ? "supply it with --symfs" : "install its debug symbols");
}
