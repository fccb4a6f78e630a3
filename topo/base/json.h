/* Pieces that the node and fabric files share. */
#ifndef TOPO_BASE_JSON_H
#define TOPO_BASE_JSON_H

#include <inttypes.h>
#include <jansson.h>

#include "topo/base/error.h"
#include "topo/base/text.h"

#define TOPO_JSON_VERSION 1

static inline int json_check_version(const json_t *file, struct error *error)
{
    json_int_t version = json_integer_value(json_object_get(file, "version"));
    if (version < 1)
        return error_set(error, "\"version\" must be a whole number; this release writes %d",
                         TOPO_JSON_VERSION);
    if (version > TOPO_JSON_VERSION)
        return error_set(error, "format version %lld needs a newer coll-topo", version);
    return 0;
}

/* GUIDs are strings, since JSON's numbers lose the low bits of large ones. */
static inline json_t *json_guid(uint64_t guid)
{
    return json_sprintf("0x%016" PRIx64, guid);
}

static inline bool json_parse_guid(const char *text, uint64_t *guid)
{
    char *at = (char *)text;
    return scan_hex(&at, guid) && !*at;
}

#endif
