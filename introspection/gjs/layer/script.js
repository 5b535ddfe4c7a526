// SPDX-License-Identifier: LGPL-2.1-or-later

// script() and stream(): a function that runs in a child process.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {decodeValue} from '../../../tpool/builtin/tp-script-decode.js';
import {encodeValue} from '../../../tpool/builtin/tp-script-encode.js';
import {Call, openStreams} from './call.js';
import {CancelScope} from './group.js';
import {NO_OPTIONS, SCRIPT_OPTIONS} from './options.js';

// A generator goes on while no more than so many of its items are unread.
const STREAM_CAPACITY = 8;

/**
 * Lets the error of a script be told in the same way as the other failures of its call.
 *
 * @param {object} domain - an error domain
 * @param {number} code - a code in it
 * @returns {boolean} whether those are Tp.ScriptError.THROWN
 */
function matchesThrown(domain, code) {
    return GLib.Error.new_literal(Tp.script_error_quark(), Tp.ScriptError.THROWN, '')
        .matches(domain, code);
}

/**
 * @param {string | GLib.Variant} reply - a result or an item, with its binary data if it has any
 * @returns {unknown} what the function has returned or yielded; this throws what it has thrown
 */
function unpackReply(reply) {
    let text, value;

    try {
        text = typeof reply === 'string' ? reply : reply.get_child_value(0).get_string()[0];
        if (text[0] !== '=' && text[0] !== '!')
            throw new TypeError('It is neither a value nor an error');

        value = decodeValue(text.slice(1), (offset, size) => {
            const piece = typeof reply !== 'string' && Tp.js_get_reply_piece(reply, offset, size);

            if (!piece)
                throw new RangeError('Its data is too short');

            return piece;
        });
    } catch (error) {
        throw GLib.Error.new_literal(Tp.script_error_quark(), Tp.ScriptError.GARBLED,
            `The script's gjs process sent a garbled reply: ${error}`);
    }

    if (text[0] === '=')
        return value;

    if (value instanceof Error && !(value instanceof GLib.Error || Object.hasOwn(value, 'matches')))
        Object.defineProperty(value, 'matches', {value: matchesThrown, configurable: true});

    throw value;
}

class ScriptCall extends Call {
    /**
     * @param {Tp.Module} module - the module
     * @param {string} exportName - the function
     * @param {unknown[]} args - its arguments
     * @param {?Tp.Channel} [items] - gets what it yields
     * @param {?Tp.Channel} [permits] - let it go on
     * @returns {Promise<any>} its result
     */
    start(module, exportName, args, items = null, permits = null) {
        if (typeof module !== 'string' && !(module instanceof Gio.File))
            throw new TypeError('A script needs the URI of a module that exports the function');
        if (!Array.isArray(args))
            throw new TypeError('A script needs the arguments of the function as an array');

        const uri = typeof module === 'string' ? module : module.get_uri();
        const {text, pieces} = encodeValue(args, 'args');
        const task = Tp.js_new_script_task(uri, exportName, text, items, permits);

        for (const piece of pieces)
            Tp.js_add_script_data(task, piece);

        return this.submit(task);
    }

    getValue() {
        return unpackReply(Tp.js_finish(this.id));
    }
}

/**
 * @this {Tp.Target}
 * @param {Tp.Module} module - a module
 * @param {string} [exportName] - a function that it exports
 * @param {unknown[]} [args] - its arguments
 * @param {Tp.ScriptOptions} [options] - how to run it
 * @returns {Promise<any>} its result
 */
export function script(module, exportName = 'default', args = [], options = NO_OPTIONS) {
    return new ScriptCall(this, options, SCRIPT_OPTIONS).start(module, exportName, args);
}

/**
 * Items are taken from the worker as they come, and it gets a permit for each that the loop reads.
 * So the number of unread items tells whether the generator is waiting for the loop.
 */
export class StreamCall extends ScriptCall {
    /**
     * The calls that the loop may be waiting for, and that have not been offered its place yet.
     *
     * @type {Set<Call>}
     */
    borrowers = new Set();

    /** @type {(string | GLib.Variant)[]} */
    #unread = [];

    #items = new Tp.Channel({capacity: STREAM_CAPACITY + 1});
    #permits = new Tp.Channel({capacity: STREAM_CAPACITY + 1});
    #hasEnded = false;
    #isLendingDue = false;
    #wakeLoop = () => {};

    /** @type {ScriptCall['start']} */
    start(module, exportName, args) {
        const result = super.start(module, exportName, args, this.#items, this.#permits);
        const close = () => {
            openStreams.delete(this);
            this.#items.close();
        };

        for (let i = 0; i < STREAM_CAPACITY; i++)
            this.#permits.send(true, 0, null);
        result.then(close, close);
        openStreams.add(this);
        this.#receive();

        return result;
    }

    #receive() {
        this.#items.receive_async(0, null, (_channel, result) => {
            const items = this.#items.receive_finish(result);

            this.#unread.push(...items);
            this.#hasEnded = items.length === 0;
            if (!this.#hasEnded)
                this.#receive();
            this.#wakeLoop();
            this.#lendIfStalled();
        });
    }

    /** @returns {Promise<string | GLib.Variant | undefined>} the next item, or none at the end */
    async read() {
        if (this.#unread.length === 0 && !this.#hasEnded)
            await new Promise(resolve => (this.#wakeLoop = () => resolve(undefined)));
        if (this.#unread.length > 0)
            this.#permits.send(true, 0, null);

        return this.#unread.shift();
    }

    /** @param {Call} call - a call that something waits for */
    addBorrower(call) {
        const limit = call.group === this.group ? this.group?.get_max_concurrency() : 0;

        // A serial group lends nothing.
        if (limit !== 1 && (limit || call.executor === this.executor)) {
            this.borrowers.add(call);
            this.#lendIfStalled();
        }
    }

    #lendIfStalled() {
        const isStalled = () => this.#unread.length > STREAM_CAPACITY;

        if (this.#isLendingDue || this.borrowers.size === 0 || !isStalled())
            return;

        // By the next turn of the main loop, a loop that awaits nothing else has caught up.
        this.#isLendingDue = true;
        setTimeout(() => {
            this.#isLendingDue = false;
            if (isStalled()) {
                this.borrowers.forEach(call => Tp.js_lend_place(this.id, call.id));
                this.borrowers.clear();
            }
        });
    }
}

/**
 * @this {Tp.Target}
 * @param {Tp.Module} module - a module
 * @param {string} [exportName] - a generator function that it exports
 * @param {unknown[]} [args] - its arguments
 * @param {Tp.ScriptOptions} [options] - how to run it
 * @yields {any} what it yields
 */
export async function* stream(module, exportName = 'default', args = [], options = NO_OPTIONS) {
    const call = new StreamCall(this, options, SCRIPT_OPTIONS);

    if (typeof options.key === 'string' && call.group?.keyPolicy === Tp.KeyPolicy.JOIN)
        throw new TypeError('A stream has one reader, so it cannot have a key that is joined');

    const result = call.start(module, exportName, args);
    const scope = new CancelScope(call.group, options.cancellable);

    try {
        for (let item; (item = await call.read()) !== undefined;) {
            scope.throwIfCancelled();
            yield unpackReply(item);
        }
        await result;
    } finally {
        scope.close();
        call.cancel();
    }
}
