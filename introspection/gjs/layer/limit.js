// SPDX-License-Identifier: LGPL-2.1-or-later

// limit(): an asynchronous function that holds a place in an executor, but runs on this thread.

import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {Call, cancellableOwners} from './call.js';
import {isOwnAwait, releaseTag, takeTag} from './caller.js';
import {CancelScope} from './group.js';
import {NO_OPTIONS, needsTask} from './options.js';
import {CallPromise, getSource} from './promise.js';

/** @typedef {{value: unknown} | {error: unknown}} Outcome */

// Such a function cannot see a cancellable, which is a fifth of what a call costs.
const TAKES_NOTHING = /^(?:async\s*)?\(\)\s*=>/;

// A helper that awaits a call in a serial group may be one that the function has left to run by
// itself, so the function gets this long to end.
const SERIAL_GRACE_MS = 1000;

/**
 * The calls whose functions are running.
 *
 * @type {Map<number, FunctionCall>}
 */
export const runningCalls = new Map();

/**
 * The outcomes of functions with a key, for the calls that have joined them.
 *
 * @type {Map<number, Outcome>}
 */
export const sharedOutcomes = new Map();

/**
 * @param {FunctionCall} waiter - a function in a serial group
 * @param {Call} call - a call that is awaited, and cannot start before that function is over
 */
function refuseIfStuck(waiter, call) {
    const {nHandlers} = call;
    const refuse = () => {
        if (waiter.tag && Tp.js_get_task(call.id)?.state === Tp.TaskState.PENDING) {
            call.abort(GLib.Error.new_literal(Tp.executor_error_quark(),
                Tp.ExecutorError.WOULD_DEADLOCK,
                'A function in a serial group awaits a call that comes after it in that group'));
        }
    };

    // Promise.race() and its like, which the function need not wait for, go on to attach a handler.
    if (waiter === call.caller && waiter === call.waiter && isOwnAwait())
        Promise.resolve().then(() => call.nHandlers === nHandlers && refuse());
    setTimeout(refuse, SERIAL_GRACE_MS);
}

/** @type {(promise: Promise<unknown>) => Promise<unknown>} */
const awaitReturned = async promise => await promise;

export class FunctionCall extends Call {
    /** @type {?CancelScope} */
    scope = null;

    /**
     * Is set while the function is running.
     *
     * @type {?import('./caller.js').Tag}
     */
    tag = null;

    /** @type {Outcome | undefined} */
    #outcome;

    #func;
    #hasKey;

    /**
     * @param {Tp.Target} target - where the function takes a place
     * @param {Function} func - the function
     * @param {Tp.Options} options - how to run it
     */
    constructor(target, func, options) {
        super(target, options);
        this.#func = func;
        this.#hasKey = typeof options.key === 'string';
    }

    start() {
        const {id} = this;
        const func = this.#func;
        const tag = this.tag = takeTag(this);

        /** @type {Tp.ReportProgress} */
        const report = (fraction, text = null) => Tp.js_report_progress(id, fraction, text);

        runningCalls.set(id, this);
        if (func.length > 0 || !TAKES_NOTHING.test(getSource(func))) {
            this.scope = new CancelScope(this.group);
            cancellableOwners.set(this.scope.cancellable, this);
            Tp.js_watch_interruption(id);
        }

        try {
            const result = tag.frame(func, this.scope?.cancellable, report);
            const isCall = result instanceof CallPromise;

            Promise.resolve(isCall ? tag.frame(awaitReturned, result) : result)
                .then(value => this.#end(tag, {value}), error => this.#end(tag, {error}));
        } catch (error) {
            this.#end(tag, {error});
        }
    }

    /**
     * @param {import('./caller.js').Tag} tag - the tag of the function
     * @param {Outcome} outcome - what the function has returned or thrown
     */
    #end(tag, outcome) {
        this.#outcome = outcome;
        if (this.#hasKey)
            sharedOutcomes.set(this.id, outcome);

        if (this.scope) {
            cancellableOwners.delete(this.scope.cancellable);
            this.scope.close();
        }
        releaseTag(tag);
        this.tag = null;
        runningCalls.delete(this.id);
        Tp.js_return(this.id, this.#hasKey);
    }

    /**
     * The functions that wait for this one wait for the call too. The nearest in the call's
     * executor lends its place, and the nearest in its group lends its slot.
     *
     * @param {Call} call - a call that this function waits for
     * @param {boolean} isCertain - false if it may only have attached a handler
     */
    lendTo(call, isCertain) {
        // A set, since functions that wait for each other would make this endless.
        const waiters = new Set([/** @type {FunctionCall} */ (this)]);
        let [needsPlace, needsSlot] = [true, !!call.group?.get_max_concurrency()];

        for (const lender of waiters) {
            const {id, executor, group, waiter} = lender;
            const hasPlace = needsPlace && executor === call.executor;
            const hasSlot = needsSlot && group === call.group;

            if (hasSlot && group?.get_max_concurrency() === 1) {
                if (isCertain)
                    refuseIfStuck(lender, call);
                return;
            }
            if (hasPlace || hasSlot)
                Tp.js_lend_place(id, call.id);

            needsPlace &&= !hasPlace;
            needsSlot &&= !hasSlot;
            if (waiter && (needsPlace || needsSlot))
                waiters.add(waiter);
        }
    }

    getValue() {
        const outcome = this.#outcome ?? sharedOutcomes.get(Tp.js_get_runner(this.id));

        if (!outcome)
            throw new TypeError('limit() has joined a task with its key that is not a function');
        if ('error' in outcome)
            throw outcome.error;

        return outcome.value;
    }
}

/**
 * @this {Tp.Target}
 * @param {Function} func - is called when its turn comes, and holds a place until it has settled
 * @param {Tp.Options} [options] - how to run it
 * @returns {Promise<any>} what it returns or throws
 */
export function limit(func, options = NO_OPTIONS) {
    if (typeof func !== 'function')
        throw new TypeError('limit() needs a function, which it calls when its turn comes');

    const call = new FunctionCall(this, func, options);

    return call.submit(needsTask(options) ? Tp.js_new_function_task(call.id) : null);
}
