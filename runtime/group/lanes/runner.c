#include "runtime/group/lanes/runner.h"

#include "runtime/reduce/reduce.h"
#include "runtime/schedule/algorithm.h"
#include "topo/base/array.h"

void runner_init(struct runner *runner, ct_group *group, struct port *port)
{
    *runner = (struct runner){
        .group = group, .engine.port = port, .direct = {.port = port, .segment = group->segment}};
}

void runner_release(struct runner *runner)
{
    engine_release(&runner->engine);
    schedule_release(&runner->schedule);
    for (int i = 0; i < CACHED_PROGRAMS; i++)
        program_release(&runner->programs[i].program);
    census_release(&runner->census);
}

void runner_forget_choices(struct runner *runner)
{
    memset(runner->choices, 0, sizeof runner->choices);
}

static int out_of_memory(const struct runner *runner)
{
    health_fail_here(&runner->group->health, "is out of memory");
    return -1;
}

/* A float16 sum soon overflows, so an average shrinks its inputs first, by an exact factor. */
static bool scales_input(const struct call *call)
{
    return call->op == CT_SCALED_SUM || (call->op == CT_AVERAGE && call->type == CT_FLOAT16);
}

static double input_scale(const struct call *call, int size)
{
    if (!scales_input(call))
        return 1;
    if (call->op == CT_SCALED_SUM)
        return call->scale;
    double scale = 1;
    while (scale * size > 1)
        scale /= 2;
    return scale;
}

static bool goes_direct(const struct runner *runner, const struct call *call)
{
    const struct selection *selection = &runner->group->selection;
    return direct_serves(&runner->direct, call) && !selection->forced[0] && !scales_input(call) &&
           !(selection->reproducible && collective_reduces(call->collective));
}

static struct choice choose(const struct runner *runner, const struct hierarchy *hierarchy,
                            const struct call *call)
{
    return selection_choose(&runner->group->selection, hierarchy, call->collective, call->count,
                            type_size(call->type));
}

const char *runner_algorithm_name(const struct runner *runner, const struct call *call)
{
    if (call->collective == SEND_RECV)
        return "-";
    if (goes_direct(runner, call))
        return "shm";
    return algorithm_name(choose(runner, runner->group->roster->hierarchy, call).algorithm);
}

static const struct choice *cached_choice(struct runner *runner, const struct hierarchy *hierarchy,
                                          const struct call *call)
{
    struct cached_choice *last = &runner->choices[call->collective];
    size_t element = type_size(call->type);
    if (last->hierarchy == hierarchy && last->count == call->count && last->element == element)
        return &last->choice;
    const struct algorithm *before = last->choice.algorithm;
    *last =
        (struct cached_choice){hierarchy, call->count, element, choose(runner, hierarchy, call)};
    if (runner->group->settings.verbose && runner->group->config.rank == 0 &&
        before != last->choice.algorithm)
        say("%s of %zu bytes uses %s", collective_name(call->collective), call->count * element,
            algorithm_name(last->choice.algorithm));
    return &last->choice;
}

static const struct program *cached_program(struct runner *runner, const struct team *team,
                                            const struct algorithm *algorithm,
                                            const struct call *call)
{
    struct cached_program *entry = runner->programs, *oldest = entry;
    for (; entry < runner->programs + CACHED_PROGRAMS; entry++) {
        if (entry->algorithm == algorithm && entry->collective == call->collective &&
            entry->root == call->root && entry->hierarchy == team->hierarchy) {
            entry->used = ++runner->clock;
            return &entry->program;
        }
        oldest = entry->used < oldest->used ? entry : oldest;
    }
    *oldest = (struct cached_program){team->hierarchy, algorithm,       call->collective,
                                      call->root,      ++runner->clock, oldest->program};
    if (schedule_build(&runner->schedule, algorithm, call->collective, team->hierarchy, team->rank,
                       call->root) < 0 ||
        program_compile(&oldest->program, &runner->schedule) < 0) {
        oldest->algorithm = NULL;
        return NULL;
    }
    return &oldest->program;
}

static int run_program(struct runner *runner, const struct call *call,
                       const struct signature *signature, const struct team *team,
                       const struct choice *choice)
{
    struct run run = {.call = call,
                      .signature = signature,
                      .program = cached_program(runner, team, choice->algorithm, call),
                      .segment = choice->segment,
                      .scale = input_scale(call, team->hierarchy->size),
                      .members = team->members,
                      .rails = team->rails};
    return run.program ? engine_run(&runner->engine, &run) : out_of_memory(runner);
}

static int move_data(struct runner *runner, const struct call *call,
                     const struct signature *signature, const struct team *team)
{
    if (!team->members && goes_direct(runner, call))
        return direct_run(&runner->direct, call, signature);
    if (call->count == 0)
        return 0;
    return run_program(runner, call, signature, team, cached_choice(runner, team->hierarchy, call));
}

/* Sends each part whole, straight to its rank. For that, no rank needs the others' counts. */
static int exchange_unrelayed(struct runner *runner, struct call call,
                              const struct signature *signature, const struct team *team)
{
    struct choice choice = {.algorithm = algorithm_find("direct", ALLTOALLV),
                            .segment = SIZE_MAX / 2};
    call.count = choice.segment;
    return run_program(runner, &call, signature, team, &choice);
}

static int exchange_uneven(struct runner *runner, struct call call,
                           const struct signature *signature, const struct team *team)
{
    const struct roster *roster = runner->group->roster;
    struct census *census = &runner->census;
    if (team->members)
        return exchange_unrelayed(runner, call, signature, team);
    if (census_open(census, roster) < 0)
        return out_of_memory(runner);
    struct call claims = census_of_parts(census, roster, &call);
    if (move_data(runner, &claims, signature, team) < 0 ||
        census_settle(census, &runner->group->health, &call) < 0)
        return -1;
    if (roster->hierarchy->host_count > 1 &&
        exchange_unrelayed(runner, census_of_host(census, roster, &call), signature, team) < 0)
        return -1;
    call.host_counts = census->host_counts;
    return move_data(runner, &call, signature, team);
}

static void finish_average(const struct call *call, const struct team *team)
{
    int size = team->hierarchy->size;
    if (call->collective == REDUCE && team->rank != call->root)
        return;
    size_t count =
        call->collective == REDUCE_SCATTERV ? call->input_counts[team->rank] : call->count;
    reduce_divide(call->output, count, call->type, size * input_scale(call, size));
}

int runner_run(struct runner *runner, const struct call *call, const struct signature *signature,
               const struct team *team)
{
    const struct roster *roster = runner->group->roster;
    struct team everyone = {
        .hierarchy = roster->hierarchy, .rank = roster->rank, .rails = runner->rails};
    team = team ? team : &everyone;
    if (call->collective == BARRIER) {
        uint8_t token = 0;
        struct call barrier = {
            .collective = BARRIER, .type = CT_UINT8, .count = 1, .input = &token, .output = &token};
        return move_data(runner, &barrier, signature, team);
    }
    if (call->collective == ALLTOALLV)
        return exchange_uneven(runner, *call, signature, team);
    if (move_data(runner, call, signature, team) < 0)
        return -1;
    if (call->op == CT_AVERAGE)
        finish_average(call, team);
    return 0;
}
