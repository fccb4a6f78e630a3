#include "tests/integration/cuda/ranks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define USUAL_SECONDS 120
#define BOARD_BYTES (1 << 20)

static struct board {
    pthread_barrier_t barrier;
    char data[BOARD_BYTES];
} * board;
static int own_rank = -1;

void rank_fail(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d: %s:%d: %s\n", own_rank, basename(file), line, text);
    _exit(1);
}

void *standin_function(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

void ranks_meet(void)
{
    pthread_barrier_wait(&board->barrier);
}

int ranks_allgather(void *rank, const void *mine, void *all, size_t bytes)
{
    const struct rank *self = rank;
    EXPECT(bytes * self->size <= BOARD_BYTES);
    memcpy(board->data + self->rank * bytes, mine, bytes);
    ranks_meet();
    memcpy(all, board->data, self->size * bytes);
    ranks_meet();
    return 0;
}

static int status_of(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int gpu_count(void)
{
    int count = 0, status;
    pid_t child = fork();
    if (child == 0)
        _exit(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0);
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static void set_number(const char *name, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

/* Returns the rank's place on its host. */
static int take_location(const struct cluster *cluster, int rank)
{
    int hosts = cluster->hosts ? cluster->hosts : 1, most = (cluster->ranks + hosts - 1) / hosts;
    int host = cluster->interleaved ? rank % hosts : rank / most;
    char plan[128];
    snprintf(plan, sizeof plan, "{\"version\":1,\"host\":\"n%d\",\"block\":%d}", host,
             cluster->block_hosts ? host / cluster->block_hosts : -1);
    setenv("COLL_TOPO_PLAN", plan, 1);
    setenv("COLL_TOPO_NICS", "lo", 1);
    set_number("STANDIN_HOST", host);
    set_number("STANDIN_GPUS", most < 2 ? 2 : most);
    if (cluster->rack_hosts)
        set_number("STANDIN_RACK", host / cluster->rack_hosts);
    if (rank == cluster->ranks - 1)
        set_number("STANDIN_DELAY_US", cluster->lag_us);
    return cluster->interleaved ? rank / hosts : rank % most;
}

static void be_rank(const struct cluster *cluster, void (*body)(struct rank *), struct rank *rank)
{
    own_rank = rank->rank;
    int gpus, place = rank->is_thread ? 0 : take_location(cluster, rank->rank);
    CUcontext context;
    CU(cuInit(0));
    CU(cuDeviceGetCount(&gpus));
    /* On real GPUs the hosts are all this one, so the ranks spread over what it has. */
    if (!standin_function("standin_fail"))
        place = rank->rank;
    CU(cuDeviceGet(&rank->gpu, cluster->one_gpu || rank->is_thread ? 0 : place % gpus));
    CU(cuDevicePrimaryCtxRetain(&context, rank->gpu));
    CU(cuCtxSetCurrent(context));
    CU(cuStreamCreate(&rank->stream, CU_STREAM_NON_BLOCKING));
    ct_group_config config = {
        .rank = rank->rank, .size = rank->size, .allgather = ranks_allgather, .context = rank};
    CT(ct_group_create(&config, &rank->group));
    body(rank);
    if (rank->is_thread) /* freeing waits for the whole GPU */
        ranks_meet();
    ct_group_destroy(rank->group);
}

/* ---- Ranks as threads. Kernels of one process run side by side, so one GPU can test them against
 * each other. The runtime takes a process for one rank, so each thread loads its own copy. ---- */

struct thread_rank {
    const struct cluster *cluster;
    void (*body)(struct rank *);
    struct board *board;
    struct rank rank;
};

void *ranks_be_thread(void *argument)
{
    struct thread_rank *self = argument;
    board = self->board;
    be_rank(self->cluster, self->body, &self->rank);
    return NULL;
}

static void *load_copy(void)
{
    char program[PATH_MAX] = "", path[PATH_MAX + 16];
    EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(path, sizeof path, "%.*srank.so", (int)(basename(program) - program), program);
    int file = open(path, O_RDONLY), copy = memfd_create("rank", 0);
    EXPECT(file >= 0 && copy >= 0 && sendfile(copy, file, NULL, INT_MAX) > 0);
    close(file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        rank_fail(__FILE__, __LINE__, "%s", dlerror());
    return library;
}

static void run_threads(const struct cluster *cluster, void (*body)(struct rank *))
{
    struct thread_rank ranks[MAX_RANKS];
    pthread_t threads[MAX_RANKS];
    Dl_info symbol;
    EXPECT(dladdr(body, &symbol) && symbol.dli_sname);
    take_location(cluster, 0);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1); /* no stream may queue behind another's */
    CU(cuInit(0));
    for (int rank = 0; rank < cluster->ranks; rank++) {
        void *copy = load_copy();
        ranks[rank] =
            (struct thread_rank){cluster,
                                 dlsym(copy, symbol.dli_sname),
                                 board,
                                 {.rank = rank, .size = cluster->ranks, .is_thread = true}};
        EXPECT(pthread_create(&threads[rank], NULL, dlsym(copy, "ranks_be_thread"), &ranks[rank]) ==
               0);
    }
    for (int rank = 0; rank < cluster->ranks; rank++)
        pthread_join(threads[rank], NULL);
}

/* A rank that fails ends the others, which may be waiting for it. */
static int collect(pid_t *children, int count)
{
    int result = 0;
    for (int left = count, status; left > 0; left--) {
        pid_t ended = wait(&status);
        for (int i = 0; i < count; i++)
            children[i] = children[i] == ended ? 0 : children[i];
        if (result != 0 || (result = status_of(status)) == 0)
            continue;
        for (int i = 0; i < count; i++)
            if (children[i])
                kill(children[i], SIGKILL);
    }
    return result;
}

int ranks_run(const struct cluster *cluster, void (*body)(struct rank *), int attempt,
              const char *const *settings, int setting_count, FILE *output)
{
    pid_t children[MAX_RANKS];
    pthread_barrierattr_t shared;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(board != MAP_FAILED && cluster->ranks <= MAX_RANKS);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, cluster->ranks);
    fflush(NULL);
    int processes = cluster->as_threads ? 1 : cluster->ranks;
    for (int rank = 0; rank < processes; rank++) {
        EXPECT((children[rank] = fork()) >= 0);
        if (children[rank] > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(cluster->seconds ? cluster->seconds : USUAL_SECONDS);
        dup2(fileno(output), STDERR_FILENO);
        for (int i = 0; i < setting_count && settings[i]; i++)
            putenv((char *)settings[i]);
        if (cluster->as_threads)
            run_threads(cluster, body);
        else
            be_rank(cluster, body,
                    &(struct rank){.rank = rank, .size = cluster->ranks, .attempt = attempt});
        exit(0);
    }
    int result = collect(children, processes);
    munmap(board, sizeof *board);
    return result;
}
