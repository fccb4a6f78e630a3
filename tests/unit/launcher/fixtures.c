#include "tests/unit/launcher/fixtures.h"

#include <ftw.h>
#include <sys/stat.h>

#include "topo/base/array.h"

struct job *job_create(int hosts, int tasks)
{
    struct job *job = calloc(1, sizeof *job);
    ck_assert(job && hosts <= JOB_MAX_HOSTS);
    for (int i = 0; i < hosts; i++) {
        snprintf(job->names[i], sizeof job->names[i], "n%d", i);
        job->hosts[i] = (struct request_host){.name = job->names[i], .tasks = tasks};
    }
    job->request = (struct plan_request){
        .hosts = job->hosts, .host_count = hosts, .spec = &job->spec, .policy = &job->policy};
    return job;
}

void job_destroy(struct job *job)
{
    plan_destroy(job->plan);
    for (int i = 0; i < JOB_MAX_HOSTS; i++)
        node_destroy(job->nodes[i]);
    fabric_destroy(job->fabric);
    policy_clear(&job->policy);
    free(job);
}

void job_add_fabric(struct job *job, const char *text)
{
    struct fabric *added = fabric_parse(text, "fixture", &job->error), *old = job->fabric;
    ck_assert_msg(added, "%s", job->error.text);
    job->fabric = added;
    if (old) {
        job->fabric = fabric_merge((const struct fabric *[]){old, added}, 2, &job->error);
        ck_assert_msg(job->fabric, "%s", job->error.text);
        fabric_destroy(old);
        fabric_destroy(added);
    }
    job->request.fabric = job->fabric;
}

struct draft_text {
    FILE *out;
    char *text;
    size_t length;
};

static FILE *begin_text(struct draft_text *draft)
{
    draft->out = open_memstream(&draft->text, &draft->length);
    ck_assert(draft->out);
    return draft->out;
}

static void add_text(struct job *job, struct draft_text *draft)
{
    fclose(draft->out);
    job_add_fabric(job, draft->text);
    free(draft->text);
}

/* Prints "HEAD0 Nodes=..." for each group that has hosts, and marks it in `used`. */
static void print_groups(FILE *out, const struct job *job, const char *head, const int *groups,
                         bool used[JOB_MAX_HOSTS])
{
    for (int group = 0; group < JOB_MAX_HOSTS; group++) {
        for (int i = 0; i < job->request.host_count; i++) {
            if (groups[i] != group)
                continue;
            if (!used[group])
                fprintf(out, "\n%s%d Nodes=", head, group);
            fprintf(out, "%sn%d", used[group] ? "," : "", i);
            used[group] = true;
        }
    }
}

void job_add_tree(struct job *job, const int *leaves, int fan_out)
{
    struct draft_text draft;
    FILE *out = begin_text(&draft);
    bool used[JOB_MAX_HOSTS] = {0};
    int count = 0;
    print_groups(out, job, "SwitchName=s0_", leaves, used);
    for (int i = 0; i < job->request.host_count; i++)
        count = MAX(count, leaves[i] + 1);
    for (int level = 1; count > 1; level++, count = howmany(count, fan_out)) {
        bool parents[JOB_MAX_HOSTS] = {0};
        for (int child = 0; child < count; child++) {
            if (!used[child])
                continue;
            int parent = child / fan_out;
            if (!parents[parent])
                fprintf(out, "\nSwitchName=s%d_%d Switches=", level, parent);
            fprintf(out, "%ss%d_%d", parents[parent] ? "," : "", level - 1, child);
            parents[parent] = true;
        }
        memcpy(used, parents, sizeof used);
    }
    add_text(job, &draft);
}

void job_add_blocks(struct job *job, const int *blocks)
{
    struct draft_text draft;
    print_groups(begin_text(&draft), job, "BlockName=b", blocks, (bool[JOB_MAX_HOSTS]){0});
    add_text(job, &draft);
}

static int port_guid(int host, int nic)
{
    return 0x100000 + host * 0x100 + nic;
}

