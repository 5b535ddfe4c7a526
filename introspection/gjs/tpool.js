// SPDX-License-Identifier: LGPL-2.1-or-later

// tpool for JavaScript: run(), limit(), script() and map() on executors and groups.
//
// This file is installed as the GJS override of Tp. A program that cannot count on the override,
// such as a Shell extension, ships a copy, and imports that in place of gi://Tp.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';
import Tp from 'gi://Tp?version=1.0';

// #region override

/**
 * @typedef {object} Options
 * @property {?Gio.Cancellable} [cancellable] - cancels the work
 * @property {(fraction: number, text: ?string) => void} [onProgress] - hears of its progress
 * @property {number} [priority] - a Tp.Priority
 * @property {?string} [name] - what to call it in logs
 * @property {number} [timeout] - how long it may run, in microseconds
 * @property {number} [delay] - how long to wait before queueing it, in microseconds
 * @property {?Tp.TaskGroup} [group] - the group that it belongs to
 * @property {?string} [key] - what makes it the same request as another of its group
 */

/** @typedef {Tp.Executor | Tp.TaskGroup} Target */
/** @typedef {(source: unknown, result: Gio.AsyncResult) => void} Callback */
/** @typedef {(fraction: number, text?: ?string) => void} ReportProgress */

const HUGE_MESSAGE = 16 * 1024 * 1024;
const NO_OPTIONS = Object.freeze({});
const TASK_OPTIONS = ['priority', 'name', 'timeout', 'delay', 'group', 'key'];

// Under this key, a promise has the task that it stands for.
const TASK = Symbol('task');

const ADVICE = 'GJS cannot run JavaScript on a worker thread. Use script() for a function that ' +
    'needs the processor, limit() for asynchronous work, run() for a task that is written in C ' +
    'or Vala, and map() for many of them';

/**
 * What is under way in JavaScript for each group: the cancellables of limit() and of map().
 *
 * @type {WeakMap<Tp.TaskGroup, Set<Gio.Cancellable>>}
 */
const underWay = new WeakMap();

/**
 * @param {?Tp.TaskGroup} group - a group, or none
 * @param {Gio.Cancellable} cancellable - is cancelled together with the group
 * @returns {() => void} what undoes this
 */
function enrol(group, cancellable) {
    const cancellables = (group && underWay.get(group)) ?? new Set();

    if (group)
        underWay.set(group, cancellables.add(cancellable));

    return () => cancellables.delete(cancellable);
}

/**
 * A link in a chain of promises that follows a task. As in the rest of tpool, a failure that nobody
 * reads is logged, and a cancellation is not, however long the chain.
 *
 * @augments {Promise<any>}
 */
class Link extends Promise {
    /** @type {Link[]} */
    #followers = [];

    /** @type {Tp.Task | undefined} */
    [TASK];

    /**
     * @param {Promise<any>} promise - the plain promise of a task
     * @param {Tp.Task} task - that task
     * @returns {Link} the first of a chain
     */
    static follow(promise, task) {
        const link = new Link((...settlers) => Promise.prototype.then.call(promise, ...settlers));

        link[TASK] = task;

        return link;
    }

    /**
     * @param {any} [onFulfilled] - as for any promise
     * @param {any} [onRejected] - as for any promise
     * @returns {Promise<any>} the next in the chain
     */
    then(onFulfilled, onRejected) {
        const follower = /** @type {Link} */ (super.then(onFulfilled, onRejected));

        this.#followers.push(follower);
        follower[TASK] = this[TASK];

        return follower;
    }

