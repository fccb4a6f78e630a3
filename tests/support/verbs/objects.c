/* The stand-in's devices, and the making and unmaking of what is on them. */
#include "tests/support/verbs/objects.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "topo/base/array.h"

struct adapter adapters[FABRIC_HOSTS][FABRIC_RAILS];
struct counts fabric_counts;
_Thread_local int fabric_host;
pthread_mutex_t fabric_lock = PTHREAD_MUTEX_INITIALIZER;
uint64_t fabric_seed;
struct memory_key *keys[MAX_OBJECTS];
struct pair *pairs[MAX_OBJECTS];
uint32_t pair_count;
struct window *windows[MAX_OBJECTS];
enum ibv_fork_status fabric_fork_status;
static uint32_t last_key;

#define READ_DEPTH 8

static void *make(size_t bytes)
{
    __atomic_add_fetch(&fabric_counts.objects, 1, __ATOMIC_RELAXED);
    void *object = calloc(1, bytes);
    REQUIRE(object);
    return object;
}

static int unmake(void *object)
{
    __atomic_sub_fetch(&fabric_counts.objects, 1, __ATOMIC_RELAXED);
    free(object);
    return 0;
}

static void *refuse(int number)
{
    errno = number;
    return NULL;
}

static struct ibv_device **get_device_list(int *count)
{
    struct ibv_device **list = make((FABRIC_RAILS + 1) * sizeof *list);
    *count = 0;
    for (int rail = FABRIC_RAILS - 1; rail >= 0; rail--)
        if (!adapters[fabric_host][rail].absent)
            list[(*count)++] = &adapters[fabric_host][rail].device;
    return list;
}

static void free_device_list(struct ibv_device **list)
{
    unmake(list);
}

static int query_device_ex(struct ibv_context *context,
                           const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *limits, size_t size)
{
    REQUIRE(!input && size == sizeof *limits);
    limits->odp_caps.general_caps = adapter_of(context)->paging;
    limits->odp_caps.per_transport_caps.rc_odp_caps = IBV_ODP_SUPPORT_READ;
    return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    REQUIRE(type == IBV_MW_TYPE_2 && !adapter_of(pd->context)->without_windows);
    struct window *window = make(sizeof *window);
    pthread_mutex_lock(&fabric_lock);
    uint32_t number = 0;
    while (windows[number])
        REQUIRE(++number < MAX_OBJECTS);
    windows[number] = window;
    window->key = WINDOW_BIT | number << 8;
    window->mw = (struct ibv_mw){pd->context, pd, window->key, number, type};
    pthread_mutex_unlock(&fabric_lock);
    return &window->mw;
}

void window_unbind(struct window *window)
{
    adapter_of(window->mw.context)->readable -= window->bytes;
    window->region->windows--;
    window->region = NULL;
}

static int dealloc_mw(struct ibv_mw *mw)
{
    pthread_mutex_lock(&fabric_lock);
    if (windows[mw->handle]->region)
        window_unbind(windows[mw->handle]);
    windows[mw->handle] = NULL;
    pthread_mutex_unlock(&fabric_lock);
    return unmake(mw);
}

static struct ibv_context *open_device(struct ibv_device *device)
{
    struct verbs_context *extended = make(sizeof *extended);
    struct ibv_context *context = &extended->context;
    extended->sz = sizeof *extended;
    extended->query_device_ex = query_device_ex;
    context->abi_compat = __VERBS_ABI_IS_EXTENDED;
    context->device = device;
    context->ops = traffic_operations;
    context->ops.alloc_mw = alloc_mw;
    context->ops.dealloc_mw = dealloc_mw;
    context->async_fd = eventfd(0, 0);
    context->num_comp_vectors = 2;
    return context;
}

static int close_device(struct ibv_context *context)
{
    close(context->async_fd);
    return unmake(verbs_get_ctx(context));
}

static int query_device(struct ibv_context *context, struct ibv_device_attr *limits)
{
    *limits = (struct ibv_device_attr){.max_srq = !adapter_of(context)->without_shared_receives,
                                       .max_srq_wr = MOST_RECEIVES,
                                       .max_cqe = 4095,
                                       .max_qp_rd_atom = READ_DEPTH,
                                       .max_qp_init_rd_atom = 2 * READ_DEPTH};
    if (!adapter_of(context)->without_windows)
        limits->device_cap_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2B;
    return 0;
}

