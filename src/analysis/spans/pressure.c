#include "analysis/spans/pressure.h"

#include "analysis/spans/span_stats.h"
#include "event/scope.h"

struct stall_time {
	uint64_t start, end;
	const char *cgroup;
	uint32_t stream;
};

void stall_times_add(struct stall_times *stalls, const struct reclaim_span *row)
{
	const struct span *span = &row->span;

	/* kswapd and kcompactd count too. The other kinds lie inside these. */
	if (span->status == SPAN_OK && row->inside == RECLAIM_NONE &&
	    (row->kind <= RECLAIM_NODE || row->kind == RECLAIM_COMPACTION))
		vec_push(&stalls->times,
			 (struct stall_time){span->start, span->end, row->cgroup, span->stream});
}

/* From "some avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS". */
static uint64_t read_total(struct bytes file)
{
	SCOPED_FREE char *text = xstrndup(file.size ? (const char *)file.data : "", file.size);
	uint64_t total;

	text[strcspn(text, "\n")] = '\0';
	const char *label = strstr(text, " total=");

	if (!starts_with(text, "some ") || !label || !parse_u64(label + strlen(" total="), &total))
		return RECLAIM_UNKNOWN;
	return total < UINT64_MAX / NS_PER_US ? total * NS_PER_US : RECLAIM_UNKNOWN;
}

static bool is_cut_by_time(const struct session *session)
{
	return session_options(session)->filter && session_options(session)->filter->times.count;
}

const char *pressure_why_unknown(const struct session *session)
{
	return is_cut_by_time(session)
		       ? "the kernel's account is of the whole recording, not of --time"
		       : "this recording has no PSI; sonde reclaim record stores it where the kernel has it on";
}

static bool lies_in(const char *cgroup, const char *ancestor)
{
	return cgroup && starts_with(cgroup, ancestor) &&
	       (streq(ancestor, "/") || strchr("/", cgroup[strlen(ancestor)]));
}

/* The spans come in the order of their ends. */
static uint64_t covered_time(const struct stall_times *stalls, const struct pressure_check *check)
{
	uint64_t total = 0, counted_from = UINT64_MAX;

	for (size_t i = stalls->times.count; i--;) {
		const struct stall_time *time = &stalls->times.items[i];

		if (time->stream != check->stream->index || time->start >= counted_from ||
		    (check->cgroup && !lies_in(time->cgroup, check->cgroup)))
			continue;
		total += MIN(time->end, counted_from) - time->start;
		counted_from = time->start;
	}
	return total;
}

struct account {
	const char *path;
	uint64_t start, end;
	bool has_spans;
};

/* Those that one recording stores. */
struct accounts {
	struct intern paths; /* "" is the machine */
	VEC(struct account) by_path;
};

static struct account *add_account(struct accounts *accounts, const char *path)
{
	uint32_t id = intern_add_string(&accounts->paths, path);

	if (id == accounts->by_path.count)
		vec_push(&accounts->by_path,
			 (struct account){path, RECLAIM_UNKNOWN, RECLAIM_UNKNOWN, false});
	return &accounts->by_path.items[id];
}

static uint64_t growth(const struct account *account)
{
	return account->end == RECLAIM_UNKNOWN || account->start > account->end
		       ? RECLAIM_UNKNOWN
		       : account->end - account->start;
}

static void read_accounts(struct accounts *accounts, const struct recording *recording)
{
	vec_each(each, &recording->attachments) {
		if (starts_with(each->name, ATTACHMENT_PRESSURE_START))
			add_account(accounts, each->name + strlen(ATTACHMENT_PRESSURE_START))
				->start = read_total(each->data);
		else if (starts_with(each->name, ATTACHMENT_PRESSURE_END))
			add_account(accounts, each->name + strlen(ATTACHMENT_PRESSURE_END))->end =
				read_total(each->data);
	}
}

/* A cgroup that came or went meanwhile has no account, but its parent's includes it. */
static void mark_nearest(struct accounts *accounts, const char *cgroup)
{
	for (size_t length = strlen(cgroup); length; length--) {
		uint32_t id = length == 1 || strchr("/", cgroup[length])
				      ? intern_find(&accounts->paths, cgroup, length)
				      : NO_ID;

		if (id != NO_ID && growth(&accounts->by_path.items[id]) != RECLAIM_UNKNOWN) {
			accounts->by_path.items[id].has_spans = true;
			return;
		}
	}
}

/* -G takes a path below the root, a folder, or a line of /proc/PID/cgroup. */
static bool is_in_scope(const struct scope *scope, const char *cgroup)
{
	SCOPED_STRING_LIST names = {0};

	string_list_split(&names, scope->cgroups, ",");
	vec_each(name, &names)
		if (streq(*name, cgroup + 1) || ends_with(*name, cgroup))
			return true;
	return scope->all_tasks;
}

static int by_stalled(const void *a, const void *b)
{
	const struct pressure_check *left = a, *right = b;
	int order = COMPARE(right->stalled, left->stalled);

	/* A parent has at least its child's pressure, and tells less. */
	return order ? order : strcmp(right->cgroup, left->cgroup);
}

static void check_stream(const struct session *session, const struct stream *stream,
			 const struct stall_times *stalls, size_t limit, pressure_checks *checks)
{
	struct scope scope = scope_of(stream->recording);
	struct accounts accounts = {0};
	pressure_checks found = {0};
	const char *previous = NULL;

	add_account(&accounts, "");
	if (!is_cut_by_time(session))
		read_accounts(&accounts, stream->recording);
	vec_each(time, &stalls->times)
		if (time->stream == stream->index && time->cgroup && time->cgroup != previous)
			mark_nearest(&accounts, previous = time->cgroup);
	for (size_t i = 1; i < accounts.by_path.count; i++) {
		const struct account *account = &accounts.by_path.items[i];
		bool is_recorded = is_in_scope(&scope, account->path);
		uint64_t stalled = growth(account);

		if (account->has_spans || (is_recorded && stalled && stalled != RECLAIM_UNKNOWN))
			vec_push(&found, (struct pressure_check){stream, account->path, stalled, 0,
								 !is_recorded || !scope.all_cpus});
	}
	vec_sort(&found, by_stalled);
	found.count = MIN(found.count, limit);
	vec_push(&found, (struct pressure_check){stream, NULL, growth(accounts.by_path.items), 0,
						 !scope_is_whole(&scope)});
	vec_each(check, &found) {
		check->explained = stream->recording->tick_clock ? RECLAIM_UNKNOWN
								 : covered_time(stalls, check);
		vec_push(checks, *check);
	}
	vec_free(&found);
	vec_free(&accounts.by_path);
	intern_free(&accounts.paths);
}

void pressure_check(const struct session *session, const struct stall_times *stalls, size_t limit,
		    pressure_checks *checks)
{
	vec_each(stream, session_streams(session))
		check_stream(session, *stream, stalls, limit, checks);
}

const char *pressure_name(const struct pressure_check *check, const struct session *session,
			  struct buf *name)
{
	start_with_host(name, session, check->stream->index);
	buf_puts(name, check->cgroup ? check->cgroup : "the machine");
	if (check->has_strangers && check->stalled != RECLAIM_UNKNOWN)
		buf_puts(name, ", with any tasks that were not recorded");
	return buf_string(name);
}

uint64_t pressure_unexplained(const struct pressure_check *check)
{
	if (check->stalled == RECLAIM_UNKNOWN || !check->stalled)
		return check->stalled;
	/* The average over CPUs can hide any amount below what the spans cover. */
	return check->stalled >= check->explained ? check->stalled - check->explained
						  : RECLAIM_UNKNOWN;
}
