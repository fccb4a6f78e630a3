/* Uses stranger.c. Its large-count call exists only in the adapter. */
#include <stdint.h>

int MPI_Barrier(int comm);
int MPI_Finalize(void);
__attribute__((weak)) int MPI_Alltoallv_c(const void *, const int64_t *, const int64_t *, int,
                                          void *, const int64_t *, const int64_t *, int, int);

int main(void)
{
    int64_t numbers[] = {1, 2, 4, 5, INT64_C(1) << 31};
    return MPI_Barrier(41) != 42 ||
           MPI_Alltoallv_c(0, &numbers[0], &numbers[1], 3, 0, &numbers[2], &numbers[3], 6, 7) !=
               0 ||
           MPI_Alltoallv_c(0, &numbers[4], &numbers[1], 3, 0, &numbers[2], &numbers[3], 6, 7) !=
               2 ||
           MPI_Finalize();
}
