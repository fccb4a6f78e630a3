#include "launcher/spec/spec.h"

#include <ctype.h>
#include <stdio.h>

#include "launcher/spec/words.h"
#include "topo/base/array.h"

#define SPEC_MAX_LENGTH (2 * PATH_MAX + 512)

enum word {
    WORD_FIRST_AXIS,
    WORD_FIRST_WEIGHT = AXIS_COUNT,
    WORD_EXPLAIN = 2 * AXIS_COUNT,
    WORD_OFF,
    WORD_ORDER,
    WORD_BIND,
    WORD_INJECT,
    WORD_ENV,
    WORD_REPORT,
    WORD_LIKE,
    WORD_SPARES,
    WORD_COUNT,
};

static const char *const words[WORD_COUNT + 1] = {
    "tp",        "cp",        "dp",        "pp",      "ep",     "tp-weight", "cp-weight",
    "dp-weight", "pp-weight", "ep-weight", "explain", "off",    "order",     "bind",
    "inject",    "env",       "report",    "like",    "spares",
};

static const char valid_words[] =
    "tp=N, cp=N, dp=N, pp=N, ep=N, AXIS-weight=N, explain, order=auto|keep, bind=auto|none, "
    "inject=mpi|none, env=auto|none, report=FILE, like=REPORT, spares=idle|reduce and off";

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

static int parse_count(const char *name, const char *value, int most, int *count,
                       struct error *error)
{
    char *end;
    long number = strtol(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || number < 1 || number > most)
        return error_set(error, "%s needs a whole number from 1 to %d, not \"%.40s\"", name, most,
                         value);
    *count = (int)number;
    return 0;
}

static int parse_axis(struct shape *shape, enum axis axis, const char *value, struct error *error)
{
    if (parse_count(axis_names[axis], value, SHAPE_MAX_RANKS, &shape->size[axis], error) < 0)
        return -1;
    if (axis != AXIS_EP)
        shape->factors[shape->factor_count++] = axis;
    int64_t product = 1;
    for (int i = 0; i < shape->factor_count; i++)
        product *= shape->size[shape->factors[i]];
    if (product > SHAPE_MAX_RANKS)
        return error_set(error, "the shape has more than %d ranks", SHAPE_MAX_RANKS);
    return 0;
}

static int parse_choice(const char *name, const char *value, const char *yes, const char *no,
                        enum spec_choice *choice, struct error *error)
{
    if (strcasecmp(value, yes) != 0 && strcasecmp(value, no) != 0)
        return error_set(error, "%s is %s or %s, not \"%.40s\"", name, yes, no, value);
    *choice = strcasecmp(value, yes) ? CHOICE_NO : CHOICE_YES;
    return 0;
}

static int parse_path(const char *name, const char *value, char path[PATH_MAX], struct error *error)
{
    if (!*value)
        return error_set(error, "%s needs a file name, as in %s=job.json", name, name);
    if (strlen(value) >= PATH_MAX)
        return error_set(error, "the report's file name is too long");
    snprintf(path, PATH_MAX, "%s", value);
    return 0;
}

static int parse_value(struct spec *spec, enum word word, const char *value, struct error *error)
{
    const char *name = words[word];
    enum spec_choice idles;
    switch (word) {
    case WORD_ORDER:
        return parse_choice(name, value, "auto", "keep", &spec->order, error);
    case WORD_BIND:
        return parse_choice(name, value, "auto", "none", &spec->bind, error);
    case WORD_INJECT:
        return parse_choice(name, value, "mpi", "none", &spec->inject, error);
    case WORD_ENV:
        return parse_choice(name, value, "auto", "none", &spec->env, error);
    case WORD_REPORT:
        return parse_path(name, value, spec->report, error);
    case WORD_LIKE:
        return parse_path(name, value, spec->like, error);
    case WORD_SPARES:
        if (parse_choice(name, value, "idle", "reduce", &idles, error) < 0)
            return -1;
        spec->spares = idles == CHOICE_YES ? SPARES_IDLE : SPARES_REDUCE;
        return 0;
    default:
        if (word < WORD_FIRST_WEIGHT)
            return parse_axis(&spec->shape, (enum axis)word, value, error);
        return parse_count(name, value, SHAPE_MAX_WEIGHT, &spec->weights[word - WORD_FIRST_WEIGHT],
                           error);
    }
}

static int unknown_word(const char *name, struct error *error)
{
    const char *nearest = words_nearest(words, name);
    if (nearest)
        return error_set(error, "unknown word \"%.40s\" (did you mean \"%s\"?); valid are %s", name,
                         nearest, valid_words);
    return error_set(error, "unknown word \"%.40s\"; valid are %s", name, valid_words);
}

static int parse_item(struct spec *spec, char *item, bool seen[WORD_COUNT], struct error *error)
{
    const char *name = trim(strsep(&item, "="));
    if (!*name && !item)
        return 0;
    int word = words_find(words, name);
    if (word < 0)
        return unknown_word(name, error);
    if (seen[word])
        return error_set(error, "%s is given twice", words[word]);
    seen[word] = true;
    if (word != WORD_EXPLAIN && word != WORD_OFF)
        return parse_value(spec, word, item ? trim(item) : "", error);
    if (item)
        return error_set(error, "%s takes no value", words[word]);
    *(word == WORD_OFF ? &spec->off : &spec->explain) = true;
    return 0;
}

int spec_parse(struct spec *spec, const char *text, struct error *error)
{
    char copy[SPEC_MAX_LENGTH + 1];
    bool seen[WORD_COUNT] = {0};
    *spec = (struct spec){0};
    if (!text)
        return 0;
    if (strlen(text) > SPEC_MAX_LENGTH)
        return error_set(error, "SPEC is longer than %d characters", SPEC_MAX_LENGTH);
    snprintf(copy, sizeof copy, "%s", text);
    for (char *rest = copy; rest;)
        if (parse_item(spec, strsep(&rest, ","), seen, error) < 0)
            return -1;
    if (*spec->like && shape_given(&spec->shape))
        return error_set(error, "like= takes the place of a shape, so give only one of them");
    return 0;
}
