#include "topo/fabric/rate.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "topo/base/array.h"

/* Data rates, which up to QDR are a fifth below the signalling rates. */
static const struct {
    const char *name;
    uint32_t lane_mbit;
} speeds[] = {
    {"SDR", 2000},  {"DDR", 4000},  {"QDR", 8000},   {"FDR10", 10000}, {"FDR", 14000},
    {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000},
};

struct link_rate rate_of(int lanes, const char *speed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(speeds); i++) {
        if ((*speed & ~0x20) != *speeds[i].name)
            continue;
        size_t length = strlen(speeds[i].name);
        if (!strncasecmp(speed, speeds[i].name, length) && !isalnum((unsigned char)speed[length]))
            return (struct link_rate){speeds[i].lane_mbit * lanes, (uint8_t)lanes};
    }
    return (struct link_rate){0};
}

struct rate_text rate_name(struct link_rate rate)
{
    struct rate_text name = bandwidth_name(rate.mbit);
    for (size_t i = 0; i < ARRAY_LENGTH(speeds); i++)
        if (rate.lanes && speeds[i].lane_mbit * rate.lanes == rate.mbit)
            snprintf(name.text, sizeof name.text, "%dx%s", rate.lanes, speeds[i].name);
    return name;
}

struct rate_text bandwidth_name(double mbit)
{
    struct rate_text name;
    if (mbit >= 1e6)
        snprintf(name.text, sizeof name.text, "%.1f Tbit/s", mbit / 1e6);
    else
        snprintf(name.text, sizeof name.text, "%.4g Gbit/s", mbit / 1e3);
    return name;
}
