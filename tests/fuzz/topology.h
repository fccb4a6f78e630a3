/* Runs a reader, and then everything that coll-topo does with what was read. */
#ifndef TESTS_FUZZ_TOPOLOGY_H
#define TESTS_FUZZ_TOPOLOGY_H

#include "tests/fuzz/fuzz.h"
#include "topo/base/text.h"
#include "topo/check/check.h"
#include "topo/read/readers.h"
#include "topo/show/show.h"

static inline FILE *nowhere(void)
{
    static FILE *out;
    return out ? out : (out = fopen("/dev/null", "w"));
}

static inline void use_fabric(struct fabric *fabric)
{
    struct findings findings = {0};
    int grouped = 0;
    for (int i = 0; i < fabric->host_count; i++) {
        assert(fabric_find_host(fabric, fabric->hosts[i].name) == i);
        int first = fabric->hosts[0].group, own = fabric->hosts[i].group;
        assert(fabric_group_tiers(fabric, first, own) == fabric_group_tiers(fabric, own, first));
        grouped += fabric->hosts[i].group >= 0;
    }
    for (int i = 0; i < fabric->group_count; i++)
        grouped -= fabric->groups[i].host_count;
    assert(grouped == 0);
    if (fabric->host_count < 1000) {
        struct fabric *twice = fabric_merge((const struct fabric *[]){fabric, fabric}, 2, NULL);
        if (twice)
            check_against_slurm(twice, fabric, &findings);
        assert(fabric_print(fabric, nowhere()) == 0 && fabric_draw(fabric, nowhere()) == 0);
        assert(fabric_export_tree(fabric, nowhere()) == 0 &&
               fabric_export_blocks(fabric, nowhere()) == 0);
        assert(fabric_write_json(fabric, "/dev/null", NULL) == 0);
        fabric_destroy(twice);
    }
    findings_clear(&findings);
    fabric_destroy(fabric);
}

static inline void use_node(struct node *node)
{
    json_t *json = node_to_summarised_json(node);
    struct node *copy = node_from_json(json, NULL);
    struct findings findings = {0};
    assert(copy && copy->gpu_count == node->gpu_count && copy->domain_count == node->domain_count);
    node_print(node, nowhere());
    assert(node_draw(node, nowhere()) == 0);
    node_apply_override(copy, node);
    node_keep_gpus(copy, 0x5555);
    check_nodes((const struct node *[]){node, copy, node}, 3, &findings);
    findings_clear(&findings);
    json_decref(json);
    node_destroy(copy);
    node_destroy(node);
}

static inline int fuzz_fabric(struct fabric *(*read)(char *, const char *, struct error *),
                              const uint8_t *data, size_t size)
{
    struct error error = {""};
    char *text = fuzz_text(data, size);
    text_clean(text);
    struct fabric *fabric = read(text, "input", &error);
    free(text);
    assert(fabric || strncmp(error.text, "input:", 6) == 0);
    if (fabric)
        use_fabric(fabric);
    return 0;
}

static inline int fuzz_source(int (*read)(struct source *, char *, const char *, struct error *),
                              const uint8_t *data, size_t size)
{
    struct source source = {0};
    struct error error = {""};
    char *text = fuzz_text(data, size);
    int result = read(&source, text, "input", &error);
    free(text);
    assert(result == 0 || strncmp(error.text, "input:", 6) == 0);
    while (source.node_count > 0)
        use_node(source.nodes[--source.node_count]);
    while (source.fabric_count > 0)
        use_fabric(source.fabrics[--source.fabric_count]);
    source_clear(&source);
    return 0;
}

static inline int fuzz_node(int (*read)(struct draft *, char *, const char *, struct error *),
                            const uint8_t *data, size_t size)
{
    struct error error = {""};
    char *text = fuzz_text(data, size);
    struct draft *draft = draft_create();
    text_clean(text);
    struct node *node =
        reader_finish_node(draft, read(draft, text, "input", &error), "input", &error);
    free(text);
    assert(node || strncmp(error.text, "input:", 6) == 0);
    if (node)
        use_node(node);
    return 0;
}

#endif
