#include "record/host/jit_follower.h"

#include <stdatomic.h>

#include "jit/jitdump.h"
#include "machine/mapping.h"
#include "record/host/host.h"
#include "record/host/thread.h"

#define LOOK_EVERY_NS (5 * NS_PER_MS)

enum { LOOKS_FOR_NEW_FILES = 4 }; /* files that are not there yet are tried at every fourth look */

struct finding {
	int32_t pid;
	struct jit_function function;
};

struct findings {
	VEC(struct finding) list;
	struct arena arena;
};

struct followed {
	struct jit_process *process; /* for the follower's thread */
	struct jit_request request;  /* for its next look */
};

struct jit_follower {
	pthread_t thread;
	struct jit_clock clock;
	bool has_clock;
	uint64_t latest_event; /* for the caller's thread */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	bool stopping;
	struct map by_pid;   /* an index in `running` */
	struct map ended_at; /* by pid */
	VEC(struct followed) running;
	struct findings found;
	atomic_bool has_found;
};

static void findings_free(struct findings *found)
{
	vec_free(&found->list);
	arena_free(&found->arena);
}

static void keep_finding(void *context, int32_t pid, const struct jit_function *function)
{
	struct jit_follower *follower = context;
	struct finding finding = {pid, *function};

	HOLD(&follower->lock);
	finding.function.name = arena_copy_bytes(&follower->found.arena, function->name);
	finding.function.lines = arena_copy_bytes(&follower->found.arena, function->lines);
	finding.function.eh_frame = arena_copy_bytes(&follower->found.arena, function->eh_frame);
	vec_push(&follower->found.list, finding);
	follower->has_found = true;
}

static void stop_following(struct jit_follower *follower, size_t index)
{
	struct followed *followed = &follower->running.items[index];
	uint32_t pid = followed->request.pid;

	jit_process_free(followed->process);
	jit_request_free(&followed->request);
	*followed = follower->running.items[--follower->running.count];
	map_slot(&follower->by_pid, followed->request.pid)->number = index;
	map_remove(&follower->by_pid, pid);
	map_slot(&follower->ended_at, pid)->number = clock_read_ns(follower->clock.id);
}

/* Called with the lock held; drops it while it reads. */
static void look_at_all(struct jit_follower *follower, enum jit_look look)
{
	for (size_t i = 0; i < follower->running.count;) {
		struct followed *followed = &follower->running.items[i];
		struct jit_request request = followed->request;

		if (!followed->process)
			followed->process =
				jit_process_new(&follower->clock, keep_finding, follower);
		struct jit_process *process = followed->process;

		followed->request = (struct jit_request){request.pid, .from = request.from};
		pthread_mutex_unlock(&follower->lock);
		bool is_alive = jit_process_look(process, &request, look);

		jit_request_free(&request);
		pthread_mutex_lock(&follower->lock);
		if (is_alive)
			i++;
		else if (!follower->running.items[i].request.dumps.count)
			stop_following(follower, i);
	}
}

static void *follow(void *context)
{
	struct jit_follower *follower = context;

	host_make_thread_prompt();
	HOLD(&follower->lock);
	for (unsigned looks = 0; !follower->stopping; looks++) {
		look_at_all(follower,
			    looks % LOOKS_FOR_NEW_FILES ? JIT_LOOK_QUICK : JIT_LOOK_THOROUGH);
		if (!follower->stopping)
			condition_wait_ns(&follower->changed, &follower->lock,
					  follower->running.count ? LOOK_EVERY_NS : NS_PER_SEC);
	}
	look_at_all(follower, JIT_LOOK_LAST);
	return NULL;
}

struct jit_follower *jit_follower_new(clockid_t clock, struct error *err)
{
	struct jit_follower *follower = NEW(struct jit_follower);

