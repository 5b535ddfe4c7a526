// SPDX-License-Identifier: LGPL-2.1-or-later

// Cancelling a group reaches JavaScript from the main loop, which is too late for an extension's
// disable(). So the cancellables of limit() and map() are also cancelled from here, at once.

/** @typedef {import('gi://Gio').default.Cancellable} Cancellable */
/** @typedef {import('gi://Tp').default.TaskGroup} TaskGroup */

/** @type {WeakMap<TaskGroup, Set<Cancellable>>} */
const groupCancellables = new WeakMap();

/**
 * @param {?TaskGroup} group - a group, or none
 * @param {Cancellable} cancellable - is to be cancelled together with the group
 */
export function addToGroup(group, cancellable) {
    if (group)
        groupCancellables.set(group, (groupCancellables.get(group) ?? new Set()).add(cancellable));
}

/**
 * @param {?TaskGroup} group - a group, or none
 * @param {Cancellable} cancellable - what was given to addToGroup()
 */
export function removeFromGroup(group, cancellable) {
    if (group)
        groupCancellables.get(group)?.delete(cancellable);
}

/** @param {TaskGroup} group - a group that has just been cancelled or closed */
export function cancelInGroup(group) {
    [...groupCancellables.get(group) ?? []].forEach(cancellable => cancellable.cancel());
}
