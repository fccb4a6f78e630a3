#include "runtime/telemetry/recording/nic_rating.h"

#include <limits.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "topo/base/array.h"

static double read_number(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    double number = fgets(text, sizeof text, file) ? strtod(text, NULL) : 0;
    fclose(file);
    return number > 0 && number < 1e9 ? number : 0;
}

/* A virtual interface has no device, and its speed means nothing. */
static double rated_bits(const struct location_rail *rail)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/%d/rate", rail->device,
             MAX(1, rail->port));
    if (rail->device[0])
        return 1e9 * read_number(path);
    snprintf(path, sizeof path, "/sys/class/net/%s/device", rail->interface);
    if (access(path, F_OK) < 0)
        return 0;
    snprintf(path, sizeof path, "/sys/class/net/%s/speed", rail->interface);
    return 1e6 * read_number(path);
}

static struct rtattr *find_attribute(struct rtattr *at, int length, int type, size_t least_size)
{
    for (; RTA_OK(at, length); at = RTA_NEXT(at, length))
        if ((at->rta_type & NLA_TYPE_MASK) == type && RTA_PAYLOAD(at) >= least_size)
            return at;
    return NULL;
}

/* 0 unless the message describes a token bucket at the root of that interface. */
static double bucket_rate(struct nlmsghdr *message, int interface)
{
    struct tcmsg *queue = NLMSG_DATA(message);
    int length = (int)TCA_PAYLOAD(message);
    struct rtattr *kind = find_attribute(TCA_RTA(queue), length, TCA_KIND, 1);
    struct rtattr *options = find_attribute(TCA_RTA(queue), length, TCA_OPTIONS, 1);
    if (queue->tcm_ifindex != interface || queue->tcm_parent != TC_H_ROOT || !kind || !options ||
        strcmp(RTA_DATA(kind), "tbf") != 0)
        return 0;
    struct rtattr *bucket = find_attribute(RTA_DATA(options), (int)RTA_PAYLOAD(options),
                                           TCA_TBF_PARMS, sizeof(struct tc_tbf_qopt));
    uint32_t rate = bucket ? ((struct tc_tbf_qopt *)RTA_DATA(bucket))->rate.rate : 0;
    return rate == UINT32_MAX ? 0 : rate; /* that stands for any higher rate */
}

static double shaped_rate(const char *interface)
{
    struct {
        struct nlmsghdr header;
        struct tcmsg queue;
    } request = {.header = {sizeof request, RTM_GETQDISC, NLM_F_REQUEST | NLM_F_DUMP}};
    struct nlmsghdr answer[512];
    double rate = 0;
    int index = (int)if_nametoindex(interface);
    int fd =
        index ? socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE) : -1;
    if (fd < 0)
        return 0;
    /* The kernel queues each part of its answer as the last is read, so nothing is waited for. */
    send(fd, &request, sizeof request, 0);
    for (int length; (length = (int)recv(fd, answer, sizeof answer, 0)) > 0;)
        for (struct nlmsghdr *message = answer; NLMSG_OK(message, length);
             message = NLMSG_NEXT(message, length))
            if (message->nlmsg_type == RTM_NEWQDISC)
                rate = MAX(rate, bucket_rate(message, index));
    close(fd);
    return rate;
}

double nic_rating(const struct location_rail *rail)
{
    double bits = rated_bits(rail);
    return bits > 0 ? bits / 8 : shaped_rate(rail->interface);
}
