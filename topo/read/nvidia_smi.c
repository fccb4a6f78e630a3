/* The matrix of `nvidia-smi topo -m`. Its alignment never survives pasting, so cells are told by
 * their words, which works even where the tabs between them were lost. */
#include <ctype.h>

#include "topo/base/array.h"
#include "topo/base/cpuset.h"
#include "topo/base/text.h"
#include "topo/read/formats.h"

#define WAY_OUT "paste the whole output of nvidia-smi topo -m"

struct cell {
    enum {
        SELF,
        NVLINK,
        PCI
    } kind;
    int value; /* links, or an enum pci_path */
};

struct reader {
    struct draft *draft;
    int gpus, columns;
    int rows; /* of GPUs, so far */
    bool has_numa_column;
    /* A matrix without NVLinks denies them only if it is known not to come from topo -mp. */
    bool pci_only, could_show_links;
    const char *cpu_lists[NODE_MAX_GPUS];
};

static bool scan_gpu(char **at, int *number)
{
    char *next = *at;
    if (!scan_word(&next, "GPU") || !isdigit((unsigned char)*next) ||
        !scan_number(&next, 9999, number))
        return false;
    *at = next;
    return true;
}

/* A name such as NIC0 or mlx5_bond_0 ends at a blank, or where the next one starts. */
static size_t name_length(const char *at)
{
    size_t length = strcspn(at, " \t");
    for (size_t i = 1; i < length; i++)
        if (isdigit((unsigned char)at[i - 1]) &&
            (!strncasecmp(at + i, "NIC", 3) || !strncasecmp(at + i, "mlx", 3) ||
             !strncasecmp(at + i, "CPU", 3)))
            return i;
    return length;
}

/* The heading of a matrix of paths, which `rest` follows. topo -p2p has the same over its own. */
static bool is_heading(char *line, char *rest)
{
    static const char *const statuses[] = {"OK", "NS", "DR", "\tU", " U "};
    char *at = line;
    if (!format_is_nvidia_smi(line) || (scan_word(&at, "GPU0") && scan_word(&at, "X")))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(statuses); i++)
        if (line_holds(rest, statuses[i]))
            return false;
    return true;
}

static void read_heading(struct reader *reader, char *at)
{
    int number;
    scan_word(&at, "4m");
    while (scan_gpu(&at, &number) && number == reader->gpus)
        reader->gpus++;
    reader->has_numa_column = strcasestr(at, "NUMA Affinity") != NULL;
    for (reader->columns = reader->gpus; *(at += strspn(at, " \t")) && !scan_word(&at, "CPU");
         reader->columns++) {
        if (reader->draft->overfull)
            break;
        struct nic *nic = draft_add_nic(reader->draft, "", -1, NULL);
        text_copy(nic->name, MIN(sizeof nic->name, name_length(at) + 1), at);
        nic->rdma = true;
        at += name_length(at);
    }
}

static bool scan_cell(char **at, struct cell *cell)
{
    *cell = (struct cell){PCI, PATH_SYS};
    if (scan_word(at, "SOC")) /* SYS in old drivers */
        return true;
    for (cell->value = PATH_PIX; cell->value <= PATH_SYS; cell->value++)
        if (scan_word(at, pci_path_name(cell->value)))
            return true;
    cell->kind = scan_word(at, "X") ? SELF : NVLINK;
    if (cell->kind == SELF)
        return true;
    if (!scan_word(at, "NV") || !isdigit((unsigned char)**at))
        return false;
    /* Without tabs, the CPU list follows the digits. The count is still right in the other half of
     * the matrix, where a cell follows it, and that half is the one used. */
    long links = strtol(*at, at, 10);
    cell->value = (int)MIN(links, UINT8_MAX);
    if (**at == '-' || **at == ',')
        *at += strlen(*at);
    return true;
}

/* Where tabs were lost, the affinities run together and cannot be told apart. */
static void read_affinity(struct reader *reader, char *at, struct gpu *gpu)
{
    char *rest, *cpus = strtok_r(at, " \t", &rest),
                *numa = cpus ? strtok_r(NULL, " \t", &rest) : NULL;
    hwloc_bitmap_t set =
        cpus && (numa || !reader->has_numa_column) ? cpuset_from_list(cpus, NODE_MAX_CPUS) : NULL;
    reader->cpu_lists[reader->rows] = set ? cpus : "";
    if (!set)
        return;
    if (reader->has_numa_column) {
        scan_number(&numa, NODE_MAX_NUMA - 1, &gpu->numa);
    } else { /* Each distinct set of CPUs is a NUMA node. */
        int same = 0;
        while (strcmp(reader->cpu_lists[same], cpus) != 0)
            same++;
        gpu->numa = same < reader->rows ? reader->draft->node->gpus[same].numa
                                        : reader->draft->node->numa_count;
    }
    draft_add_numa(reader->draft, gpu->numa);
    draft_add_cpus(reader->draft, set, gpu->numa);
    hwloc_bitmap_free(set);
}

