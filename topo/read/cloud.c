#include "topo/read/cloud.h"

#include <stdio.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/hostlist.h"

/* The switches above an instance, from the top down. */
struct path {
    int count;
    char names[FABRIC_MAX_TIERS][HOST_NAME_SIZE];
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && text[strspn(text, " \t")] ? text : NULL;
}

/* The list of instances, or NULL if the value is one alone. */
static const json_t *list_of(const json_t *value)
{
    const json_t *list = json_object_get(value, "Instances");
    list = list ? list : json_object_get(value, "items");
    return json_is_array(value) ? value : json_is_array(list) ? list : NULL;
}

static bool is_of_aws(const json_t *instance)
{
    return json_object_get(instance, "InstanceId") || json_object_get(instance, "NetworkNodes");
}

bool cloud_lists_places(const json_t *value)
{
    const json_t *first = list_of(value) ? json_array_get(list_of(value), 0) : value;
    const char *kind = text_at(first, "kind");
    return json_object_get(value, "Instances") || is_of_aws(first) ||
           json_object_get(first, "resourceStatus") || (kind && !strcmp(kind, "compute#instance"));
}

static int read_aws_path(const json_t *instance, struct path *path, struct error *error)
{
    const json_t *nodes = json_object_get(instance, "NetworkNodes");
    if (json_array_size(nodes) > FABRIC_MAX_TIERS ||
        (nodes && !json_is_array(nodes) && !json_is_null(nodes)))
        return error_set(error, "\"NetworkNodes\" must be a list of at most %d names",
                         FABRIC_MAX_TIERS);
    for (; path->count < (int)json_array_size(nodes); path->count++) {
        const char *name = json_string_value(json_array_get(nodes, path->count));
        if (!name || !*name)
            return error_set(error, "\"NetworkNodes\" must hold names");
        TEXT_COPY(path->names[path->count], name);
    }
    return 0;
}

/* Nothing says that Google's IDs are unique outside their parent, so a name has those above it. */
static void add_google_level(struct path *path, const char *id, size_t length)
{
    char name[HOST_NAME_SIZE];
    snprintf(name, sizeof name, "%.190s%s%.*s", path->count ? path->names[path->count - 1] : "",
             path->count ? "/" : "", (int)MIN(length, 63), id);
    if (length > 0 && path->count < FABRIC_MAX_TIERS)
        text_copy(path->names[path->count++], HOST_NAME_SIZE, name);
}

static void read_google_path(const json_t *instance, struct path *path)
{
    static const char *const levels[] = {"cluster", "block", "subblock"};
    const json_t *status = json_object_get(instance, "resourceStatus");
    for (size_t i = 0; i < ARRAY_LENGTH(levels); i++) {
        const char *id = text_at(json_object_get(status, "physicalHostTopology"), levels[i]);
        add_google_level(path, id ? id : "", id ? strlen(id) : 0);
    }
    /* The older form is "/BLOCK/RACK/HOST". */
    const char *id = path->count ? NULL : text_at(status, "physicalHost");
    for (const char *end; id && (end = strchr(id, '/')); id = end + 1)
        add_google_level(path, id, end - id);
}

static void add_path(struct cloud *cloud, int host, const struct path *path)
{
    int parent = -1;
    for (int i = 0; i < path->count; i++) {
        int index = builder_switch(cloud->builder, 0, path->names[i]);
        if (index == cloud->switches && parent >= 0)
            builder_link(cloud->builder, (struct fabric_link){.ends = {parent, index}});
        cloud->switches = MAX(cloud->switches, index + 1);
        parent = index;
    }
    if (parent >= 0)
        builder_port(cloud->builder, (struct fabric_port){.host = host, .leaf = parent});
    cloud->placed += parent >= 0;
}

static int read_instance(struct cloud *cloud, const json_t *instance, struct error *error)
{
    struct path path = {0};
    const char *key = is_of_aws(instance) ? "InstanceId" : "name", *name = text_at(instance, key);
    if (!name)
        return error_set(error, "\"%s\" is missing", key);
    if (!is_of_aws(instance))
        read_google_path(instance, &path);
    else if (read_aws_path(instance, &path, error) < 0)
        return -1;
    int host = builder_host(cloud->builder, name);
    add_path(cloud, host, &path);
    /* Only UltraServers have one, and it is their NVLink domain. */
    const char *domain = text_at(instance, "CapacityBlockId");
    if (domain && strcmp(domain, "null") != 0)
        builder_join_block(cloud->builder, host, builder_block(cloud->builder, domain), -1);
    return 0;
}

int cloud_read_places(struct cloud *cloud, const json_t *value, struct error *error)
{
    const json_t *list = list_of(value);
    cloud->more_pages = text_at(value, "NextToken") || text_at(value, "nextPageToken");
    for (size_t i = 0; i < (list ? json_array_size(list) : 1); i++)
        if (read_instance(cloud, list ? json_array_get(list, i) : value, error) < 0)
            return error_prefix(error, "instance %zu: ", i + 1);
    return 0;
}

bool cloud_lists_names(const json_t *value)
{
    return json_is_array(json_object_get(value, "Reservations"));
}

void cloud_read_names(struct cloud *cloud, const json_t *value)
{
    const json_t *reservations = json_object_get(value, "Reservations");
    for (size_t i = 0; i < json_array_size(reservations); i++) {
        const json_t *list = json_object_get(json_array_get(reservations, i), "Instances");
        for (size_t j = 0; j < json_array_size(list); j++) {
            const char *instance = text_at(json_array_get(list, j), "InstanceId");
            const char *host = text_at(json_array_get(list, j), "PrivateDnsName");
            if (instance && host)
                builder_alias(cloud->builder, instance, host);
        }
    }
}
