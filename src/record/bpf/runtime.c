#include "record/bpf/runtime.h"

#include "base/file.h"
#include "base/proc.h"
#include "language/provider.h"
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

uint32_t runtime_facts(uint32_t tid)
{
	enum runtime runtime = runtime_of_task(tid);
	SCOPED_BUF options = {0};

	if (runtime == RUNTIME_V8)
		return KEEPS_IN_ALL_CODE;
	if (runtime != RUNTIME_HOTSPOT)
		return KEEPS_NONE | FACT_GENERATES_NO_LANGUAGE;
	return jvm_options_read((int32_t)tid, &options) &&
			       jvm_options_keep_frames(buf_bytes(&options))
		       ? KEEPS_IN_GENERATED_CODE
		       : KEEPS_NONE;
}

/* V8's interpreter and builtins lie in its file. No compiler made them, so they have no CFI. */
void runtime_mark_rule(const struct binary *binary, struct flat_rule *rule)
{
	if (rule->kind != FLAT_RECORD && !(rule->flags & FLAT_ANALYSED))
		return;
	const struct language_provider *provider = language_provider_of(binary->file);

	if (provider && provider->step)
		rule->flags |= FLAT_FOREIGN;
}
