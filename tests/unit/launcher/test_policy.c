#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

static const char site[] =
    "\xef\xbb\xbf{\"version\": 1, \"mode\": \"on\", \"fabric\": \"fabric.json\",\r\n"
    " \"nics\": \"^mlx5_4\", \"weights\": {\"dp\": \"20\", \"pp\": 2}, \"locked\": [\"nics\"],\r\n"
    " \"environment\": {\"A\": \"a\", \"B\": 2}, \"ib_service_level\": 3, \"max_leaves\": 2.0,\r\n"
    " \"partitions\": {\"debug\": {\"mode\": \"off\", \"weights\": {\"pp\": 7},\r\n"
    "   \"environment\": {\"A\": null}, \"fabric\": [\"/x\", \"/y\"], \"bind\": \"none\"}}}\r\n";

static const char *variable(const struct policy *policy, const char *name)
{
    return json_string_value(json_object_get(policy->environment, name));
}

START_TEST(a_partition_overrides_only_what_it_names)
{
    struct policy policy;
    ck_assert_int_eq(policy_load(&policy, scratch_file("policy.json", site), "gpu", NULL), 0);
    ck_assert(policy.mode == MODE_ON && policy.bind == CHOICE_UNSET && policy.max_leaves == 2);
    ck_assert_str_eq(policy.fabrics[0], scratch_file("fabric.json", NULL));
    ck_assert_pstr_eq(variable(&policy, "A"), "a");
    ck_assert_pstr_eq(variable(&policy, "COLL_TOPO_IB_SERVICE_LEVEL"), "3");
    ck_assert_str_eq(policy_nic_filter(&policy, "eth0"), "^mlx5_4");
    policy_clear(&policy);

    ck_assert_int_eq(policy_load(&policy, scratch_file("policy.json", NULL), "gpu,debug", NULL), 0);
    ck_assert(policy.mode == MODE_OFF && policy.bind == CHOICE_NO && policy.fabric_count == 2);
    ck_assert(policy.weights[AXIS_DP] == 20 && policy.weights[AXIS_PP] == 7);
    ck_assert_pstr_eq(variable(&policy, "A"), NULL);
    ck_assert_pstr_eq(variable(&policy, "B"), "2");
    policy_clear(&policy);
}
END_TEST

