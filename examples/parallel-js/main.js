// SPDX-License-Identifier: LGPL-2.1-or-later

// Counts the ways to put SIZE queens on a board so that none attacks another. The search uses
// every core, while this thread is free to show its progress.
//
//   meson devenv -C _build -w . gjs -m examples/parallel-js/main.js [SIZE]

import GLib from 'gi://GLib';
import System from 'system';
import Tp from 'gi://Tp';

const QUEENS = GLib.Uri.resolve_relative(import.meta.url, 'queens.js', GLib.UriFlags.ENCODED);

const size = Number(System.programArgs[0] ?? 15);

if (!Number.isInteger(size) || size < 1 || size > 30) {
    printerr('Usage: main.js [SIZE], with a size from 1 to 30');
    System.exit(2);
}

// A group sums up the progress of its tasks. This one runs them on the shared executor.
const search = new Tp.TaskGroup();
let shown = 0;

search.connect('notify::progress', () => {
    const percent = 10 * Math.floor(10 * search.progress);

    if (percent !== shown)
        printerr(`${percent}%`);
    shown = percent;
});

const loop = new GLib.MainLoop(null, false);
const columns = [...Array(size).keys()];
let status = 0;

Promise.all(columns.map(column => search.script(QUEENS, 'countSolutions', [size, column])))
    .then(counts => print(counts.reduce((sum, count) => sum + count)))
    .catch(error => {
        printerr(error.message);
        status = 1;
    })
    .finally(() => loop.quit());

loop.run();
System.exit(status);
