#define __noinline
#define barrier_var(variable) (void)(variable)

#include "record/bpf/kernel/stack_shapes.bpf.c" // NOLINT(bugprone-suspicious-include)
#include "unit.h"

/* Return addresses, from the innermost. OTHER is another call in the same function as CALLER. */
enum { OWN = 100, SWITCH, CALLER, SYSCALL, ENTRY, OTHER, PROBE };

#define COUNT(...) (sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
#define WORDS(...) (&(struct stack_words){COUNT(__VA_ARGS__), {__VA_ARGS__}})

static struct stack_shape learned_from(struct stack_words *words)
{
	struct stack_shape shape = {.frame_count = 5,
				    .frames = {OWN, SWITCH, CALLER, SYSCALL, ENTRY}};

	shape_learn(&shape, words);
	return shape;
}

UNIT_TEST(a_stack_is_known_again_whatever_its_gap)
{
	struct stack_shape shape = learned_from(WORDS(0, SWITCH, 0, CALLER, SYSCALL, 0, ENTRY));

	assert_true(shape_fits(&shape, WORDS(1, SWITCH, 2, CALLER, SYSCALL, 3, 4, 5, ENTRY)));
	assert_false(shape_fits(&shape, WORDS(0, SWITCH, 0, OTHER, SYSCALL, 0, ENTRY)));
	assert_false(shape_fits(&shape, WORDS(0, SWITCH, 0, CALLER, SYSCALL, ENTRY, OTHER)));
}

UNIT_TEST(a_stale_return_address_does_not_pass_for_the_true_one)
{
	struct stack_shape shape = learned_from(WORDS(SWITCH, CALLER, CALLER, SYSCALL, ENTRY));

	assert_true(shape_fits(&shape, WORDS(SWITCH, CALLER, CALLER, SYSCALL, ENTRY)));
	assert_false(shape_fits(&shape, WORDS(SWITCH, CALLER, OTHER, SYSCALL, ENTRY)));
}

UNIT_TEST(a_stale_word_is_let_go_once_the_stack_is_seen_without_it)
{
	struct stack_shape shape = learned_from(WORDS(SWITCH, CALLER, CALLER, SYSCALL, ENTRY));
	struct stack_words *clean = WORDS(SWITCH, 0, CALLER, SYSCALL, ENTRY);

	assert_false(shape_fits(&shape, clean));
	shape_learn(&shape, clean);
	assert_true(shape_fits(&shape, clean));
	assert_false(shape_fits(&shape, WORDS(SWITCH, CALLER, OTHER, SYSCALL, ENTRY)));
}

UNIT_TEST(a_stack_that_lacks_a_frame_is_always_walked)
{
	struct stack_words *probed = WORDS(SWITCH, PROBE, SYSCALL, ENTRY);
	struct stack_shape shape = learned_from(probed);

	assert_false(shape_fits(&shape, probed));
}

UNIT_TEST(so_is_one_with_too_many_stale_words)
{
	struct stack_words *words = WORDS(SWITCH, CALLER);

	while (words->count <= MOST_PINS)
		words->items[words->count++] = SYSCALL;
	words->items[words->count++] = ENTRY;
	struct stack_shape shape = learned_from(words);

	assert_false(shape_fits(&shape, words));
}
