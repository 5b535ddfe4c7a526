// SPDX-License-Identifier: LGPL-2.1-or-later

// The promises that the methods return.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {findCaller} from './caller.js';

/** @typedef {import('./call.js').Call} Call */

let isChaining = false;

/**
 * @param {Function} func - a function
 * @returns {string} its source, whatever toString() it has
 */
export function getSource(func) {
    return Function.prototype.toString.call(func);
}

/**
 * The promise of a call, or one that then() has made from it. It tells the call when something
 * waits for it, and whether it is the end of its chain.
 *
 * @augments {Promise<any>}
 */
export class CallPromise extends Promise {
    /** @type {?Call} */
    #call = null;

    #isFollowed = false;

    static {
        // This property is all that `await` and Promise.all() read before they wait. They are
        // quickest if it is Promise, while then() must make another CallPromise.
        Object.defineProperty(this.prototype, 'constructor', {
            get() {
                if (isChaining || !(#call in this))
                    return CallPromise;

                this.#isFollowed = true;
                this.#call?.noteAwaited(findCaller(), true);

                return Promise;
            },
        });
    }

    /**
     * @param {unknown} value - any value
     * @returns {?Call} the call that it is a promise of
     */
    static getCall(value) {
        return value instanceof CallPromise ? value.#call : null;
    }

    /**
     * @param {?Call} call - what the promise follows
     * @returns {this} the promise
     */
    belongTo(call) {
        this.#call = call;
        call?.promises.push(this);

        return this;
    }

    /**
     * @param {any} [onFulfilled] - as for any promise
     * @param {any} [onRejected] - as for any promise
     * @returns {Promise<any>} the next in the chain
     */
    then(onFulfilled, onRejected) {
        this.#isFollowed = true;

        // The handler is a native one when another promise is resolved with this.
        if (typeof onFulfilled === 'function' && this.#call?.caller)
            this.#call.noteAwaited(null, getSource(onFulfilled).includes('[native code]'));

        isChaining = true;
        const next = /** @type {CallPromise} */ (super.then(onFulfilled, onRejected));
        isChaining = false;

        return next.belongTo(this.#call);
    }

    /**
     * As in the rest of tpool, a failure that nobody reads is logged, and a cancellation is not.
     *
     * @param {unknown} cancellation - the error that need not be handled
     */
    excuse(cancellation) {
        if (this.#isFollowed)
            return;

        super.then(undefined, error => {
            if (error !== cancellation)
                throw error;
        });
    }
}

/**
 * @param {unknown} error - what a task was rejected with
 * @returns {boolean} whether that is because it was no longer wanted
 */
export function isCancellation(error) {
    return error instanceof GLib.Error &&
        (error.matches(Gio.IOErrorEnum, Gio.IOErrorEnum.CANCELLED) ||
         error.matches(Tp.ExecutorError, Tp.ExecutorError.DISCARDED));
}

/**
 * @param {(callback: Tp.AsyncCallback) => void} begin - starts an asynchronous function of tpool
 * @returns {Promise<Gio.AsyncResult>} what to give to the function that finishes it
 */
export function callAsync(begin) {
    return new Promise(resolve => begin((_source, result) => resolve(result)));
}
