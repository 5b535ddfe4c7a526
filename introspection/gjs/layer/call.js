// SPDX-License-Identifier: LGPL-2.1-or-later

// A task that has been submitted from JavaScript, and run(). The other half is tp-js-calls.c.

import Tp from 'gi://Tp?version=1.0';

import {findCaller} from './caller.js';
import {
    NO_OPTIONS, WORKER_ADVICE, applyOptions, checkOptions, getExecutor, getGroup,
} from './options.js';
import {CallPromise, isCancellation} from './promise.js';

/** @typedef {import('./limit.js').FunctionCall} FunctionCall */

const LAST_ID = 2 ** 31 - 1;

/**
 * The calls that are not over.
 *
 * @type {Map<number, Call>}
 */
export const pendingCalls = new Map();

/**
 * The running functions of limit(), by their cancellables.
 *
 * @type {Map<unknown, FunctionCall>}
 */
export const cancellableOwners = new Map();

/**
 * The streams that are not over. Nothing tells which calls their loops make, so they hear of
 * every call that is waited for.
 *
 * @type {Set<import('./script.js').StreamCall>}
 */
export const openStreams = new Set();

let latestId = 0;

/** @returns {number} a number that no pending call has */
function takeCallId() {
    do
        latestId = latestId % LAST_ID + 1;
    while (pendingCalls.has(latestId));

    return latestId;
}

export class Call {
    /**
     * The promise of the call, and those that follow it.
     *
     * @type {CallPromise[]}
     */
    promises = [];

    /**
     * The function of limit() that waits for the call.
     *
     * @type {?FunctionCall}
     */
    waiter = null;

    /** How often then() has been called on those promises. */
    nHandlers = 0;

    #isWaitCertain = false;

    /** @type {((value: unknown) => void) | undefined} */
    #resolve;

    /** @type {((error: unknown) => void) | undefined} */
    #reject;

    /** @type {?(() => void)} */
    #reportProgress = null;

    /**
     * @param {Tp.Target} target - where to run the task
     * @param {Tp.Options} options - how
     * @param {string[]} [knownOptions] - the options of the method, if it has more than the others
     */
    constructor(target, options, knownOptions) {
        checkOptions(options, knownOptions);

        this.id = takeCallId();
        this.executor = getExecutor(target);
        this.group = getGroup(target, options);
        this.options = options;

        /**
         * The function of limit() that has made the call.
         *
         * @type {?FunctionCall}
         */
        this.caller = findCaller() ?? cancellableOwners.get(options.cancellable) ?? null;
    }

    /**
     * @param {?Tp.Task} task - the task, or null for that of a function without options
     * @returns {Promise<any>} the outcome
     */
    submit(task) {
        const {cancellable = null, onProgress} = this.options;
        const promise = new CallPromise((resolve, reject) => {
            this.#resolve = resolve;
            this.#reject = reject;
        }).belongTo(this);

        if (task && this.options !== NO_OPTIONS)
            applyOptions(task, this.options);
        if (task && onProgress)
            this.#reportProgress = watchProgress(task, onProgress);

        pendingCalls.set(this.id, this);
        try {
            Tp.js_submit(this.id, this.executor, task, this.group, cancellable, !!onProgress);
        } catch (error) {
            pendingCalls.delete(this.id);
            throw error;
        }

        return promise;
    }

    /** @returns {unknown} the value of the promise, once the task has succeeded; it may throw */
    getValue() {
        return Tp.js_finish(this.id);
    }

    noteProgress() {
        this.#reportProgress?.();
    }

    /**
     * @param {?FunctionCall} waiter - a function that waits for the call, if it is known
     * @param {boolean} isCertain - false if it may only have attached a handler
     */
    noteAwaited(waiter, isCertain) {
        if (openStreams.size > 0)
            openStreams.forEach(stream => stream.addBorrower(this));

        waiter ??= this.caller;
        if (!waiter || waiter === this.waiter && (this.#isWaitCertain || !isCertain))
            return;

        this.waiter = waiter;
        this.#isWaitCertain = isCertain;
        waiter.lendTo(this, isCertain);
    }

    /** @param {unknown} error - what to reject the call with, in place of its cancellation */
    abort(error) {
        this.#reject?.(error);
        this.cancel();
    }

    cancel() {
        Tp.js_get_task(this.id)?.cancel();
    }

    /** @param {boolean} hasSucceeded - whether the task has */
    settle(hasSucceeded) {
        try {
            this.#resolve?.(hasSucceeded ? this.getValue() : Tp.js_finish(this.id));
        } catch (error) {
            if (isCancellation(error))
                this.promises.forEach(promise => promise.excuse(error));
            this.#reject?.(error);
        }

        // Neither a promise that is kept, nor a call that this one has made, should keep more.
        this.caller = this.waiter = null;
        if (openStreams.size > 0)
            openStreams.forEach(stream => stream.borrowers.delete(this));
        for (const promise of this.promises)
            promise.belongTo(null);
    }
}

/**
 * @param {Tp.Task} task - a task that is about to be submitted
 * @param {NonNullable<Tp.Options['onProgress']>} onProgress - the caller's function
 * @returns {() => void} calls that function if the progress has changed
 */
function watchProgress(task, onProgress) {
    let [lastFraction, lastText] = [0, /** @type {?string} */ (null)];

    return () => {
        const [fraction, text] = [task.get_progress(), task.get_progress_text()];

        if (fraction === lastFraction && text === lastText)
            return;

        [lastFraction, lastText] = [fraction, text];
        onProgress(fraction, text);
    };
}

/**
 * @this {Tp.Target}
 * @param {Tp.Task} task - a task that is written in C or Vala, on which the options are set
 * @param {Tp.Options} [options] - how to run it
 * @returns {Promise<any>} its value, or null if it has none
 */
export function run(task, options = NO_OPTIONS) {
    if (typeof task === 'function')
        throw new TypeError(WORKER_ADVICE);
    if (!(task instanceof Tp.Task))
        throw new TypeError('run() needs a Tp.Task');

    // GJS gives native functions a prototype of their own.
    if (Object.getPrototypeOf(task.vfunc_run) !== Object.getPrototypeOf(Tp.Task.prototype.cancel))
        throw new TypeError(WORKER_ADVICE);

    return new Call(this, options).submit(task);
}
