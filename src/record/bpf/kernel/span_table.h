/* What the programs of spans share with the recorder: rules, the table of open spans, records. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	MOST_SPAN_RULES = 32,
	MOST_KEY_PARTS = 4,
	MOST_CGROUPS = 16,
	HIT_RAW_BYTES = 128,
	KERNEL_CHAIN_WORDS = 128, /* with the marker */
	HELD_CHAIN_WORDS = 128,   /* a begin with a longer chain is sent at once */
	SPAN_SUMS = 8,
	LENGTH_SUM = 0, /* the index of the time in inner spans that were left out */
	SLOTS_IN_BUCKET = 32,
};

/* A number in a hit, by its offset there. All zeroes reads as 0. */
struct hit_field {
	uint8_t offset;
	uint8_t unused_bits; /* of the word that starts there */
	bool is_signed, exists;
};

/* A struct span_rule, for one kernel's formats. */
struct hit_rule {
	uint64_t shortest, tag;
	struct hit_field begin_key[MOST_KEY_PARTS], end_key[MOST_KEY_PARTS];
	struct hit_field tag_field, class_field, summed[2], arguments[2];
	uint32_t class_mask;
	uint8_t class_shift, first_sum;
	uint8_t raw_size; /* in whole words */
	bool begins, ends, adds, comments;
	bool nests, continues, shows_repeats;
	bool needs_stack, adds_length, is_syscall;
};

/* Fixed before loading. */
struct span_settings {
	struct hit_rule rules[MOST_SPAN_RULES];
	uint64_t cgroups[MOST_CGROUPS]; /* the ids of the target's */
	uint32_t cgroup_count, bucket_count;
	bool is_keyed, tells_cgroups, takes_stacks, takes_kernel_chains;
	bool is_raw; /* the programs are on the raw tracepoints of the two rules */
};

/* An event that both ends a span and begins one may be sent for each apart. */
enum hit_part { HIT_AS_END = 1 << 0, HIT_AS_BEGIN = 1 << 1 };

/* One firing of a tracepoint. In a record, `raw_size` bytes of `raw` are followed by its chain. */
struct hit {
	uint64_t time, ip, cgroup;
	uint32_t pid, tid, cpu;
	uint16_t chain_words;
	uint8_t rule;
	uint8_t parts; /* enum hit_part */
	uint32_t raw_size;
	uint16_t stack_end;      /* enum stack_end of the user's part of the chain, or 0 */
	uint16_t sighting_words; /* the last of `chain_words` */
	uint8_t raw[HIT_RAW_BYTES];
};

struct span_sums {
	struct span_sum {
		uint64_t hits, values[2];
	} each[SPAN_SUMS];
};

/*
 * A slot's word has a state in its low bits, the time of the begin above those, and the hash of the
 * owner in its upper half. Whoever changes it does so by compare and swap.
 */
enum slot_state {
	SLOT_BUSY = 1, /* the word is just this while a program has the slot; a free one's is 0 */
	SLOT_HELD,
	SLOT_TOLD,   /* the recorder has the begin, and must get the end */
	SLOT_ORPHAN, /* held, and its thread is gone: the recorder frees it */
	SLOT_STATE_MASK = 7,
};

struct span_bucket {
	uint64_t words[SLOTS_IN_BUCKET];
};

struct open_span {
	uint64_t owner, tag;
	uint32_t level;  /* how many of its owner's are around it */
	uint32_t nested; /* begins of the same tag inside it, which were sent */
	bool is_wanted;  /* however short it turns out */
	bool has_sums;
	struct hit begin;
	struct span_sums sums;
};

struct held_chain {
	uint64_t words[HELD_CHAIN_WORDS];
};

struct span_control {
	uint64_t is_on;
	uint64_t crowded_out; /* begins that found no slot */
	uint64_t missed;      /* hits that a program could not send, with room in the ring */
	uint64_t nested;      /* hits that came while their CPU was busy with another */
	uint64_t added_rules; /* a bit for each whose event has been added to a span */
};

/* One for each CPU, in a cache line of its own. */
struct cpu_tally {
	uint64_t too_short; /* spans that were left out for that alone */
	uint64_t unused[7];
};

/* The parts that it has follow: a begin that was held, the sums of its span, and a new hit. */
struct output_span {
	uint32_t kind;
	bool has_begin, has_sums, has_hit, unused;
	uint64_t time; /* of the sums */
};
