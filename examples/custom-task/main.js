// SPDX-License-Identifier: LGPL-2.1-or-later

// Counts the lines of files on worker threads, with a task class that is written in Vala.
//
//   meson devenv -C _build -w . gjs -m examples/custom-task/main.js FILE...

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Lines from 'gi://Lines';
import System from 'system';
import Tp from 'gi://Tp';

const executor = Tp.Executor.get_default();

/**
 * @param {string} path - a file
 * @returns {Promise<{path: string, count?: number, error?: Error}>} its lines, or why not
 */
function countLines(path) {
    const task = new Lines.CountTask({file: Gio.File.new_for_commandline_arg(path)});

    // A rejection would end the map, and one bad file is no reason to stop.
    return executor.run(task).then(count => ({path, count}), error => ({path, error}));
}

/** @returns {Promise<number>} the exit status */
async function main() {
    let nFailed = 0;

    for await (const {path, count, error} of executor.map(System.programArgs, countLines)) {
        if (error) {
            printerr(error.message);
            nFailed++;
        } else {
            print(`${count} ${path}`);
        }
    }

    return nFailed > 0 ? 1 : 0;
}

const loop = new GLib.MainLoop(null, false);
let status = 1;

main().then(result => (status = result), logError).finally(() => loop.quit());
loop.run();
System.exit(status);
