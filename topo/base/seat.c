#include "topo/base/seat.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#define SEAT_VERSION 1

void seat_init(struct seat *seat)
{
    *seat = (struct seat){.block = -1, .pod = -1, .leaf = -1};
    gethostname(seat->host, sizeof seat->host - 1);
}

char *seat_encode(const struct seat *seat)
{
    json_t *rails = json_array();
    for (int i = 0; i < seat->rail_count; i++) {
        const struct seat_rail *rail = &seat->rails[i];
        json_array_append_new(rails, json_pack("{s:s, s:s, s:i}", "interface", rail->interface,
                                               "device", rail->device, "port", rail->port));
    }
    json_t *root = json_pack("{s:i, s:s, s:i, s:i, s:i, s:f, s:o}", "version", SEAT_VERSION, "host",
                             seat->host, "block", seat->block, "pod", seat->pod, "leaf", seat->leaf,
                             "oversubscription", seat->oversubscription, "rails", rails);
    char *text = root ? json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(6)) : NULL;
    json_decref(root);
    return text;
}

static int decode_rails(struct seat *seat, json_t *rails, struct error *error)
{
    if (json_array_size(rails) > MAX_RAILS)
        return error_set(error, "more than %d rails", MAX_RAILS);
    seat->rail_count = (int)json_array_size(rails);
    for (int i = 0; i < seat->rail_count; i++) {
        struct seat_rail *rail = &seat->rails[i];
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

static int decode_root(struct seat *seat, json_t *root, struct error *error)
{
    json_error_t fault;
    json_t *rails = NULL;
    const char *host;
    int version;
    if (json_unpack_ex(root, &fault, 0, "{s:i, s:s, s?i, s?i, s?i, s?F, s?o}", "version", &version,
                       "host", &host, "block", &seat->block, "pod", &seat->pod, "leaf", &seat->leaf,
                       "oversubscription", &seat->oversubscription, "rails", &rails) < 0)
        return error_set(error, "%s", fault.text);
    if (version != SEAT_VERSION)
        return error_set(error, "version %d, but this release reads %d", version, SEAT_VERSION);
    snprintf(seat->host, sizeof seat->host, "%s", host);
    return decode_rails(seat, rails, error);
}

int seat_decode(struct seat *seat, const char *text, struct error *error)
{
    seat_init(seat);
    json_error_t fault;
    json_t *root = json_loads(text, 0, &fault);
    int result = root ? decode_root(seat, root, error) : error_set(error, "%s", fault.text);
    json_decref(root);
    if (result < 0)
        seat_init(seat);
    return result < 0 ? error_prefix(error, SEAT_VARIABLE ": ") : 0;
}
