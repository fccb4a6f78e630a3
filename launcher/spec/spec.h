/* What the user wrote after --coll-topo=. With shape.c, words.c and topo/base/error.c it needs only
 * libc, so that the plugin can refuse a bad SPEC before anything is allocated. */
#ifndef LAUNCHER_SPEC_SPEC_H
#define LAUNCHER_SPEC_SPEC_H

#include <limits.h>

#include "launcher/spec/shape.h"

/* order=auto|keep, bind=auto|none, inject=mpi|none and env=auto|none. */
enum spec_choice {
    CHOICE_UNSET,
    CHOICE_NO,
    CHOICE_YES,
};

enum spare_use {
    SPARES_UNSET,
    SPARES_IDLE,
    SPARES_REDUCE,
};

/* {0} is the empty SPEC. */
struct spec {
    struct shape shape;
    int weights[AXIS_COUNT]; /* 0 where not given */
    bool off;                /* opts out, where policy is on by default */
    bool explain;
    enum spec_choice order, bind, inject, env;
    enum spare_use spares;
    char report[PATH_MAX]; /* as typed, or "" */
    char like[PATH_MAX];   /* likewise */
};

/* `text` may be NULL. An unknown word's error lists the valid ones. */
int spec_parse(struct spec *spec, const char *text, struct error *error);

#endif
