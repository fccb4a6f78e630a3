#include "runtime/engine/port.h"

#include <sched.h>

#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SPIN_TURNS 64 /* a microsecond or two */
#define SPIN_TIME (20 * MICROSECOND)
#define LONG_PATIENCE (300 * MICROSECOND)
#define SHORT_PATIENCE (5 * MICROSECOND)
#define NAP (100 * MILLISECOND)
#define CHECK_INTERVAL (200 * MILLISECOND)

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool progress(struct port *port)
{
    bool moved = port->local->ops->progress(port->local);
    return (port->remote && port->remote->ops->progress(port->remote)) || moved;
}

void port_tend(struct port *port)
{
    progress(port);
}

static void arm(struct port *port)
{
    port->sleep.count = 0;
    poll_set_add(&port->sleep, port->health->event, POLLIN);
    poll_set_add(&port->sleep, port->nudge, POLLIN);
    port->local->ops->arm(port->local, &port->sleep);
    if (port->remote)
        port->remote->ops->arm(port->remote, &port->sleep);
    port->armed = true;
}

/* A peer may leave right after its last send, so it takes a second fruitless look to blame it. */
static void check_on(struct port *port, int peer, int64_t now)
{
    port->next_check = now + CHECK_INTERVAL;
    if (port->suspect == peer)
        health_lose_peer(port->health, peer, "is gone; it exited or left the group");
    else if (monitor_has_left(port->monitor, peer))
        port->suspect = peer;
}

static void sleep_briefly(struct port *port, int peer, int64_t now)
{
    /* The caller's idle work has no descriptor to wake on, so it is polled, ever more lazily. */
    bool polls = port->caller && port->caller->idle;
    int64_t waited = now - port->since;
    poll_set_wait(&port->sleep, polls ? MIN(MAX(waited / 64, MILLISECOND), 10 * MILLISECOND) : NAP);
    if (port->nudge >= 0)
        event_clear(port->nudge);
    port->armed = false;
    if (peer >= 0 && now >= port->next_check)
        check_on(port, peer, now);
}

int port_wait(struct port *port, int peer)
{
    if (port->turns < SPIN_TURNS && !port->remote && !port->crowded) {
        port->turns++;
        relax();
        return 0;
    }
    int64_t now = clock_now();
    port->turns = SPIN_TURNS;
    if (!port->since) {
        port->since = now;
        port->next_check = now + CHECK_INTERVAL;
        port->suspect = -1;
    }
    bool slept = port->armed;
    if (slept)
        sleep_briefly(port, peer, now);
    bool failed = health_status(port->health) != CT_OK;
    if (progress(port) || failed)
        return failed ? -1 : 0;

    int64_t waited = now - port->since;
    if (port->caller && port->caller->idle && waited > SPIN_TIME && !slept)
        port->caller->idle(port->caller->context);
    if (slept)
        return 0;
    if (waited >= (port->caller ? port->patience : SHORT_PATIENCE))
        arm(port);
    else if (port->crowded || waited > SPIN_TIME)
        sched_yield();
    else
        relax();
    return 0;
}

void port_end_wait(struct port *port)
{
    /* Staying awake pays only while waits are short. */
    if (port->since) {
        int64_t waited = clock_now() - port->since;
        port->patience =
            waited < LONG_PATIENCE ? LONG_PATIENCE : MAX(port->patience / 2, SHORT_PATIENCE);
    }
    if (port->armed)
        port->local->ops->progress(port->local);
    port->turns = 0;
    port->since = 0;
    port->armed = false;
}

int port_flush(struct port *port)
{
    int result = 0;
    while (result == 0 && port->remote && !port->remote->ops->flushed(port->remote))
        result = port_wait(port, -1);
    port_moved(port);
    return result;
}

void port_settle(struct port *port, int64_t deadline)
{
    while (port->remote && health_status(port->health) == CT_OK &&
           !port->remote->ops->settled(port->remote) && clock_now() < deadline)
        port_wait(port, -1);
    port_moved(port);
}

void port_release(struct port *port)
{
    if (port->local)
        port->local->ops->destroy(port->local);
    if (port->remote)
        port->remote->ops->destroy(port->remote);
    descriptor_close(&port->nudge);
    free(port->sleep.items);
}
