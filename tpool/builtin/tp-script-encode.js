// SPDX-License-Identifier: LGPL-2.1-or-later

// Turns a value into a message between a program and its script's child. Both sides use this file.
//
// A message is a JSON text and some binary data. The text is a flat array: a slot for the value,
// and then a node for each object in it. So cycles and shared objects arrive as such, and neither
// side recurses. A slot is a JSON primitive, [N] for node N, or [TYPE, TEXT] for another primitive.
// A node is an array that starts with its type. Binary nodes give only their size, and take their
// pieces from the data in order, each starting at a multiple of ALIGNMENT.

import GLib from 'gi://GLib';

export const ALIGNMENT = 8;

/** @type {Map<string, any>} */
export const VIEW_TYPES = new Map([
    Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array,
    Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView,
].map(type => [type.name, type]));

/** @type {Map<string, any>} */
export const ERROR_TYPES = new Map([
    AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, Error,
].map(type => [type.name, type]));

const BOXED_TYPES = [Boolean, Number, String, BigInt];

/**
 * An object that is to become a node, and how it was reached.
 *
 * @typedef {{object: any, parent: number, key: unknown}} Entry
 */

/**
 * The part of an ArrayBuffer that the message needs, and the nodes of the views on it.
 *
 * @typedef {{start: number, end: number, alignment: number, views: any[][]}} Span
 */

// Stands for the key of a Map's entry or a Set's member in the path to a value.
const MEMBER = Symbol('member');

/**
 * @param {any} value - a value that cannot be sent
 * @returns {string} what it is
 */
function describeType(value) {
    if (typeof value !== 'object')
        return `a ${typeof value}`;

    return `an instance of ${value.constructor?.name || 'an unnamed class'}`;
}

/**
 * @param {unknown} key - a step from an object to a value in it
 * @returns {string} that step as JavaScript would write it
 */
function describeStep(key) {
    if (key === MEMBER)
        return '.keys()[…]';
    if (Array.isArray(key))
        return `.get(${typeof key[0] === 'object' ? '…' : describeKey(key[0])})`;

    return typeof key === 'string' && /^[A-Za-z_$][\w$]*$/.test(key)
        ? `.${key}` : `[${describeKey(key)}]`;
}

/**
 * @param {unknown} key - a primitive
 * @returns {string} its literal
 */
function describeKey(key) {
    return typeof key === 'string' ? JSON.stringify(key) : String(key);
}

class Encoder {
    /** @type {Entry[]} */
    #entries = [];

    /** @type {Map<object, number>} */
    #numbers = new Map();

    /** @type {Map<ArrayBuffer, Span>} */
    #spans = new Map();

    /** The number of the node that is being made, from 1. */
    #current = 0;

    #name;
    #isLenient;

    /**
     * @param {string} name - what to call the value in an error
     * @param {boolean} isLenient - whether to send a description of what cannot be sent
     */
    constructor(name, isLenient) {
        this.#name = name;
        this.#isLenient = isLenient;
    }

    /**
     * @param {unknown} value - the value
     * @returns {{text: string, pieces: Uint8Array[]}} its message
     */
    encode(value) {
        const nodes = [this.#slot(value, undefined)];

        // The list grows as the nodes are made.
        for (const {object} of this.#entries) {
            this.#current++;
            nodes.push(this.#node(object));
        }

        // Only now is it known how much of each buffer is needed.
        const pieces = [];

        for (const node of nodes) {
            if (node?.piece === undefined)
                continue;

            const piece = node.piece instanceof ArrayBuffer ? this.#cut(node.piece) : node.piece;

            node.push(piece.length);
            pieces.push(piece);
        }

        return {text: JSON.stringify(nodes), pieces};
    }

    /**
     * @param {any} value - a value in the current object
     * @param {unknown} key - where it is there
     * @returns {any} its slot
     */
    #slot(value, key) {
        switch (typeof value) {
        case 'string':
        case 'boolean':
            return value;
        case 'number':
            if (Object.is(value, -0))
                return ['number', '-0'];
            return Number.isFinite(value) ? value : ['number', String(value)];
        case 'undefined':
            return ['undefined'];
        case 'bigint':
            return ['bigint', value.toString(16)];
        default:
            if (value instanceof ArrayBuffer)
                this.#need(value, 0, value.byteLength, 1);
            return value === null ? null : this.#refer(value, key);
        }
    }

    /**
     * @param {any} object - an object in the current one
     * @param {unknown} key - where it is there
     * @returns {[number]} its slot
     */
    #refer(object, key) {
        let number = this.#numbers.get(object);

        if (number === undefined) {
            number = this.#entries.push({object, parent: this.#current, key});
            this.#numbers.set(object, number);
        }

        return [number];
    }

    /**
     * @param {any} object - the current object
     * @returns {any[]} its node, with what goes to the data as `piece`
     */
    #node(object) {
        const prototype = typeof object === 'object' ? Object.getPrototypeOf(object) : undefined;