START_TEST(faults_name_their_line_and_key)
{
    static const char *const cases[][2] = {
        {"{\n\"comment\": \"\\\"nic\\\": {\",\n\"nic\": 1}",
         "policy.json:3: unknown key \"nic\" (did you mean \"nics\"?)"},
        {"{\"mode\": \"on\",\n\"partitions\": {\"a\": {\"mode\": \"on\"},\n\"b\": {\n\"mode\": "
         "1}}}",
         ":4: \"mode\" must be opt-in, off or on"},
        {"{\"max_leaves\": 1,\"weights\":\n{\"tp\": 1,\n\"dp\": 0}}", ":3: \"dp\" must be a whole"},
        {"{\"weights\": {\"zero\": 1}}", "use tp, cp, dp, pp or ep"},
        {"{\"environment\": {\"A=B\": \"\"}}", "\"A=B\" is not a variable's name"},
        {"{\"locked\": [\"all\"]}", "\"locked\" must be mode, order"},
        {"{\"partitions\": {\"a\": {\"partitions\": {}}}}", "belongs at the top level"},
        {"{\"partitions\": {\"a\": \"off\"}}", "\"a\" must be an object"},
        {"{\"ib_traffic_class\": 256}", "from 0 to 255"},
        {"{\"mode\": \"on\",\n\"mode\": \"off\"}", ":2: duplicate"},
        {"{\n\"version\": 2, \"novel\": 1}", ":2: this release reads \"version\": 1"},
        {"{\"mode\": \"on\",\n}", "no comma after the last entry"},
        {"{\n// why\n}", "JSON has no comments"},
        {"{\"max_leaves\": 2.5}", "must be a whole number"},
        {"[]", "a policy is one object"},
        {"", "an empty policy is {}"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct policy policy;
        struct error error;
        const char *path = scratch_file("policy.json", cases[i][0]);
        ck_assert_int_eq(policy_load(&policy, path, NULL, &error), -1);
        ck_assert_contains(error.text, cases[i][1]);
        ck_assert(policy.mode == MODE_OPT_IN && !policy.storage);
    }
}
END_TEST

static void collect(const char *fault, void *all)
{
    error_format(all, "%s%s\n", ((struct error *)all)->text, fault);
}

START_TEST(check_finds_every_fault_and_reads_the_files)
{
    struct error all = {""};
    scratch_file("good.conf", "SwitchName=s Nodes=n[1-2]\n");
    const char *path = scratch_file(
        "policy.json", "{\"fabric\": [\"good.conf\", \"gone.conf\"],\n\"bind\": \"cores\"}");
    ck_assert_int_eq(policy_check(path, collect, &all), 2);
    ck_assert_contains(all.text, "gone.conf");
    ck_assert_contains(all.text, ":2: \"bind\" must be auto or none");
}
END_TEST

START_TEST(the_mode_decides_which_steps_are_ours)
{
    const struct spec off = {.off = true};
    struct policy policy = {.mode = MODE_OPT_IN};
    ck_assert(policy_engages(&policy, NULL, true) && !policy_engages(&policy, NULL, false));
    ck_assert(!policy_engages(&policy, &off, true));
    policy.mode = MODE_OFF;
    ck_assert(!policy_engages(&policy, NULL, true));
    policy.mode = MODE_ON;
    ck_assert(policy_engages(&policy, NULL, false) && !policy_engages(&policy, &off, true));
    policy.locked = LOCK_MODE;
    ck_assert(policy_engages(&policy, &off, true));
}
END_TEST

START_TEST(injection_is_on_unless_the_user_or_the_policy_says_no)
{
    struct job *job = job_create(1, 2);
    ck_assert(job_plan(job, "")->inject);
    ck_assert(!job_plan(job, "inject=none")->inject);
    job->request.by_default = true;
    ck_assert(job_plan(job, "")->inject && job->plan->bind && job->plan->may_order);
    job_set_policy(job, "{\"inject\": \"none\"}");
    ck_assert(!job_plan(job, "")->inject);
    job_destroy(job);
}
END_TEST

START_TEST(users_override_all_but_what_is_locked)
{
    struct job *job = job_create(1, 2);
    job_set_policy(job, "{\"bind\": \"none\", \"weights\": {\"dp\": 3}}");
    ck_assert(job_plan(job, "bind=auto,dp-weight=9")->bind && job->plan->weights[AXIS_DP] == 9);
    ck_assert_int_eq(job->plan->warning_count, 0);
    job_set_policy(job, "{\"bind\": \"none\", \"weights\": {\"dp\": 3},"
                        "\"locked\": [\"bind\", \"weights\"]}");
    ck_assert(!job_plan(job, "bind=auto,dp-weight=9")->bind && job->plan->weights[AXIS_DP] == 3);
    ck_assert_int_eq(job->plan->warning_count, 2);
    ck_assert_contains(job->plan->warnings[0].text, "bind= is ignored");
    job_destroy(job);
}
END_TEST

START_TEST(missing_topology_warns_or_refuses)
{
    struct job *job = job_create(4, 1);
    ck_assert(!job_plan(job, "")->reordered && job->plan->warning_count == 1);
    ck_assert_contains(job->plan->warnings[0].text, "no topology");
    job_add_tree(job, (int[]){0, 1, -1, 0}, 2);
    ck_assert_contains(job_plan(job, "")->warnings[0].text, "n2 is not in the topology");
    job_set_policy(job, "{\"missing_topology\": \"refuse\"}");
    ck_assert(!job_try_plan(job, "") && job->failure == PLAN_REFUSED);
    job_destroy(job);
}
END_TEST

UNIT_SUITE("policy", a_partition_overrides_only_what_it_names, faults_name_their_line_and_key,
           check_finds_every_fault_and_reads_the_files, the_mode_decides_which_steps_are_ours,
           injection_is_on_unless_the_user_or_the_policy_says_no,
           users_override_all_but_what_is_locked, missing_topology_warns_or_refuses)
