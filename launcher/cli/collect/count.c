/* The plugin runs this on each host as a recorded step ends, with the counters of its start. */
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/slurm/counters.h"
#include "launcher/slurm/protocol.h"
#include "runtime/telemetry/recording/delivery.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/file.h"
#include "topo/base/netif.h"

#define MOST_BYTES (16 << 20)

/* Returns whether `text` has a line for `name`. */
static bool find_line(const char *text, const char *name, int64_t *sent, int64_t *received)
{
    size_t length = strlen(name);
    for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
        if (strncmp(line, name, length) != 0 || line[length] != ' ')
            continue;
        char *end;
        *sent = strtoll(line + length, &end, 10);
        *received = strtoll(end, NULL, 10);
        return true;
    }
    return false;
}

static void add_nic(struct host_counters *host, const char *name, bool is_management,
                    const char *before, const char *after)
{
    struct nic_counters nic = {.is_management = is_management};
    int64_t sent, received;
    size_t capacity = host->nic_count;
    copy_printable(nic.name, sizeof nic.name, name);
    for (size_t i = 0; i < host->nic_count; i++)
        if (strcmp(host->nics[i].name, nic.name) == 0)
            return;
    if (!find_line(before, name, &sent, &received) ||
        !find_line(after, name, &nic.sent, &nic.received) ||
        ARRAY_RESERVE(&host->nics, &capacity, capacity + 1) < 0)
        return;
    nic.sent = MAX(0, nic.sent - sent);
    nic.received = MAX(0, nic.received - received);
    host->nics[host->nic_count++] = nic;
}

/* An interface without an address is part of a bond or a bridge, and would count twice. */
static void add_nics(struct host_counters *host, const char *before, const char *after)
{
    struct netif_list netifs = {0};
    netif_list_live(&netifs, NULL);
    for (int management = 1; management >= 0; management--)
        for (int i = 0; i < netifs.count; i++)
            if (netifs.items[i].management == management)
                add_nic(host, netifs.items[i].name, management, before, after);
    free(netifs.items);
    for (const char *line = after; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
        char name[RECORD_NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(line, " \n"), line);
        if (strchr(name, ':'))
            add_nic(host, name, false, before, after);
    }
}

int command_count(int argc, char **argv)
{
    const char *name = "";
    int64_t nanoseconds = 0, task_status = 0;
    const struct flag flags[] = {
        {"host", 0, "NAME", "Slurm's name for it", AS_TEXT(&name)},
        {"nanoseconds", 0, "N", "since the step began", AS_NUMBER(&nanoseconds, 0, INT64_MAX)},
        {"status", 0, "N", "of a task that failed", AS_NUMBER(&task_status, 0, 65535)},
        {0},
    };
    const struct syntax syntax = {
        "count", "[OPTION...]",
        .about = "Reports a host's NIC counters. It is for the Slurm plugin alone.",
        .example = "coll-topo count --host=n1", .flags = {flags}};
    int status = flags_parse(&syntax, argc, argv, NULL);
    char *collector = getenv(CARRIED_COLLECTOR);
    if (status != GO_ON)
        return status;
    if (!collector || strcspn(collector, " ") != SECRET_LENGTH || !collector[SECRET_LENGTH])
        return cli_usage_error("count", "it is for the Slurm plugin alone");
    char *after = counters_read(), *before = file_read_text("-", MOST_BYTES, NULL, NULL);
    char own_name[256] = "";
    gethostname(own_name, sizeof own_name - 1);
    struct host_counters host = {.elapsed = (double)nanoseconds / SECOND,
                                 .wait_status = (int)task_status};
    struct report report = {.host_count = 1, .hosts = &host};
    copy_printable(host.host, sizeof host.host, *name ? name : own_name);
    if (before && after)
        add_nics(&host, before, after);
    status = delivery_send(collector, &report) < 0 ? EXIT_FAULT : EXIT_FINE;
    free(host.nics);
    free(before);
    free(after);
    return status;
}
