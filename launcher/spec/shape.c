#include "launcher/spec/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "topo/base/array.h"

const char *const axis_names[AXIS_COUNT + 1] = {"tp", "cp", "dp", "pp", "ep", NULL};

/* By how often the axis stalls a step: several times a layer, once a layer, once a step with
 * overlap, and small messages between stages. */
const int axis_default_weights[AXIS_COUNT] = {
    [AXIS_TP] = 1000, [AXIS_CP] = 100, [AXIS_EP] = 100, [AXIS_DP] = 10, [AXIS_PP] = 1,
};

bool shape_given(const struct shape *shape)
{
    return shape->factor_count > 0 || shape->size[AXIS_EP] > 0;
}

/* Writes "tp=8 x pp=4 = 32", and returns the product. spec_parse() keeps that from overflowing. */
static int64_t multiply_factors(const struct shape *shape, char *text, size_t size)
{
    int64_t product = 1;
    size_t used = 0;
    text[0] = '\0';
    for (int i = 0; i < shape->factor_count; i++) {
        enum axis axis = shape->factors[i];
        product *= shape->size[axis];
        used += snprintf(text + used, size - used, "%s%s=%d", i ? " x " : "", axis_names[axis],
                         shape->size[axis]);
    }
    if (shape->factor_count > 1)
        snprintf(text + used, size - used, " = %" PRId64, product);
    return product;
}

/* As in Megatron, data parallelism goes just inside the pipeline, or else outermost. */
static void insert_dp(struct shape *shape, int size)
{
    int at = shape->factor_count++;
    if (at > 0 && shape->factors[at - 1] == AXIS_PP)
        shape->factors[at--] = AXIS_PP;
    shape->factors[at] = AXIS_DP;
    shape->size[AXIS_DP] = size;
}

int shape_fit(const struct shape *shape, int64_t count, const char *noun, struct shape *fitted,
              struct error *error)
{
    char arithmetic[SHAPE_TEXT_SIZE];
    int64_t product = multiply_factors(shape, arithmetic, sizeof arithmetic);
    if (count < 1 || count > SHAPE_MAX_RANKS)
        return error_set(error, "%" PRId64 " %s is outside 1 to %d", count, noun, SHAPE_MAX_RANKS);
    if (shape->size[AXIS_DP] && product != count)
        return error_set(error, "%s, not %" PRId64 " %s", arithmetic, count, noun);
    if (count % product)
        return error_set(error, "%s does not divide %" PRId64 " %s", arithmetic, count, noun);

    struct shape result = *shape;
    if (!result.size[AXIS_DP])
        insert_dp(&result, (int)(count / product));
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        result.size[axis] = MAX(result.size[axis], 1);
    int64_t stage = count / result.size[AXIS_PP];
    if (stage % result.size[AXIS_EP])
        return error_set(error, "ep=%d does not divide %" PRId64 " %s%s", result.size[AXIS_EP],
                         stage, noun, stage == count ? "" : " a pipeline stage");
    *fitted = result;
    return 0;
}

int shape_stride(const struct shape *shape, enum axis axis)
{
    int stride = 1;
    for (int i = 0; i < shape->factor_count && shape->factors[i] != axis; i++)
        stride *= shape->size[shape->factors[i]];
    return stride;
}

const char *shape_format(const struct shape *shape, char text[SHAPE_TEXT_SIZE])
{
    int used = 0;
    for (int i = 0; i <= shape->factor_count; i++) {
        enum axis axis = i < shape->factor_count ? shape->factors[i] : AXIS_EP;
        if (shape->size[axis] > 1)
            used += snprintf(text + used, SHAPE_TEXT_SIZE - used, "%s%s=%d", used ? "," : "",
                             axis_names[axis], shape->size[axis]);
    }
    if (!used)
        snprintf(text, SHAPE_TEXT_SIZE, "dp=1");
    return text;
}
