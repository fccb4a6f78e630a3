#include "launcher/binding/step_cpus.h"

static bool allows(const struct bits *set, const struct cpu *cpu)
{
    return !set || bits_has(set, cpu->id);
}

static int count_in(const struct node *node, const struct bits *set)
{
    int count = 0;
    for (int i = 0; i < node->cpu_count; i++)
        count += allows(set, &node->cpus[i]);
    return count;
}

/* Slurm numbers cores in topology order, as we do. It wraps around where slurm.conf claims more
 * than there are. */
static void find_cores(const struct node *node, const struct task_request *request, int allowed,
                       struct bits *cores)
{
    int count = node->cpus[node->cpu_count - 1].core + 1;
    struct bits listed = {0};
    bool confined = allowed <= request->cpu_count;
    if (confined || !request->cores || !bits_parse_list(&listed, request->cores))
        for (int core = 0; core < count; core++)
            bits_add(cores, core);
    for (int core = bits_next(&listed, -1); core >= 0; core = bits_next(&listed, core))
        bits_add(cores, core % count);
}

void step_cpus_keep(struct node *node, const struct task_request *request, int threads)
{
    struct bits cores = {0};
    int allowed = count_in(node, request->allowed), kept = 0;
    bool bound = request->affinity && count_in(node, request->affinity) < allowed, stray = false;
    if (!allowed) {
        node->cpu_count = 0;
        return;
    }
    find_cores(node, request, allowed, &cores);
    for (int i = 0, core = -1, thread = 0; i < node->cpu_count; i++) {
        struct cpu cpu = node->cpus[i];
        thread = cpu.core == core ? thread + 1 : 0;
        core = cpu.core;
        if (!bits_has(&cores, core))
            stray |= bound && allows(request->affinity, &cpu);
        else if (allows(request->allowed, &cpu) && (!threads || thread < threads))
            node->cpus[kept++] = cpu;
    }
    /* Slurm bound the task elsewhere, so it numbers the cores in some other way. */
    node->cpu_count = stray ? 0 : kept;
}
