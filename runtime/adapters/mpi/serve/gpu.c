#include "runtime/adapters/mpi/serve/gpu.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/uio.h>
#include <unistd.h>

#define CUDA_DRIVER "libcuda.so.1"

enum {
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_MEMORYTYPE_HOST = 1
};

typedef int pointer_attribute_function(void *value, int attribute, uintptr_t pointer);

static pointer_attribute_function *_Atomic get_attribute;
static int (*_Atomic get_context)(void **context);
static atomic_bool other_driver;

static bool opens(const char *library, int flags)
{
    void *object = dlopen(library, RTLD_LAZY | flags);
    if (object)
        dlclose(object);
    dlerror();
    return object != NULL;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool other_driver_is_loaded(void)
{
    return (exists("/dev/kfd") && opens("libhsa-runtime64.so.1", RTLD_NOLOAD)) ||
           (exists("/dev/dri") && opens("libze_loader.so.1", RTLD_NOLOAD));
}

static bool has_cuda_driver;

static void look_for_cuda_driver(void)
{
    has_cuda_driver = opens(CUDA_DRIVER, RTLD_LOCAL);
}

bool gpu_possible(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* NVIDIA's device files may appear only when the driver is first used. */
    if (exists("/dev/nvidiactl") || exists("/dev/kfd") || other_driver_is_loaded())
        return true;
    pthread_once(&once, look_for_cuda_driver);
    return has_cuda_driver;
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

/* Programs load their driver at any time. Looking is slow, so it waits for some load to happen. */
static void notice_drivers(void)
{
    static atomic_ullong loads_seen;
    unsigned long long loads = 0;
    dl_iterate_phdr(read_load_count, &loads);
    if (loads == loads_seen)
        return;
    void *cuda = get_attribute ? NULL : dlopen(CUDA_DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    if (cuda) {
        get_context = dlsym(cuda, "cuCtxGetCurrent");
        get_attribute = dlsym(cuda, "cuPointerGetAttribute");
    }
    other_driver = other_driver_is_loaded();
    dlerror();
    loads_seen = loads;
}

bool gpu_in_use(void)
{
    notice_drivers();
    void *context = NULL;
    return other_driver || (get_context && get_context(&context) == 0 && context);
}

/* The kernel refuses this for a device's memory, whether that is mapped or only reserved. */
static bool is_ordinary_memory(const void *address)
{
    struct iovec to = {&(char){0}, 1}, from = {(void *)address, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

enum location gpu_locate(const void *address)
{
    notice_drivers();
    pointer_attribute_function *ask = get_attribute;
    unsigned type = 0;
    /* It fails for ordinary memory, and before the program has initialized CUDA. */
    if (ask && ask(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)address) == 0)
        return type == CU_MEMORYTYPE_HOST ? IN_HOST : IN_CUDA;
    return other_driver && !is_ordinary_memory(address) ? IN_OTHER_GPU : IN_HOST;
}
