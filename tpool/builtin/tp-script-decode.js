// SPDX-License-Identifier: LGPL-2.1-or-later

// Turns a message of tp-script-encode.js back into a value. Both sides use this file.
//
// Whatever the message is, this takes time and memory in proportion to it, or throws.

import GLib from 'gi://GLib';

import {ALIGNMENT, ERROR_TYPES, VIEW_TYPES} from './tp-script-encode.js';

/**
 * Gives a piece of a message's data, or throws if there is no such piece. It is not left to the
 * methods of GLib.Bytes, since GJS 1.74 never frees one on which a method has been called.
 *
 * @typedef {(offset: number, size: number) => GLib.Bytes} ReadPiece
 */

// The C library maps a block of this size afresh, so one that is never touched costs nothing.
const BALLAST_SIZE = 33 * 1024 * 1024;

// Frames that are freed this much sooner leave their pages to the next, which saves a quarter.
const BALLAST_FACTOR = 4;

let nUnseenBytes = 0;

/**
 * The collector does not see the memory of a GLib.Bytes, and would let gigabytes of them pile up.
 * A large ArrayBuffer makes it come when it should.
 *
 * @param {number} size - the size of a new GLib.Bytes
 */
function tellCollector(size) {
    nUnseenBytes += BALLAST_FACTOR * size;
    if (nUnseenBytes >= BALLAST_SIZE)
        nUnseenBytes -= new ArrayBuffer(nUnseenBytes).byteLength;
}

/**
 * @param {unknown} condition - what a well-formed message has
 * @returns {asserts condition} it throws otherwise
 */
function expect(condition) {
    if (!condition)
        throw new TypeError('The message is not well-formed');
}

class Decoder {
    /**
     * The object of each node.
     *
     * @type {any[]}
     */
    #objects = [undefined];

    #offset = 0;
    #readPiece;

    /** @param {ReadPiece} readPiece - reads the data of the message */
    constructor(readPiece) {
        this.#readPiece = readPiece;
    }

    /**
     * @param {any[]} nodes - the text of the message, parsed
     * @returns {any} the value
     */
    decode(nodes) {
        const objects = this.#objects;

        expect(Array.isArray(nodes) && nodes.length > 0);

        for (let i = 1; i < nodes.length; i++)
            objects.push(this.#create(nodes[i]));
        for (let i = 1; i < nodes.length; i++)
            objects[i] ??= this.#createView(nodes[i]);
        for (let i = 1; i < nodes.length; i++)
            this.#fill(objects[i], nodes[i]);

        return this.#value(nodes[0]);
    }

    /**
     * @param {any} slot - a slot
     * @returns {any} its value
     */
    #value(slot) {
        if (typeof slot !== 'object' || slot === null)
            return slot;

        const type = slot[0], text = slot[1];

        switch (type) {
        case 'undefined':
            return undefined;
        case 'number':
            return Number(text);
        case 'bigint':
            return text[0] === '-' ? -BigInt(`0x${text.slice(1)}`) : BigInt(`0x${text}`);
        default:
            expect(typeof type === 'number' && this.#objects[type] !== undefined);
            return this.#objects[type];
        }
    }

    /**
     * @param {any[]} node - a node
     * @returns {any} its object, without the objects in it; or undefined for a view
     */
    #create(node) {
        expect(Array.isArray(node));

        switch (node[0]) {
        case 'Object':
            return {};
        case 'Dictionary':
            return Object.create(null);
        case 'Array':
            return [];
        case 'SparseArray':
            return Object.assign([], {length: node[1]});
        case 'Map':
            return new Map();
        case 'Set':
            return new Set();
        case 'Date':
            return new Date(Number(this.#primitive(node[1])));
        case 'RegExp':
            return new RegExp(node[1], node[2]);
        case 'Boxed':
            return Object(this.#primitive(node[1]));
        case 'Text':
            return String(node[1]);
        case 'Error':
            return new (ERROR_TYPES.get(node[1]))([]);
        case 'GError':
            expect(typeof node[1] === 'string' && typeof node[3] === 'string');
            return GLib.Error.new_literal(GLib.quark_from_string(node[1]), node[2], node[3]);
        case 'ArrayBuffer':
            return this.#takeBytes(node[1]).toArray().buffer;
        case 'Bytes':
            return this.#takeBytes(node[1]);
        case 'Variant':
            expect(GLib.VariantType.string_is_valid(node[1]) && !/[*?r]/.test(node[1]));
            return GLib.Variant.new_from_bytes(new GLib.VariantType(node[1]),
                this.#takeBytes(node[2]), false);
        default:
            return undefined;
        }
    }

    /** @param {any} slot - a slot that must not refer to a node */
    #primitive(slot) {
        expect(typeof slot?.[0] !== 'number');

        return this.#value(slot);
    }

    /** @param {any[]} node - the node of a typed array or a DataView */
    #createView([name, slot, offset, length]) {
        const buffer = this.#value(slot);

        expect(VIEW_TYPES.has(name) && buffer instanceof ArrayBuffer);

        return new (VIEW_TYPES.get(name))(buffer, offset, length);
    }

    /**
     * @param {any} object - what create() has made of a node
     * @param {any[]} node - that node
     */
    #fill(object, node) {
        switch (node[0]) {
        case 'Object':
        case 'Dictionary':
            this.#addProperties(object, node, 1);
            break;
        case 'SparseArray':
            this.#addProperties(object, node, 2);
            break;
        case 'Array':
            for (let i = 1; i < node.length; i++)
                object.push(this.#value(node[i]));
            break;
        case 'Map':
            for (let i = 1; i < node.length; i += 2)
                object.set(this.#value(node[i]), this.#value(node[i + 1]));
            break;
        case 'Set':
            for (let i = 1; i < node.length; i++)
                object.add(this.#value(node[i]));
            break;
        case 'Error':
            this.#addProperties(object, node, 3, new Set(node[2]));
            break;
        }
    }

    /**
     * @param {any} object - an object
     * @param {any[]} node - its node
     * @param {number} first - where the keys and values start there
     * @param {Set<string>} [enumerable] - the keys that are enumerable, if not all are
     */
    #addProperties(object, node, first, enumerable) {
        for (let i = first; i < node.length; i += 2) {
            const key = node[i], value = this.#value(node[i + 1]);

            expect(typeof key === 'string');

            // An assignment is quicker, but would call a setter.
            if (enumerable || key === '__proto__') {
                Object.defineProperty(object, key, {
                    value,
                    writable: true,
                    configurable: true,
                    enumerable: enumerable?.has(key) ?? true,
                });
            } else {
                object[key] = value;
            }
        }
    }

    /** @param {number} size - the size of the next piece of the data */
    #takeBytes(size) {
        expect(Number.isInteger(size) && size >= 0);

        const piece = size > 0 ? this.#readPiece(this.#offset, size) : new GLib.Bytes([]);

        this.#offset += Math.ceil(size / ALIGNMENT) * ALIGNMENT;
        tellCollector(size);

        return piece;
    }
}

/**
 * @param {string} text - the text of a message
 * @param {ReadPiece} readPiece - reads its data, in which the buffers of the value stay
 * @returns {any} the value
 */
export function decodeValue(text, readPiece) {
    return new Decoder(readPiece).decode(JSON.parse(text));
}
