#include "object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"

#define URLS_VARIABLE "DEBUGINFOD_URLS"

struct debuginfod_client;

struct library {
	struct debuginfod_client *(*begin)(void);
	void (*set_verbose_fd)(struct debuginfod_client *, int fd);
	int (*find[2])(struct debuginfod_client *, const unsigned char *id, int size, char **path);
	void (*end)(struct debuginfod_client *);
};

/* The servers are named in the environment, so what is known of them is the process's too. */
static struct {
	pthread_mutex_t lock;
	char *urls; /* in the environment; a server that fails is blanked out */
	atomic_bool has_failed;
} servers;

static void take_environment(void)
{
	const char *urls = getenv(URLS_VARIABLE);

	if (!urls || !*urls)
		return;
	char *setting = xasprintf(URLS_VARIABLE "=%s", urls);

	putenv(setting);
	servers.urls = strchr(setting, '=') + 1;

	/* By its own defaults it would wait three times 90 seconds for a silent server. */
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	setenv("DEBUGINFOD_TIMEOUT", "30", false);
}

void debuginfod_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, take_environment);
}

/* The server of this number in the list; empty past its end. */
static struct bytes server_at(const char *urls, size_t number)
{
	const char *at = urls + strspn(urls, " ");

	for (; number && *at; number--) {
		at += strcspn(at, " ");
		at += strspn(at, " ");
	}
	return bytes_of(at, strcspn(at, " "));
}

static void drop_server(struct bytes url, const char *cause, string_list *failures)
{
	/* A URL may hold a password. */
	const uint8_t *login_end = memrchr(url.data, '@', url.size);
	const uint8_t *shown = login_end ? login_end + 1 : url.data;

	vec_push(failures,
		 xasprintf("the debuginfod server %.*s failed and was not asked again, so "
			   "names, lines or frames may be missing: %s",
			   (int)(url.data + url.size - shown), shown, cause));
	memset((void *)url.data, ' ', url.size);
	servers.has_failed = true;
}

static void drop_all_servers(const char *cause, string_list *failures)
{
	while (server_at(servers.urls, 0).size)
		drop_server(server_at(servers.urls, 0), cause, failures);
}

/*
 * The library returns ENOENT for a status of 500 too, and one code for all servers. Only its log
 * tells what became of each: "server response ...", and then "url NUMBER CAUSE".
 */
static void drop_failed_servers(const string_list *log, string_list *failures)
{
	SCOPED_FREE char *asked = xstrdup(servers.urls);

	for (size_t i = 1; i < log->count; i++) {
		char *cause;

		if (!starts_with(log->items[i - 1], "server response") ||
		    !starts_with(log->items[i], "url "))
			continue;
		struct bytes url =
			server_at(asked, strtoul(log->items[i] + strlen("url "), &cause, 10));
		char *listed = servers.urls + ((const char *)url.data - asked);

		/* 406 is a file over DEBUGINFOD_MAXSIZE, and a file:// server has no status. */
		if (url.size && *listed != ' ' && !strstr(cause, "error: 404") &&
		    !strstr(cause, "error: 406") && !starts_with(listed, "file:"))
			drop_server(bytes_of(listed, url.size), cause + (*cause == ' '), failures);
	}
}

/* The library notes such a failure as "not found", which the next run would believe. */
static void forget_miss(const string_list *log, const struct build_id *id,
			enum debuginfod_part part)
{
	static const char lead[] = "checking cache dir ";
	char text[BUILD_ID_TEXT_SIZE];

	vec_each(line, log) {
		if (!starts_with(*line, lead))
			continue;
		SCOPED_FREE char *path =
			xasprintf("%s/%s/%s", *line + strlen(lead), build_id_text(id, text),
				  part == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo");

		unlink(path);
		return;
	}
}

static bool load(struct library *library)
{
	/* It brings some thirty libraries along, not all of which can be unloaded. */
	void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);

	if (!handle)
		return false;
	*(void **)&library->begin = dlsym(handle, "debuginfod_begin");
	*(void **)&library->set_verbose_fd = dlsym(handle, "debuginfod_set_verbose_fd");
	*(void **)&library->find[DEBUGINFOD_EXECUTABLE] =
		dlsym(handle, "debuginfod_find_executable");
	*(void **)&library->find[DEBUGINFOD_DEBUG_FILE] =
		dlsym(handle, "debuginfod_find_debuginfo");
	*(void **)&library->end = dlsym(handle, "debuginfod_end");
	dlclose(handle);
	return library->begin && library->set_verbose_fd && library->end &&
	       library->find[DEBUGINFOD_EXECUTABLE] && library->find[DEBUGINFOD_DEBUG_FILE];
}

static void read_log(int fd, string_list *log)
{
	SCOPED(file_unmap) struct bytes bytes = {0};
	SCOPED_BUF text = {0};

	file_map(fd, &bytes);
	buf_put_bytes(&text, bytes);
	if (getenv("DEBUGINFOD_VERBOSE"))
		file_write_all(STDERR_FILENO, text.data, text.size);
	string_list_split(log, buf_string(&text), "\n");
}

static char *ask(const struct library *library, const struct build_id *id,
		 enum debuginfod_part part, string_list *failures)
{
	SCOPED_FD log_fd = memfd_create("debuginfod", MFD_CLOEXEC);
	struct debuginfod_client *client = log_fd < 0 ? NULL : library->begin();
	SCOPED_STRING_LIST log = {0};
	size_t known_failures = failures->count;
	char *path = NULL;

	if (!client) {
		drop_all_servers(strerror(errno), failures);
		return NULL;
	}
	library->set_verbose_fd(client, log_fd);
	SCOPED_FD fd = library->find[part](client, id->bytes, id->size, &path);

	library->end(client);
	read_log(log_fd, &log);
	if (fd >= 0)
		return path;
	drop_failed_servers(&log, failures);
	if (fd == -ENOENT && failures->count > known_failures)
		forget_miss(&log, id, part);
	else if (fd != -ENOENT && fd != -EFBIG && failures->count == known_failures)
		drop_all_servers(strerror(-fd), failures);
	return NULL;
}

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part, string_list *failures)
{
	struct library library;

	if (!servers.urls || !id->size)
		return NULL;
	HOLD(&servers.lock);
	if (!server_at(servers.urls, 0).size)
		return NULL;
	if (load(&library))
		return ask(&library, id, part, failures);
	drop_all_servers("libdebuginfod.so.1 cannot be loaded", failures);
	return NULL;
}

bool debuginfod_has_failed(void)
{
	return servers.has_failed;
}