    /** @param {unknown} excused - the error that need not be handled */
    excuse(excused) {
        this.#followers.forEach(follower => follower.excuse(excused));
        if (this.#followers.length > 0)
            return;

        super.then(undefined, error => {
            if (error !== excused)
                throw error;
        });
    }
}

/**
 * @param {unknown} error - what a task was rejected with
 * @returns {boolean} whether that is because it was no longer wanted
 */
function isCancellation(error) {
    return error instanceof GLib.Error &&
        (error.matches(Gio.IOErrorEnum, Gio.IOErrorEnum.CANCELLED) ||
         error.matches(Tp.ExecutorError, Tp.ExecutorError.DISCARDED));
}

/**
 * @param {Options} options - what the caller gave
 */
function checkOptions(options) {
    if (options instanceof Gio.Cancellable)
        throw new TypeError('A cancellable is passed as an option: {cancellable}');

    for (const name of Object.keys(options)) {
        if (name !== 'cancellable' && name !== 'onProgress' && !TASK_OPTIONS.includes(name))
            throw new TypeError(`Unknown option '${name}'`);
    }

    const {onProgress, timeout = -1, delay = 0} = options;

    if (onProgress && typeof onProgress !== 'function')
        throw new TypeError('onProgress must be a function');
    if (!(timeout >= -1 && delay >= 0))
        throw new RangeError('timeout and delay must be times in microseconds');
}

/**
 * @param {Tp.Task} task - a task that is about to be submitted
 * @param {NonNullable<Options['onProgress']>} onProgress - is called once for each change
 * @returns {number[]} the signal handlers
 */
function watchProgress(task, onProgress) {
    let [lastFraction, lastText] = [0, /** @type {?string} */ (null)];
    const update = () => {
        const [fraction, text] = [task.get_progress(), task.get_progress_text()];

        if (fraction === lastFraction && text === lastText)
            return;

        [lastFraction, lastText] = [fraction, text];
        onProgress(fraction, text);
    };

    return ['notify::progress', 'notify::progress-text'].map(name => task.connect(name, update));
}

/**
 * @param {Target} target - an executor or a group
 * @returns {Tp.Executor} where its tasks run
 */
function getExecutor(target) {
    return target instanceof Tp.TaskGroup ? target.get_executor() : target;
}

/**
 * @param {Target} target - an executor or a group
 * @param {Options} options - those of a task for it
 * @returns {?Tp.TaskGroup} the group that they give the task
 */
function getGroup(target, options) {
    return target instanceof Tp.TaskGroup ? target : options.group ?? null;
}

/**
 * @param {Tp.Task} task - a task that is about to be submitted
 * @param {Options} options - what to set on it
 */
function applyOptions(task, options) {
    checkOptions(options);

    for (const [name, value] of Object.entries(options)) {
        if (value !== undefined && TASK_OPTIONS.includes(name))
            task[`set_${name}`](value === Infinity ? Number.MAX_SAFE_INTEGER : value);
    }
}

/**
 * @param {Target} target - where to run it
 * @param {Tp.Task} task - what to run
 * @param {Options} options - how
 * @param {(value: any) => unknown} unpack - turns the task's value into that of the promise
 * @returns {Promise<any>} the outcome
 */
function submit(target, task, options, unpack) {
    const executor = getExecutor(target);

    if (options !== NO_OPTIONS)
        applyOptions(task, options);
    if (target !== executor)
        task.set_group(target);

    /** @type {Link | undefined} */
    let chain;

    const handlers = options.onProgress ? watchProgress(task, options.onProgress) : [];
    const promise = new Promise((resolve, reject) => {
        executor.run_async(task, options.cancellable ?? null, (_source, result) => {
            handlers.forEach(handler => task.disconnect(handler));

            try {
                resolve(unpack(executor.run_finish(result)));
            } catch (error) {
                if (isCancellation(error))
                    getChain().excuse(error);
                reject(error);
            }
        });
    });

    // The promise itself is a plain one, which is much quicker to await.
    const getChain = () => (chain ??= Link.follow(promise, task));

    promise.then = (onFulfilled, onRejected) => getChain().then(onFulfilled, onRejected);
    /** @type {any} */ (promise)[TASK] = task;

    return promise;
}

/**
 * Runs a task that is written in C or Vala.
 *
 * @this {Target}
 * @param {Tp.Task} task - the task, on which the options are set
 * @param {Options} [options] - how to run it
 * @returns {Promise<any>} its value, or null if it has none
 */
function run(task, options = NO_OPTIONS) {
    if (typeof task === 'function')
        throw new TypeError(ADVICE);
    if (!(task instanceof Tp.Task))
        throw new TypeError('run() needs a Tp.Task');

    // GJS gives native functions a prototype of their own.
    if (Object.getPrototypeOf(task.vfunc_run) !== Object.getPrototypeOf(Tp.Task.prototype.cancel))
        throw new TypeError(ADVICE);

    return submit(this, task, options, value => value);
}

/**
 * Calls the function of limit(). Its outcome travels in the future, where tasks that have joined
 * the run find it too, and is wrapped, since a GValue cannot hold every value.
 *
 * @param {Function} func - the function
 * @param {?Tp.TaskGroup} group - the group of its task
 * @param {Tp.Future} future - holds a worker's place until it has a result
 */
async function callInPlace(func, group, future) {
    const cancellable = future.get_cancellable();
    const leaveGroup = enrol(group, cancellable);

    /** @type {ReportProgress} */
    const reportProgress = (fraction, text = null) => future.report_progress(fraction, text);

    try {
        future.return_value({value: await func(cancellable, reportProgress)});
    } catch (error) {
        future.return_value({error});
    } finally {
        leaveGroup();
    }
}

/**
 * Runs an asynchronous function on this thread, when its turn comes. It takes the place of a worker
 * until its promise has settled.
 *
 * @template T
 * @this {Target}
 * @param {(cancellable: Gio.Cancellable, reportProgress: ReportProgress) => T} func - the function
 * @param {Options} [options] - how to run it
 * @returns {Promise<Awaited<T>>} what it returns or throws
 */
function limit(func, options = NO_OPTIONS) {
    if (typeof func !== 'function')
        throw new TypeError('limit() needs a function, which it calls when its turn comes');

    // The task keeps its function alive, so a closure that could see the task would leak both.
    const task = Tp.ContextTask.new(callInPlace.bind(null, func, getGroup(this, options)));

    return submit(this, task, options, outcome => {
        if ('error' in outcome)
            throw outcome.error;

        return outcome.value;
    });
}

/**
 * A huge string can start a garbage collection that goes in steps, between which gjs 1.74 drops
 * every callback, that of a task included. A whole collection costs less than the string did.
 *
 * @param {?string} json - a message that has just been made or parsed
 */
function collectAfter(json) {
    if (json !== null && json.length > HUGE_MESSAGE)
        System.gc();
}

/**
 * @param {?string} json - the value of a script task
 * @returns {any} what its function has returned
 */
function parseResult(json) {
    try {
        return json === null ? undefined : JSON.parse(json);
    } catch (error) {
        throw new GLib.Error(Tp.ScriptError, Tp.ScriptError.GARBLED,
            `The script's gjs process sent a garbled reply: ${error}`);
    } finally {
        collectAfter(json);
    }
}

/**
 * Calls an exported function of an ES module in a child process, in parallel with this one.
 *
 * @this {Target}
 * @param {string | Gio.File} module - the module: a URI, an absolute path or a file
 * @param {string} [exportName] - the function
 * @param {unknown[]} [args] - its arguments, which travel as JSON
 * @param {Options} [options] - how to run it
 * @returns {Promise<any>} its result, which travels as JSON
 */
function script(module, exportName = 'default', args = [], options = NO_OPTIONS) {
    if (typeof module === 'function')
        throw new TypeError('script() needs the URI of a module that exports the function');
    if (!Array.isArray(args))
        throw new TypeError('script() needs the arguments of the function as an array');

    const uri = typeof module === 'string' ? module : module.get_uri();
    const json = JSON.stringify(args);
    const task = Tp.ScriptTask.new(uri, exportName, json);

    collectAfter(json);

    return submit(this, task, options, parseResult);
}

/**
 * @param {Tp.Executor} executor - an executor
 * @param {?Tp.TaskGroup} group - a group, or none
 * @returns {number} how many of their tasks it makes sense to run at once
 */
function getParallelism(executor, group) {
    return Math.min(executor.get_maximum_pool_size(), group?.get_max_concurrency() || Infinity,
        Math.max(executor.get_core_pool_size(), GLib.get_num_processors()));
}

/**
 * @param {(cancellable: ?Gio.Cancellable, callback: Callback) => void} begin - the first of
 *   an asynchronous pair of functions
 * @param {?Gio.Cancellable} cancellable - its argument
 * @returns {Promise<Gio.AsyncResult>} what to give to the second
 */
function callAsync(begin, cancellable) {
    return new Promise(resolve => begin(cancellable, (_source, result) => resolve(result)));
}

/** The items of one map() that are under way. */
class Batch {
    cancellable = new Gio.Cancellable();

