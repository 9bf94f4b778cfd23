/*
 * A JIT with the habits that its arguments name. It prints its pid, and then runs jit_first and
 * jit_second for as long each: main;run;jit_first. x86_64 only.
 *
 * Memory:    twice (a memfd, writable elsewhere), shared (a file), image (a private file),
 *            moved (by mremap), copied (a private memfd), guarded (writable or executable in turn)
 * Perf map:  map, with rewritten, renamed, unended (no last newline), at_exit, or late (a pause)
 * Jitdump:   dump, with cycles, wall_clock (on a clock that it does not name), at_exit, or
 *            two_dumps (one for each function)
 * Code:      reused (one address for both), no_frame (rbp is spoilt; the dump says how to unwind)
 * Process:   stays (awaits input before and after), forks (children run the code), or parted (a
 *            child makes and runs it, while its parent makes other code in the same places)
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, LOAD = 0, LINES = 2, UNWINDING = 4, LOOP_AT = 4, LOOP_END = 9 };

/* push rbp; mov rbp, rsp (or: xor rbp, rbp); count rdi down; pop rbp; ret */
static unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static char **habits;
static char map_text[256];
static FILE *dump;

static bool has(const char *habit)
{
	for (char **at = habits; *at; at++)
		if (strcmp(*at, habit) == 0)
			return true;
	return false;
}

static void check(bool ok)
{
	if (!ok)
		exit(1);
}

static unsigned char *make_memory(void)
{
	unsigned char page[PAGE] = {0};
	int fd = has("twice") || has("copied") ? memfd_create("cache", 0)
					       : open("code.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
	int flags = has("twice") || has("shared") ? MAP_SHARED : MAP_PRIVATE;

	memcpy(page, code, sizeof(code));
	memcpy(page + 64, code, sizeof(code));
	check(pwrite(fd, page, PAGE, PAGE) == PAGE);
	if (flags == MAP_SHARED)
		check(mmap(NULL, PAGE, PROT_WRITE, flags, fd, PAGE) != MAP_FAILED);
	if (flags == MAP_SHARED || has("image") || has("copied"))
		return mmap(NULL, PAGE, PROT_READ | PROT_EXEC, flags, fd, PAGE);
	return memcpy(
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags | MAP_ANONYMOUS, -1, 0),
		page, PAGE);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(has("wall_clock") ? CLOCK_REALTIME : CLOCK_MONOTONIC, &time);
	return has("cycles") ? __builtin_ia32_rdtsc() : time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void open_dump(const char *folder)
{
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, [8] = has("cycles")};
	char path[64];

	snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());
	check((dump = fopen(path, "w+")) != NULL);
	check(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
	fwrite(header, sizeof(header), 1, dump);
}

static void put_record(uint32_t type, const void *body, size_t size)
{
	const uint64_t header[] = {type | (16 + size) << 32, now()};

	fwrite(header, sizeof(header), 1, dump);
	fwrite(body, size, 1, dump);
}

static void put_unwinding(void)
{
	/* One common entry and one function, 48 bytes before its address; then an empty header. */
	static const struct {
		uint64_t size, header_size, mapped_size;
		unsigned char common[24], function[28], end[4], header[8];
	} data = {
		64,
		8,
		64,
		{20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 12, 7, 8, 0x90, 1},
		{24, 0, 0, 0, 28,   0,  0,  0,    0xd0, 0xff, 0xff, 0xff, sizeof(code),
		 0,  0, 0, 0, 0x41, 14, 16, 0x86, 2,    0x49, 14,   8},
		{0},
		{1, 0x1b, 0xff, 0xff}};

	put_record(UNWINDING, &data, sizeof(data));
}

static void put_function(uint64_t at, const char *name, uint32_t line)
{
	const struct {
		uint64_t start, count;
		struct {
			uint64_t address;
			uint32_t line, column;
			char file[8];
		} rows[3];
	} lines = {at,
		   3,
		   {{at, 1, 0, "demo.js"},
		    {at + LOOP_AT, line, 0, "demo.js"},
		    {at + LOOP_END, 99, 0, "demo.js"}}};
	struct {
		uint32_t pid, tid;
		uint64_t own_start, start, size, index;
		char name_and_code[32];
	} load = {getpid(), getpid(), at, at, sizeof(code), line, ""};

	memcpy(stpcpy(load.name_and_code, name) + 1, code, sizeof(code));
	put_record(LINES, &lines, sizeof(lines));
	if (has("no_frame"))
		put_unwinding();
	put_record(LOAD, &load, sizeof(load));
	if (!has("at_exit"))
		fflush(dump);
}

static void write_map(const char *mode)
{
	char path[64], other[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	snprintf(other, sizeof(other), "/tmp/perf-%d.new", getpid());
	FILE *map = fopen(has("renamed") ? other : path, mode);

	check(map && fputs(map_text, map) >= 0 && fclose(map) == 0);
	check(!has("renamed") || rename(other, path) == 0);
}

static void list_function(const void *at, const char *name)
{
	bool is_whole = has("rewritten") || has("renamed") || has("at_exit");
	char older[128] = "";

	if (is_whole && (has("at_exit") || !has("reused")))
		snprintf(older, sizeof(older), "%.127s", map_text);
	snprintf(map_text, sizeof(map_text), has("unended") ? "\n%p %zx %s%s" : "%p %zx %s\n%s", at,
		 sizeof(code), name, older);
	if (!has("at_exit"))
		write_map(is_whole ? "w" : "a");
}

static uint64_t cpu_ms(void)
{
	return (uint64_t)clock() * 1000 / CLOCKS_PER_SEC;
}

__attribute__((noinline)) void run(unsigned char *at, const char *name, uint32_t line)
{
	if (has("guarded")) {
		check(mprotect(at - (uintptr_t)at % PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
		check(mprotect(at - (uintptr_t)at % PAGE, PAGE, PROT_READ | PROT_EXEC) == 0);
	}
	if (has("map"))
		list_function(at, name);
	if (dump)
		put_function((uint64_t)at, name, line);
	if (has("forks") && fork() != 0) {
		wait(NULL);
		return;
	}
	for (uint64_t end = cpu_ms() + 150; cpu_ms() < end;)
		((void (*)(long))at)(2000000);
	if (has("forks"))
		_exit(0);
}

/* Only the child returns. */
static void part(unsigned char *memory)
{
	fflush(NULL);
	if (fork() == 0) {
		open_dump(".");
		return;
	}
	wait(NULL);
	put_function((uint64_t)memory, "parents", 1);
	put_function((uint64_t)memory + 64, "parents", 2);
	exit(0);
}

int main(int count, char **arguments)
{
	(void)count;
	habits = arguments;
	printf("%d\n", getpid());
	if (has("no_frame"))
		memcpy(code + 1, (unsigned char[]){0x48, 0x31, 0xed}, 3);
	unsigned char *memory = make_memory();

	if (has("moved"))
		memory = mremap(memory, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
				(void *)0x70000000);
	if (has("dump"))
		open_dump(".");
	if (has("parted"))
		part(memory);
	if (has("stays"))
		check(getchar() == '\n');
	run(memory + 64, "jit_first", 41);
	if (has("two_dumps") && mkdir("other", 0700) == 0)
		open_dump("other");
	run(memory + (has("reused") ? 64 : 0), "jit_second", 42);
	if (has("late"))
		usleep(600000);
	if (has("map") && has("at_exit"))
		write_map("w");
	printf("%p\n", memory);
	fflush(stdout);
	return has("stays") ? getchar() != EOF : 0;
}
