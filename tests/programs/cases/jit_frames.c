/*
 * A JIT for x86_64: run calls jit_outer, which calls jit_inner, which spins. The two arguments give
 * the shape of each. With "none" for the first, run calls jit_inner.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define CODE(bytes)                      \
	{                                \
		bytes, sizeof(bytes) - 1 \
	}
#define SUB_64 "\x48\x83\xec\x40"
#define ADD_64 "\x48\x83\xc4\x40"
#define LINK "\x55\x48\x89\xe5" /* push rbp; mov rbp, rsp */

struct code {
	const char *bytes;
	size_t size;
};

static const struct shape {
	const char *name;
	struct code prologue, epilogue;
} shapes[] = {
	{"record", CODE(LINK), CODE("\x5d\xc3")},
	/* It leaves its own address in a slot, as an earlier call would: lea rax, [rip]; mov. */
	{"stale", CODE(LINK SUB_64 "\x48\x8d\x05\0\0\0\0\x48\x89\x44\x24\x18"),
	 CODE(ADD_64 "\x5d\xc3")},
	{"bare", CODE(""), CODE("\xc3")},
	{"saves", CODE("\x55" SUB_64), CODE(ADD_64 "\x5d\xc3")},
	{"spills", CODE("\x50" SUB_64), CODE(ADD_64 "\x58\xc3")},
};

static char *emit(char *at, const char *shape_name, struct code body, const char *name, FILE *map)
{
	const struct shape *shape = shapes;
	char *end = at;

	while (strcmp(shape->name, shape_name) != 0)
		shape++;
	end = mempcpy(end, shape->prologue.bytes, shape->prologue.size);
	end = mempcpy(end, body.bytes, body.size);
	end = mempcpy(end, shape->epilogue.bytes, shape->epilogue.size);
	fprintf(map, "%lx %tx %s\n", (unsigned long)at, end - at, name);
	return at;
}

KEEP void run(char *entry, char *inner)
{
	((void (*)(unsigned long, char *))entry)(WORK, inner);
	AFTER();
}

int main(int argc, char **argv)
{
	char *text = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	puts(path);
	FILE *map = fopen(path, "w");
	char *inner = emit(text, argv[argc - 1], (struct code)CODE("\x48\xff\xcf\x75\xfb"),
			   "jit_inner", map); /* 1: dec rdi; jnz 1b */
	char *entry = inner;

	if (strcmp(argv[1], "none") != 0) /* call rsi */
		entry = emit(text + 256, argv[1], (struct code)CODE("\xff\xd6"), "jit_outer", map);
	fclose(map);
	run(entry, inner);
#ifdef LINGER
	/* The recorder reads the code of samples that are some moments old. */
	sleep(1);
#endif
	return 0;
}