    /** @type {Set<Tp.Task>} */
    #tasks = new Set();

    /**
     * The work that no task stands for, and which the executor therefore does not limit.
     *
     * @type {Set<Promise<unknown>>}
     */
    #others = new Set();

    /**
     * @param {Target} target - where it runs
     * @param {Options} options - for its tasks
     */
    constructor(target, options) {
        this.executor = getExecutor(target);
        this.group = getGroup(target, options);
        this.options = {...options, group: this.group ?? undefined, cancellable: this.cancellable};
        this.parallelism = getParallelism(this.executor, this.group);
        this.cancellable.connect(Batch.#cancelAll.bind(null, this.#tasks));
    }

    /** @param {Set<Tp.Task>} tasks - in order; the last goes first, or it might get to start */
    static #cancelAll(tasks) {
        [...tasks].reverse().forEach(task => task.cancel());
    }

    throwIfCancelled() {
        if (this.group?.is_closed())
            this.cancellable.cancel();
        this.cancellable.set_error_if_cancelled();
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
        const begin = this.executor.wait_for_room_async.bind(this.executor);

        this.executor.wait_for_room_finish(await callAsync(begin, this.cancellable));
    }

    /**
     * @param {any} work - a task, a promise or a value
     * @returns {Promise<any>} its outcome
     */
    #track(work) {
        const result = work instanceof Tp.Task ? run.call(this.executor, work, this.options) : work;
        const task = result?.[TASK];
        const forget = () => task ? this.#tasks.delete(task) : this.#others.delete(settled);
        const promise = Promise.resolve(result);

