#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "demo.h"

#define CHECK(condition)                                                                 \
    do {                                                                                 \
        if (!(condition)) {                                                              \
            fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, demo_last_error()); \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

#define ARGS(...) ((char *const *)(void *[]){__VA_ARGS__})
#define LIST(...) ((const intptr_t[]){__VA_ARGS__})
#define EQUALS(array, type, ...) (memcmp(array, (type[]){__VA_ARGS__}, sizeof(array)) == 0)
#define SAYS(text) (strstr(demo_last_error(), text) != NULL)
