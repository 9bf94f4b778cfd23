#include "auxtrace/etm_line.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum {
	WATCHDOG_US = 500000,      /* of CPU time, so a busy machine does not look like a hang */
	MOST_REPORTS_A_BYTE = 128, /* a byte holds up to 24 atoms */
	SPARE_REPORTS = 1024,
	MOST_CODE_BYTES = 16 << 20,
	HANDLER_STACK_SIZE = 64 << 10,
};

/* There is one in a worker, and signal handlers need it. */
static struct etm_line own_line;

static void flush(struct etm_line *line)
{
	size_t size = MIN(line->unsent, sizeof(line->outbox));

	line->unsent = 0;
	if (!etm_send(line->socket, bytes_of(line->outbox, size)))
		_exit(0);
}

static void receive(const struct etm_line *line, void *into, size_t size)
{
	for (uint8_t *at = into, *end = at + size; at < end;) {
		ssize_t got = read(line->socket, at, (size_t)(end - at));

		if (got <= 0)
			_exit(0);
		at += got;
	}
}

/* What came before the crash is still sent, so that the gap begins where the damage does. */
static _Noreturn void on_crash(int signal)
{
	struct etm_report report = {ETM_CRASHED, .packet = own_line.packet};

	(void)signal;
	flush(&own_line);
	etm_send(own_line.socket, bytes_of(&report, sizeof(report)));
	_exit(1);
}

static void on_watchdog(int signal)
{
	if (!own_line.has_moved)
		on_crash(signal);
	own_line.has_moved = false;
}

/* Signals from the terminal are for sonde, whose end is this process's too. */
static void take_signals(void)
{
	static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
	static char stack[HANDLER_STACK_SIZE];
	const struct itimerval watchdog = {{.tv_usec = WATCHDOG_US}, {.tv_usec = WATCHDOG_US}};
	struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_RESTART};
	sigset_t blocked;

	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigfillset(&action.sa_mask);
	sigfillset(&blocked);
	for (size_t i = 0; i < COUNT_OF(crashes); i++) {
		sigaction(crashes[i], &action, NULL);
		sigdelset(&blocked, crashes[i]);
	}
	action.sa_handler = on_watchdog;
	sigaction(SIGVTALRM, &action, NULL);
	sigdelset(&blocked, SIGVTALRM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	setitimer(ITIMER_VIRTUAL, &watchdog, NULL);
}

struct etm_line *etm_line_open(int socket)
{
	/* It must not keep a pipe open, and the C library's last words are of no use. */
	own_line.socket = dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	own_line.has_moved = true;
	take_signals();
	return &own_line;
}

static void forget_code(struct etm_line *line)
{
	map_free(&line->blocks);
	map_free(&line->places);
	arena_free(&line->code);
	line->last_code = NULL;
	line->code_size = 0;
}

void etm_line_next_order(struct etm_line *line, struct etm_order *order, uint8_t *trace)
{
	flush(line);
	receive(line, order, sizeof(*order));
	receive(line, trace, order->size);
	etm_line_reach(line, order->index);
	if (order->begins)
		line->reports_left = 0;
	line->reports_left += SPARE_REPORTS + MOST_REPORTS_A_BYTE * order->size;
	if (line->kernel_space != order->kernel_space)
		forget_code(line);
	line->kernel_space = order->kernel_space;
	map_free(&line->spaces);
	map_slot(&line->spaces, (uint32_t)order->tid)->number = order->space;
}

static void put(struct etm_line *line, struct etm_report report, const char *text)
{
	if (line->unsent + sizeof(report) + ETM_PACKET_TEXT_SIZE > sizeof(line->outbox))
		flush(line);
	uint8_t *to = line->outbox + line->unsent;

	report.packet = line->packet;
	memcpy(to, &report, sizeof(report));
	if (text)
		memcpy(to + sizeof(report), text, ETM_PACKET_TEXT_SIZE);
	line->unsent += sizeof(report) + (text ? ETM_PACKET_TEXT_SIZE : 0);
}

void etm_line_report(struct etm_line *line, struct etm_report report, const char *text)
{
	if (!line->reports_left--)
		abort();
	put(line, report, text);
}

static bool answers(const struct etm_code *code, uint64_t space, uint64_t address)
{
	return code && code->space == space &&
	       (code->address == address ||
		(address - code->address < code->size &&
		 address / ETM_CODE_BLOCK == code->address / ETM_CODE_BLOCK));
}

static const struct etm_code *ask_for_code(struct etm_line *line, int32_t tid, uint64_t address)
{
	struct etm_code head;

	put(line, (struct etm_report){ETM_CODE_WANTED, .wanted = {tid, address}}, NULL);
	flush(line);
	receive(line, &head, sizeof(head));
	if (line->code_size > MOST_CODE_BYTES)
		forget_code(line);
	struct etm_code *code = arena_alloc(&line->code, sizeof(head) + head.size);

	*code = head;
	receive(line, code + 1, head.size);
	line->code_size += sizeof(head) + head.size;
	map_slot(&line->spaces, (uint32_t)tid)->number = head.space;
	map_slot(head.size && head.address % ETM_CODE_BLOCK == 0 ? &line->blocks : &line->places,
		 hash_pair(head.space, head.address))
		->pointer = code;
	return code;
}

struct bytes etm_line_code(struct etm_line *line, int32_t tid, uint64_t address)
{
	const union map_value *known = map_find(&line->spaces, (uint32_t)tid);
	uint64_t space = known ? known->number : 0;
	const struct etm_code *code = line->last_code;

	if (!answers(code, space, address))
		code = map_get(&line->blocks,
			       hash_pair(space, address / ETM_CODE_BLOCK * ETM_CODE_BLOCK));
	if (!answers(code, space, address))
		code = map_get(&line->places, hash_pair(space, address));
	if (!answers(code, space, address))
		code = ask_for_code(line, tid, address);
	line->last_code = code;
	uint64_t skipped = address - code->address;

	return bytes_of((const uint8_t *)(code + 1) + skipped, code->size - skipped);
}
