/* AMD's GPUs, from what the amdgpu driver puts in sysfs. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "topo/probe/probes.h"

static bool read_word(const char *folder, const struct gpu *gpu, const char *file, char word[32])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", folder, gpu->bus_id, file);
    FILE *in = fopen(path, "re");
    bool read = in && fscanf(in, "%31s", word) == 1;
    if (in)
        fclose(in);
    if (!read)
        word[0] = '\0';
    return read;
}

static int find_render_minor(const char *folder, const struct gpu *gpu)
{
    char path[PATH_MAX];
    glob_t found;
    snprintf(path, sizeof path, "%s/%s/drm/renderD*", folder, gpu->bus_id);
    if (glob(path, 0, NULL, &found) != 0)
        return -1;
    int minor = (int)strtol(strrchr(found.gl_pathv[0], 'D') + 1, NULL, 10);
    globfree(&found);
    return minor;
}

void probe_amd(struct draft *draft, const char *pci_devices)
{
    char hives[NODE_MAX_GPUS][32] = {0}, id[32];
    for (int i = 0; i < draft->node->gpu_count; i++) {
        struct gpu *gpu = &draft->node->gpus[i];
        if (!gpu->amd)
            continue;
        gpu->minor = find_render_minor(pci_devices, gpu);
        if (read_word(pci_devices, gpu, "unique_id", id))
            snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%s", id);
        if (!read_word(pci_devices, gpu, "xgmi_hive_info/xgmi_hive_id", hives[i]) ||
            strcmp(hives[i], "0") == 0)
            continue;
        draft->node->links_known = true;
        for (int other = 0; other < i; other++)
            if (strcmp(hives[other], hives[i]) == 0)
                draft_link(draft, i, other, 1);
    }
}

/* A cgroup leaves sysfs whole, and refuses only the opening of the device. */
bool amd_gpu_is_reachable(const struct gpu *gpu)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/dev/dri/renderD%d", gpu->minor);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}
