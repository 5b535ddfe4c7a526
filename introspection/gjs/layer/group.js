// SPDX-License-Identifier: LGPL-2.1-or-later

// Cancelling a group reaches JavaScript from the main loop, which is too late for an extension's
// disable(). So what is under way in JavaScript is also cancelled from here, at once.

import Gio from 'gi://Gio';

/** @typedef {import('gi://Tp').default.TaskGroup} TaskGroup */

/** @type {WeakMap<TaskGroup, Set<CancelScope>>} */
const groupScopes = new WeakMap();

/** A cancellable that follows a group and another cancellable, until the scope is closed. */
export class CancelScope {
    cancellable = new Gio.Cancellable();

    #group;
    #outer;
    #handler;

    /**
     * @param {?TaskGroup} group - the group, or none
     * @param {?Gio.Cancellable} [outer] - the other cancellable, or none
     */
    constructor(group, outer) {
        this.#group = group;
        this.#outer = outer;
        this.#handler = outer?.connect(() => this.cancellable.cancel());
        if (group)
            groupScopes.set(group, (groupScopes.get(group) ?? new Set()).add(this));
    }

    throwIfCancelled() {
        if (this.#group?.is_closed())
            this.cancellable.cancel();
        this.cancellable.set_error_if_cancelled();
    }

    close() {
        if (this.#handler)
            this.#outer?.disconnect(this.#handler);
        if (this.#group)
            groupScopes.get(this.#group)?.delete(this);
    }
}

/** @param {TaskGroup} group - a group that has just been cancelled or closed */
export function cancelScopes(group) {
    [...groupScopes.get(group) ?? []].forEach(scope => scope.cancellable.cancel());
}
