#include <fenv.h>
#include <pthread.h>

#include "check.h"

static void types(void) {
    float a = 2, x[] = {1, 2, 3}, y[] = {10, 20, 30};
    CHECK(demo_axpy(ARGS(&a, x + 2, y, y), LIST(3), LIST(0, -4, 4, 4)) == DEMO_OK);
    CHECK(EQUALS(y, float, 16, 24, 32));

    double one = 1, tiny = 0x1p-50, wide = 0;
    CHECK(demo_axpy_f64(ARGS(&one, &one, &tiny, &wide), LIST(1), LIST(0, 0, 0, 0)) == DEMO_OK);
    CHECK(wide == 1 + 0x1p-50);

    /* 1, 2 and 3, times 2, plus themselves; and then their running sum. */
    uint16_t half[] = {0x3c00, 0x4000, 0x4200}, brain[] = {0x3f80, 0x4000, 0x4040}, out[3];
    CHECK(demo_axpy_f16(ARGS(half + 1, half, half, out), LIST(3), LIST(0, 2, 2, 2)) == DEMO_OK);
    CHECK(EQUALS(out, uint16_t, 0x4200, 0x4600, 0x4880));
    CHECK(demo_axpy_bf16(ARGS(brain + 1, brain, brain, out), LIST(3), LIST(0, 2, 2, 2)) == DEMO_OK);
    CHECK(EQUALS(out, uint16_t, 0x4040, 0x40c0, 0x4110));
    CHECK(demo_axpy_bf16(ARGS(brain, brain, brain + 1, brain + 1), LIST(2), LIST(0, 2, 2, 2)) == DEMO_OK);
    CHECK(EQUALS(brain, uint16_t, 0x3f80, 0x4040, 0x40c0));
}

static void fixed_axes(void) {
    double columns[3][2] = {{1, 4}, {2, 5}, {3, 6}}, points[2][3] = {{1, 0, 0}, {1, 1, 1}}, out[4];
    const intptr_t *steps = LIST(0, 24, 16, 8, 16, 8, 8);
    CHECK(demo_transform(ARGS(columns, points, out), LIST(2, 2, 3), steps) == DEMO_OK);
    CHECK(EQUALS(out, double, 1, 4, 6, 15));
    CHECK(demo_transform(ARGS(columns, points, out), LIST(2, 2, 2), steps) == DEMO_INVALID);
    CHECK(SAYS("kernel `transform`: `dimensions[2]` is 2, but must be 3"));
}

static void complex_updates_and_options(void) {
    /* The step is no multiple of a complex number's size. */
    float z[] = {1, 2, 99, 3, 4}, factor[] = {2, 0};
    CHECK(demo_rotate(ARGS(z, NULL), LIST(2), LIST(12, 0)) == DEMO_OK);
    CHECK(EQUALS(z, float, -2, 1, 99, -4, 3));
    CHECK(demo_rotate(ARGS(z, factor), LIST(2), LIST(12, 0)) == DEMO_OK);
    CHECK(EQUALS(z, float, -4, 2, 99, -8, 6));
    CHECK(demo_rotate(ARGS(z, factor), LIST(3), LIST(0, 0)) == DEMO_OK);
    CHECK(EQUALS(z, float, -32, 16, 99, -8, 6));
    CHECK(demo_rotate(ARGS(z + 3, z + 3), LIST(1), LIST(8, 8)) == DEMO_OK);
    CHECK(EQUALS(z, float, -32, 16, 99, 28, -96));
}

static void bool_bytes(void) {
    unsigned char mask[] = {0, 1, 2, 255};
    float x = 3, out[4];
    CHECK(demo_keep(ARGS(mask, &x, out), LIST(4), LIST(1, 0, 4)) == DEMO_OK);
    CHECK(EQUALS(out, float, 0, 3, 3, 3) && EQUALS(mask, unsigned char, 0, 1, 2, 255));
    CHECK(demo_keep(ARGS(mask + 1, &x, &x), LIST(3), LIST(1, 0, 0)) == DEMO_OK && x == 3);
    uint16_t three = 0x4200, narrow[4];
    CHECK(demo_keep_f16(ARGS(mask + 2, &three, narrow), LIST(4), LIST(0, 0, 2)) == DEMO_OK);
    CHECK(EQUALS(narrow, uint16_t, 0x4200, 0x4200, 0x4200, 0x4200));
}

