#include "record/bpf/runtime.h"

#include "base/file.h"
#include "base/proc.h"
#include "machine/jvm_options.h"
#include "object/image.h"

static enum runtime runtime_of_task(uint32_t tid)
{
	SCOPED_STRING_LIST mappings = {0};
	SCOPED_BUF text = {0};
	enum runtime runtime = RUNTIME_OTHER;

	string_list_split(&mappings, proc_read(tid, "maps", &text), "\n");
	vec_each(mapping, &mappings)
		runtime = MAX(runtime, runtime_of_image(path_basename(*mapping)));
	return runtime;
}

enum frame_keeping runtime_frame_keeping(uint32_t tid)
{
	enum runtime runtime = runtime_of_task(tid);
	SCOPED_BUF options = {0};

	if (runtime == RUNTIME_HOTSPOT && jvm_options_read((int32_t)tid, &options) &&
	    jvm_options_keep_frames(buf_bytes(&options)))
		return KEEPS_IN_GENERATED_CODE;
	return runtime == RUNTIME_V8 ? KEEPS_IN_ALL_CODE : KEEPS_NONE;
}
