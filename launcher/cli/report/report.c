#include "launcher/cli/report/report.h"

#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

#include "launcher/cli/cli.h"
#include "runtime/report/document.h"
#include "topo/base/file.h"

struct options {
    const char *input, *svg, *prometheus;
    bool json, help;
};

static const char help[] =
    "Usage: coll-topo report FILE [OPTION...]\n"
    "\n"
    "Says who cost a job how much time: ranks that are late, and NICs and uplinks that are\n"
    "slow. FILE comes from srun --coll-topo=report=FILE, or from COLL_TOPO_REPORT=FILE.\n"
    "\n"
    "  --json             print JSON; \"stragglers\" lists them, worst first\n"
    "  --svg FILE         also draw a heat map\n"
    "  --prometheus FILE  also write metrics; a FILE of - prints only those\n"
    "\n"
    "Example:\n"
    "  srun -N 8 --coll-topo=report=job.json ./train\n"
    "  coll-topo report job.json --svg job.svg\n";

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return path && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int parse_options(struct options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},
        {"svg", required_argument, NULL, 's'},
        {"prometheus", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) >= 0;) {
        if (option == 'j')
            options->json = true;
        else if (option == 's')
            options->svg = optarg;
        else if (option == 'p')
            options->prometheus = optarg;
        else if (option == 'h')
            options->help = true;
        else
            return cli_option_error(option, argv);
    }
    if (options->help)
        return EXIT_FINE;
    if (argc - optind != 1)
        return cli_usage_error("report", "name one report file");
    options->input = argv[optind];
    if (options->json + is_standard_output(options->svg) + is_standard_output(options->prometheus) >
        1)
        return cli_usage_error("report", "only one form can go to the standard output");
    if (is_same_file(options->svg, options->input) ||
        is_same_file(options->prometheus, options->input))
        return cli_usage_error("report", "that would overwrite the report, %s", options->input);
    return EXIT_FINE;
}

static int show(const struct diagnosis *diagnosis, const struct options *options,
                struct error *error)
{
    if (options->svg && file_write(options->svg, heat_map_print, diagnosis, error) < 0)
        return -1;
    if (options->prometheus &&
        file_write(options->prometheus, prometheus_print, diagnosis, error) < 0)
        return -1;
    if (is_standard_output(options->svg) || is_standard_output(options->prometheus))
        return 0;
    return file_write("-", options->json ? document_print : words_print, diagnosis, error);
}

int command_report(int argc, char **argv)
{
    struct options options = {0};
    if (parse_options(&options, argc, argv) != EXIT_FINE)
        return EXIT_USAGE;
    if (options.help) {
        fputs(help, stdout);
        return EXIT_FINE;
    }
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
