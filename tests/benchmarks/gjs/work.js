// SPDX-License-Identifier: LGPL-2.1-or-later

export function nothing() {}

export const echo = value => value;

// Some milliseconds of arithmetic, the same amount for each seed.
export function scramble(seed) {
    let state = seed + 1;

    for (let i = 0; i < 5000000; i++) {
        state ^= state << 13;
        state ^= state >>> 17;
        state ^= state << 5;
    }

    return state;
}

export function report(n) {
    for (let i = 1; i <= n; i++)
        this.reportProgress(i / n);
}

export const count = n => Array(n).keys();
