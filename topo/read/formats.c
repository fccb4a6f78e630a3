#include "topo/read/formats.h"

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/read/prefix.h"

#define MAX_PREFIXES 6

static bool is_ibnetdiscover(char *line)
{
    int ports;
    return scan_word(&line, "vendid=") ||
           ((scan_word(&line, "Switch") || scan_word(&line, "Ca")) &&
            scan_number(&line, 9999, &ports) && scan_word(&line, "\""));
}

static bool is_ibnetdiscover_ports(char *line)
{
    int number;
    return (scan_word(&line, "SW") || scan_word(&line, "CA")) &&
           scan_number(&line, 1 << 24, &number) && scan_number(&line, 9999, &number) &&
           scan_word(&line, "0x");
}

static bool is_iblinkinfo(char *line)
{
    if (scan_word(&line, "0x"))
        return line_holds(line, "==(");
    if (!scan_word(&line, "CA:") && !scan_word(&line, "Switch: 0x") &&
        !scan_word(&line, "Switch 0x"))
        return false;
    return line_holds(line_after(line), "==(");
}

char *format_included_path(char *line)
{
    if (!scan_word(&line, "Include") || (*line != ' ' && *line != '\t'))
        return NULL;
    line += strspn(line, " \t");
    const char *end = line + strcspn(line, " \t\n#");
    return end > line && strchr("\n#", end[strspn(end, " \t")]) ? line : NULL;
}

bool format_is_slurm_conf(char *line)
{
    static const char *const keys[] = {"SwitchName",      "BlockName", "BlockSizes",
                                       "AggregatedBlock", "RingName",  "TorusName"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (scan_word(&line, keys[i]))
            return scan_word(&line, "=");
    return format_included_path(line) != NULL;
}

static bool is_slurm_yaml(char *line)
{
    scan_word(&line, "-");
    return scan_word(&line, "topology:") || scan_word(&line, "cluster_default:");
}

static bool starts_element(char *line, const char *tag)
{
    if (scan_word(&line, "<?xml") || scan_word(&line, "<!DOCTYPE"))
        return line_holds(line, tag);
    return scan_word(&line, tag) && strchr(" \t\n>", *line);
}

static bool is_hwloc_xml(char *line)
{
    return starts_element(line, "<topology");
}

static bool is_nccl_xml(char *line)
{
    return starts_element(line, "<system");
}

/* The heading, or where that is lost the first row; not a sentence about GPU0. */
bool format_is_nvidia_smi(char *line)
{
    scan_word(&line, "4m"); /* the rest of the code that underlines the heading */
    return scan_word(&line, "GPU0") &&
           (scan_word(&line, "GPU1") || scan_word(&line, "NIC0") || scan_word(&line, "mlx") ||
            scan_word(&line, "X ") || scan_word(&line, "X\t") || line_holds(line, "CPU Affinity"));
}

static bool is_rocm_smi(char *line)
{
    if (scan_word(&line, "=="))
        return line_holds(line, "between two GPUs");
    return scan_word(&line, "GPU[") && line_holds(line, "(Topology)");
}

bool format_is_json(char *line)
{
    if (scan_word(&line, "[") && *(line += strspn(line, " \t")) == '\n')
        return true;
    return scan_word(&line, "{") && strchr("\"}\n", line[strspn(line, " \t")]);
}

static const struct format formats[] = {
    {"ibnetdiscover", is_ibnetdiscover, .read_fabric = read_ibnetdiscover},
    {"ibnetdiscover -p", is_ibnetdiscover_ports, .read_fabric = read_ibnetdiscover_ports},
    {"iblinkinfo", is_iblinkinfo, .read_fabric = read_iblinkinfo},
    /* A mistyped first line must be reported, not taken for a banner. */
    {"Slurm topology", format_is_slurm_conf, true, .read_fabric = read_slurm_conf},
    {"topology.yaml", is_slurm_yaml, .read_fabric = read_slurm_yaml},
    {"hwloc XML", is_hwloc_xml, true, .read_node = read_hwloc_xml},
    {"NCCL XML", is_nccl_xml, true, .read_several = read_nccl_xml},
    {"nvidia-smi topo -m", format_is_nvidia_smi, true, .read_node = read_nvidia_smi},
    {"rocm-smi --showtopo", is_rocm_smi, true, .read_node = read_rocm_smi},
    {"names of instances", format_is_instance_names, true, .read_fabric = read_instance_names},
    {"JSON", format_is_json, .read_several = read_json},
};

static const struct format *format_at(char *line)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (formats[i].starts_at(line))
            return &formats[i];
    return NULL;
}

static int prefix_depth_at(char *line)
{
    for (int depth = 1; depth <= MAX_PREFIXES && (line = prefix_skip(line)); depth++)
        if (format_at(line))
            return depth;
    return 0;
}

const struct format *format_detect(char **text)
{
    size_t lines = 0;
    for (char *line = *text; *line; line = line_after(line), lines++) {
        const struct format *format = format_at(line);
        /* A heading that has lost the prefixes of its rows. JSON's keys only look like prefixes. */
        if (format && format->read_node && prefix_depth_at(line_after(line)))
            return NULL;
        if (format && !format->keeps_banner)
            *text = memset(line - lines, '\n', lines);
        if (format)
            return format;
    }
    return NULL;
}

int format_prefix_depth(char *text)
{
    int depth = 0;
    for (; *text && !depth; text = line_after(text))
        depth = prefix_depth_at(text);
    return depth;
}
