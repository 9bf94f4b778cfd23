/* `sonde script -D`: each record with its bytes, and hardware trace packet by packet. */
#pragma once

#include "base/sink.h"
#include "run/session.h"

struct dump {
	struct packet_listener listener; /* for the session's options, before it opens */
	struct sink *sink;
};

void dump_init(struct dump *dump, struct sink *sink);
void dump_event(const struct dump *dump, const struct resolved_event *resolved);
