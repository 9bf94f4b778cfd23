#include "machine/machine.h"
#include "unit.h"

enum { SHELL = 10, CHILD = 20, THREAD = 11, TEXT = 0x10000, PAGE = 0x1000 };

static struct recording recording;
static struct intern names;
static struct image_store *images;
static struct machine *machine;

static void apply(int32_t pid, int32_t tid, struct event event)
{
	static uint64_t now;

	event.pid = pid;
	event.tid = tid;
	event.time = ++now;
	event.mode = MODE_USER;
	machine_apply(machine, &event);
}

static void rename_to(int32_t pid, int32_t tid, const char *name, bool is_exec)
{
	apply(pid, tid, (struct event){EVENT_COMM, .comm = {name, is_exec}});
}

static void map(int32_t pid, const char *path, uint64_t start, uint64_t size)
{
	apply(pid, pid,
	      (struct event){EVENT_MMAP, .mmap = {start, size, 0, path, .executable = true}});
}

static void shell_forks(int32_t pid, int32_t tid)
{
	apply(pid, tid, (struct event){EVENT_FORK, .task = {SHELL, SHELL}});
}

static const char *comm_of(int32_t pid, int32_t tid)
{
	return intern_string(&names, machine_thread(machine, pid, tid)->comm);
}

static struct code code_at(int32_t pid, uint64_t address)
{
	return machine_find_code(machine, machine_thread(machine, pid, pid)->process, address);
}

static const char *file_at(int32_t pid, uint64_t address)
{
	const struct image *image = code_at(pid, address).image;

	return image ? image->key.path : "nothing";
}

static int set_up(void **state)
{
	static const user_list nobody;

	images = image_store_new(&(struct image_search){.symfs = "/nonexistent"});
	machine = machine_new(&(struct machine_options){.recording = &recording,
							.images = images,
							.names = &names,
							.recording_users = &nobody});
	rename_to(SHELL, SHELL, "sh", true);
	map(SHELL, "/bin/sh", TEXT, 3 * PAGE);
	return 0;
}

static int tear_down(void **state)
{
	machine_free(machine);
	image_store_free(images);
	intern_free(&names);
	return 0;
}

FIXTURE_TEST(a_child_inherits_and_then_goes_its_own_way)
{
	shell_forks(CHILD, CHILD);
	map(CHILD, "/child.so", TEXT, PAGE);
	map(SHELL, "/parent.so", TEXT + PAGE, PAGE);
	assert_string_equal(comm_of(CHILD, CHILD), "sh");
	assert_string_equal(file_at(CHILD, TEXT), "/child.so");
	assert_string_equal(file_at(CHILD, TEXT + PAGE), "/bin/sh");
	assert_string_equal(file_at(SHELL, TEXT), "/bin/sh");
}

FIXTURE_TEST(threads_share_a_process_but_no_name)
{
	shell_forks(SHELL, THREAD);
	rename_to(SHELL, THREAD, "worker", false);
	assert_ptr_equal(machine_thread(machine, SHELL, THREAD)->process,
			 machine_find_process(machine, SHELL));
	assert_string_equal(comm_of(SHELL, THREAD), "worker");
	assert_string_equal(intern_string(&names, machine_find_process(machine, SHELL)->comm),
			    "sh");
	assert_string_equal(file_at(SHELL, TEXT), "/bin/sh");
}

FIXTURE_TEST(exec_drops_the_mappings)
{
	shell_forks(CHILD, CHILD);
	rename_to(CHILD, CHILD, "ls", true);
	assert_string_equal(comm_of(CHILD, CHILD), "ls");
	assert_string_equal(file_at(CHILD, TEXT), "nothing");
	assert_string_equal(file_at(SHELL, TEXT), "/bin/sh");
}