        switch (prototype) {
        case Object.prototype:
            return this.#addProperties(['Object'], object, Object.keys(object));
        case null:
            return this.#addProperties(['Dictionary'], object, Object.keys(object));
        case Array.prototype:
            return this.#arrayNode(object);
        case Map.prototype:
            return this.#mapNode(object);
        case Set.prototype:
            return ['Set', ...Array.from(object, member => this.#slot(member, MEMBER))];
        case Date.prototype:
            return ['Date', this.#slot(object.getTime(), undefined)];
        case RegExp.prototype:
            return ['RegExp', object.source, object.flags];
        case ArrayBuffer.prototype:
            return Object.assign(['ArrayBuffer'], {piece: object});
        }

        if (ArrayBuffer.isView(object) && VIEW_TYPES.get(object.constructor.name))
            return this.#viewNode(object);
        if (object instanceof GLib.Bytes)
            return Object.assign(['Bytes'], {piece: object.toArray()});
        if (object instanceof GLib.Variant) {
            return Object.assign(['Variant', object.get_type_string()],
                {piece: object.get_data_as_bytes().toArray()});
        }
        if (object instanceof GLib.Error)
            return ['GError', GLib.quark_to_string(object.domain), object.code, object.message];
        if (object instanceof Error)
            return this.#errorNode(object);
        if (BOXED_TYPES.some(type => prototype === type.prototype))
            return ['Boxed', this.#slot(object.valueOf(), undefined)];
        if (this.#isLenient)
            return ['Text', `[${describeType(object)}]`];

        throw new TypeError(
            `${this.#describePath()} is ${describeType(object)}, which cannot be sent`);
    }

    /**
     * @param {any[]} node - the start of a node
     * @param {any} object - its object
     * @param {string[]} keys - the properties to add
     * @returns {any[]} the node
     */
    #addProperties(node, object, keys) {
        for (const key of keys)
            node.push(key, this.#slot(object[key], key));

        return node;
    }

    /** @param {any[]} array - the current object */
    #arrayNode(array) {
        // Object.keys() would make a string for each index.
        const values = Object.values(array);
        const {length} = array;

        if (values.length !== length || values.some((_, i) => !(i in array)))
            return this.#addProperties(['SparseArray', length], array, Object.keys(array));

        const node = ['Array'];

        for (let i = 0; i < length; i++)
            node.push(this.#slot(values[i], i));

        return node;
    }

    /** @param {Map<unknown, unknown>} map - the current object */
    #mapNode(map) {
        const node = ['Map'];

        for (const [key, value] of map)
            node.push(this.#slot(key, MEMBER), this.#slot(value, [key]));

        return node;
    }

    /** @param {Error} error - the current object */
    #errorNode(error) {
        const type = [...ERROR_TYPES.values()].find(each => error instanceof each);
        const keys = new Set(['name', 'message', 'stack', ...Object.getOwnPropertyNames(error)]);

        return this.#addProperties(['Error', type.name, Object.keys(error)], error, [...keys]);
    }

    /** @param {any} view - the current object, a typed array or a DataView */
    #viewNode(view) {
        const {buffer, byteOffset, byteLength, BYTES_PER_ELEMENT: width = 1} = view;
        const node =
            [view.constructor.name, this.#refer(buffer, 'buffer'), byteOffset, byteLength / width];

        this.#need(buffer, byteOffset, byteOffset + byteLength, width).views.push(node);

        return node;
    }

    /**
     * @param {ArrayBuffer} buffer - a buffer
     * @param {number} start - where a part that has to be sent starts
     * @param {number} end - where it ends
     * @param {number} alignment - the size of its elements
     * @returns {Span} all that has to be sent so far
     */
    #need(buffer, start, end, alignment) {
        const span = this.#spans.get(buffer) ?? {start, end, alignment, views: []};

        span.start = Math.min(span.start, start);
        span.end = Math.max(span.end, end);
        span.alignment = Math.max(span.alignment, alignment);
        this.#spans.set(buffer, span);

        return span;
    }

    /**
     * A tile of a picture goes without the rest of the picture.
     *
     * @param {ArrayBuffer} buffer - a buffer of the message
     * @returns {Uint8Array} the part that is needed, to which its views are made relative
     */
    #cut(buffer) {
        const span = /** @type {Span} */ (this.#spans.get(buffer));
        const start = span.start - span.start % span.alignment;

        for (const view of span.views)
            view[2] -= start;

        return new Uint8Array(buffer, start, span.end - start);
    }

    /** @returns {string} where the current object is */
    #describePath() {
        const steps = [];

        for (let entry = this.#entries[this.#current - 1]; entry.parent > 0;) {
            steps.push(describeStep(entry.key));
            entry = this.#entries[entry.parent - 1];
        }

        return this.#name + steps.reverse().join('');
    }
}

/**
 * @param {unknown} value - what to send; this throws a TypeError if a part of it cannot be sent
 * @param {string} name - what to call it in that error
 * @param {boolean} [isLenient] - whether to send a description of such a part instead
 * @returns {{text: string, pieces: Uint8Array[]}} the message, whose pieces are not copies
 */
export function encodeValue(value, name, isLenient = false) {
    return new Encoder(name, isLenient).encode(value);
}
