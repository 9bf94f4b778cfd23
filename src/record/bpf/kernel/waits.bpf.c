/*
 * The programs of --off-cpu. That of the switch decides all. The context-switches event fires just
 * after it, and sends the stack, as its kernel frames hold none of ours.
 */
#include "record/bpf/kernel/bursts.h"
#include "record/bpf/kernel/cgroups.h"
#include "record/bpf/kernel/kernel_stack.h"
#include "record/bpf/kernel/output.h"
#include "record/bpf/kernel/sighting.h"
#include "record/bpf/kernel/tasks.h"

enum {
	STREAK_FOR_A_BURST = 8,
	LONGEST_STREAK = 64,
	MOST_WAITERS = 1 << 15, /* further threads have no bursts and no wakers */
	MOST_CGROUP_LEVELS = 32,
	WORDS_IN_A_ROUND = 64,
	HANDED_OVER = 2, /* in a walk's `is_busy`, from the one program to the other */

	TASK_DEAD = 0x80,
	IS_KERNEL_THREAD = 0x00200000,
};

const volatile struct wait_settings wait_settings = {0};
bool waits_have_ended;

/* As `outputs`, for struct output_move. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
} move_outputs SEC(".maps");

/* By the task's address. Storage in the task would be allocated under the scheduler's lock. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_WAITERS);
	__type(key, uint64_t);
	__type(value, struct waiter);
} waiters SEC(".maps");

/* By id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, uint64_t);
	__type(value, bool);
} wait_cgroups SEC(".maps");

/* One CPU's, as a walk leaves little of the stack. Interrupts are off while it is in use. */
struct switch_room {
	struct turn turn;
	struct output_move move;
	bool has_handed_over;
	struct kernel_stacks stacks;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct switch_room);
} switch_rooms SEC(".maps");

static __always_inline bool lies_in_wait_cgroups(struct task_struct *task)
{
	struct cgroup_subsys_state *state = task_cgroup(task);

	for (int i = 0; state && i < MOST_CGROUP_LEVELS; i++) {
		uint64_t id = BPF_CORE_READ(state, cgroup, kn, id);

		if (bpf_map_lookup_elem(&wait_cgroups, &id))
			return true;
		state = BPF_CORE_READ(state, parent);
	}
	return false;
}

/* 0 for a task that is not the target's. */
static __always_inline uint32_t target_tid(struct task_struct *task)
{
	uint32_t tid = task_tid(task);

	if (waits_have_ended)
		return 0;
	if (wait_settings.filters_cgroups)
		return tid && lies_in_wait_cgroups(task) ? tid : 0;
	return !settings.filters_tasks || tid_is_target(tid) || is_starting_command(task) ? tid : 0;
}

/* NULL if the map is full. In an exec, a thread takes the number of its process's first. */
static __noinline struct waiter *waiter_of(struct task_struct *task, uint32_t tid)
{
	struct task_struct *key = task; /* an older verifier forgets the type of a key */
	struct waiter *waiter = bpf_map_lookup_elem(&waiters, &key);

	if (waiter && waiter->tid == tid)
		return waiter;
	bpf_map_update_elem(&waiters, &key,
			    &(struct waiter){task_pid(task), tid, NO_BURST, .waker = WAKER_UNKNOWN},
			    BPF_ANY);
	return bpf_map_lookup_elem(&waiters, &key);
}

static __always_inline struct switch_room *own_room(void)
{
	return bpf_map_lookup_elem(&switch_rooms, &(uint32_t){0});
}

/* It fails until the recording has begun, and while the ring is full. */
static __always_inline bool tell(void *context, struct output_move *move, enum move_kind kind,
				 struct task_struct *task, uint32_t tid)
{
	move->kind = kind;
	move->pid = task_pid(task);
	move->tid = tid;
	return !bpf_perf_event_output(context, &move_outputs, BPF_F_CURRENT_CPU, move,
				      kind == MOVE_WAKEUP ? sizeof(*move)
							  : offsetof(struct output_move, at.waker));
}

