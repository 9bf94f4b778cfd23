/* A compiled expression: a tree whose types are checked and whose constants are folded. */
#pragma once

#include "tracefmt/type.h"
#include "tracefmt/value.h"

enum node_kind {
	/* Leaves */
	NODE_CONSTANT, /* may be unknown */
	NODE_FIELD,
	NODE_LOCAL,
	NODE_PAGE_STRIDE,

	/* Operators without side effects, which are folded */
	NODE_CONVERT,
	NODE_BITS, /* a member of a struct that fits in a number */
	NODE_ADD,
	NODE_SUBTRACT,
	NODE_MULTIPLY,
	NODE_DIVIDE,
	NODE_REMAINDER,
	NODE_SHIFT_LEFT,
	NODE_SHIFT_RIGHT,
	NODE_BIT_AND,
	NODE_BIT_OR,
	NODE_BIT_XOR,
	NODE_EQUAL,
	NODE_NOT_EQUAL,
	NODE_LESS,
	NODE_LESS_EQUAL,
	NODE_GREATER,
	NODE_GREATER_EQUAL,
	NODE_AND,
	NODE_OR,

	NODE_CHOICE, /* condition, then, else; without `then` for GNU C's "a ?: b" */
	NODE_LOAD,
	NODE_STORE,
	NODE_LIST,       /* what stands in braces */
	NODE_DESIGNATED, /* a struct of which only the member named in `data` is known */
	NODE_PICK,       /* list, index */
	NODE_PAGE,       /* pfn, the format's own way to its struct page, array's name, index */
	NODE_SEQUENCE,   /* statement, result */
	NODE_CALL,       /* a helper that gives a value */
	NODE_TEXT,       /* a helper that gives text */
	NODE_OPAQUE,     /* a function of the kernel that we do not have */

	/* Statements */
	NODE_BLOCK,
	NODE_IF,
	NODE_ONCE, /* do ... while (0) */
	NODE_SWITCH,
	NODE_CASE, /* without an operand for "default" */
	NODE_BREAK,
};

#define NO_FIELD UINT32_C(0)
#define MANY_FIELDS UINT32_MAX

struct run;
struct node;

typedef struct value call_fn(struct run *run, const struct node *node);

/* Appends text. False, with nothing to be kept of it, if the text cannot be known. */
typedef bool text_fn(struct run *run, const struct node *node, struct buf *out);

struct node {
	enum node_kind kind;
	/* How the operation wraps. A cast that changes no bit changes only `type`. */
	uint8_t width;
	bool is_signed;
	bool varies;    /* from record to record */
	uint32_t field; /* that it depends on: 1 + its index, NO_FIELD or MANY_FIELDS */
	uint32_t depth, count;
	const struct type *type;
	union {
		struct value value;
		uint32_t offset; /* NODE_FIELD */
		uint32_t slot;   /* NODE_LOCAL, NODE_STORE */
		uint32_t shift;  /* NODE_BITS */
		struct {
			union {
				call_fn *call;
				text_fn *text;
			};
			void *data;
		};
	};
	const struct node *operands[];
};

typedef VEC(const struct node *) node_list;

struct node *node_new(struct kernel *kernel, enum node_kind kind, const struct type *type,
		      const struct node *const *operands, size_t count);

#define NODE_OF(kernel, kind, type, ...)                                   \
	node_new(kernel, kind, type, (const struct node *[]){__VA_ARGS__}, \
		 COUNT_OF(((const struct node *[]){__VA_ARGS__})))

struct node *node_constant(struct kernel *kernel, const struct type *type, struct value value);
const struct node *node_number(struct kernel *kernel, const struct type *type, uint64_t bits);
const struct node *node_unknown(struct kernel *kernel, const struct type *type);
const struct node *node_string(struct kernel *kernel, struct bytes text);

static inline bool node_is_number(const struct node *node)
{
	return node->kind == NODE_CONSTANT && node->value.kind == VALUE_NUMBER;
}

/* False unless the node is a string literal. */
bool node_literal(const struct kernel *kernel, const struct node *node, struct bytes *text);

/* Replaces an operation on constants by its result. */
const struct node *node_fold(struct kernel *kernel, struct node *node);

/* The same bits as another type. */
const struct node *node_retype(struct kernel *kernel, const struct node *node,
			       const struct type *type);

/* These apply C's rules. What C would refuse, or what needs an unknown type, is unknown. */
const struct node *node_decay(struct kernel *kernel, const struct node *node);
const struct node *node_cast(struct kernel *kernel, const struct node *node,
			     const struct type *type);
const struct node *node_sizeof(struct kernel *kernel, const struct type *type);
const struct node *node_unary(struct kernel *kernel, char symbol, const struct node *operand);
const struct node *node_binary(struct kernel *kernel, enum node_kind kind, const struct node *left,
			       const struct node *right);
const struct node *node_choice(struct kernel *kernel, const struct node *condition,
			       const struct node *then, const struct node *otherwise);
