/*
 * A function that can fail returns false or NULL and describes why in the caller's struct error:
 * one line that names the file, the cause and what to do. Only cli/ prints it.
 */
#pragma once

#include "base/common.h"

enum error_kind {
	ERROR_NONE,
	ERROR_FAILED,
	ERROR_USAGE, /* the command line is wrong */
};

struct error {
	enum error_kind kind;
	int system_error; /* errno, or 0 */
	char message[1024];
};

/* All of these return false, for `return error_set(...)`. */
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* As strerror(). ECANCELED stands for a write that was given up (base/ending.h). */
const char *error_cause(int system_error);

/* Appends ": " and the text of the current errno. */
bool error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts context and ": " before the message that `err` holds. */
bool error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
