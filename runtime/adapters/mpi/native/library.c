#include "runtime/adapters/mpi/native/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "topo/base/error.h"

#define MAX_VERSION_TEXT 8192 /* the largest MPI_MAX_LIBRARY_VERSION_STRING */

struct mpi_library mpi;

static const struct mpi_numbers numbers[] = {
    [ABI_OPEN_MPI] = {UINTPTR_MAX, (void *)1, NULL, -1, 16, 18, 24, 8},
    [ABI_MPICH] = {UINT32_MAX, (void *)-1, (void *)1, -2, 15, 17, 20, 16},
    [ABI_STANDARD] = {UINTPTR_MAX, (void *)1, NULL, -1, 16, 19, 32, 8},
};

/* Of the last library that was looked at. */
static char version[MAX_VERSION_TEXT + 1];

static bool identify(void *object, enum mpi_abi *abi)
{
    /* A later release may have another ABI. */
    static const struct {
        const char *title;
        long first, last;
        enum mpi_abi abi;
    } known[] = {
        {"Open MPI v", 4, 5, ABI_OPEN_MPI},
        {"MPICH Version:", 4, 5, ABI_MPICH},
        {"Intel(R) MPI Library", 2019, 2021, ABI_MPICH},
        {"MVAPICH Version:", 3, 4, ABI_MPICH},
        {"CRAY MPICH version", 8, 9, ABI_MPICH},
    };
    int (*get_abi)(int *, int *) = dlsym(object, "PMPI_Abi_get_version");
    int (*get_version)(char *, int *) = dlsym(object, "PMPI_Get_library_version");
    int major = -1, minor, length;
    if (!get_version || get_version(version, &length) != MPI_SUCCESS)
        version[0] = '\0';
    version[strcspn(version, "\n")] = '\0';
    if (get_abi && get_abi(&major, &minor) == MPI_SUCCESS && major >= 0) {
        *abi = ABI_STANDARD;
        return major == 1;
    }
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        const char *title = strstr(version, known[i].title);
        long release = title ? strtol(title + strlen(known[i].title), NULL, 10) : 0;
        *abi = known[i].abi;
        if (release >= known[i].first && release <= known[i].last)
            return true;
    }
    return false;
}

void library_name_unknown(void)
{
    static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                        "SLURM_PROCID"};
    static atomic_bool named;
    if (named || atomic_exchange(&named, true))
        return;
    const char *rank = NULL;
    for (size_t i = 0; !rank && i < sizeof ranks / sizeof *ranks; i++)
        rank = getenv(ranks[i]);
    if (!rank || strcmp(rank, "0") == 0)
        say("leaving collectives to an MPI library that cannot be served: %.100s",
            version[0] ? version : "it gives no name");
}

mpi_handle library_constant(const struct mpi_constant *constant)
{
    if (mpi.abi != ABI_OPEN_MPI)
        return mpi.abi == ABI_MPICH ? constant->mpich : constant->standard;
    char name[64];
    snprintf(name, sizeof name, "ompi_mpi_%s", constant->symbol);
    /* The program's own copy, made by a copy relocation, is the one that the library uses too. */
    void *address = dlsym(RTLD_DEFAULT, name);
    return (mpi_handle)(address ? address : dlsym(mpi.object, name));
}

static bool find_constants(void)
{
    static const struct {
        mpi_handle *handle;
        struct mpi_constant constant;
    } wanted[] = {
        {&mpi.comm_null, {"comm_null", 0x04000000, 0x100}},
        {&mpi.comm_world, {"comm_world", 0x44000000, 0x101}},
        {&mpi.comm_self, {"comm_self", 0x44000001, 0x102}},
        {&mpi.type_null, {"datatype_null", 0x0c000000, 0x200}},
        {&mpi.type_byte, {"byte", 0x4c00010d, 0x247}},
        {&mpi.type_uint64, {"uint64_t", 0x4c00083e, 0x259}},
        {&mpi.op_sum, {"op_sum", 0x58000003, 0x21}},
        {&mpi.op_or, {"op_bor", 0x58000008, 0x29}},
        {&mpi.errors_return, {"errors_return", 0x54000001, 0x143}},
    };
    mpi.is = numbers[mpi.abi];
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        *wanted[i].handle = library_constant(&wanted[i].constant);
        if (!*wanted[i].handle)
            return false;
    }
    return true;
}

static bool find_functions(void)
{
#define FIND(name, parameters) mpi.name = dlsym(mpi.object, "PMPI_" #name);
    MPI_REQUIRED_FUNCTIONS(FIND)
    MPI_LARGE_COUNT_FUNCTIONS(FIND)
#define FOUND(name, parameters) &&mpi.name
    return true MPI_REQUIRED_FUNCTIONS(FOUND);
}

bool library_adopt(void *object)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!mpi.object && identify(object, &mpi.abi)) {
        mpi.object = object;
        if (!find_constants() || !find_functions())
            mpi.object = NULL;
    }
    bool adopted = mpi.object == object;
    pthread_mutex_unlock(&lock);
    return adopted;
}
