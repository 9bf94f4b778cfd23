/*
 * Preloaded into a recorder, this stands in for a kernel with trace hardware. Events of PMU type 77
 * become idle ones, and a thread fills the first one's AUX buffer as Arm's TRBE driver does:
 *
 *  - a session starts at an aligned place, after padding that no AUX record announces;
 *  - it may write up to the buffer's end, or to the last whole page before unread trace;
 *  - on reaching that limit it is flagged COLLISION, and the rest of its trace is lost;
 *  - without room there is an empty TRUNCATED record, and nothing more until the event is enabled.
 *
 * Each session writes ./piece. It logs its AUX records in ./announced, and makes ./done at the end.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FAKE_PMU = 77,
	TRACED_PID = 0x3ffff0,
	ALIGNMENT = 64,
	PADDING = 0x70,
	RAW = 0x100,
	MOST_FDS = 1 << 16,
};

static struct {
	bool is_trace, is_sample_ring;
	int cpu;
	struct perf_event_mmap_page *page;
} fds[MOST_FDS];

static int traced_fd = -1;
static uint64_t event_id, page_size, size, head, now = UINT64_C(1) << 62;
static struct perf_event_mmap_page *page;
static uint8_t *buffer;
static bool overwrites;
static sem_t enabled;
static FILE *log_file;

static void put_record(uint32_t type, const void *body, size_t body_size)
{
	uint64_t record[64] = {0}, *trailer = record + 1 + body_size / 8, at = page->data_head;
	struct perf_event_header header = {type, PERF_RECORD_MISC_USER, 8 + body_size + 32};

	memcpy(record, &header, sizeof(header));
	memcpy(record + 1, body, body_size);
	memcpy(trailer, (uint32_t[]){TRACED_PID, TRACED_PID}, 8);
	trailer[1] = now++;
	trailer[2] = fds[traced_fd].cpu;
	trailer[3] = event_id;
	/* The ring of records is large enough never to wrap. */
	memcpy((char *)page + page_size + at, record, header.size);
	__atomic_store_n(&page->data_head, at + header.size, __ATOMIC_RELEASE);
}

static void announce(uint64_t bytes, uint64_t flags)
{
	uint64_t offset = overwrites ? head + bytes : head;

	flags |= RAW | (overwrites ? PERF_AUX_FLAG_OVERWRITE : 0);
	put_record(PERF_RECORD_AUX, (uint64_t[]){offset, bytes, flags}, 24);
	fprintf(log_file, "%lu %lu %lu\n", head, bytes, flags);
	head += bytes;
	__atomic_store_n(&page->aux_head, head, __ATOMIC_RELEASE);
}

/* False if there was no room. */
static bool run_session(const uint8_t *piece, size_t length)
{
	uint64_t tail = overwrites ? head : __atomic_load_n(&page->aux_tail, __ATOMIC_ACQUIRE);
	uint64_t free_up_to = (tail + size - !overwrites) / page_size * page_size;
	uint64_t start = (head + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT,
		 limit = (start / size + 1) * size;

	limit = free_up_to < limit ? free_up_to : limit;
	if (limit <= start) {
		announce(0, PERF_AUX_FLAG_TRUNCATED);
		return false;
	}
	memset(buffer + head % size, PADDING, start - head);
	head = start;
	bool wraps = length >= limit - start;

	length = wraps ? limit - start : length;
	memcpy(buffer + head % size, piece, length);
	announce(length, wraps ? PERF_AUX_FLAG_COLLISION : 0);
	return true;
}

static void map_the_code(void)
{
	struct {
		uint32_t pid, tid;
		uint64_t address, size, offset;
		char path[400];
	} mapping = {TRACED_PID, TRACED_PID, 0x400000, 0x1000, 0x1000, ""};

	snprintf(mapping.path, sizeof(mapping.path), "%s", getenv("TRACED_PROGRAM"));
	put_record(PERF_RECORD_MMAP, &mapping, 32 + strlen(mapping.path) / 8 * 8 + 8);
}

static void *produce(void *unused)
{
	FILE *file = fopen("piece", "r");
	uint8_t piece[4096];
	size_t length = fread(piece, 1, sizeof(piece), file);

	fclose(file);
	log_file = fopen("announced", "w");
	while (access("started", F_OK) != 0)
		usleep(1000);
	map_the_code();
	for (int round = 0; round < 3; round++) {
		uint64_t end = head + size * 3 / 2;

		while (run_session(piece, length) && (!overwrites || head < end))
			;
		if (overwrites)
			kill(getpid(), SIGUSR2);
		sem_wait(&enabled);
	}
	fclose(log_file);
	fclose(fopen("done", "w"));
	return unused;
}

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long words[6];
	va_list args;

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if (number != SYS_perf_event_open)
		return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4],
				     words[5]);
	struct perf_event_attr attr = *(struct perf_event_attr *)words[0];
	bool is_trace = attr.type == FAKE_PMU;

	if (is_trace) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
	}
	long fd = REAL(syscall)(number, &attr, words[1], words[2], words[3], words[4]);

	if (fd >= 0) {
		fds[fd].is_trace = is_trace;
		fds[fd].is_sample_ring = attr.watermark && attr.wakeup_watermark > 1;
		fds[fd].cpu = (int)words[2];
	}
	return fd;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	if (fd < 0 || !(fds[fd].is_trace || fds[fd].is_sample_ring))
		return REAL(mmap64)(address, length, protection, flags, fd, offset);
	if (fds[fd].is_trace &&
	    (fds[fd].page->aux_offset != (uint64_t)offset || fds[fd].page->aux_size != length))
		return MAP_FAILED;
	void *memory = REAL(mmap64)(NULL, length, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	if (fds[fd].is_sample_ring) {
		fds[fd].page = memory;
		fds[fd].page->cap_user_time_zero = fds[fd].page->time_mult = 1;
	} else if (traced_fd < 0) {
		traced_fd = fd;
		page = fds[fd].page;
		page_size = getpagesize();
		buffer = memory;
		size = length;
		overwrites = !(protection & PROT_WRITE);
		sem_init(&enabled, 0, 0);
		REAL(ioctl)(fd, PERF_EVENT_IOC_ID, &event_id);
		pthread_create(&thread, NULL, produce, NULL);
		pthread_detach(thread);
	}
	return memory;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;

	va_start(args, request);
	long argument = va_arg(args, long);

	va_end(args);
	if (request == PERF_EVENT_IOC_SET_OUTPUT && fds[fd].is_trace) {
		fds[fd].page = fds[argument].page;
		return 0;
	}
	if (request == PERF_EVENT_IOC_ENABLE && fd == traced_fd)
		sem_post(&enabled);
	return REAL(ioctl)(fd, request, argument);
}
