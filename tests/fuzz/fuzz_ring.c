/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The input is decoded as it is, as one record. Then it is the script of a made-up kernel, three
 * bytes to a step, whose records go through the decoder, the timeline and the bins. Every count and
 * every nanosecond must come out once.
 */
#include "harness.h"
#include "source/bins.h"
#include "source/timeline.h"

enum {
    CLOCK,
    SWITCHES,
    FAULTS,
    CYCLES,
    COLUMNS
};
enum {
    START = 1030,
    TICK = 100,
    BIN = 200,
    RUNNERS = 8
};

static struct pl_plan plan = {
    .events = &(struct pl_event_list){.count = COLUMNS},
    .columns = (struct pl_plan_column[COLUMNS]){[CLOCK].origin = PL_FROM_CLOCK,
                                                [SWITCHES].origin = PL_FROM_SWITCHES,
                                                [FAULTS].origin = PL_FROM_GROUP,
                                                [CYCLES].origin = PL_FROM_GROUP},
    .groups = {{(size_t[]){FAULTS}, .count = 1}, {(size_t[]){CYCLES}, .count = 1}},
};
static struct pl_identity *runners[RUNNERS];
static struct pl_timeline *timeline;
static struct pl_bins bins;

static struct kernel {
    uint64_t now;
    int pid;
    bool with_cgroup, off_pmu, was_off_pmu;
    struct group {
        uint64_t running, switches, count;
    } groups[2];
} kernel;

/* What went into the bins, and what came out. */
static struct books {
    struct pl_reading credited[RUNNERS][COLUMNS], emitted[RUNNERS][COLUMNS];
    uint64_t end_ns;
} books;

void fuzz_set_up(void)
{
    for (int i = 0; i < RUNNERS; i++)
        runners[i] = pl_identity_new(PL_KEY_FIRST + (uint64_t)i, i, -1, -1, "");
}

/* From a block of just its size, so that reading past it is caught. */
static bool decode(struct perf_event_header header, const void *body, size_t size, bool with_cgroup,
                   struct pl_record *record)
{
    struct perf_event_header *copy = malloc(sizeof(header) + size);

    *copy = header;
    copy->size = (uint16_t)(sizeof(header) + size);
    memcpy(copy + 1, body, size);
    bool decoded = pl_record_decode(copy, with_cgroup, record);
    free(copy);
    return decoded;
}

static void try_as_record(const char *data, size_t size)
{
    struct perf_event_header header = {.type = (uint8_t)data[0] % 32,
                                       .misc = (uint8_t)data[1] << 8};
    struct pl_record record;

    if (!decode(header, data + 2, size - 2, data[1] & 1, &record))
        return;
    if (record.type == PL_RECORD_SAMPLE)
        CHECK(record.count <= PL_COUNT(record.values) && record.count * 16 < size);
    if (record.type == PL_RECORD_COMM || record.type == PL_RECORD_CGROUP)
        CHECK(strlen(record.text) < size && !memcmp(record.text, data + 10, strlen(record.text)));
}

static void credit(void *context, const struct pl_slice *slice)
{
    const struct pl_runner *runner = &slice->runner;
    int who = runner->kind == PL_RUNNER_TASK ? runner->pid + 3 : (int)runner->kind;

    (void)context;
    CHECK(runner->kind != PL_RUNNER_TASK || (runner->pid > 0 && who < RUNNERS));
    CHECK(START <= slice->t0 && slice->t0 <= slice->t1 && slice->t1 <= kernel.now);
    pl_readings_add(books.credited[who], slice->readings, COLUMNS);
    pl_bins_credit_task(&bins, runners[who], (uint64_t)who, slice->t0, slice->t1, slice->readings,
                        slice->flags);
}

static void emit(void *context, struct pl_batch *batch)
{
    (void)context;
    CHECK(batch->start_ns == books.end_ns && batch->end_ns > batch->start_ns);
    CHECK(batch->start_ns / BIN == batch->first_slot);
    CHECK((batch->end_ns - 1) / BIN == batch->first_slot);
    books.end_ns = batch->end_ns;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        pl_readings_add(books.emitted[row->who->pid], row->readings, COLUMNS);
    }
    pl_batch_free(batch);
}

static void sample(size_t g, bool is_switch, int pid, bool asked)
{
    const struct group *group = &kernel.groups[g];
    uint64_t body[12] = {1 + g,
                         (uint32_t)pid * UINT64_C(0x100000001),
                         kernel.now,
                         2,
                         kernel.now - START,
                         group->running,
                         group->switches,
                         1 + g,
                         group->count,
                         9};
    size_t words = 10;
    struct pl_record record;

    if (asked)
        memcpy(&body[words++], (uint32_t[]){4, 2}, sizeof(*body));
    if (kernel.with_cgroup)
        body[words++] = 77;
    CHECK(decode((struct perf_event_header){.type = PERF_RECORD_SAMPLE}, body,
                 words * sizeof(*body), kernel.with_cgroup, &record));
    CHECK(record.type == PL_RECORD_SAMPLE && record.pid == pid && record.leader_id == 1 + g);
    CHECK(record.asked == (asked ? 2 : 0) && record.cgroup == (kernel.with_cgroup ? 77 : 0));
    record.group = g;
    record.is_switch = is_switch;
    pl_timeline_sample(timeline, &record);
}

