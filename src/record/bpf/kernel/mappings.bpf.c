/*
 * bpf_find_vma() works only once in an interrupt, and not while another thread maps memory. So
 * this reads the kernel's tree of mappings itself, without a lock, and checks what it finds.
 */
#include "record/bpf/kernel/mappings.h"

enum {
	VM_EXEC = 4,

	/* A pointer to a node of a maple tree has the node's type in its low bits. */
	NODE_MASK = 0xff,
	TYPE_SHIFT = 3,
	TYPE_MASK = 0xf,
	TYPE_LEAF = 1,
	TYPE_WITH_GAPS = 3,

	/* A node is its parent, its pivots, and one more slot than those. */
	PIVOTS = 15,
	PIVOTS_WITH_GAPS = 9,
	MOST_LEVELS = 12,

	NSEC_MASK = (1 << 30) - 1, /* the kernel keeps a flag above */
};

static uint64_t change_time(struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) << 30 |
		       (BPF_CORE_READ(inode, i_ctime_nsec) & NSEC_MASK);
	if (bpf_core_field_exists(inode->__i_ctime))
		return BPF_CORE_READ(inode, __i_ctime.tv_sec) << 30 |
		       BPF_CORE_READ(inode, __i_ctime.tv_nsec);
	return BPF_CORE_READ(inode, i_ctime.tv_sec) << 30 | BPF_CORE_READ(inode, i_ctime.tv_nsec);
}

/* A file that is written, in place or not, is another. On overlayfs this is the real inode. */
static uint64_t digest_of(struct inode *inode)
{
	uint64_t digest = mix(mix(0, (uint64_t)inode), (uint64_t)BPF_CORE_READ(inode, i_sb));

	digest = mix(digest, BPF_CORE_READ(inode, i_ino));
	digest = mix(digest, BPF_CORE_READ(inode, i_generation));
	digest = mix(digest, BPF_CORE_READ(inode, i_size));
	return mix(digest, change_time(inode)) | UINT64_C(1) << 63;
}

/* The slot that leads on to `address`. A pivot is a slot's last address, or 0 in the last slot. */
__noinline uint64_t maple_descend(struct mapping_search *search, uint64_t entry, uint64_t address)
{
	uint32_t pivots =
		(entry >> TYPE_SHIFT & TYPE_MASK) == TYPE_WITH_GAPS ? PIVOTS_WITH_GAPS : PIVOTS;
	uint32_t slot = 0;

	if (!search || bpf_probe_read_kernel(search->node, sizeof(search->node),
					     (void *)(entry & ~(uint64_t)NODE_MASK)))
		return 0;
	while (slot < pivots && search->node[1 + slot] < address &&
	       (!slot || search->node[1 + slot]))
		slot++;
	return search->node[(1 + pivots + slot) % MAPLE_NODE_WORDS];
}

static struct vm_area_struct *find_vma(struct mapping_search *search, struct mm_struct *mm,
				       uint64_t address)
{
	uint64_t entry = (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int level = 0; entry && level < MOST_LEVELS; level++) {
		bool is_leaf = (entry >> TYPE_SHIFT & TYPE_MASK) == TYPE_LEAF;

		entry = maple_descend(search, entry, address);
		if (is_leaf)
			return (void *)entry;
	}
	return NULL;
}

static __always_inline bool mapping_find(struct mapping_search *search, uint64_t address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct vm_area_struct *vma = search ? find_vma(search, mm, address) : NULL;

	if (!vma || !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return false;
	struct mapping found = {BPF_CORE_READ(vma, vm_start), BPF_CORE_READ(vma, vm_end)};
	struct file *file = BPF_CORE_READ(vma, vm_file);

	/* Another thread may have been changing the tree. */
	if (address < found.start || address >= found.end || BPF_CORE_READ(vma, vm_mm) != mm)
		return false;
	found.bias = found.start;
	if (file) {
		found.bias -= BPF_CORE_READ(vma, vm_pgoff) * settings.page_size;
		found.file = digest_of(BPF_CORE_READ(file, f_inode));
	} else if (found.start == (uint64_t)BPF_CORE_READ(mm, context.vdso)) {
		found.file = FILE_VDSO;
	}
	search->found = found;
	return true;
}

__noinline int space_find(struct space *space, uint64_t stamp, struct mapping_search *search,
			  uint64_t address)
{
	if (!space || !search)
		return false;
	if (space->stamp != stamp) {
		space->stamp = stamp;
		for (int i = 0; i < MAPPINGS_KEPT; i++)
			space->mappings[i].end = 0;
	}
	for (int i = 0; i < MAPPINGS_KEPT; i++) {
		if (address < space->mappings[i].end && address >= space->mappings[i].start) {
			search->found = space->mappings[i];
			return true;
		}
	}
	if (!mapping_find(search, address))
		return false;
	space->mappings[space->next++ % MAPPINGS_KEPT] = search->found;
	return true;
}

struct mapping_search own_search;

/* The recorder runs this itself on a file that it has mapped, to learn what the programs call it.
 */
SEC("raw_tp")
int find_own_mapping(struct bpf_raw_tracepoint_args *context)
{
	return mapping_find(&own_search, context->args[0]);
}