static int read_row(struct reader *reader, char *at, struct error *error)
{
    struct draft *draft = reader->draft;
    struct gpu *gpu = draft_add_gpu(draft, "", -1, NULL);
    struct cell cell;
    for (int column = 0; column < reader->columns; column++) {
        if (!scan_cell(&at, &cell) || (cell.kind == SELF) != (column == reader->rows))
            return error_set(error, "GPU%d's cell %d of %d is missing or out of place",
                             reader->rows, column + 1, reader->columns);
        if (column >= reader->gpus)
            gpu->nic_path[column - reader->gpus] = cell.kind == PCI ? cell.value : PATH_PIX;
        else if (column < reader->rows && cell.kind == NVLINK)
            draft_link(draft, reader->rows, column, cell.value);
        draft->node->links_known |= cell.kind == NVLINK;
    }
    if (scan_cell(&at, &cell))
        return error_set(error, "GPU%d has more cells than the heading has columns", reader->rows);
    read_affinity(reader, at, gpu);
    reader->rows++;
    return 0;
}

/* The last command above the matrix, if its prompt was pasted too. */
static void read_prompt(struct reader *reader, const char *line)
{
    const char *option = strstr(line, "nvidia-smi topo");
    if (!option)
        return;
    reader->pci_only = strstr(option, " -mp") || strstr(option, " --matrix_pci");
    reader->could_show_links = strstr(option, " -m") || strstr(option, " --matrix");
}

/* "NIC0: mlx5_0", or "NV# = ...". */
static void read_legend(struct reader *reader, char *line)
{
    struct node *node = reader->draft->node;
    int number;
    reader->could_show_links |= scan_word(&line, "NV#");
    if (scan_word(&line, "NIC") && scan_number(&line, NODE_MAX_NICS, &number) &&
        scan_word(&line, ":") && number < node->nic_count && *(line += strspn(line, " \t")) &&
        !strpbrk(line, " \t") && !nic_has_device_name(&node->nics[number]))
        TEXT_COPY(node->nics[number].name, line);
}

/* The matrix has no NUMA column for NICs, but a GPU that is near one is on its node. */
static void place_nics(struct node *node)
{
    for (int nic = 0; nic < node->nic_count; nic++)
        for (int gpu = 0; gpu < node->gpu_count; gpu++)
            if (node->gpus[gpu].nic_path[nic] < PATH_SYS)
                node->nics[nic].numa = node->gpus[gpu].numa;
}

static int read_lines(struct reader *reader, struct lines *lines, struct error *error)
{
    char *line;
    while ((line = lines_next(lines)) && !is_heading(line, lines->rest))
        read_prompt(reader, line);
    if (!line)
        return error_set(error, "no heading of GPU0, GPU1 and so on stands over a matrix of paths");
    read_heading(reader, line);
    if (reader->gpus > NODE_MAX_GPUS || reader->draft->overfull)
        return error_set(error, "more than the limit of %d GPUs or %d NICs", NODE_MAX_GPUS,
                         NODE_MAX_NICS);
    while (reader->rows < reader->gpus) {
        int number;
        if ((line = lines_next(lines)) && !scan_gpu(&line, &number))
            continue;
        if (!line || number != reader->rows)
            return error_set(error, "the row of GPU%d is missing", reader->rows);
        if (read_row(reader, line, error) < 0)
            return -1;
    }
    while ((line = lines_next(lines)) && !is_heading(line, lines->rest))
        read_legend(reader, line);
    if (line)
        draft_warn_of_another(reader->draft, lines->number);
    return 0;
}

int read_nvidia_smi(struct draft *draft, char *text, const char *name, struct error *error)
{
    struct reader reader = {.draft = draft};
    struct lines lines = {text, 0};
    draft->paths_given = true;
    if (read_lines(&reader, &lines, error) < 0)
        return error ? error_set(error, "%s:%d: %s; " WAY_OUT, name, lines.number, error->text)
                     : -1;
    draft->node->links_known |= reader.could_show_links && !reader.pci_only;
    place_nics(draft->node);
    return 0;
}
