/* The few macros and small types that every module uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) / (alignment) * (alignment))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define FALLTHROUGH __attribute__((fallthrough))

/* Calls function(&variable) when the variable goes out of scope. */
#define SCOPED(function) __attribute__((cleanup(function)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SEC UINT64_C(1000000000)

/* A borrowed run of bytes. It need not end in NUL or be aligned. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
	return (struct bytes){data, size};
}

static inline struct bytes bytes_of_string(const char *string)
{
	return bytes_of(string, __builtin_strlen(string));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || __builtin_memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_start_with(struct bytes text, const char *prefix)
{
	return bytes_equal(bytes_of(text.data, MIN(text.size, strlen(prefix))),
			   bytes_of_string(prefix));
}

static inline bool bytes_mention(struct bytes text, const char *word)
{
	return text.size && memmem(text.data, text.size, word, __builtin_strlen(word));
}

static inline bool streq(const char *a, const char *b)
{
	return __builtin_strcmp(a, b) == 0;
}

static inline bool starts_with(const char *string, const char *prefix)
{
	return __builtin_strncmp(string, prefix, __builtin_strlen(prefix)) == 0;
}

static inline bool ends_with(const char *string, const char *suffix)
{
	size_t length = __builtin_strlen(string), suffix_length = __builtin_strlen(suffix);

	return length >= suffix_length && streq(string + length - suffix_length, suffix);
}

static inline bool contains(const char *string, const char *part)
{
	return __builtin_strstr(string, part);
}

static inline bool matches_listed(bool (*matches)(const char *, const char *), const char *string,
				  const char *const *patterns)
{
	while (*patterns && !matches(string, *patterns))
		patterns++;
	return *patterns;
}

/* As in MATCHES_ANY(starts_with, name, "cpu_", "apple_"). */
#define MATCHES_ANY(matches, string, ...) \
	matches_listed(matches, string, (const char *const[]){__VA_ARGS__, NULL})

/* A binary search: for how many of the first values of `index`, up to `count`, it `holds`. */
#define COUNT_LEADING(index, count, holds)                        \
	__extension__({                                           \
		size_t low_ = 0;                                  \
		for (size_t high_ = (count); low_ < high_;) {     \
			size_t index = low_ + (high_ - low_) / 2; \
			if (holds)                                \
				low_ = index + 1;                 \
			else                                      \
				high_ = index;                    \
		}                                                 \
		low_;                                             \
	})

/* How much a sum has grown since it was last told, where it may also dip. */
static inline uint64_t take_growth(uint64_t *told, uint64_t sum)
{
	uint64_t more = sum - MIN(sum, *told);

	*told += more;
	return more;
}

enum { CACHE_LINE = 64 };

/* Asks for cache lines from `offset` bytes after `base`. They need not be readable. */
static inline void prefetch_lines(const void *base, size_t offset, size_t count)
{
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch((const void *)((uintptr_t)base + offset + i * CACHE_LINE));
}
