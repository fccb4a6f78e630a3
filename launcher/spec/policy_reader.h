/* Takes values out of a policy's JSON. It knows the way to the current one, so that a fault can
 * name its key and line. After a fault it goes on, with some valid value. */
#ifndef LAUNCHER_SPEC_POLICY_READER_H
#define LAUNCHER_SPEC_POLICY_READER_H

#include "launcher/spec/policy.h"

#define POLICY_MAX_FAULTS 50
#define POLICY_MAX_DEPTH 4 /* partitions.NAME.weights.AXIS */

struct reader {
    const char *path;
    const char *text;
    bool read_files;
    void (*found)(const char *fault, void *data);
    void *data;
    int fault_count;
    const char *keys[POLICY_MAX_DEPTH]; /* the way to the value being read */
    int depth;
    struct policy *policy;
};

void reader_report(struct reader *reader, const struct error *error);
void reader_fault(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
const char *reader_key(const struct reader *reader);
void reader_expected(struct reader *reader, const char *what);

/* The index of the current key in `known`, or -1 after a fault. */
int reader_find_key(struct reader *reader, const char *const known[]);

void reader_object(struct reader *reader, json_t *object,
                   void (*read_member)(struct reader *reader, json_t *value));

/* Templating tools write 3 as 3.0 or "3". Returns -1 for what is no number from 0 to INT_MAX. */
int json_whole_number(const json_t *value);

int reader_number(struct reader *reader, json_t *value, int least, int most);
int reader_word(struct reader *reader, json_t *value, const char *const words[]);

/* A relative path starts from the policy's folder. It is made absolute in place. */
const char *reader_path(struct reader *reader, json_t *value);

#endif
