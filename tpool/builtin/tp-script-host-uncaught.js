// SPDX-License-Identifier: LGPL-2.1-or-later

// Finds the exceptions in a script's child that nothing catches, which GJS would only log.

import GLib from 'gi://GLib';

/** @typedef {{isOver: boolean, abort(thrown: unknown): void}} Owner */

const UNCAUGHT = 'JS ERROR: ';
const UNHANDLED = 'Unhandled promise rejection';

// GJS reports a rejection at once, although the function may be about to await it.
const REJECTION_GRACE_MS = 1000;

/**
 * The call that has set the timer which is firing.
 *
 * @type {?Owner}
 */
let timerOwner = null;

/**
 * Timers are wrapped, so that the exception itself is known, and whose it is. One from the timer of
 * a call that is over is no reason to fail the next call.
 *
 * @param {'setTimeout' | 'setInterval'} name - a global function
 * @param {() => ?Owner} getCall - gives the call that is being served
 */
function wrapTimer(name, getCall) {
    const original = /** @type {any} */ (globalThis)[name];

    /** @type {(callback: Function, ...rest: unknown[]) => unknown} */
    const wrapper = (callback, ...rest) => {
        const owner = timerOwner ?? getCall();

        /** @param {unknown} thrown - what the callback has thrown */
        const report = thrown => {
            if (owner && !owner.isOver)
                owner.abort(thrown);
            else
                logError(thrown);
        };

        return original((/** @type {unknown[]} */ ...args) => {
            timerOwner = owner;
            try {
                const result = callback(...args);

                if (result instanceof Promise)
                    result.catch(report);
            } catch (thrown) {
                report(thrown);
            } finally {
                timerOwner = null;
            }
        }, ...rest);
    };

    Object.assign(globalThis, {[name]: wrapper});
}

/**
 * @param {string} text - an exception as GJS logs it: "NAME: MESSAGE", and then the stack
 * @returns {Error} as much of the exception as that tells
 */
function parseException(text) {
    const lines = text.trimEnd().split('\n');
    let stackStart = lines.length;

    while (stackStart > 1 && /@.*:\d+:\d+$/.test(lines[stackStart - 1]))
        stackStart--;

    const heading = lines.slice(0, stackStart).join('\n');
    const [, name = 'Error', message] = /^(?:([\w.]+): )?(.*)$/s.exec(heading) ?? [];

    return Object.defineProperties(new Error(message), {
        name: {value: name},
        stack: {value: lines.slice(stackStart).join('\n')},
    });
}

/** @param {() => ?Owner} getCall - gives the call that is being served, which is to be aborted */
export function catchUncaught(getCall) {
    const {LEVEL_CRITICAL, LEVEL_WARNING} = GLib.LogLevelFlags;

    wrapTimer('setTimeout', getCall);
    wrapTimer('setInterval', getCall);

    // logError() starts its message in the same way, but makes it a warning.
    GLib.log_set_handler('Gjs', LEVEL_CRITICAL | LEVEL_WARNING, (domain, level, message) => {
        const call = getCall();

        if (call && level === LEVEL_CRITICAL && message.startsWith(UNCAUGHT)) {
            call.abort(parseException(message.slice(UNCAUGHT.length)));
            return;
        }

        if (call && message.startsWith(UNHANDLED)) {
            setTimeout(() => call.abort(parseException(message.replace(/\..*/, ''))),
                REJECTION_GRACE_MS);
        }
        GLib.log_default_handler(domain, level, message, null);
    });
}
