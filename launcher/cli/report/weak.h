/* Hosts that sweeps and reports of the last week have found slow. */
#ifndef LAUNCHER_CLI_REPORT_WEAK_H
#define LAUNCHER_CLI_REPORT_WEAK_H

#include "launcher/spec/policy.h"
#include "runtime/telemetry/diagnosis/diagnosis.h"

/* Keeps a sweep's verdicts in a file of the user's, which exists only while some host is weak. */
void weak_note_sweep(const struct diagnosis *diagnosis);

/* Their names, to a phrase such as "was slow in a sweep". The newest word on a host counts. */
json_t *weak_find_hosts(const struct spec *spec, const struct policy *policy);

#endif
