#include "launcher/slurm/probe.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/slurm/commands.h"
#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"

/* An answer is JSON, cut into lines of "MARK HOST PIECE": srun keeps a task's line whole only up to
 * 1 KiB, and a TaskProlog may print lines of its own. */
#define MARK "coll-topo-probe "
#define PIECE_SIZE 700

static json_t *describe_host(const char *node_file, const char *nic_filter)
{
    char hostname[256] = "";
    struct error error = {""};
    struct probe_options options = {
        .nic_filter = nic_filter,
        .override = node_file,
        .bound_cpus_only = true,
    };
    struct node *node = node_probe(&options, &error);
    gethostname(hostname, sizeof hostname - 1);
    json_t *answer =
        json_pack("{s:s, s:s*, s:b, s:o*, s:o*}", "hostname", hostname, "resources",
                  getenv(PROBE_RESOURCES), "adapter", access(INSTALLED_ADAPTER, R_OK) == 0, "node",
                  node ? node_to_json(node) : NULL, "fault", json_string(error.text));
    node_destroy(node);
    return answer;
}

/* With it, hwloc reads four times as much of each PCI device's registers, which is slow and tells
 * the probe nothing. */
static void drop_admin_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return;
    sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    syscall(SYS_capset, &header, sets);
}

void probe_answer(const char *node_file, const char *nic_filter)
{
    const char *name = getenv("SLURMD_NODENAME"), *local_rank = getenv("SLURM_LOCALID");
    if (!name || !local_rank || strcmp(local_rank, "0") != 0)
        return;
    /* Loading hwloc's plugins is a third of the probe's time, and it uses one only to read XML. */
    if (!getenv("HWLOC_XMLFILE"))
        setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 0);
    drop_admin_capability();
    json_t *answer = describe_host(node_file, nic_filter);
    char *text = json_dumps(answer, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (size_t at = 0, length = text ? strlen(text) : 0; at < length; at += PIECE_SIZE)
        printf(MARK "%s %.*s\n", name, PIECE_SIZE, text + at);
    free(text);
    json_decref(answer);
}

int probe_start(struct child *srun, struct arguments *arguments, const char *input,
                const char *node_file, const char *nic_filter, struct error *error)
{
    static const char *const plain[] = {
        "--job-name=coll-topo", "--mpi=none",      "--input=none", "--prolog=none",
        "--epilog=none",        "--cpu-bind=none", "--export=ALL", "--kill-on-bad-exit=0",
        "--resv-ports=0",       "--chdir=/",       "--quiet",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(plain); i++)
        arguments_add(arguments, "%s", plain[i]);
    /* The shell hides a failure, which would otherwise show in the job's derived exit code. */
    arguments_add(arguments, "/bin/sh");
    arguments_add(arguments, "-c");
    arguments_add(arguments, "[ \"$SLURM_LOCALID\" = 0 ] && \"$0\" step probe \"$@\"; exit 0");
    arguments_add(arguments, "%s", INSTALLED_COMMAND);
    if (node_file)
        arguments_add(arguments, "--node-file=%s", node_file);
    if (nic_filter)
        arguments_add(arguments, "--nics=%s", nic_filter);
    setenv(CARRIED_PROBE, "1", 1);
    return slurm_start(srun, arguments, input, error);
}

/* A host's answer, as its pieces come in. */
struct draft {
    struct probe_host *host;
    char *text;
    size_t length, capacity;
};

static int compare_drafts(const void *a, const void *b)
{
    return strcmp(((const struct draft *)a)->host->name, ((const struct draft *)b)->host->name);
}

static void add_piece(struct draft drafts[], int count, char *line)
{
    struct probe_host named = {.name = strsep(&line, " ")};
    struct draft key = {.host = &named};
    struct draft *draft = bsearch(&key, drafts, count, sizeof key, compare_drafts);
    size_t length = line ? strlen(line) : 0;
    if (!draft || !length ||
        ARRAY_RESERVE(&draft->text, &draft->capacity, draft->length + length) < 0)
        return;
    memcpy(draft->text + draft->length, line, length);
    draft->length += length;
}

static void read_answer(struct probe_host *host, const struct draft *draft)
{
    json_t *answer = draft->text ? json_loadb(draft->text, draft->length, 0, NULL) : NULL;
    if (!answer)
        return;
    probe_host_clear(host);
    host->answer = answer;
    host->hostname = json_string_value(json_object_get(answer, "hostname"));
    host->resources = json_string_value(json_object_get(answer, "resources"));
    host->has_adapter = json_is_true(json_object_get(answer, "adapter"));
    host->fault = json_string_value(json_object_get(answer, "fault"));
    if (json_object_get(answer, "node"))
        host->node = node_from_json(json_object_get(answer, "node"), NULL);
    if (!host->fault || !*host->fault)
        host->fault = "its description is unreadable";
    json_object_del(answer, "node");
}

/* Returns the line that best tells what went wrong: the first error, or else the last remark. */
static const char *read_answers(char *output, struct draft drafts[], int count)
{
    const char *complaint = NULL;
    qsort(drafts, count, sizeof *drafts, compare_drafts);
    for (char *line; (line = strsep(&output, "\n"));) {
        if (!strncmp(line, MARK, strlen(MARK)))
            add_piece(drafts, count, line + strlen(MARK));
        else if (*line && !(complaint && strstr(complaint, "error")))
            complaint = line;
    }
    for (int i = 0; i < count; i++) {
        read_answer(drafts[i].host, &drafts[i]);
        free(drafts[i].text);
    }
    return complaint;
}

int probe_collect(struct child *srun, struct probe_host hosts[], int count, struct error *error)
{
    struct draft *drafts = calloc(count, sizeof *drafts);
    if (!drafts) {
        child_stop(srun);
        return error_no_memory(error);
    }
    for (int i = 0; i < count; i++)
        drafts[i].host = &hosts[i];
    bool ended = child_collect(srun, probe_time_limit(), error) == 0;
    const char *complaint = read_answers(srun->text, drafts, count);
    if (ended)
        error_format(error, "%s", complaint ? complaint : "no answer");
    free(drafts);
    child_stop(srun);
    for (int i = 0; i < count; i++)
        if (!hosts[i].answer)
            return -1;
    return 0;
}

void probe_host_clear(struct probe_host *host)
{
    node_destroy(host->node);
    json_decref(host->answer);
    *host = (struct probe_host){.name = host->name, .tasks = host->tasks};
}
