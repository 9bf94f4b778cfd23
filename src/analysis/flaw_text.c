#include "analysis/flaw_text.h"

void flaw_text_put_unnamed(struct buf *out, struct image *image, const char *problem)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (!image) {
		buf_puts(out, "they lie in no recorded mapping");
		return;
	}
	if (image->key.kind == IMAGE_ANONYMOUS) {
		buf_puts(
			out,
			"they lie in generated code; have the JIT write a perf map or a jitdump (node: --perf-basic-prof; a JVM that still runs: jcmd PID Compiler.perfmap)");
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
