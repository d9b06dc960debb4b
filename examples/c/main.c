#include <stdio.h>

#include "demo.h"

int main(void) {
    float x[2][4] = {{1, 1, 1, 1}, {0, 0, 0, 8}}, w[4] = {1, 2, 3, 4}, eps = 0, y[2][4];

    char *args[] = {(char *)x, (char *)w, (char *)&eps, (char *)y};
    intptr_t dimensions[] = {2, 4};
    intptr_t steps[] = {
        sizeof x[0], 0, 0, sizeof y[0],              /* from row to row */
        sizeof(float), sizeof(float), sizeof(float), /* along a row of x, w and y */
    };
    if (demo_rms_norm(args, dimensions, steps) != DEMO_OK) {
        fprintf(stderr, "%s\n", demo_last_error());
        return 1;
    }
    for (int row = 0; row < 2; row++) {
        printf("%g %g %g %g\n", y[row][0], y[row][1], y[row][2], y[row][3]);
    }
    return 0;
}
