#include "launcher/cli/report/fleet.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "topo/base/array.h"

/* A report knows a leaf only by the job's hosts on it, so uplinks that share a host are one. */
static json_t *hosts_of(const struct report *report, const struct part *part)
{
    json_t *hosts = json_object();
    json_object_set_new(hosts, part->record->host, json_true());
    for (size_t i = 0; part->kind == PART_UPLINK && i < report->count; i++)
        if (report->records[i].leaf == part->record->leaf)
            json_object_set_new(hosts, report->records[i].host, json_true());
    return hosts;
}

/* Rails are numbered within a job, so a NIC goes by its name where it has one. */
static bool is_same(const struct offender *a, const struct offender *b)
{
    const char *host;
    json_t *unused;
    bool by_name = a->kind == PART_NIC && a->nic[0] && b->nic[0];
    if (a->kind != b->kind || (by_name ? strcmp(a->nic, b->nic) != 0 : a->rail != b->rail))
        return false;
    json_object_foreach (a->hosts, host, unused)
        if (json_object_get(b->hosts, host))
            return true;
    return false;
}

static void offender_release(struct offender *offender)
{
    json_decref(offender->hosts);
    json_decref(offender->jobs);
}

static int add_offender(struct fleet *fleet, struct offender fresh)
{
    int result = fresh.hosts && fresh.jobs ? 0 : -1;
    for (size_t i = fleet->count; i-- > 0 && result == 0;) {
        struct offender *old = &fleet->offenders[i];
        if (!is_same(&fresh, old))
            continue;
        const char *job;
        json_t *is_sure;
        json_object_foreach (old->jobs, job, is_sure)
            if (!json_is_true(json_object_get(fresh.jobs, job)))
                result |= json_object_set(fresh.jobs, job, is_sure);
        result |= json_object_update(fresh.hosts, old->hosts);
        fresh.cost += old->cost;
        offender_release(old);
        *old = fleet->offenders[--fleet->count];
    }
    if (result < 0 || ARRAY_RESERVE(&fleet->offenders, &fleet->capacity, fleet->count + 1) < 0) {
        offender_release(&fresh);
        return -1;
    }
    fleet->offenders[fleet->count++] = fresh;
    return 0;
}

static int add_straggler(struct fleet *fleet, const struct report *report,
                         const struct straggler *straggler, const char *job)
{
    int result = 0;
    for (int i = -1; i < straggler->rival_count && result == 0; i++) {
        const struct part *part = i < 0 ? &straggler->part : &straggler->rivals[i];
        struct offender fresh = {part->kind, part->rail, .hosts = hosts_of(report, part),
                                 .jobs = json_pack("{sb}", job, straggler->rival_count == 0),
                                 .cost = straggler->cost};
        struct link rails[MAX_RAILS];
        records_sum_rails(part->record, 1, rails);
        if (part->kind == PART_NIC)
            memcpy(fresh.nic, rails[part->rail].nic, sizeof fresh.nic);
        result = add_offender(fleet, fresh);
    }
    return result;
}

static int note_hosts(struct fleet *fleet, const struct report *report, const char *job)
{
    int result = 0;
    for (size_t i = 0; i < report->count && result == 0; i++) {
        const char *host = report->records[i].host;
        if (!json_object_get(fleet->jobs_of, host))
            result = json_object_set_new(fleet->jobs_of, host, json_object());
        result |= json_object_set_new(json_object_get(fleet->jobs_of, host), job, json_true());
    }
    return result;
}

/* A copy of a report counts once, and so do the steps of one job, which share a program. */
static int add_report(struct fleet *fleet, const struct report *report)
{
    char key[2 * RECORD_NAME_SIZE], job[sizeof key];
    snprintf(key, sizeof key, "%s %" PRId64 " %d", report->job, report->written_ms,
             report->count ? report->records->pid : 0);
    snprintf(job, sizeof job, "%.*s", (int)strcspn(report->job[0] ? report->job : key, "."),
             report->job[0] ? report->job : key);
    if (json_object_get(fleet->seen, key))
        return 0;
    fleet->reports++;
    struct diagnosis diagnosis;
    int result = diagnosis_init(&diagnosis, report) |
                 json_object_set_new(fleet->seen, key, json_true()) |
                 note_hosts(fleet, report, job);
    for (size_t i = 0; i < diagnosis.count && result == 0; i++)
        result = add_straggler(fleet, report, &diagnosis.stragglers[i], job);
    diagnosis_release(&diagnosis);
    return result;
}

static int skip(struct fleet *fleet, const struct error *error)
{
    say("skipped %s", error->text);
    fleet->skipped++;
    return 0;
}

static int add_file(struct fleet *fleet, const char *path)
{
    struct report report;
    struct error error;
    if (report_read(&report, path, &error) < 0)
        return skip(fleet, &error);
    int result = add_report(fleet, &report);
    report_release(&report);
    return result;
}

static int is_report_name(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD) == 0;
}

/* Users may write to the folder, so whatever is not a plain file is passed over. */
static int add_folder(struct fleet *fleet, const char *folder)
{
    struct dirent **entries;
    struct error error;
    int count = scandir(folder, &entries, is_report_name, versionsort), result = 0;
    if (count < 0) {
        error_format(&error, "%s: %s", folder, strerror(errno));
        return skip(fleet, &error);
    }
    for (int i = 0; i < count; i++) {
        char *path = NULL;
        struct stat status;
        if (result < 0 || asprintf(&path, "%s/%s", folder, entries[i]->d_name) < 0) {
            result = -1;
        } else {
            if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
                result = add_file(fleet, path);
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return result;
}

int fleet_add_path(struct fleet *fleet, const char *path)
{
    struct stat status;
    if (!fleet->seen && (!(fleet->seen = json_object()) || !(fleet->jobs_of = json_object())))
        return -1;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? add_folder(fleet, path)
                                                               : add_file(fleet, path);
}

static int worst_first(const void *left, const void *right)
{
    const struct offender *a = left, *b = right;
    size_t jobs_a = json_object_size(a->jobs), jobs_b = json_object_size(b->jobs);
    if (jobs_a != jobs_b)
        return jobs_a > jobs_b ? -1 : 1;
    return (a->cost < b->cost) - (a->cost > b->cost);
}

void fleet_sort(struct fleet *fleet)
{
    if (fleet->count)
        qsort(fleet->offenders, fleet->count, sizeof *fleet->offenders, worst_first);
}

void fleet_release(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        offender_release(&fleet->offenders[i]);
    free(fleet->offenders);
    json_decref(fleet->seen);
    json_decref(fleet->jobs_of);
}