static int query_port(struct ibv_context *context, uint8_t number,
                      struct _compat_ibv_port_attr *out)
{
    const struct adapter *adapter = adapter_of(context);
    REQUIRE(number == 1);
    *(struct ibv_port_attr *)out = (struct ibv_port_attr){
        .state = adapter->down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .active_mtu = adapter->mtu,
        .gid_tbl_len = 8,
        .pkey_tbl_len = ARRAY_LENGTH(adapter->pkeys),
        .lid = adapter->ethernet ? 0 : lid_of(adapter),
        .link_layer = adapter->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
    };
    return 0;
}

/* Each rail is a subnet. RoCE has a link-local and an IPv4 address, each in version 1 and 2. */
struct ibv_gid_entry gid_of(const struct adapter *adapter, uint32_t index)
{
    uint8_t rail = (uint8_t)adapter->rail, host = (uint8_t)(adapter->host + 1);
    struct ibv_gid_entry entry = {
        .gid.raw = {0xfe, 0x80, [7] = adapter->one_subnet ? 0 : rail, [14] = rail, [15] = host},
        .gid_index = index,
        .gid_type = IBV_GID_TYPE_IB};
    if (adapter->ethernet)
        entry.gid_type = index % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    if (index >= 2)
        entry.gid = (union ibv_gid){.raw = {[10] = 0xff, 0xff, 10, rail, 0, host}};
    return entry;
}

static int query_gid(struct ibv_context *context, uint32_t number, uint32_t index,
                     struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    REQUIRE(number == 1 && flags == 0 && size == sizeof *entry);
    if (index > (adapter_of(context)->ethernet ? GOOD_ROCE_GID : 0))
        return ENODATA;
    *entry = gid_of(adapter_of(context), index);
    return 0;
}

static int query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *key)
{
    const struct adapter *adapter = adapter_of(context);
    REQUIRE(number == 1 && (size_t)index < ARRAY_LENGTH(adapter->pkeys));
    *key = htobe16(adapter->pkeys[index]);
    return 0;
}

static unsigned adaptive_levels(struct ibv_device *device, int number)
{
    REQUIRE(number == 1);
    return ((struct adapter *)device)->adaptive_levels;
}

static int get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    REQUIRE(fcntl(context->async_fd, F_GETFL) & O_NONBLOCK);
    if (adapter_of(context)->events == 0)
        return -1;
    adapter_of(context)->events--;
    fabric_counts.objects++;
    *event = (struct ibv_async_event){.element.port_num = 1, .event_type = IBV_EVENT_PORT_ERR};
    return 0;
}

static void ack_async_event(struct ibv_async_event *event)
{
    (void)event;
    fabric_counts.objects--;
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = make(sizeof *pd);
    pd->context = context;
    return pd;
}

static int dealloc_pd(struct ibv_pd *pd)
{
    return unmake(pd);
}

static uint64_t readable_through(const struct memory_key *key)
{
    return key->access & IBV_ACCESS_REMOTE_READ ? MIN(key->mr.length, UINT64_C(1) << 47) : 0;
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *memory, size_t bytes, uint64_t address,
                             unsigned access)
{
    struct adapter *adapter = adapter_of(pd->context);
    REQUIRE(!(access & IBV_ACCESS_REMOTE_WRITE) || access & IBV_ACCESS_LOCAL_WRITE);
    REQUIRE(!(access & IBV_ACCESS_MW_BIND && adapter->without_windows));
    bool pins = !(access & IBV_ACCESS_ON_DEMAND);
    REQUIRE(pins ||
            adapter->paging & (bytes == SIZE_MAX ? IBV_ODP_SUPPORT_IMPLICIT : IBV_ODP_SUPPORT));
    if (pins && adapter->pin_limit && adapter->pinned + bytes > adapter->pin_limit)
        return refuse(ENOMEM);
    struct memory_key *key = make(sizeof *key);
    pthread_mutex_lock(&fabric_lock);
    /* Numbers come round slowly, so that the use of a dead key shows. */
    for (int tries = 0; keys[last_key = last_key % (MAX_OBJECTS - 1) + 1]; tries++)
        REQUIRE(tries < MAX_OBJECTS);
    uint32_t number = last_key;
    fabric_counts.registrations++;
    *key = (struct memory_key){
        {pd->context, pd, (void *)address, bytes, 0, number, number}, memory, access, 0};
    adapter->readable += readable_through(key);
    keys[number] = key;
    adapter->pinned += pins ? bytes : 0;
    pthread_mutex_unlock(&fabric_lock);
    return &key->mr;
}

