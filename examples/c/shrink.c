/* Rank 1 dies in the third step, and the others carry on without it.
 *
 *   cc shrink.c $(pkg-config --cflags --libs colltopo) -o shrink
 *   coll-topo run -n 4 -- ./shrink
 *
 * Under srun, add --kill-on-bad-exit=0. */
#include <colltopo.h>
#include <signal.h>
#include <stdio.h>

#define STEPS 5

/* Some survivors may have finished the step that failed for others, so all go back to the earliest.
 */
static ct_status recover(ct_group **group, int *step)
{
    ct_group *survivors;
    ct_status status = ct_group_shrink(*group, &survivors);
    if (status != CT_OK)
        return status;
    ct_group_destroy(*group);
    *group = survivors;
    return ct_allreduce(survivors, step, step, 1, CT_INT32, CT_MIN, NULL);
}

int main(void)
{
    ct_group *group;
    ct_status status = ct_group_join(&group);
    int first_rank = ct_group_rank(group);
    for (int step = 0; step < STEPS && status == CT_OK;) {
        if (step == 2 && first_rank == 1)
            raise(SIGKILL);
        int workers = 1;
        status = ct_allreduce(group, &workers, &workers, 1, CT_INT32, CT_SUM, NULL);
        if (first_rank == 0 && status == CT_OK)
            printf("step %d: %d workers\n", step, workers);
        else if (first_rank == 0)
            puts(ct_last_error());

        if (status == CT_OK)
            step++;
        else if (status == CT_ERROR_PEER)
            status = recover(&group, &step);
    }
    if (status != CT_OK)
        fprintf(stderr, "%s\n", ct_last_error());
    ct_group_destroy(group);
    return status != CT_OK;
}
