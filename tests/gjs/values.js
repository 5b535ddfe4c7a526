// SPDX-License-Identifier: LGPL-2.1-or-later

// Values of every kind that a script can be sent, and a way to compare them.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';

// A seeded generator of whole numbers below n.
export function makeRandom(seed) {
    let state = seed;

    return n => {
        state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
        return Math.floor(state / 2 ** 32 * n);
    };
}

const TYPED_ARRAYS = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array,
    Uint32Array, Float32Array, Float64Array];

export const LEAVES = [
    ...[undefined, null, true, 0, -0, NaN, Infinity, -Infinity, 5e-324, '', '\0\n\ud800', 0n,
        -(2n ** 100n)].map(value => () => value),
    ...TYPED_ARRAYS.map(type => () => type.of(1, -2, 3.5)),
    () => BigInt64Array.of(-1n),
    () => BigUint64Array.of(2n ** 63n),
    () => new Uint8Array(),
    () => new Uint16Array(40000).fill(513),
    () => Uint8Array.of(1, 2, 3).buffer,
    () => new DataView(Uint8Array.of(1, 2, 3).buffer),
    () => new Date(1e12),
    () => new Date(NaN),
    () => /a\/[b]/giu,
    () => Object(1.5),
    () => Object('text'),
    () => Object.assign([], {2: 'third', length: 5}),
    () => Object.assign([1], {extra: 2}),
    () => Object.assign(Object.create(null), {constructor: 1}),
    () => JSON.parse('{"__proto__": {"piece": 1}, "1": ["undefined"]}'),
    () => new GLib.Bytes([1, 0, 2]),
    () => new GLib.Bytes([]),
    () => new GLib.Variant('a{sv}', {n: new GLib.Variant('x', -1)}),
    () => new GLib.Variant('as', []),
    () => new GLib.Error(Gio.IOErrorEnum, Gio.IOErrorEnum.NOT_FOUND, 'gone'),
    () => Object.assign(new URIError('bad', {cause: [1]}), {code: 7}),
    () => new AggregateError([new Error('one')], 'all'),
];

// With shared objects and cycles.
export function makeValue(random, depth = 3, earlier = [], leaves = LEAVES) {
    const choice = random(depth > 0 ? 8 : 2);
    const children = () => Array.from({length: random(5)},
        (_, i) => [`key ${i}`, makeValue(random, depth - 1, earlier, leaves)]);

    if (choice === 0 && earlier.length > 0)
        return earlier[random(earlier.length)];

    const value = choice < 4 ? leaves[random(leaves.length)]()
        : [[], {}, new Map(), new Set()][choice - 4];

    earlier.push(value);
    for (const [key, child] of choice < 4 ? [] : children()) {
        if (value instanceof Map)
            value.set(random(2) ? key : child, child);
        else if (value instanceof Set)
            value.add(child);
        else
            value[Array.isArray(value) ? value.length : key] = child;
    }

    return value;
}

function getContents(value) {
    if (value instanceof Map || value instanceof Set)
        return [...value].flat(value instanceof Map ? 1 : 0);
    if (value instanceof GLib.Variant)
        return [value.print(true)];
    if (value instanceof GLib.Error)
        return [value.domain, value.code, value.message];
    if (value instanceof GLib.Bytes)
        return [value.toArray().join()];
    if (value instanceof ArrayBuffer)
        return [new Uint8Array(value).join()];
    if (ArrayBuffer.isView(value))
        return [new Uint8Array(value.buffer, value.byteOffset, value.byteLength).join()];
    if (value instanceof Error)
        return [value.name, value.message, value.stack, value.cause, value.errors, {...value}];
    if (value instanceof Date || value instanceof Number)
        return [Number(value)];
    if (value instanceof RegExp)
        return [String(value)];

    return [value.length, ...Object.entries(value).flat()];
}

// A text that is the same for two values only if they have the same types, contents and sharing.
export function show(value, seen = new Map()) {
    if (typeof value !== 'object' || value === null)
        return `${typeof value} ${Object.is(value, -0) ? '-0' : JSON.stringify(String(value))}`;
    if (seen.has(value))
        return `#${seen.get(value)}`;

    seen.set(value, seen.size);

    const type = value instanceof GLib.Error
        ? 'GError' : Object.getPrototypeOf(value)?.constructor.name;

    return `${type}(${getContents(value).map(part => show(part, seen))})`;
}
