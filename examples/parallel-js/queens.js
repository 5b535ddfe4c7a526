// SPDX-License-Identifier: LGPL-2.1-or-later

// The work. This is an ordinary module, which knows nothing of the pool.

/**
 * Each mask has a bit for each column of the next row.
 *
 * @param {number} all - the columns of the board
 * @param {number} columns - those that a queen attacks from above
 * @param {number} left - those that a queen attacks along one diagonal
 * @param {number} right - those that a queen attacks along the other
 * @returns {number} in how many ways the remaining rows can be filled
 */
function complete(all, columns, left, right) {
    if (columns === all)
        return 1;

    let count = 0;

    for (let free = all & ~(columns | left | right); free !== 0; free &= free - 1) {
        const queen = free & -free;

        count += complete(all, columns | queen, (left | queen) << 1, (right | queen) >>> 1);
    }

    return count;
}

/**
 * @this {{reportProgress: (fraction: number) => void}}
 * @param {number} size - the width of the board
 * @param {number} column - where the queen of the first row stands
 * @returns {number} how many solutions start that way
 */
export function countSolutions(size, column) {
    const all = 2 ** size - 1;
    const first = 1 << column;
    let count = first === all ? 1 : 0;

    for (let next = 0; next < size; next++) {
        const second = 1 << next;

        if (Math.abs(next - column) > 1) {
            count += complete(all, first | second,
                first << 2 | second << 1, first >> 2 | second >> 1);
        }
        this.reportProgress((next + 1) / size);
    }

    return count;
}
