/* Averages a vector over all ranks.
 *
 *   cc allreduce.c $(pkg-config --cflags --libs colltopo) -o allreduce
 *   coll-topo run -n 4 -- ./allreduce      or      srun --coll-topo ./allreduce */
#include <colltopo.h>
#include <stdio.h>

#define COUNT 1000000

static float gradients[COUNT];

int main(void)
{
    ct_group *group;
    if (ct_group_join(&group) != CT_OK) {
        fprintf(stderr, "%s\n", ct_last_error());
        return 1;
    }
    for (size_t i = 0; i < COUNT; i++)
        gradients[i] = (float)ct_group_rank(group);

    ct_status status =
        ct_allreduce(group, gradients, gradients, COUNT, CT_FLOAT32, CT_AVERAGE, NULL);
    if (status != CT_OK)
        fprintf(stderr, "%s\n", ct_last_error());
    else if (ct_group_rank(group) == 0)
        printf("the average over %d ranks is %g\n", ct_group_size(group), gradients[COUNT - 1]);
    ct_group_destroy(group);
    return status != CT_OK;
}
