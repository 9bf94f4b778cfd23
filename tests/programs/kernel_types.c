/* Compiled for BPF, this gives a small BTF of either byte order. */
struct page {
	char bytes[72];
} page;

enum state { STATE_IDLE = 1, STATE_DONE } state;

typedef signed char tiny_t;
tiny_t tiny;

union role {
	unsigned word;
	struct {
		unsigned level : 4, direct : 1;
	};
} role;

struct pair {
	long first, second;
} pair;
