#include "language/cpython/build.h"

#define THREAD_LINKS .thread_next = 8, .thread_interpreter = 16
#define OBJECTS(ascii_data, data)                                                 \
	.object_type = 8, .object_length = 16, .bytes_data = 32, .str_state = 32, \
	.str_kind_bit = 2, .str_ascii_data = (ascii_data), .str_data = (data)
#define FREE_THREADED_OBJECTS                                                               \
	.is_free_threaded = true, .object_type = 24, .object_length = 32, .bytes_data = 48, \
	.str_ascii_data = 56, .str_data = 72

/* clang-format off */
#define AS_IN_3_9 \
	THREAD_LINKS, OBJECTS(48, 72), \
	.runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8, \
	.runtime_gil = 352, .thread_id = 176, .thread_frame = 24, \
	.frame_previous = 24, .frame_code = 32, .frame_globals = 48, \
	.code_first_line = 40, .code_file = 104, .code_name = 112, .code_line_table = 120, \
	.code_size = 176
#define AS_IN_3_13 \
	THREAD_LINKS, .thread_frame = 72, .thread_id = 152, .thread_native_id = 160, \
	.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .interpreter_gil = 16
#define CODE_AS_IN_3_12(shift) \
	.code_first_line = 68 + (shift), .code_version = 92 + (shift), .code_file = 112 + (shift), \
	.code_name = 128 + (shift), .code_line_table = 136 + (shift)

/* tests/languages/test_cpython_layout.py holds these against each version's headers. */
static const struct cpython_layout layouts[] = {
	{.minor = 9, AS_IN_3_9, .runtime_main_thread = 72, .frame_instruction = 104},
	{.minor = 10, AS_IN_3_9, .thread_cframe = 48, .frame_instruction = 96},
	{.minor = 11, THREAD_LINKS, OBJECTS(48, 72),
	 .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
	 .runtime_gil = 360, .thread_cframe = 56, .thread_id = 152, .thread_native_id = 160,
	 .cframe_frame = 8, .cframe_previous = 16,
	 .frame_code = 32, .frame_previous = 48, .frame_instruction = 56, .frame_entry = 68,
	 .code_first_line = 72, .code_file = 112, .code_name = 128, .code_line_table = 136,
	 .code_size = 184},
	{.minor = 12, THREAD_LINKS, OBJECTS(40, 56), CODE_AS_IN_3_12(0), .code_size = 192,
	 .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
	 .interpreter_gil = 384, .cframe_previous = 8,
	 .thread_cframe = 56, .thread_id = 136, .thread_native_id = 144, .cframe_frame = 0,
	 .frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_entry = 70},
	{.minor = 13, AS_IN_3_13, OBJECTS(40, 56), CODE_AS_IN_3_12(0), .code_size = 200,
	 .frame_entry = 70},
	{.minor = 13, AS_IN_3_13, FREE_THREADED_OBJECTS, CODE_AS_IN_3_12(16), .code_size = 216,
	 .frame_entry = 70, .str_state = 48, .str_kind_bit = 2},
	{.minor = 14, AS_IN_3_13, OBJECTS(40, 56), CODE_AS_IN_3_12(0), .code_size = 208,
	 .frame_entry = 74},
	{.minor = 14, AS_IN_3_13, FREE_THREADED_OBJECTS, CODE_AS_IN_3_12(16), .code_size = 232,
	 .frame_entry = 78, .str_state = 49, .str_kind_bit = 0,
	 .frame_tlbc_index = 72, .code_tlbc = 224},
};
/* clang-format on */

const struct cpython_layout *cpython_layout_of(unsigned minor, bool is_free_threaded)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].minor == minor && layouts[i].is_free_threaded == is_free_threaded)
			return &layouts[i];
	return NULL;
}
