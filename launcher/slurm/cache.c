#include "config.h"

#include "launcher/slurm/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/slurm/job.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/file.h"
#include "topo/base/table.h"

#define FORMAT 1
#define MAX_BYTES (1 << 30)
#define LOCK_POLL_US 5000

struct cache {
    const struct slurm *slurm;
    const char *job;
    char *identity;
    char *folder, *prefix, *path;
    int lock;
};

static char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);
static char *format_text(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    return length < 0 ? NULL : text;
}

/* Anyone may have made it first, in a folder that all can write. */
static int make_private(const char *folder, struct error *error)
{
    struct stat status;
    if ((mkdir(folder, 0700) < 0 && errno != EEXIST) || lstat(folder, &status) < 0)
        return error_set(error, "%s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != getuid() || status.st_mode & 077)
        return error_set(error, "%s is not a folder of yours alone", folder);
    return 0;
}

static int prepare(struct cache *cache, const char *tmp, const char *cluster, struct error *error)
{
    /* Slurm's TmpFS need not exist on a login node. */
    if (!tmp || access(tmp, W_OK | X_OK) < 0)
        tmp = "/tmp";
    cache->folder = format_text("%s/coll-topo-%u", tmp, getuid());
    cache->prefix = format_text("%s.", cluster && !strchr(cluster, '/') ? cluster : "cluster");
    if (!cache->folder || !cache->prefix ||
        !(cache->path = format_text("%s/%s%s", cache->folder, cache->prefix, cache->job)))
        return error_no_memory(error);
    if (make_private(cache->folder, error) < 0)
        return -1;
    cache->identity = job_identify(cache->slurm, cache->job);
    return cache->identity ? 0 : error_set(error, "squeue does not list job %s", cache->job);
}

struct cache *cache_open(const struct slurm *slurm, const char *tmp, const char *cluster,
                         const char *job, struct error *error)
{
    struct cache *cache = malloc(sizeof *cache);
    if (!cache) {
        error_no_memory(error);
        return NULL;
    }
    *cache = (struct cache){.slurm = slurm, .job = job, .lock = -1};
    if (prepare(cache, tmp, cluster, error) == 0)
        return cache;
    cache_close(cache);
    return NULL;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    if (cache->lock >= 0)
        close(cache->lock);
    free(cache->identity);
    free(cache->folder);
    free(cache->prefix);
    free(cache->path);
    free(cache);
}

/* The file's first line. */
static char *heading_of(const struct cache *cache, const char *text)
{
    return format_text(PACKAGE_STRING " %d %s %016" PRIx64 "\n", FORMAT, cache->identity,
                       table_hash(text));
}

char *cache_load(const struct cache *cache)
{
    char *file = cache ? file_read_text(cache->path, MAX_BYTES, NULL, NULL) : NULL;
    const char *end = file ? strchr(file, '\n') : NULL;
    char *heading = end ? heading_of(cache, end + 1) : NULL;
    bool valid = heading && !strncmp(file, heading, strlen(heading));
    free(heading);
    if (valid)
        return memmove(file, end + 1, strlen(end + 1) + 1);
    free(file);
    return NULL;
}

int cache_lock(struct cache *cache)
{
    char *path = cache ? format_text("%s.lock", cache->path) : NULL;
    if (!path)
        return 0;
    /* Where locks fail, steps that start together each probe. */
    cache->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    while (flock(cache->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (!slurm_time_limit(cache->slurm, SECOND))
            return -1;
        usleep(LOCK_POLL_US);
    }
    return 0;
}

/* The names of other jobs' files, locks and unfinished writes, to the job of each. */
static json_t *list_others(const struct cache *cache, DIR *folder)
{
    json_t *files = json_object();
    size_t skipped = strlen(cache->prefix);
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, cache->prefix, skipped) != 0)
            continue;
        const char *job = entry->d_name + skipped;
        size_t length = strspn(job, "0123456789");
        if (length && (length != strlen(cache->job) || strncmp(job, cache->job, length) != 0))
            json_object_set_new(files, entry->d_name, json_stringn(job, length));
    }
    return files;
}

/* The files are listed first, so that a job which starts meanwhile keeps its own. */
static void remove_ended(const struct cache *cache)
{
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    const char *name;
    json_t *files = list_others(cache, folder), *job;
    json_t *live = json_object_size(files) ? job_list_live(cache->slurm) : NULL;
    json_object_foreach (files, name, job)
        if (json_object_get(live, cache->job) && !json_object_get(live, json_string_value(job)))
            unlinkat(dirfd(folder), name, 0);
    json_decref(live);
    json_decref(files);
    closedir(folder);
}

static int print_parts(FILE *out, const void *data)
{
    const char *const *parts = data;
    return fputs(parts[0], out) < 0 || fputs(parts[1], out) < 0 ? -1 : 0;
}

int cache_store(const struct cache *cache, const char *text, struct error *error)
{
    remove_ended(cache);
    char *heading = heading_of(cache, text);
    int result = heading
                     ? file_write(cache->path, print_parts, (const char *[]){heading, text}, error)
                     : error_no_memory(error);
    free(heading);
    return result;
}
