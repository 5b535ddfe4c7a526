// SPDX-License-Identifier: LGPL-2.1-or-later

// script() and stream(): a function that runs in a child process.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {decodeValue} from '../../../tpool/builtin/tp-script-decode.js';
import {encodeValue} from '../../../tpool/builtin/tp-script-encode.js';
import {Call, pendingCalls, takeCallId} from './call.js';
import {CancelScope} from './group.js';
import {NO_OPTIONS, SCRIPT_OPTIONS, getGroup} from './options.js';
import {CallPromise} from './promise.js';

// How many items a generator may yield before the first of them is read.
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
        text = typeof reply === 'string' ? reply : Tp.js_get_reply_text(reply);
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
    /** @type {?Tp.ScriptTask} */
    #taskWithData = null;

    /**
     * @param {Tp.Module} module - the module
     * @param {string} exportName - the function
     * @param {unknown[]} args - its arguments
     * @param {?Tp.Channel} items - gets what it yields
     * @returns {Promise<any>} its result
     */
    start(module, exportName, args, items) {
        if (typeof module !== 'string' && !(module instanceof Gio.File))
            throw new TypeError('A script needs the URI of a module that exports the function');
        if (!Array.isArray(args))
            throw new TypeError('A script needs the arguments of the function as an array');

        const uri = typeof module === 'string' ? module : module.get_uri();
        const {text, pieces} = encodeValue(args, 'args');
        const task = Tp.js_new_script_task(uri, exportName, text, items);

        for (const piece of pieces)
            Tp.js_add_script_data(task, piece);
        if (pieces.length > 0)
            this.#taskWithData = task;

        return this.submit(task);
    }

    getValue() {
        return unpackReply(Tp.js_finish(this.id));
    }

    /** @param {boolean} hasSucceeded - whether the task has */
    settle(hasSucceeded) {
        if (this.#taskWithData)
            Tp.js_clear_script_data(this.#taskWithData);
        super.settle(hasSucceeded);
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
    return new ScriptCall(this, options, SCRIPT_OPTIONS).start(module, exportName, args, null);
}

/**
 * @param {Tp.Channel} channel - a channel
 * @returns {Promise<any[]>} its next item, or none at its end
 */
function receiveItem(channel) {
    return new Promise((resolve, reject) => {
        const id = takeCallId();
        const settle = () => {
            try {
                resolve(channel.receive_finish(Tp.js_get_result(id)));
            } catch (error) {
                reject(error);
            }
        };

        pendingCalls.set(id, {settle});
        Tp.js_receive(id, channel);
    });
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
    const call = new ScriptCall(this, options, SCRIPT_OPTIONS);
    const group = getGroup(this, options);

    if (typeof options.key === 'string' && group?.keyPolicy === Tp.KeyPolicy.JOIN)
        throw new TypeError('A stream has one reader, so it cannot have a key that is joined');

    const channel = new Tp.Channel({capacity: STREAM_CAPACITY});
    const result = call.start(module, exportName, args, channel);
    const scope = new CancelScope(group, options.cancellable);
    const close = () => channel.close();

    try {
        result.then(close, close);

        for (let items; (items = await receiveItem(channel)).length > 0;) {
            scope.throwIfCancelled();
            yield unpackReply(items[0]);
        }
        await result;
    } finally {
        scope.close();
        if (CallPromise.getCall(result))
            Tp.js_cancel(call.id);
    }
}
