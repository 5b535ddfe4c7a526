// SPDX-License-Identifier: LGPL-2.1-or-later

// map(): work for each of many items, with the results in order.

import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {run} from './call.js';
import {findCaller} from './caller.js';
import {CancelScope} from './group.js';
import {NO_OPTIONS, checkOptions, getExecutor, getGroup} from './options.js';
import {CallPromise, callAsync} from './promise.js';

/** @typedef {import('gi://Gio').default.Cancellable} Cancellable */

/**
 * @param {Tp.Executor} executor - an executor
 * @param {?Tp.TaskGroup} group - a group, or none
 * @returns {number} how many of their tasks it makes sense to run at once
 */
function getParallelism(executor, group) {
    return Math.min(executor.get_maximum_pool_size(), group?.get_max_concurrency() || Infinity,
        Math.max(executor.get_core_pool_size(), GLib.get_num_processors()));
}

/** The items of one map() that are under way. */
class Batch extends CancelScope {
    #caller = findCaller();

    /**
     * The numbers of the calls, in the order of their items.
     *
     * @type {Set<number>}
     */
    #calls = new Set();

    /**
     * The work that no task stands for, and which the executor therefore does not limit.
     *
     * @type {Set<Promise<unknown>>}
     */
    #others = new Set();

    /**
     * @param {Tp.Target} target - where it runs
     * @param {Tp.Options} options - for its tasks
     */
    constructor(target, options) {
        const group = getGroup(target, options);

        super(group, options.cancellable);
        this.executor = getExecutor(target);
        this.options = {...options, group, cancellable: this.cancellable};
        this.parallelism = getParallelism(this.executor, group);
        this.cancellable.connect(Batch.#cancelAll.bind(null, this.#calls));
    }

    /** @param {Set<number>} calls - the last is cancelled first, or it might get to start */
    static #cancelAll(calls) {
        [...calls].reverse().forEach(id => Tp.js_get_task(id)?.cancel());
    }

    /**
     * Starts one more item each time that it is asked to.
     *
     * @param {Iterable<any> | AsyncIterable<any>} items - the inputs
     * @param {Function} start - gives the task or the promise for one
     * @yields {{result: Promise<any>}} its outcome, wrapped so that it is not waited for
     */
    async *startEach(items, start) {
        for await (const item of items) {
            while (this.#others.size >= this.parallelism)
                await Promise.race(this.#others);
            if (this.executor.get_queue_capacity() >= 0)
                await this.#waitForRoom();

            this.throwIfCancelled();
            yield {result: this.#track(start(item, this.cancellable))};
        }
    }

    async #waitForRoom() {
        this.executor.wait_for_room_finish(await callAsync(
            callback => this.executor.wait_for_room_async(this.cancellable, callback)));
    }

    /**
     * @param {any} work - a task, a promise or a value
     * @returns {Promise<any>} its outcome
     */
    #track(work) {
        const result = work instanceof Tp.Task ? run.call(this.executor, work, this.options) : work;
        const call = CallPromise.getCall(result);
        const forget = () => call ? this.#calls.delete(call.id) : this.#others.delete(settled);

        if (call)
            call.caller ??= this.#caller;

        const promise = Promise.resolve(result);

        /** @type {Promise<unknown>} */
        const settled = promise.then(forget, forget);

        if (call)
            this.#calls.add(call.id);
        else
            this.#others.add(settled);

        return promise;
    }
}

/**
 * Does some work for each item, and yields the results in the order of the items. It takes items
 * only as results are asked for. A failure, or leaving the loop, cancels what is under way.
 *
 * @template T
 * @this {Tp.Target}
 * @param {Iterable<T> | AsyncIterable<T>} items - the inputs
 * @param {(item: T, cancellable: Cancellable) => unknown} start - gives a task to run under
 *   the options, or a promise, such as that of script() or limit()
 * @param {Tp.MapOptions} [options] - `window` is how many items may be under way
 * @yields {any} each result
 */
export async function* map(items, start, options = NO_OPTIONS) {
    const {window, ...taskOptions} = options;

    checkOptions(taskOptions);
    if (typeof start !== 'function')
        throw new TypeError('map() needs a function that gives a task or a promise for each item');
    if (window !== undefined && !(Number.isInteger(window) && window > 0))
        throw new RangeError('window must be a whole number above 0');

    const batch = new Batch(this, taskOptions);
    const starts = batch.startEach(items, start);

    // A generator queues requests, so these wait their turn, and hold back no result meanwhile.
    const request = () => {
        const next = starts.next();

        next.catch(() => {});

        return next;
    };
    const requests = Array.from({length: window ?? 4 * batch.parallelism}, request);

    try {
        for (let next; !(next = await requests[0]).done; requests.shift()) {
            const value = await next.value.result;

            batch.throwIfCancelled();
            yield value;
            requests.push(request());
        }
    } finally {
        batch.close();
        batch.cancellable.cancel();
        starts.return().catch(logError);
    }
}
