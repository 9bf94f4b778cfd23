#include "tracefmt/integer_names.h"

enum { WORD = 0 };

/* Left out: types whose size depends on the configuration, such as sector_t and dma_addr_t. */
static const struct {
	struct integer_kind kind;
	const char *names;
} typedefs[] = {
	{{1, false, true}, "bool _Bool"},
	{{1, false, false}, "u8 __u8 uint8_t u_int8_t u_char blk_status_t"},
	{{1, true, false}, "s8 __s8 int8_t"},
	{{2, false, false},
	 "u16 __u16 uint16_t u_int16_t ushort u_short __be16 __le16 __sum16 "
	 "umode_t sa_family_t"},
	{{2, true, false}, "s16 __s16 int16_t"},
	{{4, false, false},
	 "u32 __u32 uint32_t u_int32_t uint u_int __be32 __le32 __wsum gfp_t "
	 "dev_t uid_t gid_t qid_t fmode_t blk_opf_t req_flags_t slab_flags_t "
	 "isolate_mode_t vm_fault_t errseq_t __poll_t ext4_lblk_t ext4_group_t"},
	{{4, true, false},
	 "s32 __s32 int32_t pid_t __kernel_pid_t clockid_t key_t rwf_t "
	 "__kernel_rwf_t"},
	{{8, false, false}, "u64 __u64 uint64_t u_int64_t __be64 __le64 ext4_fsblk_t"},
	{{8, true, false}, "s64 __s64 int64_t loff_t time64_t"},
	{{WORD, false, false}, "size_t __kernel_size_t uintptr_t ulong u_long pgoff_t vm_flags_t"},
	{{WORD, true, false}, "ssize_t __kernel_ssize_t ptrdiff_t intptr_t off_t clock_t"},
};

static bool next_word(struct bytes *text, struct bytes *word)
{
	size_t start = 0, end;

	while (start < text->size && text->data[start] == ' ')
		start++;
	for (end = start; end < text->size && text->data[end] != ' ';)
		end++;
	*word = bytes_of(text->data + start, end - start);
	*text = bytes_of(text->data + end, text->size - end);
	return word->size > 0;
}

bool is_one_of(struct bytes word, const char *words)
{
	struct bytes rest = bytes_of_string(words), candidate;

	while (next_word(&rest, &candidate))
		if (bytes_equal(word, candidate))
			return true;
	return false;
}

bool is_integer_keyword(struct bytes word)
{
	return is_one_of(word, "unsigned signed __signed__ char short int long");
}

bool is_qualifier(struct bytes word)
{
	return is_one_of(word, "const volatile static __force __user __iomem __rcu __percpu");
}

static bool find_typedef(struct bytes name, struct integer_kind *kind)
{
	for (size_t i = 0; i < COUNT_OF(typedefs); i++) {
		if (is_one_of(name, typedefs[i].names)) {
			*kind = typedefs[i].kind;
			return true;
		}
	}
	return false;
}

bool integer_kind_named(struct bytes spelling, unsigned word_size, struct integer_kind *kind)
{
	struct bytes word;
	bool found = false;

	*kind = (struct integer_kind){.size = 4, .is_signed = true};
	while (next_word(&spelling, &word)) {
		if (is_qualifier(word))
			continue;
		found = true;
		if (is_one_of(word, "unsigned"))
			kind->is_signed = false;
		else if (is_one_of(word, "char"))
			kind->size = 1;
		else if (is_one_of(word, "short"))
			kind->size = 2;
		else if (is_one_of(word, "long"))
			kind->size = kind->size == WORD ? 8 : WORD;
		else if (!is_integer_keyword(word) && !find_typedef(word, kind))
			return false;
	}
	if (kind->size == WORD)
		kind->size = (uint8_t)word_size;
	return found;
}