        /** @type {Promise<unknown>} */
        const settled = promise.then(forget, forget);

        if (task)
            this.#tasks.add(task);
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
 * @this {Target}
 * @param {Iterable<T> | AsyncIterable<T>} items - the inputs
 * @param {(item: T, cancellable: Gio.Cancellable) => unknown} start - gives a task to run under
 *   the options, or a promise, such as that of script() or limit()
 * @param {Options & {window?: number}} [options] - `window` is how many items may be under way
 * @yields {any} each result
 */
async function* map(items, start, options = NO_OPTIONS) {
    const {window, ...taskOptions} = options;

    checkOptions(taskOptions);
    if (typeof start !== 'function')
        throw new TypeError('map() needs a function that gives a task or a promise for each item');
    if (window !== undefined && !(Number.isInteger(window) && window > 0))
        throw new RangeError('window must be a whole number above 0');

    const batch = new Batch(this, taskOptions);
    const starts = batch.startEach(items, start);
    const handler = options.cancellable?.connect(() => batch.cancellable.cancel());
    const leaveGroup = enrol(batch.group, batch.cancellable);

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
        if (handler)
            options.cancellable?.disconnect(handler);
        leaveGroup();
        batch.cancellable.cancel();
        starts.return().catch(logError);
    }
}

/**
 * Stands in for each function that would call JavaScript on a worker.
 *
 * @returns {never} it throws
 */
function refuse() {
    throw new TypeError(ADVICE);
}

/** Gio._promisify() looks for wait_finish() on the source object, which a boxed type cannot be. */
function promisifyWait() {
    const {prototype} = Tp.Future;

    // Under this name, it also tells Gio._promisify() that there is nothing left to do.
    prototype._original_wait_async = prototype.wait_async;
    prototype.wait_async = function (/** @type {any[]} */ ...args) {
        if (args.length > 1)
            return this._original_wait_async(...args);

        return callAsync(this._original_wait_async.bind(this), args[0] ?? null)
            .then(result => this.wait_finish(result));
    };
}

/** Adds all of the above to the namespace. */
function install() {
    Object.assign(Tp.Executor.prototype, {run, limit, script, map});
    Object.assign(Tp.TaskGroup.prototype, {run, limit, script, map});

    // The library would tell JavaScript from the main loop, which is too late for a disable().
    for (const name of /** @type {const} */ (['cancel', 'close'])) {
        const method = Tp.TaskGroup.prototype[name];

        Tp.TaskGroup.prototype[name] = function () {
            method.call(this);
            [...underWay.get(this) ?? []].forEach(cancellable => cancellable.cancel());
        };
    }

    promisifyWait();

    Tp.Task.new = refuse;
    Tp.Future.prototype.chain_with = refuse;
    Object.assign(Tp.Executor.prototype,
        {submit: refuse, parallel_for: refuse, set_worker_wrapper: refuse});
}

// The override, or another extension's copy, may have been here first.
if (!Tp.Executor.prototype.limit)
    install();

// #endregion

export default Tp;
