#include "launcher/cli/collect/query.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "topo/base/array.h"

/* The process's id keeps the name from being taken first, by accident or not. */
#define NAME_START "coll-topo/%" PRId64 "."
#define NAME NAME_START "%" PRId64 "/%d"
#define ANSWER_SECONDS 20

static socklen_t address_of(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = MIN(strlen(name), sizeof address->sun_path - 1);
    memcpy(address->sun_path + 1, name, length);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool is_ours(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == getuid();
}

int query_listen(int64_t job, int64_t step)
{
    char name[80];
    struct sockaddr_un address;
    snprintf(name, sizeof name, NAME, job, step, getpid());
    socklen_t length = address_of(&address, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, 16) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

int query_accept(int listener)
{
    int fd = listener < 0 ? -1 : accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || is_ours(fd))
        return fd;
    close(fd);
    return -1;
}

static void ask(const char *name, FILE *out)
{
    struct sockaddr_un address;
    socklen_t length = address_of(&address, name);
    struct timeval patience = {ANSWER_SECONDS, 0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){1, 0}, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, length) == 0 && is_ours(fd)) {
        char buffer[65536];
        for (ssize_t got; (got = read(fd, buffer, sizeof buffer)) > 0;)
            fwrite(buffer, 1, got, out);
    }
    close(fd);
}

void query_collectors(int64_t job, FILE *out)
{
    static const char listening[] = " 00010000 ";
    char line[512], start[48];
    snprintf(start, sizeof start, " @" NAME_START, job);
    FILE *sockets = fopen("/proc/net/unix", "re");
    while (sockets && fgets(line, sizeof line, sockets)) {
        char *name = strstr(line, start);
        line[strcspn(line, "\n")] = '\0';
        if (name && strstr(line, listening))
            ask(name + strlen(" @"), out);
    }
    if (sockets)
        fclose(sockets);
}
