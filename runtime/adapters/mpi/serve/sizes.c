#include "runtime/adapters/mpi/serve/sizes.h"

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"

int sizes_compare(struct team *team, const struct outline *call)
{
    struct size_record *record = &team->sizes[call->kind];
    if (mpi_options.eager || call->kind == MPI_CALL_BARRIER || model_size_is_unknown(call->kind))
        record->agreed = COMPARED_CALLS;
    if (record->differ || sizes_are_trusted(team, call->kind))
        return MPI_SUCCESS;
    int64_t extremes[] = {(int64_t)call->bytes, -(int64_t)call->bytes};
    int status = team_allreduce(team, extremes, 2, CT_INT64, CT_MAX);
    record->differ = extremes[0] != -extremes[1];
    record->agreed += !record->differ;
    return status;
}
