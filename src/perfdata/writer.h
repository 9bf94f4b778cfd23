/*
 * Writes a perf.data: add the events and features, start, put records, finish. A write error is
 * sticky: flush and finish report it, and a file then ends with its last whole record.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"
#include "event/recording.h"
#include "perfdata/attr.h"

struct writer_options {
	const char *path;   /* for messages */
	int fd;             /* the caller's. Unless `pipe`, an empty file that can seek */
	struct buf *memory; /* if set, a pipe-mode stream is appended here and `fd` is unused */
	bool pipe;
	bool big_endian;       /* of the records that will be put; see host_is_big_endian() */
	int compression_level; /* for zstd, 1 to 22; 0 for none */
	bool foreign;          /* the samples are another recorder's */
};

struct writer_event {
	union attr attr; /* its size is worked out */
	const char *name;
	const uint64_t *ids;
	size_t id_count;
	uint32_t group_size; /* on a group's leader, which its members follow; otherwise 0 */
};

/* What is NULL or 0 is left out. */
struct writer_machine {
	const char *hostname, *os_release, *arch;
	const char *recorder; /* "sonde VERSION" */
	const char *cpu_name, *cpu_id;
	uint32_t cpus_available, cpus_online;
	uint64_t memory_kb;
	const char *const *argv; /* ends in NULL */
	const struct pmu_mapping *pmus;
	size_t pmu_count;

	/* With attr.use_clockid: one moment on that clock and on the wall clock. */
	uint32_t clock_id;
	uint64_t clock_ns, wall_clock_ns;
};

struct writer *writer_new(const struct writer_options *options);
void writer_free(struct writer *writer);

/* Before the start. Everything given to the writer, here and below, is copied. */
void writer_add_event(struct writer *writer, const struct writer_event *event);
void writer_describe_machine(struct writer *writer, const struct writer_machine *machine);

/* Such as FEATURE_TRACING_DATA. One that is set after the start reaches only a finished file. */
void writer_set_feature(struct writer *writer, enum feature id, struct bytes data);

/* Writes all that is needed to decode the records, so that it survives a SIGKILL. */
bool writer_start(struct writer *writer, struct error *err);

/* One or more whole records. */
void writer_put(struct writer *writer, struct bytes records);

/* Puts the output of a writer to memory that was never started, with its notes and rounds. */
void writer_replay(struct writer *writer, struct bytes records);

/* Promises that nothing still to come is earlier than what was put before the previous call. */
void writer_end_round(struct writer *writer);

void writer_put_aux_buffer(struct writer *writer, const struct aux_buffer *buffer);

/* `mode` is MODE_USER, or MODE_KERNEL for "[kernel.kallsyms]" and modules. At any time. */
void writer_add_build_id(struct writer *writer, const char *path, const struct build_id *id,
			 enum cpu_mode mode);

/*
 * Notes, after the start. A reader of a file gets attachments and image symbols first, wherever
 * they are; a reader of a stream gets them as they come, so put names in their samples' round.
 */
void writer_put_attachment(struct writer *writer, const char *name, struct bytes data);

void writer_put_image_symbol(struct writer *writer, const struct image_symbol_event *symbol);

void writer_put_jit_function(struct writer *writer, const struct jit_function_event *event);
void writer_put_language_function(struct writer *writer, const struct language_function *function);

/* Just before the sample, which is the first of its process. */
void writer_put_process(struct writer *writer, const struct event *sample,
			const struct process_facts *facts);

/* For perf's `--time 10%`. Before the finish. */
void writer_set_sample_times(struct writer *writer, uint64_t first, uint64_t last);

/* Hands all that was put to the system. Without this it happens every few hundred kilobytes. */
bool writer_flush(struct writer *writer, struct error *err);

bool writer_finish(struct writer *writer, struct error *err);

/* Bytes written so far. */
uint64_t writer_size(const struct writer *writer);
