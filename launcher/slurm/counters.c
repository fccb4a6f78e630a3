#include "launcher/slurm/counters.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RDMA_DEVICES "/sys/class/infiniband/"
#define RDMA_WORD 4 /* the unit of those counters, in bytes */
#define FIELDS_BEFORE_SENT 8

static void print_interfaces(FILE *out)
{
    char line[512];
    FILE *file = fopen("/proc/net/dev", "re");
    while (file && fgets(line, sizeof line, file)) {
        char *at = strrchr(line, ':');
        if (!at)
            continue;
        *at++ = '\0';
        unsigned long long received = strtoull(at, &at, 10), sent = 0;
        for (int i = 0; i < FIELDS_BEFORE_SENT; i++)
            sent = strtoull(at, &at, 10);
        fprintf(out, "%s %llu %llu\n", line + strspn(line, " "), sent, received);
    }
    if (file)
        fclose(file);
}

static unsigned long long read_counter(const char *port, const char *name)
{
    char path[PATH_MAX], text[32] = "";
    snprintf(path, sizeof path, "%s/counters/%s", port, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    unsigned long long words = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return RDMA_WORD * words;
}

static void print_rdma_ports(FILE *out)
{
    glob_t ports;
    if (glob(RDMA_DEVICES "*/ports/*", 0, NULL, &ports) != 0)
        return;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *port = ports.gl_pathv[i], *device = port + strlen(RDMA_DEVICES);
        fprintf(out, "%.*s:%s %llu %llu\n", (int)strcspn(device, "/"), device,
                strrchr(port, '/') + 1, read_counter(port, "port_xmit_data"),
                read_counter(port, "port_rcv_data"));
    }
    globfree(&ports);
}

char *counters_read(void)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    print_interfaces(out);
    print_rdma_ports(out);
    fclose(out);
    return text;
}
