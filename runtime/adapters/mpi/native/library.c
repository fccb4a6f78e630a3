#include "runtime/adapters/mpi/native/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VERSION_TEXT 8192 /* the largest MPI_MAX_LIBRARY_VERSION_STRING */

struct mpi_library mpi;

static const struct mpi_numbers numbers[] = {
    [ABI_OPEN_MPI] = {UINTPTR_MAX, (void *)1, NULL, 1, 3, 16},
    [ABI_MPICH] = {UINT32_MAX, (void *)-1, (void *)1, 1, 3, 15},
    [ABI_STANDARD] = {UINTPTR_MAX, (void *)1, NULL, 202, 4096, 16},
};

static bool is_known_release(const char *text, const char *prefix)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    long major = strtol(text + strlen(prefix), NULL, 10);
    return major == 4 || major == 5;
}

static bool identify(void *object, enum mpi_abi *abi)
{
    int (*get_abi)(int *, int *) = dlsym(object, "PMPI_Abi_get_version");
    int major = -1, minor;
    if (get_abi && get_abi(&major, &minor) == MPI_SUCCESS && major >= 0) {
        *abi = ABI_STANDARD;
        return major == 1;
    }
    int (*get_version)(char *, int *) = dlsym(object, "PMPI_Get_library_version");
    static char text[MAX_VERSION_TEXT + 1];
    int length;
    if (!get_version || get_version(text, &length) != MPI_SUCCESS)
        return false;
    *abi = is_known_release(text, "Open MPI v") ? ABI_OPEN_MPI : ABI_MPICH;
    return *abi == ABI_OPEN_MPI || is_known_release(text, "MPICH Version:");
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
