#include "runtime/membership/agreement/agreement.h"

#include "runtime/membership/tree.h"
#include "topo/base/array.h"

#define FOR_EACH_CONTACT(contact, agreement)                                                       \
    ID_TABLE_FOR_EACH (struct contact, contact, &(agreement)->contacts)

int agreement_init(struct agreement *agreement, const struct agreement_terms *terms, int64_t now)
{
    *agreement = (struct agreement){.terms = *terms, .now = now, .started = now, .parent = -1};
    return view_init(&agreement->view, terms->hierarchy->size);
}

void agreement_release(struct agreement *agreement)
{
    id_table_free_all(&agreement->contacts);
    view_release(&agreement->view);
}

static int64_t short_silence(const struct agreement *agreement)
{
    return MIN(agreement->terms.silence, SHORT_SILENCE);
}

int64_t agreement_beat(const struct agreement *agreement)
{
    return short_silence(agreement) / 16;
}

static bool is_out(const struct agreement *agreement, int rank)
{
    return agreement->view.out[rank];
}

static bool is_afar(const struct agreement *agreement, int rank)
{
    const int *host_of = agreement->terms.hierarchy->host_of;
    return host_of[rank] != host_of[agreement->terms.rank];
}

static bool hears_other_hosts(const struct agreement *agreement)
{
    return agreement->heard_afar &&
           agreement->now - agreement->heard_afar < short_silence(agreement) / 2;
}

/* NULL without memory. */
static struct contact *contact_of(struct agreement *agreement, int rank)
{
    struct contact *contact = id_table_find(&agreement->contacts, 0, rank);
    if (contact)
        return contact;
    if ((contact = calloc(1, sizeof *contact)))
        contact->entry.number = rank;
    if (contact && id_table_add(&agreement->contacts, &contact->entry) == 0)
        return contact;
    free(contact);
    agreement->out_of_memory = true;
    return NULL;
}

void agreement_learn(struct agreement *agreement, struct fact fact)
{
    int result = view_add(&agreement->view, fact);
    agreement->out_of_memory |= result < 0;
    agreement->has_news |= result > 0;
    if (result > 0 && fact_evicts(&fact))
        agreement->next_survey = 0;
    agreement->terms.hurried |= fact.kind == FACT_SILENT;
}

static void decide(struct agreement *agreement, uint32_t count, bool refused)
{
    agreement->round++;
    agreement->decided = count;
    agreement->refused = refused;
    agreement->voted = false;
    agreement->has_news = true;
}

/* ---- Receiving ---- */

bool agreement_message_read(struct agreement_message *message, const void *data, size_t bytes,
                            int size)
{
    if (bytes < offsetof(struct agreement_message, facts) || bytes > sizeof *message)
        return false;
    memcpy(message, data, bytes);
    if (agreement_message_size(message) != bytes)
        return false;
    for (const struct fact *fact = message->facts; fact < message->facts + message->fact_count;
         fact++)
        if (fact->kind >= FACT_KIND_COUNT || fact->rank < 0 || fact->rank >= size ||
            fact->other < 0 || fact->other >= size)
            return false;
    return true;
}

static void note_echo(struct agreement *agreement, struct contact *contact, int64_t echo)
{
    if (echo <= contact->heard || echo > agreement->now)
        return;
    contact->heard = echo;
    if (!is_afar(agreement, contact->entry.number))
        return;
    bool was_alone = !hears_other_hosts(agreement);
    agreement->heard_afar = MAX(agreement->heard_afar, echo);
    /* The fault may have been this host's, so the others get their time anew. */
    if (was_alone && hears_other_hosts(agreement))
        agreement->reconnected = agreement->now;
}

static void take_facts(struct agreement *agreement, struct contact *contact,
                       const struct agreement_message *message)
{
    for (int i = 0; i < message->fact_count; i++)
        agreement_learn(agreement, message->facts[i]);
    if (message->first <= contact->received)
        contact->received = MAX(contact->received, message->first + message->fact_count);
    if (message->received <= agreement->view.count)
        contact->confirmed = MAX(contact->confirmed, message->received);
}

