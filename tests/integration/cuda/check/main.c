/* Usage: check [--show] [SCENARIO...]. Prints "ok", "FAILED" or "skipped" for each; without names,
 * for all. --show adds what the ranks said. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/integration/cuda/check/check.h"

#define MAX_ATTEMPTS 1000

static bool shows;

static bool says_enough(const struct scenario *scenario, const char *said)
{
    for (size_t i = 0; i < 2 && scenario->says[i]; i++)
        if (!strstr(said, scenario->says[i])) {
            printf("  no rank said \"%s\"\n", scenario->says[i]);
            return false;
        }
    return true;
}

/* Returns the exit status of the ranks, and shows what they printed if that is a failure. */
static int attempt_once(const struct scenario *scenario, int attempt, bool on_standin)
{
    static char said[1 << 16];
    FILE *output = tmpfile();
    EXPECT(output);
    int status = ranks_run(&scenario->cluster, scenario->test, attempt, scenario->settings,
                           MAX_SETTINGS, output);
    rewind(output);
    said[fread(said, 1, sizeof said - 1, output)] = '\0';
    fclose(output);
    if (status == 0 && on_standin && !says_enough(scenario, said))
        status = 1;
    if (status != 0 && status != SWEPT)
        printf("%s  attempt %d %s (%d)\n", said, attempt,
               status == 128 + SIGALRM ? "ran out of time" : "ended badly", status);
    else if (shows)
        fputs(said, stdout);
    return status;
}

static bool passes(const struct scenario *scenario, bool on_standin)
{
    if (!scenario->sweeps)
        return attempt_once(scenario, 1, on_standin) == 0;
    int attempt = 0, status = 0;
    while (status == 0 && ++attempt < MAX_ATTEMPTS)
        status = attempt_once(scenario, attempt, on_standin);
    printf("  made each of %d calls fail\n", attempt - 1);
    return status == SWEPT && attempt > 1;
}

static bool run(const struct scenario *scenario)
{
    bool on_standin = standin_function("standin_fail");
    if (scenario->needs_standin && !on_standin) {
        printf("skipped: %s (only the stand-in can stage it)\n", scenario->name);
        return true;
    }
    bool passed = passes(scenario, on_standin);
    printf("%s: %s\n", passed ? "ok" : "FAILED", scenario->name);
    return passed;
}

int main(int argc, char **argv)
{
    bool passed = true;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], "--count-gpus") == 0)
        return printf("%d\n", gpu_count()) < 0;
    shows = argc > 1 && strcmp(argv[1], "--show") == 0;
    argc -= shows, argv += shows;
    /* Small buffers bring every size of chunk within reach of small messages. */
    setenv("COLL_TOPO_CUDA_BUFFER", "32K", 1);
    setenv("COLL_TOPO_VERBOSE", "1", 1);
    for (const struct scenario *scenario = scenarios; argc == 1 && scenario->name; scenario++)
        passed &= run(scenario);
    for (int i = 1; i < argc; i++) {
        const struct scenario *scenario = scenarios;
        while (scenario->name && strcmp(scenario->name, argv[i]) != 0)
            scenario++;
        if (!scenario->name) {
            fprintf(stderr, "check: no scenario \"%s\"\n", argv[i]);
            return 2;
        }
        passed &= run(scenario);
    }
    return !passed;
}
