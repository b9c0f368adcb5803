/* The tiles of screen.h, which no table holds. Whole numbers keep every sum exact. */
#include <stdio.h>
#include <stdlib.h>

#include "primitives/screen.h"

enum { GROUP = FNN_SCREEN_GROUP, GROUPS = 4, UNITS = GROUPS * GROUP, N = 5, SPLIT = 2 };

static int check_one_panel(void) {
    float z[N][PANEL], units[GROUPS][1 + N][GROUP], lengths[PANEL];
    for (int k = 0; k < N; k++)
        for (int row = 0; row < PANEL; row++) z[k][row] = (float)(rand() % 19 - 9);
    for (int k = 0; k <= N; k++)
        for (int u = 0; u < UNITS; u++) units[u / GROUP][k][u % GROUP] = (float)(rand() % 99 - 49);

    lowest_scores each, grouped;
    score_tile tile, by_slot;
    clear_lowest(&each), clear_lowest(&grouped), fill_tile(&by_slot, INFINITY);
    for (int g = 0; g < GROUPS; g++) {
        start_tile(&tile, units[g][0]);
        add_products(&tile, SPLIT, units[g][1], z[0]);
        add_partial_sum(&tile, N - SPLIT, units[g][1 + SPLIT], z[SPLIT]);
        rank_each_unit(&each, &tile, g * GROUP);
        rank_group(&grouped, &by_slot, &tile, g * GROUP);
    }
    rank_slots(&grouped, &by_slot);
    row_lengths(N, z[0], lengths);

    int wrong = 0;
    for (int row = 0; row < PANEL; row++) {
        float score[UNITS], low[3] = {INFINITY, INFINITY, INFINITY}, square = 0;
        for (int u = 0; u < UNITS; u++) {
            score[u] = units[u / GROUP][0][u % GROUP];
            for (int k = 0; k < N; k++) score[u] += units[u / GROUP][1 + k][u % GROUP] * z[k][row];
            low[2] = fminf(low[2], fmaxf(low[1], score[u]));
            low[1] = fminf(low[1], fmaxf(low[0], score[u]));
            low[0] = fminf(low[0], score[u]);
        }
        for (int k = 0; k < N; k++) square += z[k][row] * z[k][row];
        wrong += lengths[row] != sqrtf(square);
        wrong += each.first[row] != low[0] || each.second[row] != low[1] || each.third[row] != low[2];
        wrong += score[each.winner[row]] != low[0] || score[each.runner_up[row]] != low[1];
        wrong += grouped.first[row] != low[0] || grouped.second[row] != low[1];
        wrong += low[0] < low[1] && grouped.winner[row] != each.winner[row];
    }
    return wrong;
}

int main(void) {
    (void)screen_rows; /* matching.c checks it, through the tables */
    int wrong = 0;
    for (int round = 0; round < 200; round++) wrong += check_one_panel();
    printf("screen tiles: %d wrong\n", wrong);
    return wrong != 0;
}
