/* devices MASK BEFORE AFTER: allreduces of one size, first on the host, and then with the ranks of
 * MASK in CUDA memory. Broadcasts on the host follow.
 * The driver is loaded only after the first collective, as the CUDA runtime does. */
#include <dlfcn.h>
#include <stdint.h>

#include "expect.h"

#define COUNT 16384
#define CUDA(name, ...) EXPECT(((int (*)())dlsym(driver, #name))(__VA_ARGS__) == 0)

static void *driver;
static float values[COUNT];

static void *upload(void)
{
    void *context, *memory;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    EXPECT(driver);
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuMemAlloc_v2, &memory, sizeof values);
    CUDA(cuMemcpyHtoD_v2, memory, values, sizeof values);
    CUDA(cuStreamSynchronize, NULL);
    return memory;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int call = -atoi(argv[2]); call < atoi(argv[3]); call++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = (float)(rank + i);
        void *buffer = call >= 0 && atoi(argv[1]) >> rank & 1 ? upload() : values;
        MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        if (buffer != values)
            CUDA(cuMemcpyDtoH_v2, values, buffer, sizeof values);
        for (int i = 0; i < COUNT; i++)
            EXPECT(values[i] == (float)(size * i + size * (size - 1) / 2.0));
    }
    MPI_Bcast(values, COUNT, MPI_FLOAT, 0, MPI_COMM_WORLD);
    MPI_Bcast(values, 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
