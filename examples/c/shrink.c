/* Rank 1 dies in the third step, and the others carry on without it. They also survive any other
 * loss of ranks or rails: while they join, split or recover.
 *
 *   cc shrink.c $(pkg-config --cflags --libs colltopo) -o shrink
 *   coll-topo run -n 4 -- ./shrink
 *
 * Under srun, add --kill-on-bad-exit=0. */
#include <colltopo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#define STEPS 5

/* Some survivors may have finished the step that failed for others, so all go back to the earliest.
 */
static ct_status begin(ct_group *group, ct_group **half, int *step)
{
    ct_status status = ct_allreduce(group, step, step, 1, CT_INT32, CT_MIN, NULL);
    return status != CT_OK ? status : ct_group_split(group, ct_group_rank(group) % 2, 0, half);
}

/* Counts the workers of each half, and adds those up. */
static ct_status count_workers(ct_group *group, ct_group *half, int *workers)
{
    *workers = 1;
    /* The other half must stop too. The next call then fails, with the first cause in either. */
    if (ct_allreduce(half, workers, workers, 1, CT_INT32, CT_SUM, NULL) != CT_OK)
        ct_group_abort(group, ct_last_error());
    *workers = ct_group_rank(half) == 0 ? *workers : 0;
    return ct_allreduce(group, workers, workers, 1, CT_INT32, CT_SUM, NULL);
}

static ct_status work(ct_group *group, int *step, bool dies)
{
    ct_group *half = NULL;
    ct_status status = begin(group, &half, step);
    for (int workers; status == CT_OK && *step < STEPS; *step += status == CT_OK) {
        if (*step == 2 && dies)
            raise(SIGKILL);
        status = count_workers(group, half, &workers);
        if (status == CT_OK && ct_group_rank(group) == 0)
            printf("step %d: %d workers\n", *step, workers);
    }
    ct_group_destroy(half);
    return status;
}

int main(void)
{
    ct_group *group; /* NULL if the join fails, which a shrink accepts */
    int step = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    ct_status status = ct_group_join(&group);
    if (status == CT_OK)
        status = work(group, &step, ct_group_rank(group) == 1);
    while (status == CT_ERROR_PEER || status == CT_ERROR_ABORTED) {
        if (ct_group_rank(group) <= 0)
            puts(ct_last_error());
        ct_group *survivors;
        if ((status = ct_group_shrink(group, &survivors)) != CT_OK)
            break;
        ct_group_destroy(group);
        group = survivors;
        status = work(group, &step, false);
    }
    if (status != CT_OK)
        fprintf(stderr, "%s\n", ct_last_error());
    ct_group_destroy(group);
    return status != CT_OK;
}
