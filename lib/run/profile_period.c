/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile_period.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    USUAL_FREQUENCY = 1000,
    MOST_STEPS = 100,
    MARGIN = 10,
    MOST_DRAWS = 1000
};

static bool is_prime(uint64_t number)
{
    for (uint64_t factor = 2; factor * factor <= number; factor++) {
        if (number % factor == 0)
            return false;
    }
    return true;
}

/* After n samples it must not be back within 1 / (MARGIN n) of its place in a round loop. */
static bool drifts(uint64_t period, uint64_t round)
{
    for (uint64_t steps = 1; steps <= MOST_STEPS; steps++) {
        uint64_t phase = steps * period % round;

        if (MIN(phase, round - phase) * steps * MARGIN < round)
            return false;
    }
    return true;
}

uint64_t pl_period_draw(uint64_t about, uint64_t random)
{
    uint64_t round = 1, period = about;

    while (round * 5 <= about)
        round *= 10;
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        random = random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        period = about - about / 5 + (random >> 24) % (2 * about / 5);
        if (drifts(period, round) && is_prime(period))
            break;
    }
    return period;
}

static uint64_t random_bits(void)
{
    uint64_t bits = pl_now();

    return getrandom(&bits, sizeof(bits), GRND_NONBLOCK) < 0 ? pl_now() : bits;
}

/* Those that tick whenever the CPU runs, at a rate that is roughly known. */
static bool is_steady(const struct perf_event_attr *attr)
{
    uint32_t config = (uint32_t)attr->config; /* the rest names a kind of core */

    return attr->type == PERF_TYPE_HARDWARE &&
           (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_INSTRUCTIONS ||
            config == PERF_COUNT_HW_REF_CPU_CYCLES);
}

int pl_period_choose(const struct pl_rate *wanted, const struct pl_event *event,
                     struct pl_profile *profile, struct pl_error *error)
{
    uint64_t frequency = wanted->frequency ? wanted->frequency : USUAL_FREQUENCY;
    char text[32];

    if (wanted->period) {
        profile->period = wanted->period;
    } else if (event->class == PL_EVENT_CLOCK) {
        profile->period = pl_period_draw(PL_SECOND / frequency, random_bits());
    } else if (!wanted->frequency && event->class == PL_EVENT_SOFTWARE) {
        profile->period = 1;
    } else if (!wanted->frequency && is_steady(&event->attr)) {
        profile->period = pl_period_draw(PL_USUAL_CYCLES, random_bits());
    } else {
        pl_file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
        uint64_t most = *text ? strtoull(text, NULL, 10) : PL_MOST_FREQUENCY;
        if (wanted->frequency > most)
            return pl_fail(error, EINVAL,
                           "frequency: kernel.perf_event_max_sample_rate allows %" PRIu64
                           "; ask for no more, or raise that",
                           most);
        if (!wanted->frequency)
            frequency = PL_SECOND / pl_period_draw(PL_SECOND / frequency, random_bits());
        profile->frequency = MIN(frequency, most);
    }
    return 0;
}
