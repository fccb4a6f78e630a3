#include "runtime/adapters/nccl/environment.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/adapters/nccl/interface.h"

/* With kernel events NCCL maps more shared memory, and crashes if /dev/shm runs out. */
#define LEAST_SHARED_MEMORY (256 << 20)
#define CRASHING_RELEASE 23003 /* on a profiled all-to-all between hosts */

/* NCCL's logger leads to its library, which need not be in the global scope. 0 if unknown. */
static int release_of(void (*log)(void))
{
    Dl_info place;
    void *library = log && dladdr((void *)log, &place)
                        ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    int (*get_version)(int *) = dlsym(library ? library : RTLD_DEFAULT, "ncclGetVersion");
    int release = 0;
    if (get_version)
        get_version(&release);
    if (library)
        dlclose(library);
    dlerror();
    return release;
}

static int choose_steady_mask(int release)
{
    struct statvfs memory;
    if (release == CRASHING_RELEASE)
        return 0;
    bool is_short = statvfs("/dev/shm", &memory) == 0 && memory.f_blocks > 0 &&
                    (double)memory.f_blocks * (double)memory.f_frsize < LEAST_SHARED_MEMORY;
    return NCCL_COLLECTIVE | NCCL_P2P | (is_short ? 0 : NCCL_KERNEL_CHANNEL);
}

static bool has_rdma_device;

static void look_for_rdma_device(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(descriptors));) {
        char path[64] = "";
        found = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path - 1) > 0 &&
                (fnmatch("/dev/infiniband/uverbs*", path, 0) == 0 ||
                 fnmatch("/dev/cxi*", path, 0) == 0);
    }
    closedir(descriptors);
    has_rdma_device = found;
}

/* A job on sockets has descriptors by the thousand, and may make as many communicators. */
static bool has_opened_rdma_device(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_rdma_device);
    return has_rdma_device;
}

/* The interface does not name the network, and MPI may have opened a device that NCCL must not use.
 */
static bool uses_sockets(int release)
{
    const char *network = getenv("NCCL_NET"), *without_verbs = getenv("NCCL_IB_DISABLE");
    if (network && *network)
        return strcasecmp(network, "Socket") == 0;
    return release && ((without_verbs && *without_verbs == '1') || !has_opened_rdma_device());
}

struct nccl_environment nccl_environment_find(void (*log)(void), int hosts)
{
    int release = release_of(log);
    return (struct nccl_environment){choose_steady_mask(release),
                                     hosts > 1 && uses_sockets(release)};
}
