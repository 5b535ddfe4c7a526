// SPDX-License-Identifier: LGPL-2.1-or-later

// The options that all the methods share.

import Gio from 'gi://Gio';
import Tp from 'gi://Tp?version=1.0';

export const NO_OPTIONS = Object.freeze({});

export const WORKER_ADVICE = 'GJS cannot run JavaScript on a worker thread. Use script() for a ' +
    'function that needs the processor, limit() for asynchronous work, run() for a task that is ' +
    'written in C or Vala, and map() for many of them';

/**
 * @param {number} time - in milliseconds
 * @returns {number} the same in microseconds, as far as that fits
 */
function toMicroseconds(time) {
    return Math.min(Math.ceil(time * 1000), Number.MAX_SAFE_INTEGER);
}

/**
 * The options that are properties of the task.
 *
 * @type {Map<string, (task: any, value: any) => void>}
 */
const TASK_SETTERS = new Map([
    ['priority', (task, priority) => task.set_priority(priority)],
    ['name', (task, name) => task.set_name(name)],
    ['key', (task, key) => task.set_key(key)],
    ['timeoutMs', (task, time) => task.set_timeout(time === Infinity ? -1 : toMicroseconds(time))],
    ['delayMs', (task, time) => task.set_delay(toMicroseconds(time))],
    ['maxChildCalls', (task, n) => task.set_max_child_calls(Math.min(n, 2 ** 32 - 1))],
    ['maxChildBytes', (task, n) => task.set_max_child_bytes(Math.min(n, Number.MAX_SAFE_INTEGER))],
]);

export const COMMON_OPTIONS =
    ['cancellable', 'onProgress', 'group', 'priority', 'name', 'key', 'timeoutMs', 'delayMs'];
export const SCRIPT_OPTIONS = [...COMMON_OPTIONS, 'maxChildCalls', 'maxChildBytes'];

/**
 * @param {Tp.ScriptOptions} options - what the caller gave
 * @param {string[]} known - the names that the method takes
 */
export function checkOptions(options, known = COMMON_OPTIONS) {
    if (options === NO_OPTIONS)
        return;
    if (options instanceof Gio.Cancellable)
        throw new TypeError('A cancellable is passed as an option: {cancellable}');

    for (const name of Object.keys(options)) {
        if (!known.includes(name)) {
            throw new TypeError(`Unknown option '${name}'` +
                (known.includes(`${name}Ms`) ? `; '${name}Ms' takes milliseconds` : ''));
        }
    }

    const {onProgress, timeoutMs = 0, delayMs = 0, maxChildCalls = 1, maxChildBytes = 1} = options;

    if (onProgress && typeof onProgress !== 'function')
        throw new TypeError('onProgress must be a function');
    if (![timeoutMs, delayMs].every(time => typeof time === 'number' && time >= 0))
        throw new RangeError('timeoutMs and delayMs must be numbers of milliseconds, from 0');
    if (![maxChildCalls, maxChildBytes].every(n => typeof n === 'number' && n >= 1))
        throw new RangeError('maxChildCalls and maxChildBytes must be numbers, from 1');
}

/**
 * @param {Tp.Options} options - options that have been checked
 * @returns {boolean} whether they need the task as a JavaScript object, which costs time to make
 */
export function needsTask(options) {
    return options !== NO_OPTIONS &&
        Object.keys(options).some(name => name === 'onProgress' || TASK_SETTERS.has(name));
}

/**
 * @param {Tp.Task} task - a task that is about to be submitted
 * @param {Tp.Options} options - what to set on it
 */
export function applyOptions(task, options) {
    for (const [name, value] of Object.entries(options)) {
        if (value !== undefined)
            TASK_SETTERS.get(name)?.(task, value);
    }
}

/**
 * @param {Tp.Target} target - an executor or a group
 * @returns {Tp.Executor} where its tasks run
 */
export function getExecutor(target) {
    return target instanceof Tp.TaskGroup ? target.get_executor() : target;
}

/**
 * @param {Tp.Target} target - an executor or a group
 * @param {Tp.Options} options - those of a task for it
 * @returns {?Tp.TaskGroup} the group that they give the task
 */
export function getGroup(target, options) {
    return target instanceof Tp.TaskGroup ? target : options.group ?? null;
}
