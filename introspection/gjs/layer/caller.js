// SPDX-License-Identifier: LGPL-2.1-or-later

// Finds the function of limit() that is making a call, even after an `await`.
//
// GJS has no variables that follow an asynchronous function, but its stack traces do. So each
// function is called through a frame whose name has a number, the tag, and the trace tells the tag.

/** @typedef {import('./limit.js').FunctionCall} FunctionCall */

// Work that a function leaves behind still has its tag, so a tag rests before it is used again.
const N_RESTING_TAGS = 64;

const TAG_PATTERN = /tpoolLimit(\d+)@/;

// A trace in which there is only one frame, the function's own, between an `await` and the tag.
const OWN_AWAIT_PATTERN = /^tpoolAwait@.*\n.*\n(?:async\*)?tpoolLimit\d+@/m;

/**
 * @typedef {object} Tag
 * @property {(func: Function, ...args: unknown[]) => unknown} frame - calls a function
 * @property {?FunctionCall} call - the call that has the tag now
 */

/** @type {Tag[]} */
const tags = [];

/** @type {Tag[]} */
const freeTags = [];

/**
 * @param {FunctionCall} call - a call whose function is about to start
 * @returns {Tag} its tag, through whose frame to start the function
 */
export function takeTag(call) {
    if (freeTags.length > N_RESTING_TAGS) {
        const tag = /** @type {Tag} */ (freeTags.shift());

        tag.call = call;

        return tag;
    }

    // A trace shows the name in a function's source, whatever its `name` property is.
    const frame = new Function(
        `return function tpoolLimit${tags.length}(func, a, b) { return func(a, b); }`)();

    return tags[tags.push({frame, call}) - 1];
}

/** @param {Tag} tag - the tag of a function that is over */
export function releaseTag(tag) {
    tag.call = null;
    freeTags.push(tag);
}

/** @returns {?FunctionCall} the running function of limit() that the calling code is part of */
export function findCaller() {
    if (freeTags.length === tags.length)
        return null;

    const match = TAG_PATTERN.exec(new Error().stack ?? '');

    return match && (tags[Number(match[1])]?.call ?? null);
}

/** @returns {boolean} whether the promise that is being awaited is so by the function itself */
export function isOwnAwait() {
    return OWN_AWAIT_PATTERN.test(new Error().stack ?? '');
}

/**
 * @param {?FunctionCall} call - a function of limit(), or none
 * @returns {?(func: Function, value: unknown) => unknown} calls a callback as a part of that
 *   function, for as long as that is running
 */
export function bindToCaller(call) {
    const {tag, id} = call ?? {};

    if (!tag)
        return null;

    return (func, value) => tag.call?.id === id ? tag.frame(func, value) : func(value);
}
