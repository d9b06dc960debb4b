/* Puts every argument anywhere in one block of memory, and compares with a plain loop on a copy. */

#include "check.h"

enum { SIZE = 1 << 13, TRIALS = 3000, LONGEST_ROW = 5 };

static _Alignas(8) char actual[SIZE], expected[SIZE];

static uint64_t state = 1;

static int below(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)limit);
}

/* Mostly a multiple of the unit. */
static intptr_t bytes(int most, int unit) {
    return (below(2 * most + 1) - most) * unit + (below(12) == 0);
}

struct call {
    intptr_t starts[4], steps[4], dimensions[2];
    char *args[4];
};

/* Arguments often share a start or a step, since those are the cases with ways of their own. */
static struct call any_call(int arguments, int unit) {
    struct call call = {.dimensions = {1 + below(70), below(LONGEST_ROW + 1)}};
    for (int k = 0; k < 4; k++) {
        int spread = (int[]){0, 3, 40, 300}[below(4)];
        call.starts[k] = SIZE / 2 + bytes(spread, unit);
        call.steps[k] = k && k < arguments && below(4) ? call.steps[0] : bytes(k < arguments ? 6 : 2, unit);
        call.args[k] = actual + call.starts[k];
    }
    for (int i = 0; i < SIZE; i++) {
        actual[i] = expected[i] = (char)(below(3) ? 0 : below(256));
    }
    return call;
}

static char *element(const struct call *call, int argument, intptr_t index) {
    return expected + call->starts[argument] + index * call->steps[argument];
}

static void elements(void) {
    struct call call = any_call(4, 4);
    intptr_t failed = -1;
    for (intptr_t i = 0; i < call.dimensions[0]; i++) {
        int32_t n, d;
        memcpy(&n, element(&call, 0, i), 4);
        memcpy(&d, element(&call, 1, i), 4);
        if (d == 0 || (n == INT32_MIN && d == -1)) {
            failed = failed < 0 ? i : failed;
            continue;
        }
        memcpy(element(&call, 2, i), &(int32_t){n / d}, 4);
        memcpy(element(&call, 3, i), &(int32_t){n % d}, 4);
    }
    int status = demo_div_rem(call.args, call.dimensions, call.steps);
    char index[40];
    sprintf(index, "index %d:", (int)failed);
    CHECK(failed < 0 ? status == DEMO_OK : status == DEMO_FAILED && SAYS(index));
    CHECK(memcmp(actual, expected, SIZE) == 0);
}

static void rows(void) {
    struct call call = any_call(2, 2);
    intptr_t n = call.dimensions[1];
    for (intptr_t i = 0; i < call.dimensions[0]; i++) {
        uint16_t row[LONGEST_ROW];
        for (intptr_t j = 0; j < n; j++) {
            memcpy(&row[j], element(&call, 0, i) + j * call.steps[2], 2);
        }
        for (intptr_t j = 0; j < n; j++) {
            memcpy(element(&call, 1, i) + j * call.steps[3], &row[n - 1 - j], 2);
        }
    }
    CHECK(demo_reverse(call.args, call.dimensions, call.steps) == DEMO_OK);
    CHECK(memcmp(actual, expected, SIZE) == 0);
}

int main(void) {
    for (int trial = 0; trial < TRIALS; trial++) {
        elements();
        rows();
    }
    puts("ok");
    return 0;
}