/* Returns whether it is a later one. */
static bool take_vote(struct contact *contact, const struct agreement_message *message)
{
    struct vote vote = {message->round + 1, message->count, message->digest};
    bool is_later = vote.round > contact->vote.round ||
                    (vote.round == contact->vote.round && vote.count > contact->vote.count);
    contact->vote = is_later ? vote : contact->vote;
    return is_later;
}

void agreement_receive(struct agreement *agreement, int from,
                       const struct agreement_message *message, int64_t now)
{
    agreement->now = now;
    struct contact *contact = from == agreement->terms.rank ? NULL : contact_of(agreement, from);
    if (!contact)
        return;
    if (message->flags & MESSAGE_PING && !contact->owed_answer) {
        contact->owed_answer = true;
        contact->next_owed = agreement->owed;
        agreement->owed = contact;
    }
    /* A host that heard nobody is the likely cause of the silences that it reports. So it
     * stays apart, even if the network comes back. */
    if ((message->flags & MESSAGE_SECEDED || agreement->seceded) && is_afar(agreement, from) &&
        !is_out(agreement, from))
        agreement_learn(agreement, (struct fact){.kind = FACT_SILENT, .rank = from});
    if (is_out(agreement, from))
        return;
    agreement->seceded |= message->flags & MESSAGE_SECEDED;
    take_facts(agreement, contact, message);
    if (message->flags & MESSAGE_EVICTED)
        return;
    if (agreement->voted && message->round == agreement->round + 1 &&
        message->decided <= agreement->view.count)
        decide(agreement, message->decided, message->flags & MESSAGE_REFUSED);
    contact->time = MAX(contact->time, message->time);
    note_echo(agreement, contact, message->echo);
    if (message->flags & MESSAGE_VOTE)
        agreement->has_news |= take_vote(contact, message);
}

/* ---- Whom to watch ---- */

static bool is_quiet(const struct agreement *agreement, const struct contact *contact)
{
    return agreement->now - MAX(contact->since, contact->heard) >= short_silence(agreement) / 4;
}

/* Returns whether it is quiet. Those who would take its place are then watched too, so that the
 * limits of many silent ranks run at the same time. */
static bool watch(struct agreement *agreement, int rank, bool is_child)
{
    struct contact *contact = contact_of(agreement, rank);
    if (!contact)
        return false;
    if (!contact->watched) {
        contact->since = agreement->now;
        contact->pinged = 0;
    }
    contact->is_child = is_child || (contact->is_child && contact->survey == agreement->survey);
    contact->watched = true;
    contact->survey = agreement->survey;
    return is_quiet(agreement, contact);
}

/* Watches the topmost ranks that are not out, from `rank` down. */
static void watch_subtree(struct agreement *agreement, int rank, bool as_children)
{
    if (!is_out(agreement, rank)) {
        if (rank == agreement->terms.rank || !watch(agreement, rank, as_children))
            return;
        as_children = false;
    }
    for (int i = 0, child; (child = tree_child(agreement->terms.hierarchy, rank, i)) >= 0; i++)
        watch_subtree(agreement, child, as_children);
}

/* The nearest ancestor that is not out. Ranks without one hang from the first that is left. */
static int find_parent(const struct agreement *agreement)
{
    const struct hierarchy *hierarchy = agreement->terms.hierarchy;
    int parent = tree_parent(hierarchy, agreement->terms.rank);
    while (parent >= 0 && is_out(agreement, parent))
        parent = tree_parent(hierarchy, parent);
    for (const int *rank = hierarchy->ranks; parent < 0 && *rank != agreement->terms.rank; rank++)
        parent = is_out(agreement, *rank) ? -1 : *rank;
    return parent;
}

