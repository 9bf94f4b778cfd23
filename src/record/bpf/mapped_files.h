/*
 * Opens the file that a program has asked about. By then the task may have mapped another there, or
 * its path may lead to another. So the recorder maps what it has opened, and has the programs say
 * whether that is the same.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "record/bpf/kernel/shared.h"
#include "unwind/binary.h"

struct sonde_bpf;

/* All zeroes may be freed. */
struct mapped_files {
	struct sonde_bpf *bpf;
	struct image_store *store;
	struct map images; /* by what the programs call their files */
};

/* Fails if the programs cannot find mappings on this kernel. */
bool mapped_files_init(struct mapped_files *files, struct sonde_bpf *bpf, struct error *err);
void mapped_files_free(struct mapped_files *files);

/* For a request of the recorder's own: sets its file, from its task and addresses. */
bool mapped_files_identify(const struct mapped_files *files, struct chunk_request *request);

/*
 * False if a later request may have more luck. Otherwise `*binary`, which lasts until the next
 * call, is the file's, or NULL if that is of no use or may not be read.
 */
bool mapped_files_find(struct mapped_files *files, const struct chunk_request *request,
		       struct binary **binary);