static __always_inline void note_turn(struct turn *turn, struct task_struct *task)
{
	turn->clock = scheduler_clock(task);
	turn->run_delay = scheduler_run_delay(task);
}

static __always_inline struct walk *take_handed_walk(struct switch_room *room)
{
	uint32_t first = own_cpu() * WALKS_ON_A_CPU;

	if (!room->has_handed_over)
		return NULL;
	room->has_handed_over = false;
	for (uint32_t i = 0; i < WALKS_ON_A_CPU; i++) {
		struct walk *walk = bpf_map_lookup_elem(&walks, &(uint32_t){first + i});

		if (walk && walk->is_busy == HANDED_OVER)
			return walk;
	}
	return NULL;
}

/* Adds a few words of the chain to its digest, and returns whether more follow. */
__noinline int digest_more(struct walk *walk, struct turn *turn, uint32_t first)
{
	if (!walk || !turn)
		return false;
	for (uint64_t i = 0; i < WORDS_IN_A_ROUND; i++) {
		uint64_t at = first + i;

		barrier_var(at);
		if (at >= walk->length || at >= MOST_CHAIN_WORDS)
			return false;
		turn->digest = mix(turn->digest, walk->chain[at]);
	}
	return true;
}

__noinline int digest_chain(struct walk *walk, struct turn *turn)
{
	for (uint32_t at = 0; at < MOST_CHAIN_WORDS && digest_more(walk, turn, at);)
		at += WORDS_IN_A_ROUND;
	return 0;
}

static __always_inline void walk_task(struct walk *walk, struct task_struct *task,
				      bool falls_asleep)
{
	walk->code = 0;
	walk->has_copy = false;
	if (task->flags & IS_KERNEL_THREAD) {
		walk->end = walk->length = walk->sighting_words = 0;
		return;
	}
	walk->end = walk_run(walk, 0);
	walk_sight(walk, falls_asleep);
	walk->has_copy = walk_leaves_to_copy(walk);
	if (walk->end == STACK_END_UNKNOWN)
		walk->length = 0;
}

/* The same addresses are the same stack only while they hold the same code. */
static __always_inline uint64_t digest_stack(void *context, struct switch_room *room,
					     struct walk *walk)
{
	struct turn *turn = &room->turn;

	turn->digest = mix(walk->code + walk->end, turn->is_preempted);
	if (walk->sighting_words)
		turn->digest = mix(turn->digest, walk->python.digest);
	digest_chain(walk, turn);
	uint64_t in_kernel = kernel_stack_digest(&room->stacks, context, turn->digest);

	return in_kernel ? mix(mix(in_kernel, turn->digest),
			       bpf_get_current_task_btf()->self_exec_id) |
				   1
			 : 0;
}

/* Returns as burst_begin_wait() does. */
static __always_inline int offer_to_burst(void *context, struct switch_room *room,
					  struct waiter *waiter, struct walk *walk)
{
	struct turn *turn = &room->turn;

	if (turn->time - waiter->left_at >= SHORT_WAIT_NS)
		waiter->streak /= 2;
	else if (waiter->streak < LONGEST_STREAK)
		waiter->streak++;
	waiter->left_at = turn->time;
	turn->digest = waiter->streak >= STREAK_FOR_A_BURST && turn->clock && !walk->has_copy
			       ? digest_stack(context, room, walk)
			       : 0;
	return burst_begin_wait(waiter, turn);
}

/* Returns whether the stack is to be sent. */
static __noinline bool begin_wait(void *context, struct switch_room *room, struct task_struct *task,
				  uint32_t tid, struct walk *walk)
{
	struct waiter *waiter = waiter_of(task, tid);
	struct output_wait_stack *head = WALK_HEAD(walk, struct output_wait_stack);

	int place = waiter ? offer_to_burst(context, room, waiter, walk) : TOLD_APART;

	*head = (struct output_wait_stack){OUTPUT_WAIT_STACK, .time = room->turn.time,
					   waiter ? waiter->burst : NO_BURST, place};
	if (place != TOLD_APART)
		return place != STACK_IS_KNOWN;
	if (tell(context, &room->move, room->turn.is_preempted ? MOVE_PREEMPTION : MOVE_SLEEP, task,
		 tid))
		return true;
	if (waiter)
		waiter->streak = 0;
	return false;
}

