/* The recorder's side of reading CPython in BPF; see kernel/cpython_shared.h. */
#pragma once

#include "language/sightings.h"
#include "record/bpf/mapped_files.h"

/* Before loading. */
void cpython_maps_choose(struct sonde_bpf *bpf, bool are_needed);

/* Which files are CPython. It serves one thread. Set `bpf`, and zero the rest. */
struct cpython_files {
	const struct sonde_bpf *bpf;
	struct map verdicts; /* by what the programs call a file: whether it is one */
};

/* Returns whether the request's file is a known CPython. The programs know by then. */
bool cpython_files_learn(struct cpython_files *self, const struct chunk_request *request,
			 const struct binary *binary);

bool is_named_like_cpython(const char *path);

/* These look ahead of the first sample: at the task and addresses of a mapping, or at a process. */
void cpython_files_try(struct cpython_files *self, struct mapped_files *files,
		       struct chunk_request mapping);
void cpython_files_meet(struct cpython_files *self, struct mapped_files *files, uint32_t pid);

void cpython_files_free(struct cpython_files *self);

/* Brings the descriptions of code objects from their ring. It serves one thread. */
struct code_feed *code_feed_new(const struct sonde_bpf *bpf, struct error *err);

/* These take NULL. A description is in the ring before any sample that needs it is in its own. */
void code_feed_take(struct code_feed *self, struct sightings *sightings);
void code_feed_free(struct code_feed *self);