/* The "dma-buf" is a memfd, which the device maps for itself. */
static struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t bytes,
                                    uint64_t address, int fd, int access)
{
    REQUIRE(offset % getpagesize() == address % getpagesize());
    char *memory = mmap(NULL, offset + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : reg_mr(pd, memory + offset, bytes, address, access);
}

static int dereg_mr(struct ibv_mr *mr)
{
    pthread_mutex_lock(&fabric_lock);
    REQUIRE(keys[mr->lkey]->windows == 0);
    adapter_of(mr->context)->readable -= readable_through(keys[mr->lkey]);
    keys[mr->lkey] = NULL;
    adapter_of(mr->context)->pinned -=
        ((struct memory_key *)mr)->access & IBV_ACCESS_ON_DEMAND ? 0 : mr->length;
    pthread_mutex_unlock(&fabric_lock);
    return unmake(mr);
}

static enum ibv_fork_status is_fork_initialized(void)
{
    return fabric_fork_status;
}

static struct ibv_comp_channel *create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = make(sizeof *channel);
    *channel = (struct ibv_comp_channel){.context = context, .fd = eventfd(0, 0)};
    return channel;
}

static int destroy_comp_channel(struct ibv_comp_channel *channel)
{
    REQUIRE(channel->refcnt == 0);
    close(channel->fd);
    return unmake(channel);
}

static struct ibv_cq *create_cq(struct ibv_context *context, int size, void *cq_context,
                                struct ibv_comp_channel *channel, int vector)
{
    (void)cq_context;
    REQUIRE(size > 0 && size <= 4095 && vector >= 0 && vector < context->num_comp_vectors);
    struct ring *ring = make(sizeof *ring + size * sizeof *ring->entries);
    ring->cq.context = context;
    ring->cq.cqe = size;
    ring->cq.channel = channel;
    if (channel)
        channel->refcnt++;
    return &ring->cq;
}

static int destroy_cq(struct ibv_cq *cq)
{
    REQUIRE(((struct ring *)cq)->users == 0);
    if (cq->channel)
        cq->channel->refcnt--;
    return unmake(cq);
}

static struct receives make_receives(uint32_t room)
{
    struct receives receives = {.room = room};
    REQUIRE(room <= MOST_RECEIVES);
    receives.items = make((room + 1) * sizeof *receives.items);
    return receives;
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *wanted)
{
    REQUIRE(!adapter_of(pd->context)->without_shared_receives && wanted->attr.max_sge == 1);
    struct shared *shared = make(sizeof *shared);
    shared->srq.context = pd->context;
    shared->receives = make_receives(wanted->attr.max_wr);
    return &shared->srq;
}

static int destroy_srq(struct ibv_srq *srq)
{
    struct shared *shared = (struct shared *)srq;
    REQUIRE(shared->users == 0);
    unmake(shared->receives.items);
    return unmake(shared);
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
    struct adapter *adapter = adapter_of(pd->context);
    REQUIRE(wanted->qp_type == IBV_QPT_RC && wanted->send_cq == wanted->recv_cq &&
            !wanted->sq_sig_all);
    REQUIRE(wanted->send_cq->context == pd->context);
    if (adapter->without_connections)
        return refuse(EOPNOTSUPP);
    if (wanted->cap.max_inline_data > adapter->inline_limit)
        return refuse(EINVAL);
    struct pair *pair = make(sizeof *pair);
    pair->qp.context = pd->context;
    pair->qp.pd = pd;
    pair->qp.send_cq = wanted->send_cq;
    pair->qp.srq = wanted->srq;
    wanted->cap.max_inline_data = adapter->inline_limit;
    pair->cap = wanted->cap;
    pair->own = make_receives(wanted->cap.max_recv_wr);
    pair->receives = wanted->srq ? &((struct shared *)wanted->srq)->receives : &pair->own;
    pair->sends = make(wanted->cap.max_send_wr * sizeof *pair->sends);
    pthread_mutex_lock(&fabric_lock);
    REQUIRE(++pair_count < MAX_OBJECTS);
    pairs[pair->qp.qp_num = pair_count] = pair;
    ((struct ring *)wanted->send_cq)->users++;
    if (wanted->srq)
        ((struct shared *)wanted->srq)->users++;
    adapter->queue_pairs++;
    pthread_mutex_unlock(&fabric_lock);
    return &pair->qp;
}

