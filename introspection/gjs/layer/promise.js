// SPDX-License-Identifier: LGPL-2.1-or-later

// The promises that the methods return.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {bindToCaller, findCaller} from './caller.js';

/** @typedef {import('./call.js').Call} Call */

/**
 * The promises that then() has made, one from another, in a function of limit(). If the function
 * waits for them, their handlers are a part of it, which a stack trace would not tell.
 *
 * @typedef {object} Chain
 * @property {boolean} isAwaited - whether anything waits for one of the promises
 * @property {(func: Function, value: unknown) => unknown} callInFunction - calls a handler
 */

let isChaining = false;

/**
 * @param {Function} func - a function
 * @returns {string} its source, whatever toString() it has
 */
export function getSource(func) {
    return Function.prototype.toString.call(func);
}

/**
 * @param {any} handler - an argument of then()
 * @returns {boolean} whether it resolves another promise, which therefore waits for this one
 */
function isResolver(handler) {
    return typeof handler === 'function' && handler.name === '' &&
        getSource(handler).includes('[native code]');
}

/**
 * @param {?import('./limit.js').FunctionCall} caller - the function that calls then(), or none
 * @returns {?Chain} a new chain, if there is such a function
 */
function startChain(caller) {
    const callInFunction = bindToCaller(caller);

    return callInFunction && {isAwaited: false, callInFunction};
}

/**
 * @param {Chain} chain - a chain
 * @param {any} handler - an argument of then() in it
 * @returns {any} what to attach in its place
 */
function wrapHandler(chain, handler) {
    if (typeof handler !== 'function')
        return handler;

    /** @param {unknown} value - the value or the error */
    return value => chain.isAwaited ? chain.callInFunction(handler, value) : handler(value);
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

    /** @type {?Chain} */
    #chain = null;

    #isFollowed = false;

    static {
        // This property is all that `await` and Promise.all() read before they wait. They are
        // quickest if it is Promise, while then() must make another CallPromise.
        Object.defineProperty(this.prototype, 'constructor', {
            get: /** @this {CallPromise} */ function tpoolAwait() {
                if (isChaining || !(#call in this))
                    return CallPromise;

                this.#isFollowed = true;
                if (this.#chain)
                    this.#chain.isAwaited = true;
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
        const call = this.#call;
        const isAwaited = isResolver(onFulfilled);
        const chain = isAwaited ? null : this.#chain ?? startChain(call?.caller ?? findCaller());

        this.#isFollowed = true;
        if (isAwaited && this.#chain)
            this.#chain.isAwaited = true;
        if (call && typeof onFulfilled === 'function') {
            call.nHandlers++;
            call.noteAwaited(null, isAwaited);
        }

        isChaining = true;
        const next = /** @type {CallPromise} */ (chain
            ? super.then(wrapHandler(chain, onFulfilled), wrapHandler(chain, onRejected))
            : super.then(onFulfilled, onRejected));
        isChaining = false;

        next.#chain = chain;

        return next.belongTo(call);
    }

    /**
     * The built-in method reads `constructor`, and would count as waiting.
     *
     * @param {any} [onFinally] - as for any promise
     * @returns {Promise<any>} the next in the chain
     */
    finally(onFinally) {
        if (typeof onFinally !== 'function')
            return this.then();

        /** @type {(settle: (outcome: unknown) => unknown) => (outcome: unknown) => unknown} */
        const after = settle => async outcome => {
            await onFinally();
            return settle(outcome);
        };

        return this.then(after(value => value), after(error => {
            throw error;
        }));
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
