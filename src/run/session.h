/*
 * The one stream that every reading command consumes: the events of one or more recordings, one
 * recording after another, in time order, filtered, with threads named and stacks made.
 */
#pragma once

#include "auxtrace/itrace.h"
#include "auxtrace/ledger.h"
#include "run/event_kinds.h"
#include "run/stack_weights.h"
#include "sequence/filter.h"
#include "source/stage.h"
#include "symbol/symbolizer.h"
#include "tracefmt/tracefmt.h"

struct session_options {
	const char *symfs, *kallsyms, *vmlinux, *btf; /* each may be NULL */
	unsigned symbol_detail;                       /* enum symbol_detail */
	unsigned jobs;
	struct filter *filter; /* NULL for none */
	const char *event;     /* only the samples of what this names; NULL for all */
	struct itrace_options itrace;
	bool raw_callchains;
	bool without_stacks; /* every sample gets the empty stack, and nothing is unwound */
	bool only_chains;    /* so does a sample without a call chain */
	bool as_recorded;    /* one event for each record: none is joined, split or synthesized */
	bool keeps_cores_apart; /* a hybrid CPU's event is one kind for each kind of core */
	bool redacts;           /* the result is made to be shared; see stack/redactor.h */
	bool is_live;           /* the events are happening now, on this machine */
};

/* One recording, and what is known of its machine. It lasts as long as the session. */
struct stream {
	uint32_t index;
	struct source *source;
	const struct recording *recording;
	struct image_store *images;
	struct machine *machine;
	struct resolver *resolver;
	struct formats *formats;
	struct off_cpu *off_cpu; /* one of the stages; NULL unless it is a wall-clock profile */
	struct stage *stages;    /* the last one */
	struct image *mapped;    /* by the latest event, if that was an mmap */
	user_list users;         /* the recording's owner, unless that is root */
	struct trace_ledger trace;
	kind_id_list kinds; /* by event_desc.index */
};

struct gap_total {
	uint64_t count, certain, amount;
};

static inline void gap_total_add(struct gap_total *total, const struct gap *gap)
{
	total->count++;
	total->certain += gap->certain;
	total->amount += MIN(gap->amount, ~total->amount);
}

typedef VEC(struct stream *) stream_list;

#define ALL_KINDS NO_ID

/* Open at once, with those of its twins. Each takes two of a process's usual 65,530 mappings. */
enum { SESSION_MOST_FILES = 25000 };

struct resolved_event {
	const struct event *event;
	struct stream *stream;
	struct thread *thread;
	uint32_t comm; /* an id in session.names */

	/* For samples. */
	uint32_t kind;                     /* an index in session.kinds */
	uint32_t stack;                    /* its first location is where the sample was taken */
	const uint64_t *ips;               /* the address of each of the stack's locations */
	uint64_t period;                   /* 1 if the recording has none */
	const struct trace_format *format; /* of a tracepoint with its raw data; or NULL */
};

static inline bool is_unsampled(const struct resolved_event *resolved)
{
	return resolved->event->type == EVENT_SAMPLE &&
	       resolved->event->sample.has & SAMPLE_UNSAMPLED;
}

/* Of a sample. */
static inline struct weight weight_of_sample(const struct resolved_event *resolved)
{
	return (struct weight){!is_unsampled(resolved), resolved->period};
}

/* False where `comm` is only a stand-in, made of the thread's id. */
static inline bool knows_comm(const struct resolved_event *resolved)
{
	return resolved->thread->named || !resolved->event->tid || is_unsampled(resolved);
}

/* Unsampled time is told late, when its process may have another name or be forgotten. */
static inline uint32_t process_comm_of(const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	const struct process *process = resolved->thread->process;

	return UNLIKELY(is_unsampled(resolved)) &&
			       (event->pid == event->tid || event->pid != process->pid)
		       ? resolved->comm
		       : process->comm;
}

struct session *session_new(const struct session_options *options);
void session_free(struct session *session);

/* "-" is standard input. The format is told by content. */
bool session_add_file(struct session *session, const char *path, struct error *err);

/* Takes over the source. */
struct stream *session_add_source(struct session *session, struct source *source);

/* What `resolved` points to lasts until the next call; its ids, as long as the session. */
enum step session_next(struct session *session, struct resolved_event *resolved, struct error *err);

bool session_has_ended(const struct session *session);

/* From now on, passes over the events before `start`, and gives STEP_END at `end`. */
void session_set_window(struct session *session, uint64_t start, uint64_t end);

/* Says that the result shows only this kind, so that its quality note is of no other. */
void session_show_only(struct session *session, uint32_t kind);

/* Forgets which stacks were delivered. */
void session_forget_stacks(struct session *session);

/* The stack of the CPU time that no sample stands for. */
uint32_t session_unsampled_stack(struct session *session);

/* Opens the files again, for another thread. False if they cannot be opened or have changed. */
bool session_add_twin(struct session *session);

const struct session_options *session_options(const struct session *session);
const stream_list *session_streams(const struct session *session);
const event_kind_list *session_kinds(const struct session *session);
struct locations *session_locations(const struct session *session);
struct redactor *session_redactor(const struct session *session); /* NULL unless it redacts */
bool session_has_filter(const struct session *session);
uint32_t session_only_kind(const struct session *session);
const struct gap_total *session_gaps(const struct session *session); /* by cause, so far */

static inline struct stream *session_stream(const struct session *session, size_t index)
{
	return session_streams(session)->items[index];
}

static inline const struct event_kind *session_kind(const struct session *session, size_t kind)
{
	return &session_kinds(session)->items[kind];
}

/* Names every location now, several images at a time. */
void session_name_all(const struct session *session);

/* Thread names, by their ids. */
const char *session_comm(const struct session *session, uint32_t comm);
uint32_t session_add_comm(struct session *session, struct bytes name);

/* The location of another address of the event's process, such as a branch's or a call site. */
uint32_t session_location(const struct resolved_event *resolved, uint64_t address);

/* Appends a tracepoint's message as the kernel words it, not escaped. It must have a format. */
void session_print_tracepoint(struct session *session, const struct resolved_event *resolved,
			      struct buf *out);

/* If the session redacts, takes the kernel's addresses out of a text about this event. */
void session_redact(const struct session *session, const struct resolved_event *resolved,
		    struct buf *text);

/* The formats of the stream's recording. Ask after its first sample, when its kernel is known. */
struct trace_catalog *stream_catalog(struct stream *stream);
