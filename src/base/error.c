#include "base/error.h"

#include <errno.h>
#include <stdio.h>

#include "base/buf.h"

static PRINTF_LIKE(3, 0) void describe(struct error *err, const char *cause, const char *format,
				       va_list args)
{
	SCOPED_BUF text = {0};

	buf_vprintf(&text, format, args);
	if (cause)
		buf_printf(&text, ": %s", cause);
	snprintf(err->message, sizeof(err->message), "%s", buf_string(&text));
}

#define DESCRIBE(err, cause, format)                \
	do {                                        \
		va_list args;                       \
		va_start(args, format);             \
		describe(err, cause, format, args); \
		va_end(args);                       \
	} while (0)

bool error_set(struct error *err, const char *format, ...)
{
	err->kind = ERROR_FAILED;
	err->system_error = 0;
	DESCRIBE(err, NULL, format);
	return false;
}

bool error_usage(struct error *err, const char *format, ...)
{
	err->kind = ERROR_USAGE;
	err->system_error = 0;
	DESCRIBE(err, NULL, format);
	return false;
}

const char *error_cause(int system_error)
{
	if (system_error == ECANCELED)
		return "it stayed blocked after the signal to end, so the rest is lost";
	return strerror(system_error);
}

bool error_errno(struct error *err, const char *format, ...)
{
	err->kind = ERROR_FAILED;
	err->system_error = errno;
	DESCRIBE(err, error_cause(err->system_error), format);
	return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
	DESCRIBE(err, err->message, format);
	return false;
}
