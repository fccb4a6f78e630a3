#include "launcher/cli/report/report.h"

#include <string.h>
#include <sys/stat.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/learn/learn.h"
#include "launcher/cli/report/fleet.h"
#include "runtime/telemetry/document.h"
#include "topo/base/file.h"

struct options {
    const char *input, *svg, *prometheus;
    char **many; /* the operands, if they are several or a folder */
    bool json;
};

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return path && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int parse_options(struct options *options, int argc, char **argv)
{
    const struct flag flags[] = {
        {"json", 0, NULL, "print JSON; \"stragglers\" lists them, worst first",
         AS_SWITCH(&options->json)},
        {"svg", 0, "FILE", "also draw a heat map", AS_TEXT(&options->svg)},
        {"prometheus", 0, "FILE", "also write metrics; a FILE of - prints only those",
         AS_TEXT(&options->prometheus)},
        {0},
    };
    const struct syntax syntax = {
        "report",
        "FILE...|FOLDER [OPTION...]",
        .about =
            "Says who cost a job how much time: ranks that are late, and NICs and uplinks that are "
            "slow. FILE comes from srun --coll-topo=report=FILE, or from COLL_TOPO_REPORT=FILE. "
            "Given many, or a folder, it ranks the parts that are accused again and again, and "
            "prints the commands that would drain them.",
        .example = "srun -N 8 --coll-topo=report=job.json ./train\n"
                   "  coll-topo report job.json --svg job.svg",
        .flags = {flags},
    };
    char **operands;
    int status = flags_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    if (!operands[0])
        return cli_usage_error("report", "name a report file, several, or a folder");
    struct stat first;
    options->input = operands[0];
    if (operands[1] || (stat(operands[0], &first) == 0 && S_ISDIR(first.st_mode)))
        options->many = operands;
    if (options->many && (options->svg || options->prometheus))
        return cli_usage_error("report", "--svg and --prometheus take one report file");
    if (options->json + cli_is_standard_stream(options->svg) +
            cli_is_standard_stream(options->prometheus) >
        1)
        return cli_usage_error("report", "only one form can go to the standard output");
    if (is_same_file(options->svg, options->input) ||
        is_same_file(options->prometheus, options->input))
        return cli_usage_error("report", "that would overwrite the report, %s", options->input);
    return GO_ON;
}

static int print_json(FILE *out, const void *data)
{
    struct diagnosis diagnosis = *(const struct diagnosis *)data;
    diagnosis.next_run = learn_describe_next_run(diagnosis.report);
    int result = diagnosis.next_run ? document_print(out, &diagnosis) : -1;
    json_decref(diagnosis.next_run);
    return result;
}

struct named_diagnosis {
    const struct diagnosis *diagnosis;
    const char *path;
};

static int print_words(FILE *out, const void *data)
{
    const struct named_diagnosis *named = data;
    if (words_print(out, named->diagnosis) < 0)
        return -1;
    return learn_print_next_run(out, named->diagnosis->report, named->path);
}

static int show(const struct diagnosis *diagnosis, const struct options *options,
                struct error *error)
{
    if (options->svg && file_write(options->svg, heat_map_print, diagnosis, error) < 0)
        return -1;
    if (options->prometheus &&
        file_write(options->prometheus, prometheus_print, diagnosis, error) < 0)
        return -1;
    if (cli_is_standard_stream(options->svg) || cli_is_standard_stream(options->prometheus))
        return 0;
    if (options->json)
        return file_write("-", print_json, diagnosis, error);
    return file_write("-", print_words, &(struct named_diagnosis){diagnosis, options->input},
                      error);
}

static int rank_many(const struct options *options)
{
    struct fleet fleet = {0};
    struct error error;
    int result = 0;
    for (char **path = options->many; *path && result == 0; path++)
        result = fleet_add_path(&fleet, *path) < 0 ? error_no_memory(&error) : 0;
    fleet_sort(&fleet);
    if (result == 0 && fleet.reports == 0)
        result = error_set(&error, "found no report; in a folder, their names must end in .json");
    if (result == 0)
        result =
            file_write("-", options->json ? fleet_print_json : fleet_print_words, &fleet, &error);
    fleet_release(&fleet);
    return result < 0 ? cli_fail(&error) : EXIT_FINE;
}

int command_report(int argc, char **argv)
{
    struct options options = {0};
    int status = parse_options(&options, argc, argv);
    if (status != GO_ON)
        return status;
    if (options.many)
        return rank_many(&options);
    struct error error;
    struct report report;
    if (report_read(&report, options.input, &error) < 0)
        return cli_fail(&error);
    struct diagnosis diagnosis;
    int result = diagnosis_init(&diagnosis, &report) < 0 ? error_no_memory(&error)
                                                         : show(&diagnosis, &options, &error);
    diagnosis_release(&diagnosis);
    report_release(&report);
    return result < 0 ? cli_fail(&error) : EXIT_FINE;
}
