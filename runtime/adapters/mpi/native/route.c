#include "runtime/adapters/mpi/native/route.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"
#include "topo/base/error.h"

/* Picks a loaded object: the one that holds `address`, or else the one after `skip` others. */
struct search {
    uintptr_t address;
    int skip;
    uintptr_t start, length;
    char path[PATH_MAX];
};

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    bool found = !search->address && search->skip-- == 0;
    for (int i = 0; search->address && !found && i < object->dlpi_phnum; i++) {
        search->start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        search->length = object->dlpi_phdr[i].p_memsz;
        found = object->dlpi_phdr[i].p_type == PT_LOAD &&
                search->address - search->start < search->length;
    }
    if (found)
        snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return found;
}

static bool same_object(const void *one, const void *other)
{
    Dl_info a, b;
    return dladdr(one, &a) && dladdr(other, &b) && a.dli_fbase == b.dli_fbase;
}

/* Looks in the object and in what it depends on. */
static void *find_from(const char *path, const char *name)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!object)
        return NULL;
    void *function = dlsym(object, name);
    dlclose(object);
    return function && !same_object(function, &mpi) ? function : NULL;
}

static void *find_local(const char *name, uintptr_t caller, struct route *route)
{
    struct search search = {.address = caller};
    void *function = NULL;
    route->start = caller;
    route->length = 1;
    if (dl_iterate_phdr(visit_object, &search)) {
        route->start = search.start;
        route->length = search.length;
        function = find_from(search.path, name);
    }
    /* A tail call, or a call through a pointer, hides who linked the function. */
    for (int skip = 0; !function; skip++) {
        search = (struct search){.skip = skip};
        if (!dl_iterate_phdr(visit_object, &search))
            break;
        function = find_from(search.path, name);
    }
    return function;
}

static enum route_end classify(void *function)
{
    Dl_info place;
    /* Never closed, since the route points into it. */
    void *object =
        dladdr(function, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *mark = object ? dlsym(object, "PMPI_Comm_rank") : NULL;
    if (!mark || !same_object(mark, function))
        return ROUTE_PROFILER;
    return library_adopt(object) ? ROUTE_KNOWN_MPI : ROUTE_UNKNOWN_MPI;
}

static void append(struct symbol *symbol, const struct route *route)
{
    const struct route *_Atomic *link = &symbol->routes;
    for (const struct route *last = NULL; !atomic_compare_exchange_strong(link, &last, route);
         last = NULL)
        link = &((struct route *)last)->next;
}

const struct route *route_discover(struct symbol *symbol, uintptr_t caller)
{
    mpi_options_read();
    struct route *route = calloc(1, sizeof *route);
    if (!route) {
        say("%s: out of memory", symbol->name);
        abort();
    }
    route->length = UINTPTR_MAX;
    route->function = dlsym(RTLD_NEXT, symbol->name);
    if (!route->function)
        route->function = find_local(symbol->name, caller, route);
    route->end = route->function ? classify(route->function) : ROUTE_NOWHERE;
    dlerror(); /* the failed look-ups are not the program's */
    append(symbol, route);
    return route;
}
