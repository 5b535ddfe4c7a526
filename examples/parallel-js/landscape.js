// SPDX-License-Identifier: LGPL-2.1-or-later

// A picture to start with, so that the example needs no file.

const HILLS = [[120, 140, 170], [80, 130, 110], [110, 150, 60], [190, 170, 60]];

/**
 * @param {number} u - from 0 at the left to 1 at the right
 * @param {number} v - from 0 at the top to 1 at the bottom
 * @returns {number[]} the colour there
 */
function getColour(u, v) {
    for (let n = HILLS.length - 1; n >= 0; n--) {
        const depth = v - 0.42 - 0.13 * n - 0.06 * Math.sin((9 - 2 * n) * u + 2 * n);

        if (depth > 0)
            return HILLS[n].map(value => value * (1 - 1.5 * depth));
    }

    return Math.hypot(1.6 * (u - 0.7), v - 0.22) < 0.09
        ? [255, 235, 170] : [70 + 380 * v, 130 + 140 * v, 220 - 120 * v];
}

/**
 * @param {number} width - in pixels
 * @param {number} height - in pixels
 * @returns {import('./oil-paint.js').Picture} grainy hills under an evening sky
 */
export default function drawLandscape(width, height) {
    const pixels = new Uint8ClampedArray(4 * width * height).fill(255);

    for (let i = 0; i < width * height; i++) {
        const colour = getColour(i % width / width, i / width / height);
        const grain = 70 * (Math.random() - 0.5);

        for (let channel = 0; channel < 3; channel++)
            pixels[4 * i + channel] = colour[channel] + grain;
    }

    return {width, height, pixels: new Uint8Array(pixels.buffer)};
}
