#include "arch/chain.h"

const char *stack_end_name(enum stack_end end)
{
	static const char *const names[STACK_END_COUNT] = {
		[STACK_END_UNKNOWN] = "unknown",
		[STACK_END_ROOT] = "root",
		[STACK_END_COPY_EXHAUSTED] = "stack_copy_exhausted",
		[STACK_END_DEPTH_LIMIT] = "depth_limit",
		[STACK_END_NO_UNWIND_INFO] = "no_unwind_info",
		[STACK_END_MISSING_FILE] = "missing_file",
		[STACK_END_BAD_FRAME] = "bad_frame",
		[STACK_END_OTHER_STACK] = "other_stack",
		[STACK_END_NO_USER_STACK] = "no_user_stack",
		[STACK_END_TRACE_START] = "trace_start",
		[STACK_END_ABSENT_PAGE] = "stack_page_absent",
		[STACK_END_GENERATED_CODE] = "generated_code",
		[STACK_END_JVM_CODE] = "jvm_code",
		[STACK_END_JVM_UNCHECKED] = "jvm_unchecked",
	};

	return names[end];
}
