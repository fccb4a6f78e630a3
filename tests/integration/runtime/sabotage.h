/* For `cc -include`. With SABOTAGE=CALL, rank 3 dies as it enters that call. With SABOTAGE=pause,
 * all ranks print "ready" before their first split, and wait for a line. */
#include <colltopo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void sabotage(const char *call)
{
    static int pauses;
    if (strcmp(getenv("SABOTAGE"), call) == 0 && strcmp(getenv("COLL_TOPO_RANK"), "3") == 0)
        raise(SIGKILL);
    if (strcmp(getenv("SABOTAGE"), "pause") == 0 && strcmp(call, "split") == 0 && pauses++ == 0) {
        puts("ready");
        getchar();
    }
}

#define ct_group_join(...) (sabotage("join"), ct_group_join(__VA_ARGS__))
#define ct_group_split(...) (sabotage("split"), ct_group_split(__VA_ARGS__))
#define ct_group_shrink(...) (sabotage("shrink"), ct_group_shrink(__VA_ARGS__))