static size_t groups_on_pmu(void)
{
    return kernel.off_pmu ? 1 : plan.group_count;
}

/* A task has pid -1 once it has been reaped, and a kernel may withhold the sample. */
static void switch_task(unsigned how, bool sampled)
{
    for (size_t g = 0; g < groups_on_pmu(); g++) {
        kernel.groups[g].switches++;
        if (sampled)
            sample(g, true, how & 8 && kernel.pid ? -1 : kernel.pid, how & 16);
    }
    kernel.pid = (int)(how % 8 % 5);
}

static void run_for(uint64_t ns, uint64_t count)
{
    kernel.now += ns;
    for (size_t g = 0; g < groups_on_pmu(); g++) {
        kernel.groups[g].running += ns;
        kernel.groups[g].count += count;
    }
}

static void close_until(uint64_t time)
{
    if (time <= bins.closed_ns)
        return;
    pl_timeline_settle(timeline, time);
    pl_bins_close(&bins, time);
}

static void step(unsigned what, unsigned how, unsigned length, unsigned count)
{
    run_for(length < 240 ? length : (length - 239) * TICK, count < 240 ? count : count << 24);
    if (what < 3) {
        switch_task(how, what < 2);
    } else if (what == 3) {
        sample(how % groups_on_pmu(), false, kernel.pid, how & 2);
    } else if (what == 4) {
        close_until((kernel.now - how * 10) / BIN * BIN);
    } else if (what == 5) {
        kernel.off_pmu = !kernel.off_pmu;
        kernel.was_off_pmu = true;
    } else if (what == 6) {
        /* Counts ask for samples only where there is one group. */
        pl_timeline_asking(timeline, how & 1 && plan.group_count == 1 ? kernel.now : PL_NEVER);
    } else if (how % 3 == 0) {
        pl_timeline_gap(timeline);
    } else if (how % 3 == 1) {
        pl_timeline_exit(timeline, kernel.pid, kernel.pid);
    } else {
        pl_timeline_forget(timeline);
    }
}

static void finish(void)
{
    run_for(1, 0);
    bins.limit_ns = kernel.now;
    pl_timeline_limit(timeline, kernel.now);
    for (size_t g = 0; g < plan.group_count; g++) {
        const struct group *group = &kernel.groups[g];
        struct pl_group_values totals = {.enabled = kernel.now - START, .running = group->running};

        pl_timeline_remainder(timeline, g, &totals, (uint64_t[]){group->switches, group->count},
                              kernel.now);
    }
    close_until(kernel.now);
}

static void check_books(void)
{
    struct pl_reading all[COLUMNS] = {0};

    for (size_t who = 0; who < RUNNERS; who++) {
        for (size_t i = 0; i < COLUMNS; i++) {
            const struct pl_reading *in = &books.credited[who][i], *out = &books.emitted[who][i];

            CHECK(in->count == out->count && in->enabled == out->enabled);
            CHECK(in->running == out->running);
        }
        pl_readings_add(all, books.emitted[who], COLUMNS);
    }
    CHECK(books.end_ns == kernel.now && all[CLOCK].count == kernel.now - START);
    CHECK(all[SWITCHES].count == kernel.groups[0].switches);
    CHECK(all[FAULTS].count == kernel.groups[0].count);
    CHECK(all[FAULTS].enabled <= kernel.now - START && all[CYCLES].enabled <= kernel.now - START);
    /* A group that takes turns drops the differences that mix tasks. */
    CHECK(all[CYCLES].count <= kernel.groups[1].count);
    CHECK(kernel.was_off_pmu || all[CYCLES].count == kernel.groups[1].count);
}

void fuzz_one(char *text, size_t size)
{
    const unsigned char *script = (const unsigned char *)text;

    if (size < 2 || size > UINT16_MAX - sizeof(struct perf_event_header))
        return;
    try_as_record(text, size);

    struct pl_timeline_config config = {.plan = &plan,
                                        .tick_ns = TICK,
                                        .in_namespace = script[0] & 1,
                                        .credit = credit,
                                        .bin_ns = BIN,
                                        .slow_tick_ns = 10 * TICK,
                                        .edge_ns = TICK / 4};
    kernel = (struct kernel){.now = START, .with_cgroup = script[0] & 2};
    books = (struct books){.end_ns = START};
    bins = (struct pl_bins){.every_ns = BIN,
                            .events = COLUMNS,
                            .closed_ns = START,
                            .limit_ns = PL_NEVER,
                            .at_end[SWITCHES] = true,
                            .emit = emit};
    plan.group_count = script[0] & 4 ? 1 : 2;
    timeline = pl_timeline_new(&config, 0);
    for (size_t g = 0; g < plan.group_count; g++)
        pl_timeline_start(timeline, g, START);
    for (size_t i = 1; i + 3 <= size && i < 300; i += 3)
        step(script[i] % 8, script[i] / 8, script[i + 1], script[i + 2]);
    finish();
    check_books();
    pl_timeline_free(timeline);
    pl_bins_clear(&bins);
}
