#ifndef LAUNCHER_SPEC_JSON_LINE_H
#define LAUNCHER_SPEC_JSON_LINE_H

/* The line of the member that `keys` leads to in valid JSON, which jansson does not record. If
 * there is no such member, it is the line of the last one on the way. */
int json_line_of(const char *text, const char *const keys[], int depth);

#endif