/* Tries a few earlier hosts. One that answers will pass on what the first of all finds out. */
static bool may_be_first(struct agreement *agreement)
{
    const struct hierarchy *hierarchy = agreement->terms.hierarchy;
    int host = hierarchy->host_of[agreement->terms.rank];
    bool all_quiet = true;
    for (int64_t step = 1; step <= host; step *= 2) {
        int rank = tree_first_rank(hierarchy, host - step);
        all_quiet &= is_out(agreement, rank) || watch(agreement, rank, false);
    }
    return all_quiet;
}

static void watch_upward(struct agreement *agreement)
{
    const struct hierarchy *hierarchy = agreement->terms.hierarchy;
    if (!watch(agreement, agreement->parent, false))
        return;
    bool all_quiet = true;
    for (int rank = agreement->terms.rank; (rank = tree_parent(hierarchy, rank)) >= 0;)
        all_quiet &= is_out(agreement, rank) || watch(agreement, rank, false);
    if (may_be_first(agreement) && all_quiet)
        watch_subtree(agreement, 0, false);
}

static void survey(struct agreement *agreement)
{
    int self = agreement->terms.rank;
    agreement->survey++;
    agreement->has_news = true;
    agreement->next_survey = agreement->now + agreement_beat(agreement);
    if ((agreement->parent = find_parent(agreement)) < 0)
        watch_subtree(agreement, 0, true);
    else
        watch_upward(agreement);
    for (int i = 0, child; (child = tree_child(agreement->terms.hierarchy, self, i)) >= 0; i++)
        watch_subtree(agreement, child, true);
    FOR_EACH_CONTACT (contact, agreement) {
        if (contact->survey == agreement->survey)
            continue;
        contact->is_child = false;
        contact->watched &= is_out(agreement, contact->entry.number); /* until it is told */
    }
}

static void suspect(struct agreement *agreement)
{
    bool alone = !hears_other_hosts(agreement);
    /* A rank that hears no other host first tries them all. */
    FOR_EACH_CONTACT (contact, agreement)
        if (alone && contact->survey == agreement->survey &&
            is_afar(agreement, contact->entry.number) && !is_quiet(agreement, contact))
            return;
    int64_t limit = agreement->terms.hurried ? short_silence(agreement) : agreement->terms.silence;
    FOR_EACH_CONTACT (contact, agreement) {
        int rank = contact->entry.number;
        int64_t since = MAX(MAX(contact->since, contact->heard), agreement->reconnected);
        if (contact->survey != agreement->survey || agreement->now - since < limit)
            continue;
        agreement->seceded |= alone && is_afar(agreement, rank);
        agreement_learn(agreement, (struct fact){.kind = FACT_SILENT, .rank = rank});
    }
}

/* ---- Sending ---- */

static struct vote own_vote(const struct agreement *agreement)
{
    return (struct vote){agreement->round + 1, (uint32_t)agreement->view.count,
                         agreement->view.digest};
}

static bool votes_match(struct vote a, struct vote b)
{
    return a.round == b.round && a.count == b.count && a.digest == b.digest;
}

static bool subtree_has_voted(const struct agreement *agreement)
{
    if (!agreement->voted || agreement->out_of_memory)
        return false;
    FOR_EACH_CONTACT (contact, agreement)
        if (contact->is_child && !votes_match(contact->vote, own_vote(agreement)))
            return false;
    return true;
}

static unsigned own_flags(const struct agreement *agreement)
{
    return (agreement->refused ? MESSAGE_REFUSED : 0) | (agreement->seceded ? MESSAGE_SECEDED : 0);
}

