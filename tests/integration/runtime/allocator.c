/* Preloaded: counts the allocations that the program's own code makes, and can fail the Nth.
 * FAIL_ALLOCATION=N picks it. With COUNT_ALLOCATIONS set, the count is printed at exit. */
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static uintptr_t program_start, program_end;
static long failing;
static _Atomic long made;

static int find_program(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X) {
            program_start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
            program_end = program_start + info->dlpi_phdr[i].p_memsz;
        }
    }
    return 1;
}

__attribute__((constructor)) static void start(void)
{
    const char *which = getenv("FAIL_ALLOCATION");
    failing = which ? strtol(which, NULL, 10) : 0;
    dl_iterate_phdr(find_program, NULL);
}

__attribute__((destructor)) static void finish(void)
{
    if (getenv("COUNT_ALLOCATIONS"))
        printf("allocations %ld\n", made);
}

static bool fails(void *caller)
{
    bool own = (uintptr_t)caller >= program_start && (uintptr_t)caller < program_end;
    if (!own || ++made != failing)
        return false;
    errno = ENOMEM;
    return true;
}

#pragma GCC visibility push(default)
#define UNLESS_FAILING(call) (fails(__builtin_return_address(0)) ? NULL : (call))

void *malloc(size_t size)
{
    return UNLESS_FAILING(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return UNLESS_FAILING(__libc_calloc(count, size));
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return UNLESS_FAILING(__libc_realloc(old, count * size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return UNLESS_FAILING(__libc_memalign(alignment, size));
}
