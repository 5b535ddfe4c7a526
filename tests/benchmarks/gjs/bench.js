// SPDX-License-Identifier: LGPL-2.1-or-later

// Usage: gjs -m bench.js --list
//        gjs -m bench.js CASE IMPL N
//
// Takes one measurement of size N, and prints its time as JSON.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

import Tp from '../../../introspection/gjs/tpool.js';
import {scramble} from './work.js';

Gio._promisify(Tp.Executor.prototype, 'invoke_all_async');

const N_WORKERS = 2;
const WORK = GLib.Uri.resolve_relative(import.meta.url, 'work.js', GLib.UriFlags.ENCODED);

const pool = Tp.Executor.new_fixed(N_WORKERS);
const smallFile = Gio.File.new_for_uri(WORK);

const times = (n, func) => Array.from({length: n}, (_, i) => func(i));
const all = (n, func) => Promise.all(times(n, func));
const checksum = () => Tp.ChecksumTask.new(smallFile, GLib.ChecksumType.SHA256);

// Each of the first tasks starts a worker, so that every child is up and has compiled the function.
const warmChildren = () => all(2 * N_WORKERS, i => pool.script(WORK, 'scramble', [i]));

const cases = {
    'script-cpu': {
        tpool: {prepare: warmChildren, run: n => all(n, i => pool.script(WORK, 'scramble', [i]))},
        'main-thread': {prepare: () => times(2, scramble), run: n => times(n, scramble)},
    },
    'script-call': {
        tpool: {
            prepare: warmChildren,
            async run(n) {
                for (let i = 0; i < n; i++)
                    await pool.script(WORK, 'nothing');
            },
        },
    },
    'script-calls': {
        tpool: {prepare: warmChildren, run: n => all(n, () => pool.script(WORK, 'nothing'))},
    },
    limit: {tpool: {run: n => all(n, i => pool.limit(async () => i))}},
    run: {tpool: {run: n => all(n, () => pool.run(checksum()))}},
    map: {
        tpool: {
            async run(n) {
                const results = pool.map(Array(n).keys(), checksum);

                while (!(await results.next()).done)
                    continue;
            },
        },
    },
    groups: {
        tpool: {
            run(n) {
                const serial = new Tp.TaskGroup({executor: pool, maxConcurrency: 1});

                return all(n, () => serial.run(checksum()));
            },
        },
    },
    keys: {
        tpool: {
            run(n) {
                const joining = new Tp.TaskGroup({executor: pool, keyPolicy: Tp.KeyPolicy.JOIN});

                return all(n, i => joining.run(checksum(), {key: String(i % 100)}));
            },
        },
    },
    timers: {
        tpool: {run: n => all(n, i => pool.run(checksum(), {delayMs: (1 + i % 1000) / 1000}))},
    },
    'invoke-all': {tpool: {run: n => pool.invoke_all_async(times(n, checksum), -1, null)}},
    progress: {
        tpool: {
            prepare: warmChildren,
            run: n => pool.script(WORK, 'report', [n], {onProgress: () => {}}),
        },
    },
};

async function measure({prepare, run}, n) {
    await prepare?.();

    const start = GLib.get_monotonic_time();

    await run(n);
    print(JSON.stringify({seconds: (GLib.get_monotonic_time() - start) / 1e6}));
}

const [name, implementation, size] = System.programArgs;
const chosen = cases[name]?.[implementation];

if (name === '--list') {
    for (const [each, implementations] of Object.entries(cases))
        print(each, Object.keys(implementations).join(','));
} else if (chosen && Number(size) > 0) {
    // Not a top-level await, during which gjs 1.74 keeps a core busy.
    const loop = new GLib.MainLoop(null, false);
    let status = 1;

    measure(chosen, Number(size)).then(() => (status = 0), logError).finally(() => loop.quit());
    loop.run();
    System.exit(status);
} else {
    printerr('Usage: bench.js --list | bench.js CASE IMPL N');
    System.exit(2);
}