static void tell(struct agreement *agreement, struct contact *contact, unsigned flags,
                 bool with_facts)
{
    const struct view *view = &agreement->view;
    size_t end = with_facts ? view->count : contact->told;
    struct agreement_message message;
    message.time = agreement->now;
    message.echo = contact->time;
    message.digest = view->digest;
    message.count = (uint32_t)view->count;
    message.round = contact->round_told = agreement->round;
    message.decided = agreement->decided;
    message.received = contact->received;
    message.flags = flags | own_flags(agreement);
    do {
        message.first = contact->told;
        message.fact_count = MIN(end - contact->told, FACTS_IN_A_MESSAGE);
        for (int i = 0; i < message.fact_count; i++)
            message.facts[i] = view->facts[contact->told++];
        agreement->terms.send(agreement->terms.context, contact->entry.number, &message);
    } while (contact->told < end);
}

/* One that answers gets all facts, to pass on to those below it. There may be very many of the
 * silent, so each gets only its own. */
static void tell_evicted(struct agreement *agreement, struct contact *contact, bool has_asked)
{
    int rank = contact->entry.number;
    unsigned causes = agreement->view.out[rank];
    contact->watched = false;
    contact->told = has_asked ? contact->confirmed : contact->told;
    if (!has_asked && causes >> FACT_SILENT & 1)
        agreement->terms.send(
            agreement->terms.context, rank,
            &(struct agreement_message){.first = UINT32_MAX,
                                        .flags = MESSAGE_EVICTED | own_flags(agreement),
                                        .fact_count = 1,
                                        .facts = {{FACT_SILENT, rank}}});
    else if (causes != 1 << FACT_GONE)
        tell(agreement, contact, MESSAGE_EVICTED, true);
}

static void keep_informed(struct agreement *agreement, struct contact *contact, bool subtree_voted)
{
    int rank = contact->entry.number;
    bool answers = contact->owed_answer;
    contact->owed_answer = false;
    if (is_out(agreement, rank)) {
        if (answers || contact->watched)
            tell_evicted(agreement, contact, answers);
        return;
    }
    bool in_tree = contact->is_child || rank == agreement->parent;
    bool votes = subtree_voted && rank == agreement->parent;
    bool pings =
        contact->watched && !agreement->resting && !agreement_is_evicted(agreement) &&
        (!contact->pinged || agreement->now - contact->pinged >= agreement_beat(agreement));
    /* What is not confirmed may be lost. It goes again once the rank is heard from. */
    if (answers || (pings && contact->heard >= contact->pinged))
        contact->told = contact->confirmed;
    bool with_facts = answers || (in_tree && !is_quiet(agreement, contact));
    bool has_news = (with_facts && contact->told < agreement->view.count) ||
                    contact->round_told != agreement->round ||
                    (votes && !votes_match(contact->vote_told, own_vote(agreement)));
    if (pings)
        contact->pinged = agreement->now;
    if (votes)
        contact->vote_told = own_vote(agreement);
    if (answers || pings || (in_tree && has_news))
        tell(agreement, contact, (votes ? MESSAGE_VOTE : 0) | (pings ? MESSAGE_PING : 0),
             with_facts);
}

void agreement_advance(struct agreement *agreement, int64_t now)
{
    agreement->now = now;
    if (!agreement->entered && now - agreement->started >= agreement->terms.patience)
        agreement_learn(agreement, (struct fact){.kind = FACT_LATE, .rank = agreement->terms.rank});
    bool takes_part = !agreement->resting && !agreement_is_evicted(agreement);
    if (takes_part && now >= agreement->next_survey) {
        survey(agreement);
        suspect(agreement);
        if (agreement->next_survey == 0)
            survey(agreement);
    }
    if (agreement->has_news) {
        bool subtree_voted = takes_part && subtree_has_voted(agreement);
        if (subtree_voted && agreement->parent < 0)
            decide(agreement, (uint32_t)agreement->view.count, false);
        FOR_EACH_CONTACT (contact, agreement)
            keep_informed(agreement, contact, subtree_voted);
    }
    agreement->has_news = false;
    for (; agreement->owed; agreement->owed = agreement->owed->next_owed)
        if (agreement->owed->owed_answer)
            keep_informed(agreement, agreement->owed, false);
}
