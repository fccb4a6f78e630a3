#include "topo/base/location.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#define LOCATION_VERSION 1

void location_init(struct location *location)
{
    *location = (struct location){.block = -1, .pod = -1, .leaf = -1};
    gethostname(location->host, sizeof location->host - 1);
}

char *location_encode(const struct location *location)
{
    json_t *rails = json_array();
    for (int i = 0; i < location->rail_count; i++) {
        const struct location_rail *rail = &location->rails[i];
        json_array_append_new(rails, json_pack("{s:s, s:s, s:i}", "interface", rail->interface,
                                               "device", rail->device, "port", rail->port));
    }
    json_t *root =
        json_pack("{s:i, s:s, s:i, s:i, s:i, s:i, s:f, s:o}", "version", LOCATION_VERSION, "host",
                  location->host, "block", location->block, "pod", location->pod, "leaf",
                  location->leaf, "position", location->position, "oversubscription",
                  location->oversubscription, "rails", rails);
    char *text = root ? json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(6)) : NULL;
    json_decref(root);
    return text;
}

static int decode_rails(struct location *location, json_t *rails, struct error *error)
{
    if (json_array_size(rails) > MAX_RAILS)
        return error_set(error, "more than %d rails", MAX_RAILS);
    location->rail_count = (int)json_array_size(rails);
    for (int i = 0; i < location->rail_count; i++) {
        struct location_rail *rail = &location->rails[i];
        const char *interface = "", *device = "";
        json_error_t fault;
        if (json_unpack_ex(json_array_get(rails, i), &fault, 0, "{s?s, s?s, s?i}", "interface",
                           &interface, "device", &device, "port", &rail->port) < 0)
            return error_set(error, "rail %d: %s", i, fault.text);
        snprintf(rail->interface, sizeof rail->interface, "%s", interface);
        snprintf(rail->device, sizeof rail->device, "%s", device);
    }
    return 0;
}

static int decode_root(struct location *location, json_t *root, struct error *error)
{
    json_error_t fault;
    json_t *rails = NULL;
    const char *host;
    int version;
    if (json_unpack_ex(root, &fault, 0, "{s:i, s:s, s?i, s?i, s?i, s?i, s?F, s?o}", "version",
                       &version, "host", &host, "block", &location->block, "pod", &location->pod,
                       "leaf", &location->leaf, "position", &location->position, "oversubscription",
                       &location->oversubscription, "rails", &rails) < 0)
        return error_set(error, "%s", fault.text);
    if (version != LOCATION_VERSION)
        return error_set(error, "version %d, but this release reads %d", version, LOCATION_VERSION);
    snprintf(location->host, sizeof location->host, "%s", host);
    return decode_rails(location, rails, error);
}

int location_decode(struct location *location, const char *text, struct error *error)
{
    location_init(location);
    json_error_t fault;
    json_t *root = json_loads(text, 0, &fault);
    int result = root ? decode_root(location, root, error) : error_set(error, "%s", fault.text);
    json_decref(root);
    if (result < 0)
        location_init(location);
    return result < 0 ? error_prefix(error, LOCATION_VARIABLE ": ") : 0;
}
