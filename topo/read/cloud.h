/* The JSON in which clouds say where instances are. These add to a fabric that is not cabled, and
 * return 0 or -1. Errors carry no file name. */
#ifndef TOPO_READ_CLOUD_H
#define TOPO_READ_CLOUD_H

#include "topo/fabric/build.h"

struct cloud {
    struct builder *builder;
    int switches;    /* so far */
    int placed;      /* instances */
    bool more_pages; /* the last value said that another follows */
};

/* aws ec2 describe-instance-topology, or gcloud compute instances list or describe. */
bool cloud_lists_places(const json_t *value);
int cloud_read_places(struct cloud *cloud, const json_t *value, struct error *error);

/* aws ec2 describe-instances, for the instances' host names. */
bool cloud_lists_names(const json_t *value);
void cloud_read_names(struct cloud *cloud, const json_t *value);

#endif
