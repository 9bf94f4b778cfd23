#include "arch/insn.h"
#include "base/hash.h"
#include "unit.h"

UNIT_TEST(skipping_agrees_with_decoding)
{
	uint64_t words[32];
	struct bytes function = bytes_of(words, sizeof(words));
	size_t skipped = 0;

	for (uint64_t seed = 0; seed < 20000; seed++) {
		for (size_t i = 0; i < COUNT_OF(words); i++)
			words[i] = hash_u64(hash_pair(seed, i));
		size_t at = seed % 128, end = x86_skip_64(function, at);

		for (struct insn insn; at < end; at += insn.length, skipped++) {
			assert_true(x86_decode_64(bytes_of(function.data + at, function.size - at),
						  false, &insn));
			assert_false(insn_is_call(&insn) || insn.flow == FLOW_JUMP_INDIRECT);
			assert_in_range(at + (size_t)insn.target, 0, function.size - 1);
		}
		assert_int_equal(at, end);
	}
	assert_true(skipped > 20000);
}
