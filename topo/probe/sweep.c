#include "config.h"

#include "topo/probe/sweep.h"

#ifdef HAVE_IBNETDISC
#include <dlfcn.h>
#include <infiniband/ibnetdisc.h>

#include "topo/base/array.h"
#include "topo/fabric/rate.h"

#define HAS_EXTENDED_SPEEDS (1 << 14) /* in a port's capability mask */

struct library {
    __typeof__(ibnd_discover_fabric) *discover;
    __typeof__(ibnd_destroy_fabric) *destroy;
    __typeof__(mad_get_field) *field;
};

static int load(struct library *library, struct error *error)
{
    void *handle = dlopen("libibnetdisc.so.5", RTLD_NOW | RTLD_LOCAL);
    if (handle && (library->discover = dlsym(handle, "ibnd_discover_fabric")) &&
        (library->destroy = dlsym(handle, "ibnd_destroy_fabric")) &&
        (library->field = dlsym(handle, "mad_get_field")))
        return 0;
    return error_set(error, "%s; install libibnetdisc, which comes with infiniband-diags",
                     dlerror());
}

/* Widths and speeds are each one bit, whose position indexes these tables. */
static struct link_rate rate_of_port(const struct library *library, ibnd_port_t *port)
{
    static const int lanes[] = {1, 4, 8, 12, 2};
    static const char *const speeds[] = {"SDR", "DDR", "QDR"};
    static const char *const extended_speeds[] = {"FDR", "EDR", "HDR", "NDR"};
    /* A switch states its capabilities once, on port 0. */
    ibnd_port_t *main_port = port->node->type == IB_NODE_SWITCH ? port->node->ports[0] : port;
    bool extends =
        main_port && library->field(main_port->info, 0, IB_PORT_CAPMASK_F) & HAS_EXTENDED_SPEEDS;
    unsigned width = ffs((int)library->field(port->info, 0, IB_PORT_LINK_WIDTH_ACTIVE_F)) - 1;
    unsigned speed = ffs((int)library->field(port->info, 0, IB_PORT_LINK_SPEED_ACTIVE_F)) - 1;
    unsigned extended =
        ffs((int)library->field(port->info, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F)) - 1;
    if (width >= ARRAY_LENGTH(lanes))
        return (struct link_rate){0};
    if (extends && extended < ARRAY_LENGTH(extended_speeds))
        return rate_of(lanes[width], extended_speeds[extended]);
    if (library->field(port->ext_info, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1)
        return rate_of(lanes[width], "FDR10");
    return rate_of(lanes[width], speed < ARRAY_LENGTH(speeds) ? speeds[speed] : "");
}

static int add_switch(struct builder *builder, const ibnd_node_t *node)
{
    return node->type == IB_NODE_SWITCH ? builder_switch(builder, node->guid, node->nodedesc) : -1;
}

static void add_node(struct builder *builder, const struct library *library,
                     const ibnd_node_t *node)
{
    int index = add_switch(builder, node);
    for (int number = 1; number <= MIN(node->numports, FABRIC_MAX_PORT_NUMBER); number++) {
        ibnd_port_t *port = node->ports[number], *far = port ? port->remoteport : NULL;
        if (!far)
            continue;
        int other = add_switch(builder, far->node);
        struct link_rate rate = rate_of_port(library, port);
        if (node->type == IB_NODE_CA)
            builder_adapter(builder, node->nodedesc,
                            (struct fabric_port){.guid = port->guid,
                                                 .number = number,
                                                 .leaf = other,
                                                 .leaf_port = far->portnum,
                                                 .rate = rate});
        else if (index >= 0 && other >= 0)
            builder_link(builder, (struct fabric_link){
                                      {index, other}, {number, far->portnum}, .rate = rate});
    }
}

int sweep_subnet(struct builder *builder, const struct sweep_options *options, struct error *error)
{
    struct library library;
    if (load(&library, error) < 0)
        return -1;
    const char *from = options->device ? options->device : "the first InfiniBand port";
    ibnd_config_t config = {.flags = IBND_CONFIG_MLX_EPI, .mkey = options->m_key};
    ibnd_fabric_t *found = library.discover((char *)options->device, options->port, NULL, &config);
    if (!found)
        return error_set(error,
                         "cannot sweep from %s; that takes a port that is up, the ib_umad "
                         "module, and usually root",
                         from);
    for (const ibnd_node_t *node = found->nodes; node; node = node->next)
        add_node(builder, &library, node);
    bool any_switch = found->switches != NULL;
    library.destroy(found);
    if (!any_switch)
        return error_set(error,
                         "no switch answered from %s; check its cable, or pass --device or "
                         "--m-key-file",
                         from);
    return 0;
}
#else
int sweep_subnet(struct builder *builder, const struct sweep_options *options, struct error *error)
{
    (void)builder;
    (void)options;
    return error_set(error, "this build has no libibnetdisc; rebuild with its headers, or use "
                            "`ibnetdiscover | coll-topo show --json -`");
}
#endif
