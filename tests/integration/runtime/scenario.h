/* What the scenarios share. */
#ifndef TESTS_INTEGRATION_RUNTIME_SCENARIO_H
#define TESTS_INTEGRATION_RUNTIME_SCENARIO_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "colltopo.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))
#define TRY(call)                                                                                  \
    do {                                                                                           \
        ct_status tried = call;                                                                    \
        if (tried != CT_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

static inline int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    REQUIRE(folder && closedir(folder) == 0);
    return count;
}

struct scenario {
    const char *name; /* NULL ends a list */
    ct_status (*run)(void);
};

extern ct_group *group;
extern int rank, size;
extern const struct scenario team_scenarios[];

#endif
