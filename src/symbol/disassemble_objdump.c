/*
 * objdump is given a small ELF file of our making that holds only the code. That serves images
 * without a path, is quick for the largest program, and keeps foreign files away from binutils.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "symbol/disassemble.h"

struct cpu {
	uint16_t machine;
	const char *name, *cross_objdump;
	const char *llvm_features; /* older versions know only the base instructions otherwise */
};

static const struct cpu cpus[] = {
	{EM_X86_64, "x86_64", "x86_64-linux-gnu-objdump", NULL},
	{EM_386, "i386", "i686-linux-gnu-objdump", NULL},
	{EM_AARCH64, "arm64", "aarch64-linux-gnu-objdump", "--mattr=+v8.6a,+sve2,+crypto,+mte"},
	{EM_RISCV, "riscv64", "riscv64-linux-gnu-objdump",
	 "--mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbc,+zbs"},
	{EM_PPC64, "ppc64", "powerpc64le-linux-gnu-objdump", NULL},
	{EM_S390, "s390x", "s390x-linux-gnu-objdump", NULL},
};

static void put_section(struct buf *out, const struct elf_file *file, uint32_t name,
			struct elf_section section, uint64_t offset)
{
	const uint64_t words[] = {section.flags, section.address, offset, section.size};

	buf_put_uint(out, name, 4, file->big_endian);
	buf_put_uint(out, section.type, 4, file->big_endian);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		buf_put_uint(out, words[i], file->word_size, file->big_endian);
	buf_fill(out, 0, 8 + 2 * (size_t)file->word_size);
}

/* The header, the section headers (none, .text, the names), the names, and the code. */
static void put_elf(struct buf *out, struct machine_code code)
{
	static const char names[] = "\0.text\0.shstrtab";
	const struct elf_file *file = code.file;
	size_t word = file->word_size, header_size = 40 + 3 * word, section_size = 16 + 6 * word;
	size_t names_at = header_size + 3 * section_size;
	const struct {
		uint64_t value;
		size_t size;
	} header[] = {{ET_EXEC, 2}, {file->machine, 2},  {EV_CURRENT, 4},  {0, word},
		      {0, word},    {header_size, word}, {file->flags, 4}, {header_size, 2},
		      {0, 4},       {section_size, 2},   {3, 2},           {2, 2}};

	buf_put(out, file->bytes.data, EI_NIDENT);
	for (size_t i = 0; i < COUNT_OF(header); i++)
		buf_put_uint(out, header[i].value, header[i].size, file->big_endian);
	buf_fill(out, 0, section_size);
	put_section(out, file, 1,
		    (struct elf_section){.type = SHT_PROGBITS,
					 .flags = SHF_ALLOC | SHF_EXECINSTR,
					 .address = code.address,
					 .size = code.bytes.size},
		    names_at + sizeof(names));
	put_section(out, file, 7, (struct elf_section){.type = SHT_STRTAB, .size = sizeof(names)},
		    names_at);
	buf_put(out, names, sizeof(names));
	buf_put_bytes(out, code.bytes);
}

/* Whether it ran and ended well. */
static bool run(const char *const *argv, int input, int output)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;
	int status = -1;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawnp(&pid, argv[0], &files, &attributes, (char *const *)argv, environ) == 0)
		while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
			;
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return status == 0;
}

static bool is_unknown(const char *mnemonic)
{
	return mnemonic[0] == '.' || streq(mnemonic, "<unknown>") || streq(mnemonic, "(bad)");
}

/* Such as "  4a0:\tbne\ta0, a1, 0x490 <.text+0x10>". */
static void parse_line(char *line, struct machine_code code, struct disassembly *out)
{
	char *at;
	uint64_t address = strtoull(line, &at, 16);
	bool is_next = out->instructions.count ? address > vec_last(&out->instructions)->address
					       : address == code.address;

	if (at == line || *at != ':' || !is_next || address - code.address >= code.bytes.size)
		return;
	char *mnemonic = at + 1 + strspn(at + 1, " \t"), *label = strstr(mnemonic, " <.text");

	if (label)
		*label = '\0';
	for (char *tab = mnemonic; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	char *operands = mnemonic + strcspn(mnemonic, " ");

	if (*operands)
		*operands++ = '\0';
	disassembly_add(out, address, is_unknown(mnemonic) ? NULL : mnemonic,
			operands + strspn(operands, " "));
}

static bool try_program(const char *program, const struct disassembler *how, const struct cpu *cpu,
			struct machine_code code, struct disassembly *out)
{
	const char *argv[10] = {program, "-d", "-z", "--no-show-raw-insn", "/dev/stdin"};
	const char **next = argv + 5;
	SCOPED_FD input = memfd_create("code", MFD_CLOEXEC);
	SCOPED_FD output = memfd_create("text", MFD_CLOEXEC);
	SCOPED(file_unmap) struct bytes text = {0};
	SCOPED_BUF elf = {0};

	if (how->intel_syntax && (cpu->machine == EM_X86_64 || cpu->machine == EM_386))
		*next++ = "-Mintel";
	if (strstr(path_basename(program), "llvm"))
		*next = cpu->llvm_features;
	put_elf(&elf, code);
	if (!file_write_all(input, elf.data, elf.size) || !run(argv, input, output) ||
	    !file_map(output, &text))
		return false;
	struct cursor lines = cursor_over(text, false);

	for (struct bytes line; cursor_line(&lines, &line);) {
		SCOPED_FREE char *copy = xstrndup((const char *)line.data, line.size);

		parse_line(copy, code, out);
	}
	return out->instructions.count;
}

bool disassemble_by_objdump(const struct disassembler *how, struct machine_code code,
			    struct disassembly *out, struct error *err)
{
	const struct cpu *cpu = cpus;

	while (cpu->machine != code.file->machine)
		if (++cpu == cpus + COUNT_OF(cpus))
			return error_set(err, "sonde cannot disassemble code for ELF machine %u",
					 code.file->machine);
	if (how->objdump)
		return try_program(how->objdump, how, cpu, code, out) ||
		       error_set(err, "%s cannot be run, or cannot disassemble %s code",
				 how->objdump, cpu->name);
	return try_program(cpu->cross_objdump, how, cpu, code, out) ||
	       try_program("objdump", how, cpu, code, out) ||
	       try_program("llvm-objdump", how, cpu, code, out) ||
	       error_set(err,
			 "there is no disassembler for %s code; install llvm-objdump or %s, "
			 "or name one with --objdump",
			 cpu->name, cpu->cross_objdump);
}
