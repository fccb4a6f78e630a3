#include "launcher/cli/learn/learn.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

int learn_read_traffic(struct matrix *traffic, const char *path, struct error *error)
{
    json_t *document = file_read_json(path, 1 << 29, error), *record, *pair;
    struct matrix_flow *flows = NULL;
    size_t count = 0, capacity = 0, i, j;
    if (!document)
        return -1;
    json_array_foreach (json_object_get(document, "ranks"), i, record)
        json_array_foreach (json_object_get(record, "sent"), j, pair) {
            if (ARRAY_RESERVE(&flows, &capacity, count + 1) < 0)
                return -1;
            flows[count++] = (struct matrix_flow){i, json_integer_value(json_array_get(pair, 0)),
                                                  json_number_value(json_array_get(pair, 1))};
        }
    return matrix_init(traffic, json_array_size(json_object_get(document, "ranks")), flows, count);
}
