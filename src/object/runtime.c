#include "object/runtime.h"

#include "base/format.h"

enum runtime runtime_of_image(const char *name)
{
	if (streq(name, "libjvm.so"))
		return RUNTIME_HOTSPOT;
	if (streq(name, "node") || streq(name, "nodejs") || streq(name, "deno") ||
	    streq(name, "d8") || starts_with(name, "libnode.so") || starts_with(name, "libv8.so"))
		return RUNTIME_V8;
	return starts_with(name, "python3") || starts_with(name, "libpython3") ? RUNTIME_PYTHON
									       : RUNTIME_OTHER;
}
