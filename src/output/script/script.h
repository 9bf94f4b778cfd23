/* What the layouts of `sonde script` share: a printer takes the session's events one by one. */
#pragma once

#include "base/sink.h"
#include "output/script/script_fields.h"
#include "output/table.h"
#include "run/session.h"

struct script_options {
	struct script_fields fields;
	bool raw; /* a tracepoint's fields, not its message */
	bool nanoseconds;
	bool relative_time, delta_time;
	bool hide_chains;
	uint64_t max_stack; /* 0 for all frames */
	bool show_lost, show_tasks, show_mmaps, show_switches, show_namespaces, show_cgroups;
};

/* All of these borrow their arguments. */
struct script_printer *script_text_new(struct session *session,
				       const struct script_options *options, struct sink *sink);
struct script_printer *script_jsonl_new(struct session *session,
					const struct script_options *options, struct sink *sink);
struct script_printer *script_table_new(struct session *session,
					const struct script_options *options,
					enum table_format format, struct sink *sink);

/* In the layout of `trace-cmd report`. */
struct script_printer *script_ftrace_new(struct session *session,
					 const struct script_options *options, struct sink *sink);
