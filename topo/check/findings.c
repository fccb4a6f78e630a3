#include "topo/check/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

void findings_add(struct findings *findings, const char *kind, const char *subject,
                  const char *format, ...)
{
    char raw[2048], text[sizeof raw];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    TEXT_COPY(text, raw);
    struct finding finding = {kind, subject ? strdup(subject) : NULL, strdup(text)};
    if (finding.subject && finding.text &&
        ARRAY_RESERVE(&findings->items, &findings->capacity, findings->count + 1) == 0) {
        findings->items[findings->count++] = finding;
        return;
    }
    free(finding.subject);
    free(finding.text);
    findings->incomplete = true;
}

void findings_clear(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].subject);
        free(findings->items[i].text);
    }
    free(findings->items);
    *findings = (struct findings){0};
}
