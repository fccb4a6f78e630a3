#include "runtime/membership/signature.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/collective.h"
#include "runtime/reduce/reduce.h"

struct signature_text signature_describe(const struct signature *signature)
{
    enum collective collective = signature->collective;
    char count[32] = "", op[24] = "", root[32] = "";
    if (collective == REDUCE_SCATTERV || (collective == ALLGATHER && signature->root))
        snprintf(count, sizeof count, "counts %08" PRIx32 " of ", signature->root);
    else if (collective != ALLTOALLV)
        snprintf(count, sizeof count, "%" PRIu64 " x ", signature->count);
    if (collective_reduces(collective))
        snprintf(op, sizeof op, ", %s",
                 signature->op == OP_COUNT ? "own operation" : op_name(signature->op));
    if (collective_has_root(collective))
        snprintf(root, sizeof root, ", root %" PRIu32, signature->root);

    struct signature_text made;
    int length = snprintf(made.text, sizeof made.text, "%s #%" PRIu64,
                          collective == SEND_RECV ? "message" : collective_name(collective),
                          signature->sequence);
    if (collective != BARRIER)
        snprintf(made.text + length, sizeof made.text - length, " (%s%s%s%s%s)", count,
                 type_name(signature->type), op, root, signature->on_device ? ", CUDA memory" : "");
    return made;
}