static void random_numbers(void) {
    enum { COUNT = 700000 };
    uint32_t zero = 0, *aligned = malloc(4 * COUNT);
    char *unaligned = malloc(4 * COUNT + 1);
    uint64_t seed[] = {0, 0};
    CHECK(demo_noise(ARGS(&zero, aligned, seed), LIST(COUNT), LIST(0, 4)) == DEMO_OK);
    /* The first of Random123's known answers for Philox4x32-10. */
    CHECK(aligned[0] == 0x6627e8d5 && aligned[1] != aligned[0]);
    CHECK(demo_noise(ARGS(&zero, unaligned + 1, seed), LIST(COUNT), LIST(0, 4)) == DEMO_OK);
    CHECK(memcmp(aligned, unaligned + 1, 4 * COUNT) == 0);
    seed[1] = 1;
    CHECK(demo_noise(ARGS(&zero, aligned, seed), LIST(1), LIST(0, 4)) == DEMO_OK);
    CHECK(aligned[0] != 0x6627e8d5);
    CHECK(demo_noise(ARGS(&zero, aligned, NULL), LIST(1), LIST(0, 4)) == DEMO_INVALID);
    CHECK(demo_noise(ARGS(&zero, &zero, seed), LIST(2), LIST(0, 0)) == DEMO_INVALID && zero == 0);
    free(aligned);
    free(unaligned);
}

static void indices(void) {
    int32_t images[2][2][3] = {{{1, 2, 4}, {7, 11, 16}}, {{0, 1, 0}, {0, 2, 0}}}, gain = 10, out[2][2][2];
    size_t first[] = {0, 1};
    const intptr_t *steps = LIST(24, 0, 16, 12, 4, 0, 0, 8, 4);
    CHECK(demo_edges(ARGS(images, &gain, out, first), LIST(2, 2, 2, 2, 3), steps) == DEMO_OK);
    CHECK(memcmp(out, (int32_t[]){10, 20, 40, 50, 10, -10, 20, -20}, sizeof(out)) == 0);
    CHECK(demo_edges(ARGS(images, &gain, out, NULL), LIST(1, 2, 2, 2, 3), steps) == DEMO_FAILED);
    CHECK(SAYS("at index 0: index out of bounds") && out[0][1][1] == 40);
    CHECK(demo_edges(ARGS(images, &gain, images, first), LIST(1, 2, 2, 2, 3), steps) == DEMO_INVALID);
    CHECK(SAYS("`image` overlaps `result`") && images[0][0][0] == 1);
    CHECK(demo_edges(ARGS(images, &gain, NULL, first), LIST(1, 0, 2, 2, 3), steps) == DEMO_OK);
    first[1] = SIZE_MAX;
    CHECK(demo_edges(ARGS(images, &gain, out, first), LIST(1, 2, 2, 2, 3), steps) == DEMO_INVALID);
}

static void shared_outputs(void) {
    unsigned char bytes[] = {2, 0, 2, 2, 3};
    uint32_t weights[] = {1, 10, 100}, bins[] = {5, 5, 5};
    const intptr_t *steps = LIST(1, 0, 0, 4, 4);
    CHECK(demo_tally(ARGS(bytes, weights, bins), LIST(4, 3, 3), steps) == DEMO_OK);
    CHECK(EQUALS(bins, uint32_t, 6, 5, 305));
    /* One byte, three times over. */
    CHECK(demo_tally(ARGS(bytes, weights, bins), LIST(3, 3, 3), LIST(0, 0, 0, 4, 4)) == DEMO_OK);
    CHECK(EQUALS(bins, uint32_t, 6, 5, 605));

    char unaligned[1 + sizeof(bins)] = {0};
    CHECK(demo_tally(ARGS(bytes, weights + 2, unaligned + 1), LIST(4, 3, 3), LIST(1, 0, 0, -4, 4)) == DEMO_OK);
    memcpy(bins, unaligned + 1, sizeof(bins));
    CHECK(EQUALS(bins, uint32_t, 100, 0, 3));

    CHECK(demo_tally(ARGS(bytes, bins, bins), LIST(4, 3, 3), steps) == DEMO_INVALID && SAYS("overlaps"));
    CHECK(demo_tally(ARGS(bytes, weights, bins), LIST(4, 3, 3), LIST(1, 0, 0, 4, 0)) == DEMO_INVALID);
    CHECK(SAYS("`bins` overlaps itself") && EQUALS(bins, uint32_t, 100, 0, 3));
    CHECK(demo_tally(ARGS(bytes, weights, bins), LIST(5, 3, 3), steps) == DEMO_FAILED && SAYS("at index 4"));
}

