// SPDX-License-Identifier: LGPL-2.1-or-later

// script(): a function that runs in a child process.

import GLib from 'gi://GLib';
import Tp from 'gi://Tp?version=1.0';

import {Call} from './call.js';
import {NO_OPTIONS} from './options.js';

class ScriptCall extends Call {
    getValue() {
        const json = /** @type {?string} */ (super.getValue());

        try {
            return json === null ? undefined : JSON.parse(json);
        } catch (error) {
            throw new GLib.Error(Tp.ScriptError, Tp.ScriptError.GARBLED,
                `The script's gjs process sent a garbled reply: ${error}`);
        }
    }
}

/**
 * @this {Tp.Target}
 * @param {Tp.Module} module - the module
 * @param {string} [exportName] - the function
 * @param {unknown[]} [args] - its arguments
 * @param {Tp.Options} [options] - how to run it
 * @returns {Promise<any>} its result
 */
export function script(module, exportName = 'default', args = [], options = NO_OPTIONS) {
    if (typeof module === 'function')
        throw new TypeError('script() needs the URI of a module that exports the function');
    if (!Array.isArray(args))
        throw new TypeError('script() needs the arguments of the function as an array');

    const uri = typeof module === 'string' ? module : module.get_uri();

    return new ScriptCall(this, options)
        .submit(Tp.ScriptTask.new(uri, exportName, JSON.stringify(args)));
}