static void add_devices(struct node *node, int host, int index)
{
    struct gpu *gpu = &node->gpus[index];
    struct nic *nic = &node->nics[index];
    gpu->numa = nic->numa = 2 * index / node->gpu_count;
    gpu->nic = index;
    snprintf(gpu->bus_id, sizeof gpu->bus_id, "0000:e%x:00.0", index);
    for (int other = 0; other < node->gpu_count; other++) {
        gpu->links[other] = other != index;
        gpu->nic_path[other] = other == index                             ? PATH_PIX
                               : 2 * other / node->gpu_count == gpu->numa ? PATH_NODE
                                                                          : PATH_SYS;
    }
    snprintf(nic->name, sizeof nic->name, "mlx5_%d", index);
    nic->rdma = true;
    nic->port = 1;
    nic->guid = port_guid(host, index);
    nic->state = NIC_ACTIVE;
}

void job_add_nodes(struct job *job, int gpus, int cores)
{
    for (int host = 0; host < job->request.host_count; host++) {
        struct node *node = job->nodes[host] = calloc(1, sizeof *node);
        ck_assert(node);
        *node = (struct node){.cpu_count = 4 * cores,
                              .gpu_count = gpus,
                              .nic_count = gpus,
                              .cpus = calloc(4 * cores, sizeof(struct cpu)),
                              .gpus = calloc(gpus, sizeof(struct gpu)),
                              .nics = calloc(gpus, sizeof(struct nic)),
                              .links_known = true,
                              .domain_count = 1};
        ck_assert(node->cpus && node->gpus && node->nics);
        for (int i = 0; i < node->cpu_count; i++)
            node->cpus[i] = (struct cpu){i / 2 + i % 2 * 2 * cores, i / 2, i / 2 / cores};
        for (int i = 0; i < gpus; i++)
            add_devices(node, host, i);
        job->hosts[host].node = node;
    }
}

void job_add_cables(struct job *job, const int *rails, int count)
{
    struct draft_text draft;
    FILE *out = begin_text(&draft);
    int ports = job->request.host_count * count;
    for (int rail = 0; rail < count; rail++) {
        fprintf(out, "\nSwitch\t255 \"S-%016x\"\t\t# \"leaf%d\" base port 0 lid 1 lmc 0\n",
                rail + 1, rail);
        for (int i = 0; i < ports; i++)
            if (rails[i] == rail)
                fprintf(out, "[%d]\t\"H-%016x\"[1](%x)\t\t# \"n%d mlx5_%d\" lid 1 4xHDR\n", i + 1,
                        port_guid(i / count, i % count), port_guid(i / count, i % count), i / count,
                        i % count);
    }
    for (int i = 0; i < ports; i++)
        if (rails[i] >= 0)
            fprintf(out,
                    "\nCa\t1 \"H-%016x\"\t\t# \"n%d mlx5_%d\"\n"
                    "[1](%x)\t\"S-%016x\"[%d]\t\t# lid 1 lmc 0 \"leaf%d\" lid 1 4xHDR\n",
                    port_guid(i / count, i % count), i / count, i % count,
                    port_guid(i / count, i % count), rails[i] + 1, i + 1, rails[i]);
    add_text(job, &draft);
}

void job_set_policy(struct job *job, const char *json)
{
    policy_clear(&job->policy);
    int result = policy_load(&job->policy, scratch_file("policy.json", json), NULL, &job->error);
    ck_assert_msg(result == 0, "%s", job->error.text);
}

struct plan *job_try_plan(struct job *job, const char *spec)
{
    plan_destroy(job->plan);
    ck_assert_msg(spec_parse(&job->spec, spec, &job->error) == 0, "%s", job->error.text);
    return job->plan = plan_create(&job->request, &job->failure, &job->error);
}

struct plan *job_plan(struct job *job, const char *spec)
{
    ck_assert_msg(job_try_plan(job, spec), "%s", job->error.text);
    return job->plan;
}

static char scratch_folder[PATH_MAX / 2];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_file(const char *name, const char *text)
{
    static char path[PATH_MAX];
    if (!scratch_folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, sizeof scratch_folder, "%s/launcher-XXXXXX",
                 parent ? parent : "/tmp");
        ck_assert(mkdtemp(scratch_folder));
        atexit(remove_scratch);
    }
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    for (char *slash = path + strlen(scratch_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    if (text) {
        FILE *out = fopen(path, "w");
        ck_assert(out && fputs(text, out) >= 0 && fclose(out) == 0);
    }
    return path;
}