static void *read_error(void *is_empty) {
    *(int *)is_empty = demo_last_error()[0] == 0;
    return NULL;
}

static void failures(void) {
    int32_t n = 7, d[] = {2, 0, 7, 0}, q[] = {-1, -1, -1, -1}, r[] = {-1, -1, -1, -1};
    CHECK(demo_div_rem(ARGS(&n, d, q, r), LIST(4), LIST(0, 4, 4, 4)) == DEMO_FAILED);
    CHECK(SAYS("kernel `div_rem` failed at index 1: attempt to divide by zero") && SAYS("kernels.rs:"));
    CHECK(EQUALS(q, int32_t, 3, -1, 1, -1) && EQUALS(r, int32_t, 1, -1, 0, -1));

    pthread_t thread;
    int is_empty = 0;
    CHECK(pthread_create(&thread, NULL, read_error, &is_empty) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && is_empty);
}

static void panics(void) {
    enum { COUNT = 400000 };
    char *text = memset(malloc(COUNT), '7', COUNT);
    uint32_t *values = malloc(4 * COUNT);
    text[COUNT - 1] = 'x';
    CHECK(demo_digit(ARGS(text, values), LIST(COUNT), LIST(1, 4)) == DEMO_PANICKED);
    CHECK(SAYS("kernel `digit` panicked: not a digit"));
    CHECK(demo_digit(ARGS(text, values), LIST(COUNT - 1), LIST(1, 4)) == DEMO_OK);
    CHECK(values[0] == 7 && values[COUNT - 2] == 7);
    free(text);
    free(values);
}

static void bad_arguments(void) {
    uint16_t x[] = {1, 2}, y[] = {8, 9};
    const intptr_t *steps = LIST(4, 4, 2, 2);
    CHECK(demo_reverse(NULL, LIST(1, 2), steps) == DEMO_INVALID);
    CHECK(demo_reverse(ARGS(x, y), NULL, steps) == DEMO_INVALID);
    CHECK(demo_reverse(ARGS(x, y), LIST(1, 2), NULL) == DEMO_INVALID);
    CHECK(demo_reverse(ARGS(NULL, y), LIST(1, 2), steps) == DEMO_INVALID && SAYS("`x` is a null"));
    CHECK(demo_reverse(ARGS(x, y), LIST(-1, 2), steps) == DEMO_INVALID && SAYS("is -1"));
    CHECK(demo_reverse(ARGS(x, y), LIST(INTPTR_MAX, 2), steps) == DEMO_INVALID && SAYS("limit"));
    CHECK(demo_reverse(ARGS(x, y), LIST(1, INTPTR_MAX / 4), LIST(0, 0, 0, 0)) == DEMO_NO_MEMORY);
    CHECK(demo_reverse(ARGS(NULL, NULL), LIST(0, 2), steps) == DEMO_OK);
    CHECK(demo_reverse(ARGS(NULL, NULL), LIST(5, 0), steps) == DEMO_OK);
    CHECK(EQUALS(y, uint16_t, 8, 9));
}

static void floating_point_flags(void) {
    float huge = 3e38f, out;
    feclearexcept(FE_ALL_EXCEPT);
    feraiseexcept(FE_DIVBYZERO);
    CHECK(demo_axpy(ARGS(&huge, &huge, &huge, &out), LIST(1), LIST(0, 0, 0, 0)) == DEMO_OK);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO && out > huge);
}

int main(void) {
    types();
    fixed_axes();
    complex_updates_and_options();
    bool_bytes();
    random_numbers();
    indices();
    shared_outputs();
    failures();
    panics();
    bad_arguments();
    floating_point_flags();
    puts("ok");
    return 0;
}
