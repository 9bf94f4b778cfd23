/* Knows the functions with which processes, threads and goroutines begin. */
#include "unwind/binary.h"

enum {
	ENTRY_CODE_SIZE = 128, /* more than any C library's entry code */
	MAIN_TO_EXIT_SIZE = 16,
};

/* `names` are separated by spaces. Go's assembly functions end in ".abi0". */
static bool symbol_is_one_of(const struct binary *binary, uint64_t address, const char *names)
{
	struct image_symbol symbol;

	if (!binary_find_symbol(binary, address, &symbol))
		return false;
	size_t length = strlen(symbol.name) - (ends_with(symbol.name, ".abi0") ? 5 : 0);

	for (const char *name = names; *name; name += strspn(name, " ")) {
		size_t size = strcspn(name, " ");

		if (bytes_equal(bytes_of(name, size), bytes_of(symbol.name, length)))
			return true;
		name += size;
	}
	return false;
}

static bool is_entry_code(struct binary *binary, uint64_t address, const struct cfi_entry *entry)
{
	struct image_symbol symbol;
	struct cfi_entry at_entry;

	if (!binary->has_entry)
		return false;
	if (entry)
		return entry->start == binary->entry;
	if (address - binary->entry >= ENTRY_CODE_SIZE)
		return false;
	if (binary_find_symbol(binary, address, &symbol))
		return symbol.start == binary->entry || streq(symbol.name, "_dl_start_user");
	return !binary_find_cfi(binary, binary->entry, &at_entry);
}

enum root_kind binary_root_kind(struct binary *binary, struct chain_frame frame,
				const struct cfi_entry *entry)
{
	const char *switchers =
		"runtime.systemstack runtime.asmcgocall runtime.nanotime1 runtime.walltime time.now";
	uint64_t address = chain_frame_pc(frame);

	if (is_entry_code(binary, address, entry))
		return ROOT_OF_STACK;
	/* musl's has no CFI to say so. Only the new thread makes a call there. */
	if (!entry && frame.flags & FRAME_RETURN && symbol_is_one_of(binary, address, "__clone"))
		return ROOT_OF_STACK;
	if (!binary->is_go)
		return ROOT_NONE;
	if (symbol_is_one_of(binary, address,
			     "runtime.goexit runtime.mstart runtime.rt0_go runtime.clone"))
		return ROOT_OF_STACK;
	/* What it calls runs for the scheduler, and never returns to the goroutine. */
	if (symbol_is_one_of(binary, address, "runtime.mcall"))
		return frame.flags & FRAME_RETURN ? ROOT_OF_STACK : ROOT_OF_SWITCH;
	if (symbol_is_one_of(binary, address, "runtime.morestack"))
		return ROOT_OF_GROWTH;
	return symbol_is_one_of(binary, address, switchers) ? ROOT_OF_SWITCH : ROOT_NONE;
}

static bool is_runtime_library(const struct image *image)
{
	return starts_with(image->name, "libstdc++.so") || starts_with(image->name, "libgomp.so");
}

bool image_may_be_startup(const struct image *image, struct chain_frame frame)
{
	return frame.flags & FRAME_RETURN && (is_runtime_library(image) || image_is_libc(image));
}

/* What a language's runtime puts between the C library's start and the program's own code. */
static bool is_runtime_start(const struct binary *binary, struct chain_frame frame)
{
	struct image_symbol symbol;
	struct insn call;

	if (!(frame.flags & FRAME_RETURN))
		return false;
	if (binary_find_symbol(binary, chain_frame_pc(frame), &symbol))
		return MATCHES_ANY(contains, symbol.name, "execute_native_thread_routine",
				   "__thread_proxy", "g_thread_proxy", "gomp_thread_start",
				   "12thread_start", "19lang_start_internal");
	/* Stripped, it has no name. Few other private functions there call through a pointer. */
	struct machine_code code = binary_code(binary, chain_frame_pc(frame));

	return is_runtime_library(binary->image) && code_call_before(&code, frame.ip, &call) &&
	       call.flow == FLOW_CALL_INDIRECT;
}

static bool is_startup(struct binary *binary, struct chain_frame frame)
{
	uint64_t address = chain_frame_pc(frame);
	struct cfi_row row;

	if (is_runtime_start(binary, frame))
		return true;
	if (symbol_is_one_of(binary, address,
			     "__libc_start_main_impl __libc_start_call_main generic_start_main "
			     "libc_start_main_stage2 start_thread main __libc_start_main"))
		return true;
	if (!(frame.flags & FRAME_RETURN) || !image_is_libc(binary->image))
		return false;

	/* In a stripped C library they are known by never returning. */
	const struct procedure *function = binary_procedure(binary, address);
	struct machine_code code = binary_code(binary, address);

	return function && function->has_cfi ? function->never_returns
					     : !prologue_from_return(&code, frame, &row);
}

bool binary_is_startup(struct binary *binary, struct chain_frame frame)
{
	uint64_t key = frame.ip * 2 + (frame.flags & FRAME_RETURN);

	return shared_map_memo(&binary->startups, key, bool, is_startup(binary, frame));
}

bool binary_calls_main(struct binary *binary, uint64_t return_address)
{
	struct machine_code code = binary_code(binary, return_address);
	struct chain_frame frame = {return_address, FRAME_RETURN};
	struct insn insn;

	/* Its result goes straight to exit(), whose name even a stripped library has. */
	for (uint64_t at = return_address;
	     at - return_address < MAIN_TO_EXIT_SIZE && code_decode(&code, at, &insn);
	     at += insn.length)
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_CALL &&
			       symbol_is_one_of(binary, at + (uint64_t)insn.target,
						"exit __GI_exit") &&
			       binary_is_startup(binary, frame);
	return false;
}
