// SPDX-License-Identifier: LGPL-2.1-or-later

// Adds the methods to the namespace, and takes the library's events.

import Tp from 'gi://Tp?version=1.0';

import {pendingCalls, run} from './layer/call.js';
import {cancelScopes} from './layer/group.js';
import {FunctionCall, limit, runningCalls, sharedOutcomes} from './layer/limit.js';
import {map} from './layer/map.js';
import {WORKER_ADVICE} from './layer/options.js';
import {callAsync} from './layer/promise.js';
import {script, stream} from './layer/script.js';

const {START, INTERRUPTED, PROGRESS, SUCCEEDED, FAILED, FORGOTTEN} = Tp.JsEvent;

/**
 * @param {number} event - a Tp.JsEvent
 * @param {number} id - the call that it is about
 * @returns {true} the acknowledgement, without which the library sends the event again
 */
function handleEvent(event, id) {
    const call = pendingCalls.get(id);

    try {
        if (event === START && call instanceof FunctionCall) {
            call.start();
        } else if (event === SUCCEEDED || event === FAILED) {
            pendingCalls.delete(id);
            call?.settle(event === SUCCEEDED);
        } else if (event === PROGRESS) {
            call?.noteProgress();
        } else if (event === INTERRUPTED) {
            runningCalls.get(id)?.scope?.cancellable.cancel();
        } else if (event === FORGOTTEN) {
            sharedOutcomes.delete(id);
        }
    } catch (error) {
        logError(error);
    }

    return true;
}

/**
 * Stands in for each function that would call JavaScript on a worker.
 *
 * @returns {never} it throws
 */
function refuseFunction() {
    throw new TypeError(WORKER_ADVICE);
}

/**
 * Makes wait_async() return a promise if it is given no callback. Gio._promisify() cannot do that
 * for a future, since it looks for wait_finish() on a source object.
 *
 * @param {any} prototype - that of a class with wait_async() and wait_finish()
 */
function promisifyWait(prototype) {
    const original = prototype.wait_async;

    // Under this name, it tells Gio._promisify() that there is nothing left to do.
    prototype._original_wait_async = original;
    prototype.wait_async = function (/** @type {any[]} */ ...args) {
        if (args.length > 1)
            return original.apply(this, args);

        return callAsync(callback => original.call(this, args[0] ?? null, callback))
            .then(result => this.wait_finish(result));
    };
}

function install() {
    Tp.js_set_handler(handleEvent);

    for (const {prototype} of [Tp.Executor, Tp.TaskGroup])
        Object.assign(prototype, {run, limit, script, stream, map});

    for (const name of /** @type {const} */ (['cancel', 'close'])) {
        const method = Tp.TaskGroup.prototype[name];

        Tp.TaskGroup.prototype[name] = function () {
            method.call(this);
            cancelScopes(this);
        };
    }

    promisifyWait(Tp.Future.prototype);
    promisifyWait(Tp.TaskGroup.prototype);

    Object.assign(Tp.Task, {new: refuseFunction});
    Object.assign(Tp.Future.prototype, {chain_with: refuseFunction});
    for (const name of ['submit', 'parallel_for', 'parallel_invoke', 'set_worker_wrapper'])
        Object.assign(Tp.Executor.prototype, {[name]: refuseFunction});
}

// The override, or another extension's copy, may have been here first.
if (!('limit' in Tp.Executor.prototype))
    install();

export default Tp;
