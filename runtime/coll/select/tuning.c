#include "runtime/coll/select/tuning.h"

#include <string.h>
#include <sys/stat.h>

#include "topo/base/file.h"

#define TUNING_VERSION 1
#define TUNING_FILE_LIMIT ((size_t)1 << 20)

#define LATENCY_KEY "latency_us"
#define BANDWIDTH_KEY "gb_per_s"
#define UNTUNED_KEY "keep_defaults"
#define MPI_KEY "mpi"

/* Wide enough for any machine, and narrow enough that the model's arithmetic stays finite. */
#define LEAST_FIGURE 1e-6
#define MOST_FIGURE 1e9

static int read_figure(const json_t *level, const char *key, double *figure, struct error *error)
{
    const json_t *value = json_object_get(level, key);
    *figure = json_number_value(value);
    if (!value)
        return error_set(error, "\"%s\" is missing", key);
    if (*figure < LEAST_FIGURE || *figure > MOST_FIGURE)
        return error_set(error, "\"%s\" must be a number from %g to %g", key, LEAST_FIGURE,
                         MOST_FIGURE);
    return 0;
}

static int read_level(json_t *level, struct level_cost *cost, struct error *error)
{
    const char *key;
    json_t *value;
    double latency, bandwidth;
    if (!json_is_object(level))
        return error_set(error,
                         "expected an object with \"" LATENCY_KEY "\" and \"" BANDWIDTH_KEY "\"");
    json_object_foreach (level, key, value)
        if (strcmp(key, LATENCY_KEY) != 0 && strcmp(key, BANDWIDTH_KEY) != 0)
            return error_set(
                error, "unknown key \"%.40s\"; use \"" LATENCY_KEY "\" and \"" BANDWIDTH_KEY "\"",
                key);
    if (read_figure(level, LATENCY_KEY, &latency, error) < 0 ||
        read_figure(level, BANDWIDTH_KEY, &bandwidth, error) < 0)
        return -1;
    *cost = (struct level_cost){latency * 1e-6, 1 / (bandwidth * 1e9)};
    return 0;
}

/* SEND_RECV if there is none. */
static enum collective find_collective(const char *name)
{
    enum collective collective = 0;
    while (collective < SEND_RECV && !(name && strcmp(name, collective_name(collective)) == 0))
        collective++;
    return collective;
}

static int read_serve_from(json_t *sizes, struct mpi_tuning *tuning, struct error *error)
{
    const char *name;
    json_t *bytes;
    if (!json_is_object(sizes))
        return error_set(error, "\"serve_from\" must map operations to numbers of bytes");
    json_object_foreach (sizes, name, bytes) {
        enum collective collective = find_collective(name);
        if (collective == SEND_RECV)
            return error_set(error, "\"%.40s\" is not an operation, such as \"allreduce\"", name);
        if (!json_is_number(bytes) || json_number_value(bytes) < 0 ||
            json_number_value(bytes) > 1e18)
            return error_set(error, "\"%s\" must be a number of bytes from 0 to 1e18", name);
        tuning->named |= 1U << collective;
        tuning->serve_from[collective] = (int64_t)json_number_value(bytes);
    }
    return 0;
}

static int read_mpi(json_t *object, struct mpi_tuning *tuning, struct error *error)
{
    const char *key;
    json_t *value;
    if (object && !json_is_object(object))
        return error_set(error, "expected an object with \"transport\" or \"serve_from\"");
    json_object_foreach (object, key, value) {
        if (strcmp(key, "serve_from") == 0) {
            if (read_serve_from(value, tuning, error) < 0)
                return -1;
        } else if (strcmp(key, "transport") != 0) {
            return error_set(error, "unknown key \"%.40s\"; use \"transport\" and \"serve_from\"",
                             key);
        } else if (!json_is_string(value) ||
                   json_string_length(value) >= sizeof tuning->transport) {
            return error_set(error, "\"transport\" must name one, such as \"verbs\"");
        } else {
            memcpy(tuning->transport, json_string_value(value), json_string_length(value) + 1);
        }
    }
    return 0;
}

static int read_untuned(const json_t *names, unsigned *untuned, struct error *error)
{
    if (names && !json_is_array(names))
        return error_set(error, "expected a list of operations");
    for (size_t i = 0; i < json_array_size(names); i++) {
        enum collective collective = find_collective(json_string_value(json_array_get(names, i)));
        if (collective == SEND_RECV)
            return error_set(error, "entry %zu is not an operation, such as \"allreduce\"", i + 1);
        *untuned |= 1U << collective_scheduled_as(collective);
    }
    return 0;
}