	pthread_mutex_init(&follower->lock, NULL);
	pthread_cond_init(&follower->changed, NULL);
	follower->has_clock = clock != JIT_NO_CLOCK;
	follower->clock = jit_clock_start(follower->has_clock ? clock : CLOCK_MONOTONIC);
	if (thread_start(&follower->thread, follow, follower, err))
		return follower;
	free(follower);
	return NULL;
}

void jit_follower_stop(struct jit_follower *follower)
{
	if (follower->stopping)
		return;
	pthread_mutex_lock(&follower->lock);
	follower->stopping = true;
	pthread_cond_signal(&follower->changed);
	pthread_mutex_unlock(&follower->lock);
	pthread_join(follower->thread, NULL);
}

void jit_follower_free(struct jit_follower *follower)
{
	if (!follower)
		return;
	jit_follower_stop(follower);
	while (follower->running.count)
		stop_following(follower, 0);
	vec_free(&follower->running);
	map_free(&follower->by_pid);
	map_free(&follower->ended_at);
	findings_free(&follower->found);
	free(follower);
}

/* Hold the lock. NULL for a process that was followed to its end before we heard of this. */
static struct jit_request *request_for(struct jit_follower *follower, uint32_t pid, uint64_t time,
				       bool reopens)
{
	const union map_value *index = map_find(&follower->by_pid, pid);
	const union map_value *ended = map_find(&follower->ended_at, pid);

	if (index)
		return &follower->running.items[index->number].request;
	if (ended && time <= ended->number && !reopens)
		return NULL;
	map_slot(&follower->by_pid, pid)->number = follower->running.count;
	vec_push(&follower->running, (struct followed){.request = {pid, time}});
	pthread_cond_signal(&follower->changed);
	return &vec_last(&follower->running)->request;
}

static void follow_process(struct jit_follower *follower, uint32_t pid, uint64_t time)
{
	HOLD(&follower->lock);
	request_for(follower, pid, time, false);
}

void jit_follower_note_mapping(struct jit_follower *follower, uint32_t pid,
			       const struct mmap_event *mmap, uint64_t time)
{
	if (!mmap->executable)
		return;
	if (!jitdump_is_path(mmap->path)) {
		if (mapping_is_memory(mmap))
			follow_process(follower, pid, time);
		return;
	}
	HOLD(&follower->lock);
	struct jit_request *request = request_for(follower, pid, time, true);

	vec_push(&request->dumps,
		 (struct mapped_dump){xstrdup(mmap->path), mmap->start, mmap->size, mmap->inode});
}

/* The new program has none of the names, even if it lists the same ones. */
static void note_exec(struct jit_follower *follower, uint32_t pid, uint64_t time)
{
	HOLD(&follower->lock);
	const union map_value *index = map_find(&follower->by_pid, pid);
	struct jit_request *request =
		index ? &follower->running.items[index->number].request : NULL;

	if (request)
		request->from = MAX(request->from, time);
}

void jit_follower_report(struct jit_follower *follower, jit_finding_fn *report, void *context)
{
	if (!follower->has_found)
		return;
	pthread_mutex_lock(&follower->lock);
	struct findings found = follower->found;

	follower->found = (struct findings){0};
	follower->has_found = false;
	pthread_mutex_unlock(&follower->lock);
	vec_each(finding, &found.list) {
		struct jit_function *function = &finding->function;

		if (!follower->has_clock) {
			function->since = function->used_from = follower->latest_event;
			function->is_timed = false;
		}
		report(context, finding->pid, function);
	}
	findings_free(&found);
}

void jit_follower_observe(struct jit_follower *follower, const struct event *event,
			  bool may_generate)
{
	uint32_t pid = (uint32_t)event->pid;

	if (event->time != TIME_UNKNOWN)
		follower->latest_event = MAX(follower->latest_event, event->time);
	if (event->type == EVENT_COMM && event->comm.is_exec)
		note_exec(follower, pid, event->time);
	if (may_generate)
		follow_process(follower, pid, event->time);
}