/* The kernel samples a task for a while after it has told of its exit. */
FIXTURE_TEST(an_exited_task_is_known_until_its_pid_is_reused)
{
	rename_to(CHILD, CHILD, "ls", true);
	map(CHILD, "/bin/ls", TEXT, 4 * PAGE);
	apply(CHILD, CHILD, (struct event){EVENT_EXIT, .task = {SHELL, SHELL}});
	assert_true(machine_thread(machine, CHILD, CHILD)->exited);
	assert_string_equal(file_at(CHILD, TEXT), "/bin/ls");

	shell_forks(CHILD, CHILD);
	assert_false(machine_thread(machine, CHILD, CHILD)->exited);
	assert_string_equal(comm_of(CHILD, CHILD), "sh");
	assert_string_equal(file_at(CHILD, TEXT), "/bin/sh");
	assert_string_equal(file_at(CHILD, TEXT + 3 * PAGE), "nothing");
}

FIXTURE_TEST(old_exits_are_forgotten)
{
	for (int32_t pid = CHILD; pid < 100000; pid++)
		apply(pid, pid, (struct event){EVENT_EXIT, .task = {SHELL, SHELL}});
	assert_null(machine_find_process(machine, CHILD));
	assert_non_null(machine_find_process(machine, SHELL));
}

FIXTURE_TEST(a_mapping_splits_the_one_below)
{
	map(SHELL, "/middle.so", TEXT + PAGE, PAGE);
	assert_string_equal(file_at(SHELL, TEXT + PAGE - 1), "/bin/sh");
	assert_string_equal(file_at(SHELL, TEXT + PAGE), "/middle.so");
	assert_string_equal(file_at(SHELL, TEXT + 2 * PAGE), "/bin/sh");
	assert_int_equal(code_at(SHELL, TEXT + PAGE).offset, 0);
	assert_int_equal(code_at(SHELL, TEXT + 2 * PAGE).offset, 2 * PAGE);
}

FIXTURE_TEST(a_snapshot_does_not_change)
{
	struct snapshot before;
	uint64_t version = machine_version(machine);

	snapshot_take(&before, machine_thread(machine, SHELL, SHELL));
	map(SHELL, "/over.so", TEXT, PAGE);
	assert_true(machine_version(machine) > version);
	apply(SHELL, SHELL, (struct event){EVENT_CODE_SYMBOL, .code_symbol = {PAGE, 8, "jitted"}});
	rename_to(SHELL, SHELL, "ls", true);

	const struct process *process = before.thread.process;

	assert_string_equal(intern_string(&names, before.thread.comm), "sh");
	assert_string_equal(intern_string(&names, process->comm), "sh");
	assert_string_equal(machine_find_code(machine, process, TEXT).image->key.path, "/bin/sh");
	assert_null(machine_find_code(machine, process, PAGE).name);
	snapshot_free(&before);
}

FIXTURE_TEST(a_move_keeps_only_the_language_functions_that_are_carried)
{
	struct language_function function = {LANGUAGE_FUNCTION,   "f", "a.py", 1, "python",
					     .runtime = "/python"};
	struct image_store *old_images = images;
	struct intern old_names = names;
	struct machine_move move;

	for (function.digest = 1; function.digest <= 1000; function.digest++)
		machine_add_language_function(machine, &function);
	size_t of_all = machine_told_bytes(machine);
	struct code code = machine_find_language_code(machine, 5, 12);

	names = (struct intern){0};
	machine_move_begin(&move, machine, images = image_store_new_like(old_images), &old_names);
	code = machine_move_code(&move, code);
	machine_move_end(&move);
	image_store_free(old_images);
	intern_free(&old_names);
	assert_string_equal(code.name->function->file, "a.py");
	assert_string_equal(code.image->name, "[python]");
	assert_int_equal(code.offset, 12);
	assert_ptr_equal(machine_find_language_code(machine, 5, 0).name, code.name);
	assert_int_equal(machine_find_language_code(machine, 6, 0).name->function->role,
			 LANGUAGE_GAP);
	assert_int_equal(machine_told_bytes(machine), of_all / 1000);
}
