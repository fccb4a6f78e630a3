/* rocm-smi --showtopo: matrices of weights, hops and link types, and then NUMA nodes. The PCI
 * addresses of --showbus are taken too.
 *
 *   ======== Link Type between two GPUs ========
 *          GPU0         GPU1
 *   GPU0   0            XGMI
 *   GPU1   XGMI         0
 *   ======== Numa Nodes ========
 *   GPU[0]    : (Topology) Numa Node: 0
 */
#include <ctype.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/read/readers.h"

struct reader {
    struct draft *draft;
    struct lines lines;
    int numbers[NODE_MAX_GPUS]; /* rocm-smi's, by index */
    bool has_links;             /* their matrix has been read */
    struct error *error;
};

/* The index of rocm-smi's GPU `number`, which is added if it is new. */
static int find_gpu(struct reader *reader, int number)
{
    int index = 0, count = reader->draft->node->gpu_count;
    while (index < count && reader->numbers[index] != number)
        index++;
    if (index == NODE_MAX_GPUS)
        return error_set(reader->error, "more than the limit of %d GPUs", NODE_MAX_GPUS);
    if (index == count) {
        reader->numbers[index] = number;
        draft_add_gpu(reader->draft, "", -1, NULL)->amd = true;
    }
    return index;
}

static bool scan_gpu(char **at, int *number)
{
    return scan_word(at, "GPU") && scan_number(at, 9999, number);
}

/* The next line that starts with a GPU, past any complaints of rocm-smi. NULL at a section's end.
 */
static char *next_row(struct reader *reader)
{
    for (char *line; (line = lines_next(&reader->lines)) && *line != '=';)
        if (!strncasecmp(line, "GPU", 3) && isdigit((unsigned char)line[3]))
            return line;
    return NULL;
}

static int read_link_row(struct reader *reader, char *at, const int gpus[], int count, int row,
                         bool *unknown)
{
    for (int column = 0; column < count; column++) {
        bool linked = column != row && scan_word(&at, "XGMI");
        bool unread = column != row && !linked && (scan_word(&at, "XXXX") || scan_word(&at, "N/A"));
        if (!linked && !unread && !scan_word(&at, column == row ? "0" : "PCIE"))
            return error_set(reader->error, "GPU%d's cell %d of %d is missing or out of place",
                             reader->numbers[gpus[row]], column + 1, count);
        if (linked)
            draft_link(reader->draft, gpus[row], gpus[column], 1);
        reader->draft->node->links_known |= linked;
        *unknown |= unread;
    }
    return 0;
}

/* Any matrix tells which GPUs there are. */
static int read_matrix(struct reader *reader, bool of_links)
{
    int gpus[NODE_MAX_GPUS], count = 0, number;
    char *line = next_row(reader);
    for (; line && scan_gpu(&line, &number); count++) {
        int gpu = find_gpu(reader, number);
        if (gpu < 0)
            return -1;
        if (count == NODE_MAX_GPUS)
            return error_set(reader->error, "the heading names a GPU twice");
        gpus[count] = gpu;
    }
    if (!line || count == 0 || *line)
        return error_set(reader->error, "the heading of GPU0, GPU1 and so on is missing");
    bool unknown = false;
    for (int row = 0; row < count; row++) {
        if (!(line = next_row(reader)) || !scan_gpu(&line, &number) ||
            number != reader->numbers[gpus[row]])
            return error_set(reader->error, "the row of GPU%d is missing",
                             reader->numbers[gpus[row]]);
        if (of_links && read_link_row(reader, line, gpus, count, row, &unknown) < 0)
            return -1;
    }
    reader->has_links |= of_links;
    reader->draft->node->links_known |= of_links && !unknown;
    return 0;
}

/* "Numa Affinity" is the kernel's word on the PCI device, and beats "Numa Node" unless it is -1. */
static int read_fact(struct reader *reader, char *at)
{
    int number, numa = -1;
    if (!scan_word(&at, "GPU[") || !scan_number(&at, 9999, &number) || !scan_word(&at, "]") ||
        !scan_word(&at, ":"))
        return 0;
    bool of_numa = scan_word(&at, "(Topology) Numa");
    if (!of_numa && !scan_word(&at, "PCI Bus:"))
        return 0;
    int index = find_gpu(reader, number);
    if (index < 0)
        return -1;
    struct gpu *gpu = &reader->draft->node->gpus[index];
    if (!of_numa)
        bus_id_normalise(gpu->bus_id, at);
    else if ((scan_word(&at, "Affinity:") || (gpu->numa < 0 && scan_word(&at, "Node:"))) &&
             scan_number(&at, NODE_MAX_NUMA - 1, &numa))
        gpu->numa = numa;
    return 0;
}

static int read_lines(struct reader *reader)
{
    int result = 0;
    for (char *line; result == 0 && (line = lines_next(&reader->lines));) {
        bool is_matrix = *line == '=' && strstr(line, "between two GPUs");
        bool of_links = is_matrix && strcasestr(line, "Link Type");
        if (of_links && reader->has_links) {
            draft_warn_of_another(reader->draft, reader->lines.number);
            break;
        }
        if (!is_matrix)
            result = read_fact(reader, line);
        else if (!reader->has_links)
            result = read_matrix(reader, of_links);
    }
    return result;
}

int read_rocm_smi(struct draft *draft, char *text, const char *name, struct error *error)
{
    struct reader reader = {draft, {text, 0}, .error = error};
    draft->node->nics_unstated = true;
    if (read_lines(&reader) < 0)
        return error ? error_set(error, "%s:%d: %s; paste the whole output of rocm-smi --showtopo",
                                 name, reader.lines.number, error->text)
                     : -1;
    if (!reader.has_links)
        draft_warn(draft, "it has no matrix of link types, which rocm-smi --showtopo prints");
    for (int i = 0; i < draft->node->gpu_count; i++)
        draft_add_numa(draft, draft->node->gpus[i].numa);
    return 0;
}
