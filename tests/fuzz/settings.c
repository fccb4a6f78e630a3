/* The variables and small files that users and sites write. The first byte picks the reader. */
#include "runtime/core/settings.h"

#include <math.h>

#include "launcher/cli/report/weak.h"
#include "launcher/spec/node_facts.h"
#include "runtime/coll/select/tuning.h"
#include "runtime/transport/verbs/device/site.h"
#include "tests/fuzz/folder.h"
#include "topo/base/array.h"

static void read_tuning(const uint8_t *data, size_t size)
{
    struct selection selection = {0};
    struct error error;
    const char *path = fuzz_file("tuning.json", data, size);
    if (tuning_read(path, &selection, &error) < 0)
        assert(strstr(error.text, path));
    assert(isfinite(selection.rail.alpha + selection.rail.beta + selection.node.beta));
    assert(memchr(selection.under_mpi.transport, '\0', sizeof selection.under_mpi.transport));
}

static void use_site(void)
{
    struct site site;
    if (site_read(&site, &(struct error){""}) < 0)
        return;
    assert(site.service_level <= 15 && site.traffic_class <= 255 && site.timeout <= 24);
    site_lists_port(&site, "mlx5_1", 1);
}

static void read_nccl_conf(const uint8_t *data, size_t size)
{
    fuzz_file(".nccl.conf", data, size);
    use_site();
}

static void read_ucx_conf(const uint8_t *data, size_t size)
{
    fuzz_file("ucx.conf", data, size);
    use_site();
}

/* A line for each. */
static void read_variables(const uint8_t *data, size_t size)
{
    static const char *const names[] = {
        "COLL_TOPO_TIMEOUT",      "COLL_TOPO_DEADLINE", "COLL_TOPO_WARN_AFTER",
        "COLL_TOPO_TRANSPORT",    "COLL_TOPO_NICS",     "COLL_TOPO_ALGORITHM",
        "COLL_TOPO_REPRODUCIBLE", "COLL_TOPO_IB_PKEY",  "COLL_TOPO_IB_MEMORY",
        "COLL_TOPO_IB_TIMEOUT",   "NCCL_IB_HCA",        "PMI_RANK"};
    char *text = fuzz_text(data, size), *rest = text, **before = environ;
    char *variables[ARRAY_LENGTH(names) + 1] = {NULL};
    for (size_t i = 0; i < ARRAY_LENGTH(names) && rest; i++)
        assert(asprintf(&variables[i], "%s=%s", names[i], strsep(&rest, "\n")) > 0);
    environ = variables;
    struct settings settings;
    struct selection selection;
    struct error error;
    if (settings_read(&settings, &(ct_group_config){0}, &error) < 0)
        assert(strstr(error.text, "COLL_TOPO_"));
    else
        assert(settings.limits.silence >= 0 && settings.limits.start > 0);
    if (selection_read(&selection, &error) < 0)
        assert(strstr(error.text, "COLL_TOPO_"));
    use_site();
    environ = before;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        free(variables[i]);
    free(text);
}

static void read_node_facts(const uint8_t *data, size_t size)
{
    struct error error;
    const char *path = fuzz_file("n1.json", data, size);
    json_t *facts = node_facts_read(fuzz_folder, "n1", &error);
    assert(facts || strstr(error.text, path));
    json_decref(facts);
}

static void read_weak_hosts(const uint8_t *data, size_t size)
{
    fuzz_file(".coll-topo-weak-hosts", data, size);
    json_t *hosts = weak_find_hosts(&(struct spec){0}, &(struct policy){0});
    assert(json_is_object(hosts));
    json_decref(hosts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const uint8_t *, size_t) = {read_tuning,     read_nccl_conf,
                                                               read_ucx_conf,   read_variables,
                                                               read_node_facts, read_weak_hosts};
    if (!fuzz_path[0]) {
        fuzz_file("first", data, 0);
        assert(clearenv() == 0 && setenv("HOME", fuzz_folder, 1) == 0);
    }
    if (size > 0)
        readers[data[0] % ARRAY_LENGTH(readers)](data + 1, size - 1);
    return 0;
}