static int read_levels(json_t *root, struct selection *selection, struct error *error)
{
    const char *key;
    json_t *value = json_object_get(root, "version");
    if (!json_is_number(value))
        return error_set(error, "not a tuning file: it has no \"version\" number; "
                                "`coll-topo bench --tune` writes one");
    if (json_number_value(value) != TUNING_VERSION)
        return error_set(error, "version %g, but this coll-topo reads version %d",
                         json_number_value(value), TUNING_VERSION);
    json_object_foreach (root, key, value) {
        bool node = strcmp(key, "node") == 0;
        if (strcmp(key, "version") == 0 || strcmp(key, UNTUNED_KEY) == 0 ||
            strcmp(key, MPI_KEY) == 0)
            continue;
        if (!node && strcmp(key, "rail") != 0)
            return error_set(error,
                             "unknown key \"%.40s\"; use \"node\", \"rail\", \"" MPI_KEY
                             "\" and \"" UNTUNED_KEY "\"",
                             key);
        if (read_level(value, node ? &selection->node : &selection->rail, error) < 0)
            return error_prefix(error, "in \"%s\": ", key);
    }
    if (read_untuned(json_object_get(root, UNTUNED_KEY), &selection->untuned, error) < 0)
        return error_prefix(error, "in \"" UNTUNED_KEY "\": ");
    if (read_mpi(json_object_get(root, MPI_KEY), &selection->under_mpi, error) < 0)
        return error_prefix(error, "in \"" MPI_KEY "\": ");
    return 0;
}

int tuning_read(const char *path, struct selection *selection, struct error *error)
{
    json_t *root = file_read_json(path, TUNING_FILE_LIMIT, error);
    if (!root)
        return -1;
    struct selection tuned = *selection;
    int result = read_levels(root, &tuned, error);
    json_decref(root);
    if (result < 0)
        return error_prefix(error, "%s: ", path);
    *selection = tuned;
    return 0;
}

static int add_level(json_t *root, const char *name, const struct level_cost *cost,
                     struct error *error)
{
    if (!cost)
        return 0;
    double latency = cost->alpha * 1e6, bandwidth = 1e-9 / cost->beta;
    if (!(latency >= LEAST_FIGURE && latency <= MOST_FIGURE && bandwidth >= LEAST_FIGURE &&
          bandwidth <= MOST_FIGURE))
        return error_set(error, "%g us and %g GB/s cannot be right for the %s level; measure again",
                         latency, bandwidth, name);
    json_t *level = json_pack("{s:f, s:f}", LATENCY_KEY, latency, BANDWIDTH_KEY, bandwidth);
    return json_object_set_new(root, name, level) < 0 ? error_no_memory(error) : 0;
}

static int add_untuned(json_t *root, unsigned untuned, struct error *error)
{
    if (untuned && json_object_set_new(root, UNTUNED_KEY, json_array()) < 0)
        return error_no_memory(error);
    for (enum collective collective = 0; collective < SEND_RECV; collective++)
        if (untuned >> collective & 1 &&
            json_array_append_new(json_object_get(root, UNTUNED_KEY),
                                  json_string(collective_name(collective))) < 0)
            return error_no_memory(error);
    return 0;
}

/* An admin wrote that part, so it outlives new measurements. */
static int keep_mpi(json_t *root, const char *path, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    json_t *old = exists ? file_read_json(path, TUNING_FILE_LIMIT, NULL) : NULL;
    json_t *mpi = json_object_get(old, MPI_KEY);
    int result = mpi && json_object_set(root, MPI_KEY, mpi) < 0 ? error_no_memory(error) : 0;
    json_decref(old);
    return result;
}

int tuning_write(const char *path, const struct level_cost *node, const struct level_cost *rail,
                 unsigned untuned, struct error *error)
{
    json_t *root = json_pack("{s:i}", "version", TUNING_VERSION);
    if (!root)
        return error_no_memory(error);
    int result = -1;
    if (add_level(root, "node", node, error) == 0 && add_level(root, "rail", rail, error) == 0 &&
        add_untuned(root, untuned, error) == 0 && keep_mpi(root, path, error) == 0)
        result = file_write_json(path, root, error);
    json_decref(root);
    return result;
}