static void check_transition(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    static const int required[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                        IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
        [IBV_QPS_ERR] = 0,
    };
    REQUIRE(attr->qp_state == IBV_QPS_ERR || attr->qp_state == qp->state + 1);
    REQUIRE(mask == (IBV_QP_STATE | required[attr->qp_state]));
    REQUIRE(attr->max_rd_atomic <= READ_DEPTH && attr->max_dest_rd_atomic <= READ_DEPTH);
    REQUIRE(attr->rq_psn < 1 << 24 && attr->sq_psn < 1 << 24);
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    struct pair *pair = (struct pair *)qp;
    pthread_mutex_lock(&fabric_lock);
    check_transition(qp, attr, mask);
    qp->state = attr->qp_state;
    if (qp->state == IBV_QPS_INIT) {
        adapter_of(qp->context)->last_pkey_index = attr->pkey_index;
    } else if (qp->state == IBV_QPS_RTR) {
        pair->route = *attr;
        adapter_of(qp->context)->last_route = attr->ah_attr;
    } else if (qp->state == IBV_QPS_RTS) {
        pair->first_packet = attr->sq_psn;
    } else if (qp->state == IBV_QPS_ERR) {
        pair_flush(pair);
    }
    pthread_mutex_unlock(&fabric_lock);
    return 0;
}

static int destroy_qp(struct ibv_qp *qp)
{
    pthread_mutex_lock(&fabric_lock);
    pairs[qp->qp_num] = NULL;
    ((struct ring *)qp->send_cq)->users--;
    if (qp->srq)
        ((struct shared *)qp->srq)->users--;
    adapter_of(qp->context)->queue_pairs--;
    pthread_mutex_unlock(&fabric_lock);
    unmake(((struct pair *)qp)->sends);
    unmake(((struct pair *)qp)->own.items);
    return unmake(qp);
}

void fabric_create(int rails, uint64_t seed)
{
    REQUIRE(verbs_library_load(NULL) == 0);
    ibv = (struct verbs_library){
        .get_device_list = get_device_list,
        .free_device_list = free_device_list,
        .open_device = open_device,
        .close_device = close_device,
        .query_device = query_device,
        .query_port = query_port,
        .query_pkey = query_pkey,
        .query_gid_ex = query_gid,
        .get_async_event = get_async_event,
        .ack_async_event = ack_async_event,
        .alloc_pd = alloc_pd,
        .dealloc_pd = dealloc_pd,
        .reg_mr_iova2 = reg_mr,
        .reg_dmabuf_mr = reg_dmabuf_mr,
        .dereg_mr = dereg_mr,
        .is_fork_initialized = is_fork_initialized,
        .create_comp_channel = create_comp_channel,
        .destroy_comp_channel = destroy_comp_channel,
        .create_cq = create_cq,
        .destroy_cq = destroy_cq,
        .create_srq = create_srq,
        .destroy_srq = destroy_srq,
        .create_qp = create_qp,
        .modify_qp = modify_qp,
        .destroy_qp = destroy_qp,
        .wc_status_str = ibv.wc_status_str,
        .adaptive_levels = adaptive_levels,
    };
    fabric_seed = seed;
    fabric_counts = (struct counts){0};
    fabric_fork_status = IBV_FORK_UNNEEDED;
    last_key = pair_count = 0;
    traffic_reset();
    for (int host = 0; host < FABRIC_HOSTS; host++)
        for (int rail = 0; rail < FABRIC_RAILS; rail++) {
            struct adapter *adapter = &adapters[host][rail];
            *adapter = (struct adapter){.absent = rail >= rails,
                                        .mtu = IBV_MTU_4096,
                                        .inline_limit = 256,
                                        .pkeys = {0xffff},
                                        .host = host,
                                        .rail = rail};
            snprintf(adapter->device.name, sizeof adapter->device.name, "hca%d", rail);
        }
}
