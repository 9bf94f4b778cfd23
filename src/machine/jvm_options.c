#include "machine/jvm_options.h"

#include "base/alloc.h"
#include "base/file.h"

bool jvm_options_keep_frames(struct bytes options)
{
	return bytes_mention(options, "-XX:+PreserveFramePointer") &&
	       !bytes_mention(options, "-XX:-PreserveFramePointer");
}

bool jvm_options_read(int32_t pid, struct buf *options)
{
	SCOPED_FREE char *arguments = xasprintf("/proc/%d/cmdline", pid);
	SCOPED_FREE char *variables = xasprintf("/proc/%d/environ", pid);
	SCOPED_BUF environment = {0};
	struct error ignored;

	if (!file_read(arguments, options, &ignored) || !options->size)
		return false;
	file_read(variables, &environment, &ignored);
	const char *start = buf_string(&environment);

	for (const char *at = start; at < start + environment.size; at += strlen(at) + 1)
		if (starts_with(at, "JAVA_TOOL_OPTIONS=") || starts_with(at, "JDK_JAVA_OPTIONS=") ||
		    starts_with(at, "_JAVA_OPTIONS="))
			buf_puts(options, at);
	return true;
}
