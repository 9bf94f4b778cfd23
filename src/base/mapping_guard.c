#include "base/mapping_guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/fatal.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/map.h"

enum {
	/* Zeroes behind a file end a string or a record whose own end was overwritten. */
	MARGIN = 64 << 10,

	PROBES = 8,
	PROBE_SIZE = 256,
	REWRITTEN_HEADER = 128, /* a recorder fills it in when it has appended its last record */
};

struct mapping {
	uint8_t *data;
	size_t size;
	struct stat status;
	uint64_t probes; /* a hash of a few pieces, for when the status does not tell */
	char *path, *shown_path;
	bool is_tolerated, is_blank;
};

static const int faults[] = {SIGBUS, SIGSEGV, SIGABRT, SIGFPE};

static struct {
	/* Recursive, as probing may fault. Faults are synchronous, so their handler may take it. */
	pthread_mutex_t lock;
	struct map mappings; /* by address */
	bool tolerates;
	struct sigaction displaced[COUNT_OF(faults)];
} guard = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

/* With a descriptor, no page of the mapping is brought in. */
static uint64_t probe(const struct mapping *mapping, int fd)
{
	uint64_t hash = 0;

	for (size_t i = 1; i <= PROBES && mapping->size > REWRITTEN_HEADER; i++) {
		size_t end = mapping->size - (mapping->size - REWRITTEN_HEADER) / PROBES * (i - 1);
		size_t size = MIN(end - REWRITTEN_HEADER, PROBE_SIZE);
		uint8_t piece[PROBE_SIZE] = {0};

		if (fd < 0 || pread(fd, piece, size, (off_t)(end - size)) < 0)
			memcpy(piece, mapping->data + end - size, size);
		hash = hash_pair(hash, hash_bytes(piece, size));
	}
	return hash;
}

static bool has_changed(const struct mapping *mapping)
{
	const struct stat *then = &mapping->status;
	struct stat now;

	if (mapping->is_blank)
		return true;
	if (stat(mapping->path, &now) == 0 && now.st_dev == then->st_dev &&
	    now.st_ino == then->st_ino && now.st_size <= then->st_size) {
		if (now.st_size < then->st_size ||
		    timespec_ns(now.st_mtim) != timespec_ns(then->st_mtim))
			return true;
		if (timespec_ns(now.st_ctim) == timespec_ns(then->st_ctim))
			return false;
	}
	/* It has grown or moved, or its time was set back. */
	return probe(mapping, -1) != mapping->probes || mapping->is_blank;
}

static bool blank(struct mapping *mapping)
{
	mapping->is_blank = true;
	return mmap(mapping->data, mapping->size, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static _Noreturn void give_up(const struct mapping *mapping)
{
	fatal(mapping->shown_path, "was truncated or overwritten while it was read, so any results "
				   "are void; try again, or read a copy");
}

static void end_if_any_changed(bool tolerated_too)
{
	HOLD(&guard.lock);
	for (struct map_entry *entry = NULL; (entry = map_next(&guard.mappings, entry));) {
		const struct mapping *mapping = entry->value.pointer;

		if ((tolerated_too || !mapping->is_tolerated) && has_changed(mapping))
			give_up(mapping);
	}
}

/* Whether the access that faulted can be tried again. */
static bool mend(const uint8_t *address)
{
	HOLD(&guard.lock);
	for (struct map_entry *entry = NULL; (entry = map_next(&guard.mappings, entry));) {
		struct mapping *mapping = entry->value.pointer;

		if ((uintptr_t)address - (uintptr_t)mapping->data >= mapping->size)
			continue;
		if (mapping->is_tolerated && blank(mapping))
			return true;
		fatal(mapping->shown_path,
		      "was truncated while it was read, or its disk failed, so any "
		      "results are void; try again, or read a copy");
	}
	return false;
}

/* A parser that has checked some bytes may crash in any way once they are others. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	bool lacks_memory = errno == ENOMEM;

	(void)context;
	if (number == SIGBUS && info->si_code == BUS_ADRERR && mend(info->si_addr))
		return;
	end_if_any_changed(true);
	/* libdw uses what malloc() returns without a look, or asserts that it is there. */
	if (lacks_memory && (info->si_code > 0 || info->si_pid == getpid()))
		fatal("out of memory,", "which a library could not cope with");
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigaction(faults[i], &guard.displaced[i], NULL);
	if (info->si_code <= 0)
		raise(number);
}

static void catch_faults(void)
{
	struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigaction(faults[i], &action, &guard.displaced[i]);
}

/* No descriptor is kept: there may be more files than descriptors. */
static void describe(struct mapping *mapping, int fd)
{
	SCOPED_BUF shown = {0};

	mapping->path = file_path_of(fd);
	escape_text(&shown, bytes_of_string(*mapping->path ? mapping->path : "a file"));
	mapping->shown_path = xstrdup(buf_string(&shown));
	fstat(fd, &mapping->status);
	mapping->status.st_size = (off_t)mapping->size;
	mapping->probes = probe(mapping, fd);
}

static void mapping_free(struct mapping *mapping)
{
	free(mapping->path);
	free(mapping->shown_path);
	free(mapping);
}

static void *map_over(void *address, int fd, size_t size)
{
	return mmap(address, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0);
}

static void *map_with_margin(int fd, size_t size)
{
	void *data = mmap(NULL, size + MARGIN, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (data == MAP_FAILED || map_over(data, fd, size) == data)
		return data;
	munmap(data, size + MARGIN);
	return MAP_FAILED;
}

void *mapping_guard_map(int fd, size_t size, const void *address)
{
	static struct once catching;

	ONCE(&catching, catch_faults());
	HOLD(&guard.lock);
	struct mapping *old = address ? map_get(&guard.mappings, (uintptr_t)address) : NULL;
	void *data = old ? map_over(old->data, fd, size) : map_with_margin(fd, size);

	if (data == MAP_FAILED)
		return NULL;
	struct mapping *mapping = NEW(struct mapping);

	*mapping = (struct mapping){data, size, .is_tolerated = guard.tolerates};
	describe(mapping, fd);
	map_slot(&guard.mappings, (uintptr_t)data)->pointer = mapping;
	if (old)
		mapping_free(old);
	return data;
}

void mapping_guard_unmap(const void *address)
{
	pthread_mutex_lock(&guard.lock);
	struct mapping *mapping = map_get(&guard.mappings, (uintptr_t)address);

	if (!mapping->is_tolerated && has_changed(mapping))
		give_up(mapping);
	map_remove(&guard.mappings, (uintptr_t)address);
	pthread_mutex_unlock(&guard.lock);
	munmap(mapping->data, mapping->size + MARGIN);
	mapping_free(mapping);
}

void mapping_guard_tolerate(bool is_on)
{
	HOLD(&guard.lock);
	guard.tolerates = is_on;
}

bool mapping_guard_is_intact(const void *address)
{
	HOLD(&guard.lock);
	struct mapping *mapping = map_get(&guard.mappings, (uintptr_t)address);
	bool is_intact = !mapping || !has_changed(mapping);

	if (!is_intact && !mapping->is_tolerated)
		give_up(mapping);
	if (!is_intact && !mapping->is_blank)
		blank(mapping);
	return is_intact;
}

void mapping_guard_check(void)
{
	end_if_any_changed(false);
}
