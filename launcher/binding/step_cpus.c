#include "launcher/binding/step_cpus.h"

static bool allows(hwloc_const_cpuset_t set, const struct cpu *cpu)
{
    return !set || hwloc_bitmap_isset(set, cpu->id);
}

static int count_in(const struct node *node, hwloc_const_cpuset_t set)
{
    int count = 0;
    for (int i = 0; i < node->cpu_count; i++)
        count += allows(set, &node->cpus[i]);
    return count;
}

/* Slurm numbers cores in topology order, as we do. It wraps around where slurm.conf claims more
 * than there are. */
static void find_cores(const struct node *node, const struct task_request *request, int allowed,
                       bool cores[NODE_MAX_CPUS])
{
    int count = node->cpus[node->cpu_count - 1].core + 1;
    bool confined = allowed <= request->cpu_count;
    hwloc_bitmap_t listed =
        confined || !request->cores ? NULL : cpuset_from_list(request->cores, NODE_MAX_CPUS);
    for (int core = 0; core < (listed ? NODE_MAX_CPUS : count); core++)
        cores[core % count] |= !listed || hwloc_bitmap_isset(listed, core);
    hwloc_bitmap_free(listed);
}

void step_cpus_keep(struct node *node, const struct task_request *request, int threads)
{
    bool cores[NODE_MAX_CPUS] = {0};
    int allowed = count_in(node, request->allowed), kept = 0;
    bool bound = request->affinity && count_in(node, request->affinity) < allowed, stray = false;
    if (!allowed) {
        node->cpu_count = 0;
        return;
    }
    find_cores(node, request, allowed, cores);
    for (int i = 0, core = -1, thread = 0; i < node->cpu_count; i++) {
        struct cpu cpu = node->cpus[i];
        thread = cpu.core == core ? thread + 1 : 0;
        core = cpu.core;
        if (!cores[core])
            stray |= bound && allows(request->affinity, &cpu);
        else if (allows(request->allowed, &cpu) && (!threads || thread < threads))
            node->cpus[kept++] = cpu;
    }
    /* Slurm bound the task elsewhere, so it numbers the cores in some other way. */
    node->cpu_count = stray ? 0 : kept;
}
