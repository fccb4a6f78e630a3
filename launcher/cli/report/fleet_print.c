#include "launcher/cli/report/fleet.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

#define OFFENDERS_SHOWN 30
#define HOSTS_NAMED 8

static const char *const kinds[] = {"host", "nic", "uplink"};

/* Its hosts in order, ending with NULL. The caller frees the list. NULL without memory. */
static const char **list_hosts(const struct offender *offender)
{
    const char *host, **hosts = calloc(json_object_size(offender->hosts) + 1, sizeof *hosts);
    size_t count = 0;
    json_t *unused;
    if (!hosts)
        return NULL;
    json_object_foreach (offender->hosts, host, unused)
        hosts[count++] = host;
    qsort(hosts, count, sizeof *hosts, host_names_compare);
    return hosts;
}

static size_t count_jobs_seen(const struct fleet *fleet, const char **hosts)
{
    json_t *jobs = json_object();
    for (; *hosts; hosts++)
        json_object_update(jobs, json_object_get(fleet->jobs_of, *hosts));
    size_t count = json_object_size(jobs);
    json_decref(jobs);
    return count;
}

static size_t count_sure_jobs(const struct offender *offender)
{
    const char *job;
    json_t *is_sure;
    size_t count = 0;
    json_object_foreach (offender->jobs, job, is_sure)
        count += json_is_true(is_sure);
    return count;
}

/* A rank that was late in each of several jobs may have more work, on any host. NULL if none. */
static const char *constant_rank(const struct offender *offender)
{
    const char *rank;
    json_t *jobs;
    json_object_foreach (offender->ranks, rank, jobs)
        if (json_object_size(jobs) >= MAX(REPEATED, json_object_size(offender->jobs)))
            return rank;
    return NULL;
}

/* Reports come from users, and an administrator will paste the command. */
static bool is_plain_name(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return *name && *name != '-' && !name[strspn(name, plain)] && strcasecmp(name, "ALL") != 0;
}

/* NULL if it has not earned one. */
static json_t *drain_command(const struct offender *offender, const char **hosts)
{
    size_t jobs = count_sure_jobs(offender), length;
    char *names = NULL;
    FILE *out =
        jobs >= REPEATED && !constant_rank(offender) ? open_memstream(&names, &length) : NULL;
    if (!out)
        return NULL;
    bool is_safe = true;
    for (const char **host = hosts; *host; host++) {
        is_safe &= is_plain_name(*host);
        fprintf(out, "%s%s", host == hosts ? "" : ",", *host);
    }
    char reason[128] = "late ranks";
    if (offender->kind == PART_NIC && is_plain_name(offender->nic))
        snprintf(reason, sizeof reason, "slow NIC %s", offender->nic);
    else if (offender->kind != PART_RANK)
        snprintf(reason, sizeof reason, "slow %s on rail %d", kinds[offender->kind],
                 offender->rail);
    json_t *command =
        fclose(out) == 0 && is_safe
            ? json_sprintf(
                  "scontrol update NodeName=%s State=DRAIN Reason='coll-topo: %s in %zu jobs'",
                  names, reason, jobs)
            : NULL;
    free(names);
    return command;
}

static struct phrase describe(const struct offender *offender, const char **hosts)
{
    struct phrase phrase = {""};
    if (offender->kind == PART_NIC)
        phrase_append(&phrase, "NIC %s%sof ", offender->nic, offender->nic[0] ? " " : "");
    else
        phrase_append(&phrase,
                      offender->kind == PART_RANK ? "host " : "the uplink of the leaf with ");
    for (size_t i = 0; hosts[i] && i <= HOSTS_NAMED; i++)
        phrase_append(&phrase, "%s%s", i ? ", " : "", i < HOSTS_NAMED ? hosts[i] : "...");
    if (constant_rank(offender))
        phrase_append(&phrase, " (always rank %s, so it may be the program)",
                      constant_rank(offender));
    else if (offender->kind == PART_RANK)
        phrase_append(&phrase, " (late ranks)");
    else
        phrase_append(&phrase, " (rail %d)", offender->rail);
    return phrase;
}

static json_t *offender_to_json(const struct fleet *fleet, const struct offender *offender)
{
    const char **hosts = list_hosts(offender);
    if (!hosts)
        return NULL;
    json_t *names = json_array();
    for (size_t i = 0; hosts[i]; i++)
        json_array_append_new(names, json_string(hosts[i]));
    struct phrase text = describe(offender, hosts);
    json_t *entry =
        json_pack("{ss so so* ss* sI sI sf ss so*}", "part", kinds[offender->kind], "hosts", names,
                  "rail", offender->kind == PART_RANK ? NULL : json_integer(offender->rail), "nic",
                  offender->nic[0] ? offender->nic : NULL, "jobs_accused",
                  (json_int_t)json_object_size(offender->jobs), "jobs_seen",
                  (json_int_t)count_jobs_seen(fleet, hosts), "cost_seconds", offender->cost, "text",
                  text.text, "drain", drain_command(offender, hosts));
    free(hosts);
    return entry;
}

static json_t *list_offenders(const struct fleet *fleet)
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < fleet->count; i++) {
        if (json_array_append_new(list, offender_to_json(fleet, &fleet->offenders[i])) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

int fleet_print_json(FILE *out, const void *data)
{
    const struct fleet *fleet = data;
    json_t *document =
        json_pack("{si sI sI so}", "version", REPORT_VERSION, "reports", (json_int_t)fleet->reports,
                  "skipped", (json_int_t)fleet->skipped, "accused", list_offenders(fleet));
    int result = document ? json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) : -1;
    fputc('\n', out);
    json_decref(document);
    return result;
}

int fleet_print_words(FILE *out, const void *data)
{
    const struct fleet *fleet = data;
    json_t *entry, *list = list_offenders(fleet);
    size_t index, commands = 0;
    if (!list)
        return -1;
    fprintf(out, "%zu report%s", fleet->reports, fleet->reports == 1 ? "" : "s");
    if (fleet->count)
        fprintf(out, ". Accused most often:\n\n%12s %10s  part\n", "jobs", "cost");
    else
        fputs(", and nothing is accused.\n", out);
    for (index = 0; index < MIN(fleet->count, OFFENDERS_SHOWN); index++) {
        char jobs[48];
        entry = json_array_get(list, index);
        snprintf(jobs, sizeof jobs, "%zu of %" JSON_INTEGER_FORMAT,
                 json_object_size(fleet->offenders[index].jobs),
                 json_integer_value(json_object_get(entry, "jobs_seen")));
        fprintf(out, "%12s %10s  %s\n", jobs, seconds_figure(fleet->offenders[index].cost).text,
                json_string_value(json_object_get(entry, "text")));
    }
    if (fleet->count > OFFENDERS_SHOWN)
        fprintf(out, "and %zu more, which --json lists\n", fleet->count - OFFENDERS_SHOWN);
    json_array_foreach (list, index, entry) {
        const char *command = json_string_value(json_object_get(entry, "drain"));
        if (command)
            fprintf(out, "%s  %s\n", commands++ ? "" : "\nTo drain them, run:\n", command);
    }
    json_decref(list);
    return 0;
}