static __noinline int end_wait(void *context, struct switch_room *room, struct task_struct *task,
			       uint32_t tid)
{
	struct waiter *waiter = waiter_of(task, tid);

	return burst_end_wait(waiter, &room->turn) ||
	       tell(context, &room->move, MOVE_ARRIVAL, task, tid);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(watch_switch, bool preempts, struct task_struct *prev, struct task_struct *next)
{
	struct switch_room *room = own_room();

	if (!room)
		return 0;
	/* The event does not fire for a task that is ending, for one. */
	struct walk *walk = take_handed_walk(room);
	uint32_t prev_tid = target_tid(prev), next_tid = target_tid(next);

	if (walk)
		walk_release(walk);
	if (prev_tid || next_tid)
		room->move.at.time = room->turn.time = bpf_ktime_get_ns();
	if (next_tid) {
		note_turn(&room->turn, next);
		end_wait(ctx, room, next, next_tid);
	}
	if (scheduled(prev)->__state == TASK_DEAD) {
		bpf_map_delete_elem(&waiters, &(struct task_struct *){prev});
		return 0;
	}
	if (!prev_tid || !(walk = walk_acquire()))
		return 0;
	room->turn.is_preempted = preempts || !scheduled(prev)->__state;
	note_turn(&room->turn, prev);
	walk_task(walk, prev, !room->turn.is_preempted);
	room->has_handed_over = begin_wait(ctx, room, prev, prev_tid, walk);
	walk->is_busy = room->has_handed_over ? HANDED_OVER : false;
	return 0;
}

/* The kernel writes no sample of its own. */
SEC("perf_event")
int send_wait_stack(struct bpf_perf_event_data *context)
{
	struct switch_room *room = own_room();
	struct walk *walk = room ? take_handed_walk(room) : NULL;

	if (!walk)
		return 0;
	struct output_wait_stack *head = WALK_HEAD(walk, struct output_wait_stack);
	uint64_t size = sizeof(*head) + walk_pack(walk);

	head->end = walk->end;
	head->sighting_words = walk->sighting_words;
	if (walk->has_copy)
		output_with_copy(context, head, size);
	else
		output(context, head, size);
	walk_release(walk);
	return 0;
}

/* An interrupt is not the doing of the task that it met. */
static __always_inline struct waker current_waker(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t count = 0, tid = task_tid(task);

	if (!scheduler_preempt_count(task, &count))
		return WAKER_UNKNOWN;
	if (count & wait_settings.interrupt_bits)
		return (struct waker){0};
	return tid ? (struct waker){task_pid(task), tid} : WAKER_UNKNOWN;
}

/* The waker runs this. The woken task's own CPU may do the rest. */
SEC("tp_btf/sched_waking")
int BPF_PROG(watch_waker, struct task_struct *task)
{
	uint32_t tid = target_tid(task);
	struct waiter *waiter = tid ? waiter_of(task, tid) : NULL;

	if (waiter)
		waiter->waker = current_waker();
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(watch_wakeup, struct task_struct *task)
{
	uint32_t tid = target_tid(task);

	if (!tid)
		return 0;
	struct waiter *waiter = waiter_of(task, tid);
	struct output_move move = {.at = {bpf_ktime_get_ns(),
					  waiter ? waiter->waker : WAKER_UNKNOWN, own_cpu(),
					  scheduled(task)->thread_info.cpu, scheduled(task)->prio}};

	__builtin_memcpy(move.at.comm, scheduled(task)->comm, sizeof(move.at.comm));
	if (!burst_wake(waiter, &move.at))
		tell(ctx, &move, MOVE_WAKEUP, task, tid);
	return 0;
}
