// SPDX-License-Identifier: LGPL-2.1-or-later

// limit(): an asynchronous function that holds a place in an executor, but runs on this thread.

import Tp from 'gi://Tp?version=1.0';

import {Call} from './call.js';
import {releaseTag, takeTag} from './caller.js';
import {CancelScope} from './group.js';
import {NO_OPTIONS, needsTask} from './options.js';

/** @typedef {{value: unknown} | {error: unknown}} Outcome */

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

export class FunctionCall extends Call {
    /** @type {?CancelScope} */
    scope = null;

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
        const scope = this.scope = new CancelScope(this.group);
        const tag = takeTag(this);

        /** @type {Tp.ReportProgress} */
        const report = (fraction, text = null) => Tp.js_report_progress(id, fraction, text);

        /** @param {Outcome} outcome - what the function has returned or thrown */
        const end = outcome => {
            this.#outcome = outcome;
            if (this.#hasKey)
                sharedOutcomes.set(id, outcome);

            releaseTag(tag);
            scope.close();
            runningCalls.delete(id);
            Tp.js_return(id, this.#hasKey);
        };

        runningCalls.set(id, this);

        try {
            Promise.resolve(tag.frame(this.#func, scope.cancellable, report))
                .then(value => end({value}), error => end({error}));
        } catch (error) {
            end({error});
        }
    }

    /** @param {Call} _call - a call that the function has made, and waits for */
    lendPlace(_call) {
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
