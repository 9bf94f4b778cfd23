/*
 * The compact rule that leads from a frame to its caller, and the caches that hold it: each
 * binary's own, for all threads, behind one thread's direct-mapped one by (space, address).
 */
#pragma once

#include "unwind/binary.h"
#include "unwind/unwinder.h"

enum rule_kind {
	RULE_UNMAPPED,
	RULE_SIMPLE, /* the rule's own fields are enough for sp, fp and the return address */
	RULE_ROW,    /* the full row is needed */
	RULE_SIGNAL, /* a trampoline; the interrupted registers are at sp + cfa_offset */
	RULE_ROOT,
	RULE_STACK_SWITCH,
	RULE_NO_INFO, /* JIT code, or code that neither CFI nor analysis explains */
	RULE_NO_FILE,
};

enum rule_flag {
	RULE_RA_SAVED = 1 << 0,   /* at cfa + ra_offset */
	RULE_RA_IN_LINK = 1 << 1, /* still where the call left it */
	RULE_FP_SAVED = 1 << 2, /* so the register may hold anything; simple: at cfa + fp_offset */
	RULE_HAS_RECORD = 1 << 3,   /* the frame pointer points at this function's record */
	RULE_SAVES_OTHERS = 1 << 4, /* the row has more registers */
	RULE_ANALYSED = 1 << 5,     /* it comes from the code, so what it yields must be checked */
	RULE_NO_CALL = 1 << 6,      /* no call ends here, so this is no true return address */
	RULE_IS_TRAMPOLINE = 1 << 7,
	RULE_IN_VDSO = 1 << 8,
	RULE_IN_GO = 1 << 9,
	RULE_AFTER_DIRECT_CALL = 1 << 10,
	RULE_MAY_BE_UNFINISHED = 1 << 11, /* it holds only between prologue and epilogue */
	RULE_CALLER_IS_FRAMELESS = 1 << 12,
	RULE_GENERATED = 1 << 13,
};

/* Neither of these has padding, so that they can be interned. */
struct packed_row {
	uint64_t count;
	struct cfi_rule cfa;    /* its slot is that of the return address */
	struct cfi_rule regs[]; /* those that changed */
};

struct rule {
	int32_t cfa_offset;
	int16_t ra_offset, fp_offset;
	uint16_t kind, cfa_slot;
	uint32_t flags;
	const struct packed_row *row; /* it lasts as long as the image */
};

enum { RECENT_RULE_BITS = 12 };

struct recent_rule {
	uint64_t key;
	struct rule rule;
};

/* All zeroes but for `arch` and `big_endian` is empty. */
struct rule_cache {
	struct recent_rule recent[1 << RECENT_RULE_BITS];
	const struct arch *arch;
	bool big_endian;
};

/* A frame's code. The link-time addresses are set only with a binary. */
struct site {
	struct image *image;
	struct binary *binary;    /* NULL without a file that the task can have run */
	struct chain_frame frame; /* with a link-time address */
	uint64_t bias;            /* the run-time address less that */
};

/* False if the frame is in no executable mapping. */
bool site_find(struct rule_cache *cache, const struct code_space *space, struct chain_frame frame,
	       struct site *site);

/* A RULE_SIMPLE for the stack pointer, frame pointer and return address, whether it fits or not. */
struct rule rule_of_row(const struct cfi_row *row, const struct arch *arch);

/* Trampolines are known by their code, since their CFI is absent or wrong on most CPUs. */
bool rule_find_trampoline(const struct machine_code *code, struct chain_frame frame,
			  struct rule *rule);

/* Adds what a function's CFI is known to leave out. Returns `row` or `mended`, which may be one. */
const struct cfi_row *rule_mend_row(const struct binary *binary, const struct cfi_entry *entry,
				    const struct cfi_row *row, struct cfi_row *mended);

/* For a link-time address, without any cache. */
struct rule rule_compile(struct binary *binary, struct chain_frame frame);

struct rule rule_find_slowly(struct rule_cache *cache, const struct code_space *space,
			     struct chain_frame frame);

static inline struct rule rule_find(struct rule_cache *cache, const struct code_space *space,
				    struct chain_frame frame)
{
	uint64_t key = frame.ip + hash_u64(space->id * 2 + (frame.flags & FRAME_RETURN));
	struct recent_rule *recent =
		&cache->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_RULE_BITS)];

	if (UNLIKELY(recent->key != key))
		*recent = (struct recent_rule){key, rule_find_slowly(cache, space, frame)};
	return recent->rule;
}

/* Like rule_find() for a saved return address, from which it strips what is not address. */
struct rule rule_find_caller(struct rule_cache *cache, const struct code_space *space,
			     struct chain_frame *caller);

/* Whether a call can have left this return address, as far as the code at hand shows. */
static inline bool rule_follows_call(struct rule rule)
{
	return rule.kind != RULE_UNMAPPED && !(rule.flags & RULE_NO_CALL);
}

static inline bool rule_knows_frame(struct rule rule)
{
	return rule.kind == RULE_SIMPLE || rule.kind == RULE_ROW;
}

/* The layout of a frame in generated code, from that code as a running process holds it. */
struct live_rule {
	uint64_t ip;
	uint8_t code[32]; /* at `ip`, which shows whether it has been replaced */
	uint32_t frame_flags;
	struct rule rule;
};

/* All zeroes is empty. */
struct live_code {
	struct live_rule recent[1 << 11];
};

/* A RULE_SIMPLE for the stack pointer, frame pointer and return address alone, or RULE_NO_INFO. */
struct rule live_code_rule(struct live_code *cache, const struct code_space *space,
			   const struct arch *arch, bool big_endian, struct chain_frame frame);
