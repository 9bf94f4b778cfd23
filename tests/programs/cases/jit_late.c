/* A JIT for x86_64 that names its code in a jitdump or, with an argument, in a perf map at exit. */
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

/* push rbp; mov rbp,rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				     0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static FILE *create(const char *format)
{
	char path[64];

	snprintf(path, sizeof(path), format, getpid());
	puts(path);
	return fopen(path, "w+");
}

static FILE *start_dump(void)
{
	uint32_t header[10] = {0x4a695444, 1, sizeof(header), EM_X86_64, 0, (uint32_t)getpid()};
	FILE *dump = create("jit-%d.dump");

	fwrite(header, sizeof(header), 1, dump);
	fflush(dump);
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) ? dump : NULL;
}

static void announce(FILE *dump, void *at, const char *name)
{
	struct timespec now;
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t mapped_at, address, code_size, index;
	} load = {
		.size = (uint32_t)(sizeof(load) + strlen(name) + 1 + sizeof(code)),
		.pid = (uint32_t)getpid(),
		.tid = (uint32_t)getpid(),
		.mapped_at = (uintptr_t)at,
		.address = (uintptr_t)at,
		.code_size = sizeof(code),
	};

	clock_gettime(CLOCK_MONOTONIC, &now);
	load.time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	fflush(dump);
}

KEEP void run(void *at)
{
	((void (*)(unsigned long))at)(2 * WORK);
	AFTER();
}

int main(int argc, char **argv)
{
	void *at = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			-1, 0);
	FILE *file;

	memcpy(at, code, sizeof(code));
	if (argc > 1) {
		run(at);
		usleep(600000);
		file = create("/tmp/perf-%d.map");
		fprintf(file, "%lx %zx %s\n", (unsigned long)at, sizeof(code), argv[1]);
	} else {
		file = start_dump();
		announce(file, at, "jit_first");
		run(at);
		announce(file, at, "jit_second");
		run(at);
	}
	return fclose(file);
}
