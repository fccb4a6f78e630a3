/* Makes a team of the ranks that a launcher has started, or of those that are left of them. */
#include <unistd.h>

#include "runtime/core/team.h"
#include "runtime/membership/rendezvous/client.h"

/* Its connection shows the launcher that this rank lives, and may still want to go on. */
static struct rendezvous_client failed_join = {.fd = -1};
static pid_t failed_in; /* a child has no such connection */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The join's error has named one at most. Survivors keep their order. */
static void name_the_missing(const ct_group *team, int job_size)
{
    const struct peers *peers = team->members.peers;
    int count = 0;
    for (int rank = 0, next = 0; rank < job_size; rank++)
        if (next < team->members.size && peers_job_rank(peers, team->members.peer_of[next]) == rank)
            next++;
        else if (count++ < MOST_NAMED)
            say("warning: rank %d is gone or too late; going on without it", rank);
    if (count > MOST_NAMED)
        say("warning: going on without %d more ranks", count - MOST_NAMED);
}

/* `*size` is how many came. */
static ct_status meet(bool survivors, ct_group **team, int *size, struct error *error)
{
    struct settings settings;
    struct rendezvous_client client, earlier = failed_join;
    ct_group_config config = {.allgather = rendezvous_allgather, .context = &client};
    if (settings_read(&settings, &config, error) < 0)
        return CT_ERROR_ARGUMENT;
    int result = rendezvous_connect(&client, settings.limits.start, survivors, error);
    if (failed_in == getpid())
        rendezvous_disconnect(&earlier, false);
    failed_in = 0;
    if (result < 0)
        return CT_ERROR_SYSTEM;
    settings.job_rank = client.rank;
    int job_size = client.size;
    ct_status status = CT_ERROR_PEER;
    if (!survivors || rendezvous_await_survivors(&client) == 0) {
        config.rank = client.rank;
        config.size = *size = client.size;
        status = team_create(&config, &settings,
                             &(struct team_start){.interruption = {rendezvous_has_failed, &client}},
                             team, error);
    }
    if (survivors && status == CT_OK && client.rank == 0)
        name_the_missing(*team, job_size);
    if (client.error.text[0])
        error_format(error, "cannot make the group: %s", client.error.text);
    if (status == CT_ERROR_PEER) {
        failed_join = client;
        failed_in = getpid();
    } else {
        rendezvous_disconnect(&client, status == CT_OK);
    }
    return status;
}

ct_status team_join(ct_group **team, struct error *error)
{
    pthread_mutex_lock(&lock);
    ct_status status = meet(false, team, &(int){0}, error);
    pthread_mutex_unlock(&lock);
    return status;
}

ct_status team_join_survivors(ct_group **team, struct error *error)
{
    pthread_mutex_lock(&lock);
    ct_status status = CT_ERROR_ARGUMENT;
    error_format(error, "ct_group_shrink: the group is NULL, and no join has lost a rank");
    /* An attempt that fails has normally lost a rank, so there cannot be many. */
    for (int size = 0, failures = 0; failed_in == getpid() && failures < RECOVERY_ATTEMPTS;) {
        int before = size;
        status = meet(true, team, &size, error);
        failures += size == before;
    }
    pthread_mutex_unlock(&lock);
    return status;
}
