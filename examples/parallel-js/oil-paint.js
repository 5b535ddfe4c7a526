// SPDX-License-Identifier: LGPL-2.1-or-later

// The work, which runs in child processes. It is an ordinary module that knows nothing of tpool.

/**
 * @typedef {object} Picture
 * @property {number} width - in pixels
 * @property {number} height - in pixels
 * @property {Uint8Array} pixels - red, green, blue and alpha, row by row
 */

const N_SHADES = 16;

/**
 * Gives each pixel the average colour of the commonest shade around it.
 *
 * @param {Picture} picture - the tile, with the rows around it that the brush reaches
 * @param {number} top - the first row of the tile
 * @param {number} nRows - its height
 * @param {number} radius - that of the brush
 * @returns {Uint8Array} the painted tile
 */
export function paintRows({width, height, pixels}, top, nRows, radius) {
    const painted = new Uint8Array(4 * width * nRows);

    // For each shade: the sums of red, green and blue, and the number of pixels.
    const sums = new Uint32Array(4 * N_SHADES);

    for (let y = top, out = 0; y < top + nRows; y++) {
        const [firstRow, lastRow] = [Math.max(y - radius, 0), Math.min(y + radius, height - 1)];

        for (let x = 0; x < width; x++, out += 4) {
            const left = Math.max(x - radius, 0), right = Math.min(x + radius, width - 1);
            let best = 0;

            sums.fill(0);
            for (let row = firstRow; row <= lastRow; row++) {
                for (let i = 4 * (row * width + left); i <= 4 * (row * width + right); i += 4) {
                    const red = pixels[i], green = pixels[i + 1], blue = pixels[i + 2];
                    const shade = 4 * ((red + 2 * green + blue) * N_SHADES >> 10);

                    sums[shade] += red;
                    sums[shade + 1] += green;
                    sums[shade + 2] += blue;
                    if (++sums[shade + 3] > sums[best + 3])
                        best = shade;
                }
            }

            for (let channel = 0; channel < 3; channel++)
                painted[out + channel] = sums[best + channel] / sums[best + 3];
            painted[out + 3] = pixels[4 * (y * width + x) + 3];
        }
    }

    return painted;
}
